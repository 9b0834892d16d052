"""`mistralrs@VERSION`: its Python package, on a stand-in model."""

import os
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.runtimes.installs.folder import Found, Say
from tokparity.runtimes.interface import refusal, scratch_folder
from tokparity.vocab import Vocab
from tokparity.vocab.stand_in import write_stand_in

_FAMILIES = ("llama", "replit", "gpt2", "gemma4")


def install(version: str, cwd: Path, say: Say) -> Found:
    from tokparity.runtimes.installs import pypi

    return pypi.install("mistralrs", "mistralrs", version, say)


class MistralRs:
    def __init__(self, gguf: str, packages: str) -> None:
        os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", RAYON_NUM_THREADS="1")
        sys.path.insert(0, packages)
        import mistralrs

        vocab, model = Vocab.read(Path(gguf)), scratch_folder() / "model.gguf"
        with model.open("wb") as file:
            write_stand_in(vocab, None, file)
        which = mistralrs.Which.GGUF(quantized_model_id=str(model.parent), quantized_filename=model.name)
        try:
            self._runner = mistralrs.Runner(which, token_source="none", max_seqs=1, prefix_cache_n=0)
        except ValueError as error:
            raise refusal(error, vocab.family, _FAMILIES) from error
        self.version = metadata.version("mistralrs")
        self.fixed = {"parse_special": True}
        self.unanswered_operations = dict.fromkeys(("chat", "stop", "stream"), "its package has no call for that")

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        return [self._runner.tokenize_text(text, options.add_special, None) for text in texts]

    def decode(self, batch: Sequence[Ids]) -> list[bytes]:
        return [self._runner.detokenize_text(ids, False).encode() for ids in batch]
