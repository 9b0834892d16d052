from collections.abc import Iterator

from tokparity.audit.description import Description
from tokparity.audit.rules import Hit, Rule
from tokparity.core.notation import counted, show
from tokparity.sources.catalogue import merges_digest
from tokparity.vocab import keys
from tokparity.vocab.pieces import SPACE, to_byte_chars

_MAX_UNMADE_SHARE = 0.01
_MAX_APPENDED_SHARE = 0.3
"""A model may append tokens that no merge makes, to be taken as whole words."""
_ALWAYS_ALLOWED_UNMADE = 5


def find(described: Description) -> Iterator[Hit]:
    """Yield a hit if a BPE's merges name tokens that it lacks, and one if too many tokens are made by no merge."""
    if described.vocab.family not in ("gpt2", "gemma4") or _has_proven_merges(described):
        return
    merges = described.vocab.get(keys.MERGES, ())
    pairs = [(merge[:at], merge[at + 1 :]) for merge in merges for at in [merge.find(" ", 1)]]
    made = {left + right for left, right in pairs}
    # llama.cpp's converter writes an added token as plain text, and leaves the merges that name it as they were.
    present = {*described.vocab.tokens, *(piece.replace(" ", SPACE) for piece in described.added)}
    present.update(to_byte_chars(piece.encode(errors="replace").decode()) for piece in described.added)
    if lacking := sorted(made.union(*pairs) - present):
        message = f"its merges name {counted(len(lacking), 'token')} that it lacks, such as {show(lacking[0])}"
        yield Hit(message, values=lacking, keys=[keys.MERGES, keys.TOKENS])

    pieces = [piece for piece in described.ordinary if len(piece) > 1]
    unmade = [at for at, piece in enumerate(pieces) if piece not in made]
    # Count the unmade tokens that form an unbroken run at the end of the vocabulary.
    appended = sum(at == len(pieces) - back for back, at in enumerate(reversed(unmade), 1))
    is_many = len(unmade) - appended > _MAX_UNMADE_SHARE * len(pieces) or appended > _MAX_APPENDED_SHARE * len(pieces)
    if is_many and len(unmade) > _ALWAYS_ALLOWED_UNMADE:
        example = show(pieces[unmade[0]])
        message = (
            f"it lacks the merges that make {len(unmade):,} of its {len(pieces):,} longer tokens, such as {example}"
        )
        yield Hit(message, values=unmade, keys=[keys.MERGES])


def _has_proven_merges(described: Description) -> bool:
    """Tell whether these are the merges that a model was trained with: its own, its model's or a known vocabulary's."""
    vocab = described.vocab
    model = described.model
    if described.file is None:
        return True
    if model and model.vocab.get(keys.MERGES) == vocab.get(keys.MERGES) and model.ordinary == described.ordinary:
        return True
    return bool(described.known) and merges_digest(vocab) in {known.merges for known in described.known}


RULE = Rule(
    name="missing-merges",
    summary="merges are lost, or name tokens that are not there",
    explanation=(
        "Without its merges a BPE cuts words into small pieces. The rule fires if no merge makes over 1% of the longer "
        "tokens, and over five. Up to 30% may lack a merge if they are the last, since some models append whole words."
    ),
    remedy="Download a newer conversion, or convert the model again.",
    find=find,
)
