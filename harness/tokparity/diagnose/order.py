"""The total order under which examples shrink: shorter first, then plainer."""

import string
from collections.abc import Sequence
from typing import Any

from tokparity.report.results import Difference

_PLAINEST = string.ascii_lowercase + string.digits + " " + string.ascii_uppercase + string.punctuation
_RANKS = {char: rank for rank, char in enumerate(_PLAINEST)}
_COMPARED = 1000


def char_rank(char: str) -> int:
    return _RANKS.get(char, len(_PLAINEST) + ord(char))


def text_rank(text: str) -> tuple[int, list[int], str]:
    return len(text), list(map(char_rank, text[:_COMPARED])), text


def size_of(difference: Difference) -> int:
    return (
        len(difference.ids or ()) + (difference.token_id is not None)
        if difference.text is None
        else len(difference.text)
    )


def rank(difference: Difference) -> tuple[Any, ...]:
    if difference.text is not None:
        return (*text_rank(difference.text), not difference.parse_special, not difference.add_special)
    ids = difference.ids if difference.token_id is None else [difference.token_id]
    return size_of(difference), ids or [], "", difference.token_id is None, False


def smallest(differences: Sequence[Difference]) -> Difference:
    """The first of equals."""
    sizes = list(map(size_of, differences))
    least = min(sizes)
    shortest = {id(d): d for d, size in zip(differences, sizes, strict=True) if size == least}
    return min(shortest.values(), key=rank)
