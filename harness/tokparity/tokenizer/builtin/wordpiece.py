"""WordPiece: take the longest piece that fits, again and again. If none does, the whole word is unknown.

With `un`, `##aff`, `##a` and `##able`, "unaffable" is `un ##aff ##able`.
"""

from collections.abc import Mapping


class WordPiece:
    def __init__(self, ids: Mapping[str, int], unknown_id: int, word_limit: int) -> None:
        """`ids` is keyed by Hugging Face's spelling, with `##`."""
        self._ids, self._unknown_id, self._word_limit = ids, unknown_id, word_limit
        pieces = sorted(ids, key=len)
        self._longest = {piece[:2]: len(piece) for piece in pieces}
        """This maps a piece's first two characters, with any `##`, to the length of the longest such piece."""
        self._longest |= {piece[:4]: len(piece) - 2 for piece in pieces if piece.startswith("##") and len(piece) > 3}

    def __call__(self, word: str) -> list[int]:
        if len(word) > self._word_limit:
            return [self._unknown_id]
        found = []
        start, prefix = 0, ""
        while start < len(word):
            longest = self._longest.get(prefix + word[start : start + 2], 1)
            for end in range(min(len(word), start + longest), start, -1):
                if (token_id := self._ids.get(prefix + word[start:end])) is not None:
                    break
            else:
                return [self._unknown_id]
            found.append(token_id)
            start, prefix = end, "##"
        return found

    def lacks(self, char: str) -> bool:
        return char not in self._ids and "##" + char not in self._ids
