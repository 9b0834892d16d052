"""`openvino@VERSION`: the tokenizer that OpenVINO GenAI builds from a GGUF."""

import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.runtimes.installs.folder import Found, Say
from tokparity.runtimes.interface import refusal, scratch_folder
from tokparity.vocab import Vocab

_FAMILIES = ("gpt2",)
_TELEMETRY = "openvino_telemetry"
"""This package sends an event when it is imported. OpenVINO runs without it."""


def install(version: str, cwd: Path, say: Say) -> Found:
    from tokparity.runtimes.installs import pypi

    return pypi.install("openvino", "openvino-genai", version, say, left_out=_TELEMETRY)


class OpenVino:
    def __init__(self, gguf: str, packages: str) -> None:
        sys.modules[_TELEMETRY] = None  # type: ignore[assignment]  # The user's own environment may have it.
        sys.path.insert(0, packages)
        import openvino_genai

        # It knows a GGUF by its suffix, and reads the settings that lie beside it.
        alone = scratch_folder() / "model.gguf"
        alone.write_bytes(Path(gguf).read_bytes())
        try:
            self._tokenizer: Any = openvino_genai.Tokenizer(str(alone), INFERENCE_NUM_THREADS=1)
        except (RuntimeError, LookupError, ValueError) as error:
            raise refusal(error, Vocab.read(alone).family, _FAMILIES) from error
        self.version = metadata.version("openvino-genai")
        self.fixed = {"parse_special": True}
        self.unanswered_operations = dict.fromkeys(("stop", "stream"), "its tokenizer has no call for that")
        self.unanswered_operations["chat"] = "its pipelines, which turn a chat into ids, need a whole model"

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        """Encode one text at a time, since OpenVINO pads a batch."""
        encoded = (self._tokenizer.encode(text, add_special_tokens=options.add_special) for text in texts)
        return [one.input_ids.data[0].tolist() for one in encoded]

    def decode(self, batch: Sequence[Ids]) -> list[bytes]:
        return [self._tokenizer.decode(ids, skip_special_tokens=False).encode() for ids in batch]
