"""SentencePiece's precompiled charsmap, applied as Hugging Face applies it.

SentencePiece replaces the longest match at each position. Hugging Face cuts the text into
grapheme clusters instead. One of under six bytes is replaced whole by what its *shortest*
matching prefix maps to, so `ª` with an acute becomes a bare `a`. Any other goes by character.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from tokparity.core.errors import RefusedError
from tokparity.tokenizer.builtin.memo import Memo
from tokparity.tokenizer.builtin.pattern import Pattern

MAX_RULES = 2_000_000
_SHORT_CLUSTER = 6
_LONGEST_KEY = 0xFF
_WORDS = re.compile(" ?[^ ]+| ")

_LEAD, _VOWEL, _TAIL = r"[\u1100-\u115f\ua960-\ua97c]", r"[\u1160-\u11a7\ud7b0-\ud7c6]", r"[\u11a8-\u11ff\ud7cb-\ud7fb]"
_OPEN_SYLLABLE = "[" + "".join(map(chr, range(0xAC00, 0xD7A4, 28))) + "]"
_CORES = (
    rf"{_LEAD}*+(?:{_VOWEL}+|{_OPEN_SYLLABLE}{_VOWEL}*|[\uac00-\ud7a3]){_TAIL}*|{_LEAD}+|{_TAIL}+",
    r"\p{GraphemePictograph}(?:\p{GraphemeExtend}*\u200d\p{GraphemePictograph})*",
    r"\p{GraphemeConsonant}(?:[[\p{GraphemeConjunct}\u200d]&&\P{GraphemeLinker}]*+\p{GraphemeLinker}"
    r"[\p{GraphemeConjunct}\u200d]*+\p{GraphemeConsonant})*",
    r"\P{GraphemeControl}",
)


@cache
def _clusters() -> Pattern:
    # Flags need no rule: paired or not, they are never part of a cluster under six bytes.
    return Pattern(rf"\r\n|\p{{GraphemePrepend}}*(?:{'|'.join(_CORES)})\p{{GraphemeAttached}}*|(?m:.)")


@cache
def _joiners() -> Pattern:
    return Pattern(r"[\r\p{GraphemePrepend}\p{GraphemeAttached}]")


class Charsmap:
    """A double-array trie over UTF-8, then the NUL-terminated replacements that its leaves point to."""

    def __init__(self, blob: bytes) -> None:
        size = int.from_bytes(blob[:4], "little")
        if size < 4 or size % 4 or size + 4 >= len(blob):
            raise RefusedError(f"the charsmap is broken: it claims a trie of {size:,} of its {len(blob):,} bytes")
        self._units: tuple[int, ...] = struct.unpack_from(f"<{size // 4}I", blob, 4)
        self._replacements = blob[4 + size :]
        self._by_point = Memo(self._replace_char)
        self._by_cluster = Memo(self._replace_cluster)
        self._by_word = Memo(self._replace_longest)

    def __call__(self, text: str) -> str:
        if not _joiners().for_text(text).search(text):
            return text.translate(self._by_point)
        clusters: re.Pattern[str] = _clusters().for_text(text)
        return "".join(map(self._by_cluster.__getitem__, clusters.findall(text)))

    def by_longest_match(self, text: str) -> str:
        """Apply the map as SentencePiece does. No key has a space past its start, so words can be cached."""
        return "".join(map(self._by_word.__getitem__, _WORDS.findall(text)))

    def _replace_longest(self, word: str) -> str:
        raw, at, parts = word.encode(), 0, []
        while at < len(raw):
            *_, (size, replacement) = [(0, ""), *self._matches(raw[at : at + _LONGEST_KEY])]
            end = at + (size or 1)
            parts.append(replacement.encode() if size else raw[at:end])
            at = end
        return b"".join(parts).decode(errors="replace")

    def rewrites(self, char: str) -> bool:
        return self._shortest_match(char) is not None

    def rules(self) -> dict[bytes, str]:
        """Map each byte sequence that the charsmap replaces to its replacement."""
        children = defaultdict(list)
        for index, unit in enumerate(self._units):
            if unit & 0xFF and not unit >> 31:
                children[index ^ (unit & 0xFF)].append(index)
        found: dict[bytes, str] = {}
        waiting = [(self._base(0), b"")]
        for _ in range(MAX_RULES):
            if not waiting:
                return found
            base, prefix = waiting.pop()
            for index in children.get(base, ()):
                key = prefix + bytes([self._units[index] & 0xFF])
                if len(key) > _LONGEST_KEY:
                    raise RefusedError("the charsmap is broken: its trie has a loop")
                if self._units[index] >> 8 & 1:
                    found[key] = self._leaf(self._base(index))
                waiting.append((self._base(index), key))
        raise RefusedError(f"the charsmap is broken: it has over {MAX_RULES:,} nodes")

    def _base(self, index: int) -> int:
        unit = self._units[index]
        return index ^ ((unit >> 10) << ((unit & 1 << 9) >> 6))

    def _leaf(self, index: int) -> str:
        try:
            start = self._units[index] & 0x7FFFFFFF
            return self._replacements[start : self._replacements.index(0, start)].decode()
        except (IndexError, ValueError) as error:
            raise RefusedError("the charsmap is broken: a rule has no valid replacement") from error

    def _matches(self, raw: bytes) -> Iterator[tuple[int, str]]:
        """Yield the length and the replacement of each key that `raw` starts with."""
        base = self._base(0)
        for size, byte in enumerate(raw, 1):
            index = base ^ byte
            if not byte or index >= len(self._units) or self._units[index] & 0x800000FF != byte:
                break
            base = self._base(index)
            if self._units[index] >> 8 & 1:
                yield size, self._leaf(base)

    def _shortest_match(self, text: str) -> str | None:
        return next((replacement for _, replacement in self._matches(text.encode())), None)

    def _replace_char(self, point: int) -> str:
        found = self._shortest_match(chr(point))
        return chr(point) if found is None else found

    def _replace_cluster(self, cluster: str) -> str:
        found = self._shortest_match(cluster) if len(cluster.encode()) < _SHORT_CLUSTER else None
        return cluster.translate(self._by_point) if found is None else found
