"""`builtin` and `builtin:standard`."""

from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from tokparity.builtin import Tokenizer
from tokparity.results import EncodeOptions, Ids
from tokparity.vocab import Vocab


class Builtin:
    def __init__(self, gguf: str, variant: str = "") -> None:
        vocab = Vocab.read(Path(gguf))
        self._tokens = vocab.tokens
        self._tokenizer = Tokenizer(vocab.standard() if variant == "standard" else vocab)
        self.version = metadata.version("tokparity")

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        encode, (add, parse) = self._tokenizer.encode, options
        return [encode(text, add_special=add, parse_special=parse) for text in texts]

    def decode(self, batch: Sequence[Ids]) -> list[bytes]:
        return list(map(self._tokenizer.decode, batch))

    def unknown_characters(self, texts: Sequence[str], options: EncodeOptions) -> list[list[str]]:
        return [self._tokenizer.unknown_characters(text, parse_special=options.parse_special) for text in texts]

    def pieces(self, ids: Sequence[int]) -> list[bytes]:
        return [self._tokens[token_id].encode("utf-8", "surrogateescape") for token_id in ids]
