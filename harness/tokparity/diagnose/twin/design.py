"""All that a twin does, as plain data. A deviation is an edit of this."""

from dataclasses import dataclass

from tokparity.tokenizer.builtin.charclass import Ranges
from tokparity.tokenizer.builtin.decoder import Rules
from tokparity.vocab.steps import Steps


@dataclass(frozen=True)
class ModelDesign:
    ignore_merges: bool
    unknown: str
    word_limit: int
    ways: frozenset[str] = frozenset()
    """The names in `twin/models.py` of what it does otherwise."""
    lost_merges: tuple[str, ...] = ()


@dataclass(frozen=True)
class Design:
    normalizer: Steps
    """It may have the steps of `twin/normalizers.py` too."""
    split: Steps
    model: ModelDesign
    around: tuple[tuple[int, ...], tuple[int, ...]]
    """What `add_special` puts before and after a text."""
    decoder: Steps
    cleaning: Rules
    before: Steps = ()
    """Normalizer steps for the whole input, before added tokens are looked for."""
    skipped: tuple[tuple[str, Ranges], ...] = ()
    """Normalizer steps by name, and the characters that they leave alone."""
    classed: tuple[tuple[Ranges, str], ...] = ()
    """Characters that the split takes for another one."""
    matching: frozenset[str] = frozenset()
    """The names in `twin/matching.py` of how added tokens are matched otherwise."""
    adding: frozenset[str] = frozenset()
    """The names of how `around` is added otherwise."""
    decoding: frozenset[str] = frozenset()
    """The names in `twin/decoders.py` of how pieces are written otherwise."""
    streaming: frozenset[str] = frozenset()
    """And of how they are streamed otherwise."""
    rendering: frozenset[str] = frozenset()
    """The names in `twin/engines.py` of how a conversation is rendered otherwise."""
    sizes: tuple[tuple[str, int, str], ...] = ()
    """Limits, each as what happens at it, its size and its unit."""
    retyped: frozenset[tuple[str, str]] = frozenset()
    """Single tokens, and what they are matched as."""
    written: tuple[tuple[str, str], ...] = ()
    """Single tokens, and the text that they are decoded as."""
