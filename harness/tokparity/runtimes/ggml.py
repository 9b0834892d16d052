"""`ggml`: what `gpt_tokenize` in ggml's examples does. It knows no merges, no scores and no BOS.

It cuts out the added tokens, cuts the rest into words by GPT-2's pattern over bytes, and takes the
longest piece that fits again and again. With `ab`, `abc` and `cd`, "abcd" is `abc` and a dropped `d`.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.runtimes.interface import own_version
from tokparity.tokenizer.builtin.added_tokens import AddedToken, AddedTokens
from tokparity.vocab import ADDED_TYPES, SPECIAL_TYPES, TokenType, Vocab
from tokparity.vocab.pieces import piece_bytes

_WORDS = re.compile(r"'s|'t|'re|'ve|'m|'ll|'d| ?[A-Za-z]+| ?[0-9]+| ?[^\sA-Za-z0-9]+|\s+(?!\S)|\s+", re.ASCII)


class Greedy:
    def __init__(self, gguf: str) -> None:
        vocab = Vocab.read(Path(gguf))
        typed = list(enumerate(zip(vocab.tokens, vocab.types, strict=False)))
        self._bytes = [piece_bytes(vocab.family, piece, kind) for _, (piece, kind) in typed]
        self._ids = {self._bytes[i]: i for i, (_, kind) in typed if kind in (TokenType.NORMAL, TokenType.BYTE)}
        self._longest = max(map(len, self._ids), default=0)
        added = ((i, piece, kind in SPECIAL_TYPES) for i, (piece, kind) in typed if kind in ADDED_TYPES)
        self._added = AddedTokens({piece: AddedToken(i, special, False, False, False) for i, piece, special in added})
        self.version = own_version()

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        return [[item for item in self._scan(text, options.parse_special) if isinstance(item, int)] for text in texts]

    def decode(self, batch: Sequence[Ids]) -> list[bytes]:
        return [b"".join(self._bytes[token_id] for token_id in ids) for ids in batch]

    def unknown_characters(self, texts: Sequence[str], options: EncodeOptions) -> list[list[str]]:
        return [[item for item in self._scan(text, options.parse_special) if isinstance(item, str)] for text in texts]

    def _scan(self, text: str, parse_special: bool) -> Iterator[int | str]:
        """Yield the text's ids, and each character of which a byte was dropped."""
        for part in self._added.cut(text, parse_special):
            if isinstance(part, int):
                yield part
            else:
                for word in _WORDS.findall(part):
                    yield from self._scan_word(word.encode())

    def _scan_word(self, word: bytes) -> Iterator[int | str]:
        at, reported = 0, -1
        while at < len(word):
            ends = range(min(len(word), at + self._longest), at, -1)
            if end := next((end for end in ends if word[at:end] in self._ids), None):
                yield self._ids[word[at:end]]
                at = end
                continue
            start = next(place for place in range(at, -1, -1) if word[place] & 0xC0 != 0x80)
            if start != reported:
                yield word[start : start + 4].decode(errors="ignore")[0]
            at, reported = at + 1, start
