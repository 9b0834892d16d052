"""`tokenizers@VERSION`: Hugging Face's Rust library through its Python package, on `tokenizer.json` alone."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.errors import UnsupportedError


class Tokenizers:
    can_be_forked = True

    def __init__(self, model: str, packages: str) -> None:
        if not (path := Path(model, "tokenizer.json")).is_file():
            raise UnsupportedError("it reads only a tokenizer.json, and the model has none")
        os.environ["TOKENIZERS_PARALLELISM"] = "false"
        sys.path.insert(0, packages)
        import tokenizers

        self.version = tokenizers.__version__
        tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
        self._is_compiled = hasattr(tokenizer, "compile")  # From 1.0, only a compiled tokenizer encodes.
        if self._is_compiled:
            tokenizers.set_max_threads(1)
            tokenizer.padding = tokenizer.truncation = None
        else:
            tokenizer.no_padding()
            tokenizer.no_truncation()
        self._tokenizer: Any = tokenizer.compile() if self._is_compiled else tokenizer
        has_the_flag = self._is_compiled or hasattr(tokenizer, "encode_special_tokens")
        self.fixed = {} if has_the_flag else {"parse_special": True}

    def _encodings(self, inputs: Sequence[str | tuple[str, str]], options: EncodeOptions) -> Any:
        flags = {"add_special_tokens": options.add_special}
        if self._is_compiled:
            flags["encode_special_tokens"] = not options.parse_special
        elif not self.fixed:
            self._tokenizer.encode_special_tokens = not options.parse_special
        return self._tokenizer.encode_batch(list(inputs), **flags)

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        return [encoding.ids for encoding in self._encodings(texts, options)]

    def encode_pairs(self, pairs: Sequence[dict[str, str]]) -> list[dict[str, Ids]]:
        encodings = self._encodings([(pair["query"], pair["document"]) for pair in pairs], EncodeOptions())
        return [{"ids": encoding.ids, "types": encoding.type_ids} for encoding in encodings]

    def decode(self, batch: Sequence[Ids]) -> list[bytes]:
        return [self._tokenizer.decode(ids, skip_special_tokens=False).encode() for ids in batch]

    def pieces(self, ids: Sequence[int]) -> list[bytes | Exception]:
        found = map(self._tokenizer.id_to_token, ids)
        return [LookupError("no such id") if piece is None else piece.encode() for piece in found]
