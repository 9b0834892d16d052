"""The text that ids add to one that has begun, which is what a server streams."""

import itertools
from collections.abc import Sequence
from functools import lru_cache

from tokparity.core.answers import Ids
from tokparity.core.id_lists import IdLists
from tokparity.reference.reference import Decoded, Reference
from tokparity.vocab import TokenType

_LOOKED_AT = 2000


@lru_cache(maxsize=1)
def _beginning(reference: Reference) -> tuple[int, str]:
    """Pick a token that is a word of its own, and return its id and its text."""
    ordinary = (i for i, kind in enumerate(reference.under("auto").facts.types) if kind == TokenType.NORMAL)
    ids = list(itertools.islice(ordinary, _LOOKED_AT))
    pairs = zip(ids, reference.decode([[i] for i in ids]).texts, strict=True)
    return max(pairs, key=lambda pair: (pair[1].isascii() and pair[1].isalnum(), pair[1].isalnum(), -len(pair[1])))


def visible(reference: Reference, batch: Sequence[Ids], show_special: bool) -> Sequence[Ids]:
    """Drop the special tokens from each list of ids, unless `show_special` is set."""
    hidden = reference.outline.special
    if show_special or (isinstance(batch, IdLists) and hidden.isdisjoint(batch.ids)):
        return batch
    return [[i for i in ids if i not in hidden] for ids in batch]


def streamed(reference: Reference, batch: Sequence[Ids], cleaned: bool) -> Decoded:
    """Return the text that each list of ids adds to a begun one. `cleaned` applies the model's clean-up of spaces."""
    first, begun = _beginning(reference)
    texts, raw = reference.decode([[first, *ids] for ids in batch], cleaned)
    return Decoded(
        [text.removeprefix(begun) for text in texts], {at: one.removeprefix(begun.encode()) for at, one in raw.items()}
    )
