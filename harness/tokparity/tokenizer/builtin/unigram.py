"""Unigram: of all the ways to cut a word into pieces, take the one whose scores add up highest.

With `a` at -2, `b` at -2 and `ab` at -3, "ab" is the one piece `ab`. Of equal paths the one
with the longer last piece wins, and sums are float64, as in Hugging Face.
"""

import math
from collections.abc import Mapping, Sequence

from tokparity.tokenizer.builtin.unknown import Unknown

_UNKNOWN_PENALTY = 10.0


class Unigram:
    def __init__(self, ids: Mapping[str, int], scores: Sequence[float], unknown_id: int, unknown: Unknown) -> None:
        """`ids` holds the pieces that may match."""
        self._ids, self._scores, self._unknown_id, self._unknown = ids, scores, unknown_id, unknown
        self._unknown_score = min((scores[i] for i in ids.values()), default=0.0) - _UNKNOWN_PENALTY
        # The length of the longest piece that starts with each pair of characters.
        self._reach = {piece[:2]: len(piece) for piece in sorted(ids, key=len)}

    def __call__(self, word: str) -> list[int]:
        id_of, reach_of, scores, size = self._ids.get, self._reach.get, self._scores, len(word)
        best = [0.0] + [-math.inf] * size
        starts, last = list(range(-1, size)), [self._unknown_id] * (size + 1)
        for start in range(size):
            so_far = best[start]
            for end in range(start + 1, min(size, start + reach_of(word[start : start + 2], 1)) + 1):
                token_id = id_of(word[start:end])
                if token_id is not None:
                    score = scores[token_id] + so_far
                elif end == start + 1:
                    token_id, score = self._unknown_id, self._unknown_score + so_far
                else:
                    continue
                if score > best[end]:
                    best[end], starts[end], last[end] = score, start, token_id
        return self._walk_back(word, starts, last)

    def _walk_back(self, word: str, starts: list[int], last: list[int]) -> list[int]:
        found = []
        end = len(word)
        while end:
            start = starts[end]
            if last[end] != self._unknown_id:
                found.append(last[end])
            else:
                while start and last[start] == self._unknown_id:
                    start = starts[start]
                as_bytes = [] if word[start:end] in self._ids else self._unknown.as_bytes(word[start:end])
                found += [self._ids[piece] for piece in reversed(as_bytes)] or [self._unknown_id]
            end = start
        return found[::-1]

    def lacks(self, char: str) -> bool:
        return char not in self._ids and not self._unknown.as_bytes(char)
