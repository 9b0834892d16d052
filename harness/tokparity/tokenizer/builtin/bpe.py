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
_LONG_RUN = 500
_FEW_SYMBOLS = 8


def merge(symbols: list[str], ranks: Mapping[str, float], joint: str) -> list[str]:
    if len(symbols) > _LONG_RUN and len(set(symbols)) <= _FEW_SYMBOLS:
        symbols = _merge_in_bulk(symbols, ranks, joint)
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


def _merge_in_bulk(symbols: list[str], ranks: Mapping[str, float], joint: str) -> list[str]:
    """Make the first merges of a long run, each at all its places at once, for as long as that gives the same.

    It does while no other pair, of those that are there or that the merge brings about, ranks as well.
    """
    # Each symbol is written as one character, so that `str.replace` can do the work.
    spelled = list(dict.fromkeys(symbols))
    codes = {symbol: chr(code) for code, symbol in enumerate(spelled)}
    text = "".join(map(codes.__getitem__, symbols))

    def rank(left: str, right: str) -> float:
        return ranks.get(left + joint + right, math.inf)

    while len(present := [symbol for symbol in spelled if codes[symbol] in text]) <= 2 * _FEW_SYMBOLS:
        pairs = [(left, right) for left in present for right in present if codes[left] + codes[right] in text]
        if not pairs:
            break
        left, right = best = min(pairs, key=lambda pair: rank(*pair))
        joined = left + right
        rivals = [pair for pair in pairs if pair != best]
        rivals += [pair for other in (*present, joined) for pair in ((joined, other), (other, joined))]
        if min(rank(*pair) for pair in rivals) <= rank(left, right):
            break
        if joined not in codes:
            codes[joined] = chr(len(spelled))
            spelled.append(joined)
        text = text.replace(codes[left] + codes[right], codes[joined])
    return [spelled[ord(code)] for code in text]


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
