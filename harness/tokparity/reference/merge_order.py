"""The order in which a BPE's merges build its pieces, which is what SentencePiece's scores express.

Several merges may spell one piece, but only one ever fires. If a stretch of text ends up as one
piece, no merge crossed its ends, so it went through the same steps as that piece does alone.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

Ranks = Mapping[tuple[str, str], int]


def pair_ranks(merges: Sequence[Sequence[str]]) -> Ranks:
    return {(left, right): rank for rank, (left, right) in enumerate(merges)}


def merge_alone(piece: str, ranks: Ranks) -> tuple[list[str], int | None]:
    """Return the symbols that the merges make of `piece`'s characters, and the rank of the last merge used."""
    symbols, last = list(piece), None
    while found := [(ranks[pair], at) for at, pair in enumerate(itertools.pairwise(symbols)) if pair in ranks]:
        last, at = min(found)
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]
    return symbols, last


def pieces_in_order(merges: Sequence[Sequence[str]], ranks: Ranks) -> list[str]:
    """List the pieces that merges make, the earliest first."""
    places: dict[str, list[int]] = {}
    for rank, (left, right) in enumerate(merges):
        places.setdefault(left + right, []).append(rank)
    order = {}
    for piece, found in places.items():
        # Merges that stand together rank alike, whichever of them fires.
        symbols, fired = ([piece], found[0]) if found[-1] - found[0] < len(found) else merge_alone(piece, ranks)
        if fired is not None and len(symbols) == 1:
            order[piece] = fired
    return sorted(order, key=order.__getitem__)


def first_unreachable(
    pieces: Iterable[str], every: Sequence[str | None], merges: Sequence[Sequence[str]]
) -> str | None:
    """Find the first of `pieces` that merging its characters does not make. `every` lists the piece of each id."""
    from tokenizers.models import BPE

    ids = {piece: i for i, piece in enumerate(every) if piece is not None}
    pairs = [(left, right) for left, right in merges if left in ids and right in ids and left + right in ids]
    # Hugging Face's model is ten times as fast as `merge_alone`, but drops a character that has no token.
    tokenize, ranks = BPE(ids, pairs, cache_capacity=0).tokenize, cache(lambda: pair_ranks(merges))
    doubted = (piece for piece in pieces if len(made := tokenize(piece)) != 1 or made[0].id != ids[piece])
    return next((piece for piece in doubted if len(merge_alone(piece, ranks())[0]) > 1), None)
