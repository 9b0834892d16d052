"""`transformers`: the tokenizer that transformers builds from a GGUF."""

import shutil
import tempfile
from collections.abc import Sequence
from importlib import util
from pathlib import Path

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.errors import UnavailableError


class GgufLoader:
    def __init__(self, gguf: str) -> None:
        if util.find_spec("torch") is None:
            raise UnavailableError("transformers needs torch to read a GGUF. Install it with `pip install torch`.")
        import transformers

        self.version = transformers.__version__
        # Alone in a folder, so that a tokenizer.json beside it cannot answer in its place.
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(gguf, Path(folder, "model.gguf"))
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                folder, gguf_file="model.gguf", trust_remote_code=False
            )

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        flags = {"add_special_tokens": options.add_special, "split_special_tokens": not options.parse_special}
        return list(self._tokenizer(list(texts), verbose=False, **flags)["input_ids"])

    def decode(self, batch: Sequence[Ids]) -> list[bytes]:
        return [self._tokenizer.decode(ids, skip_special_tokens=False).encode() for ids in batch]
