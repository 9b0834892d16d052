"""A design says as plain data all that a twin does, and a deviation edits it."""

from dataclasses import dataclass

from tokparity.diagnose.twin.request_edits import Edit
from tokparity.tokenizer.builtin.charclass import Ranges
from tokparity.tokenizer.builtin.decoder import Rules
from tokparity.vocab.steps import Steps


@dataclass(frozen=True)
class ModelDesign:
    ignore_merges: bool
    unknown: str
    word_limit: int
    ways: frozenset[str] = frozenset()
    lost_merges: tuple[str, ...] = ()


@dataclass(frozen=True)
class Design:
    normalizer: Steps
    split: Steps
    model: ModelDesign
    around: tuple[tuple[int, ...], tuple[int, ...]]
    """These are the ids that `add_special` puts before and after a text."""
    decoder: Steps
    cleaning: Rules
    before: Steps = ()
    """These normalizer steps run on the whole input, before added tokens are looked for."""
    skipped: tuple[tuple[str, Ranges], ...] = ()
    """Each entry names a normalizer step, and the characters that it leaves alone."""
    classed: tuple[tuple[Ranges, str], ...] = ()
    """Each entry has a set of characters, and the character that the split takes them for."""
    matching: frozenset[str] = frozenset()
    """This and the next four hold the named ways that are switched on in each stage."""
    adding: frozenset[str] = frozenset()
    decoding: frozenset[str] = frozenset()
    streaming: frozenset[str] = frozenset()
    rendering: frozenset[str] = frozenset()
    edits: frozenset[Edit] = frozenset()
    """These are made to a request before its conversation is rendered."""
    endings: frozenset[tuple[bool, str, str]] = frozenset()
    """Each entry has whether there is a generation prompt, an end of such a prompt, and what takes its place."""
    sizes: tuple[tuple[str, int, str], ...] = ()
    """Each entry is a limit: what happens at it, its size and its unit."""
    retyped: frozenset[tuple[str, str]] = frozenset()
    """Each entry is a piece, and the type of token that it is matched as."""
    written: tuple[tuple[str, str], ...] = ()
    """Each entry is a piece, and the text that it is decoded as."""
