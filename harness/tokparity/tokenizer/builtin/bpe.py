"""Byte-pair encoding: join the best-ranked pair of neighbours, the leftmost of equals, until none is left.

With the merges `l o`, `lo w` and `e r`, "lower" goes to `lo w e r`, `low e r`, `low er`.
Byte-level BPE ranks a pair by its place among the merges. SentencePiece ranks it by the score of
the piece that it makes. Both are a table from `left + joint + right` to a rank.
"""

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass

from tokparity.tokenizer.builtin.unknown import Unknown

_SHORT_WORD = 24


def merge(symbols: list[str], ranks: Mapping[str, float], joint: str) -> list[str]:
    if len(symbols) > _SHORT_WORD:
        return _merge_with_heap(symbols, ranks, joint)
    rank_of, never = ranks.get, math.inf
    pairs = [rank_of(left + joint + right, never) for left, right in zip(symbols, symbols[1:])]  # noqa: B905, RUF007
    while pairs and (best := min(pairs)) < never:
        at = pairs.index(best)
        joined = symbols[at] = symbols[at] + symbols.pop(at + 1)
        del pairs[at]
        if at:
            pairs[at - 1] = rank_of(symbols[at - 1] + joint + joined, never)
        if at < len(pairs):
            pairs[at] = rank_of(joined + joint + symbols[at + 1], never)
    return symbols


def _merge_with_heap(symbols: list[str], ranks: Mapping[str, float], joint: str) -> list[str]:
    rank_of, count = ranks.get, len(symbols)
    before, after = list(range(-1, count)), list(range(1, count + 1))
    current = [rank_of(symbols[at] + joint + symbols[at + 1]) for at in range(count - 1)] + [None]
    heap = [(rank, at) for at, rank in enumerate(current) if rank is not None]
    heapq.heapify(heap)
    while heap:
        rank, at = heapq.heappop(heap)
        if current[at] != rank:
            continue
        right = after[at]
        symbols[at] += symbols[right]
        symbols[right], current[right], current[at] = "", None, None
        after[at] = after[right]
        before[after[at]] = at
        for left in (before[at], at):
            if left >= 0 and after[left] < count:
                current[left] = new = rank_of(symbols[left] + joint + symbols[after[left]])
                if new is not None:
                    heapq.heappush(heap, (new, left))
    return list(filter(None, symbols))


@dataclass(frozen=True)
class Bpe:
    ids: Mapping[str, int]
    alphabet: frozenset[str]
    ranks: Mapping[str, float]
    joint: str
    whole: Mapping[str, int]
    """These words skip merging: all pieces under `ignore_merges`, else none."""
    unknown: Unknown

    def __call__(self, word: str) -> list[int]:
        if word in self.whole:
            return [self.whole[word]]
        symbols = list(word) if self.alphabet.issuperset(word) else self._with_unknown(word)
        pieces = merge(symbols, self.ranks, self.joint)
        try:
            return [self.ids[piece] for piece in pieces]
        except KeyError as error:
            raise ValueError(f"the merges make {error.args[0]!r}, which is not a token") from None

    def _with_unknown(self, word: str) -> list[str]:
        symbols: list[str] = []
        was_unknown = False
        for char in word:
            known = [char] if char in self.alphabet else self.unknown.as_bytes(char)
            if known:
                symbols += known
            elif self.unknown.piece is not None and not (was_unknown and self.unknown.fuse):
                symbols.append(self.unknown.piece)
            was_unknown = not known
        return symbols

    def lacks(self, char: str) -> bool:
        return char not in self.alphabet and not self.unknown.as_bytes(char)
