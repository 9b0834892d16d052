"""An Ollama with a store of its own, which holds one stand-in model.

Before 0.30, Ollama takes its own tokenizer or llama.cpp's by the model's architecture, and its own takes its split from
that too. So the stand-in has the model's architecture where that leads to Ollama's own tokenizer.
"""

import hashlib
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokparity.core.errors import RefusedError, UnaskedError, UnavailableError
from tokparity.runtimes.interface import scratch_folder
from tokparity.runtimes.ollama_server import OllamaServer
from tokparity.vocab import Vocab
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.stand_in import write_stand_in
from tokparity.vocab.write import write_copy

_CONTEXT = 64
"""This is enough: a longer prompt is cut for the model, but not in the `context` that is given back."""
_OWN_ENGINE = "--ollama-engine --model"
_GAVE_WAY = re.compile(r'switching to compatibility mode.* error="(?!unsupported|model not supported)')
"""Ollama logs this where its own engine knows the architecture, and does not take the stand-in."""


class OwnOllama:
    """A running Ollama with the stand-in loaded. It ends with the worker."""

    def __init__(self, program: Path, vocab: Vocab, name: object, architecture: str | None) -> None:
        self._vocab, self._name, self._home = vocab, name, scratch_folder()
        self._server = OllamaServer(program, self._home, prefer_own_engine=architecture is None)
        self.api = self._server.api(_CONTEXT)
        self.model = "stand-in"
        if architecture in (None, "llama") or not self._loads_as(architecture):
            try:
                self._load("llama", layers=1)
            except ValueError as error:
                said = re.findall(r"error loading model: (.*)", self._server.said())
                raise RefusedError(str(said[-1] if said else error).replace(str(self._home), "")) from error
        self._set_aside()
        engine = "its own tokenizer" if _OWN_ENGINE in self._server.said() else "llama.cpp's tokenizer"
        self.note = (
            f"Ollama takes {engine} for the architecture {architecture!r}"
            if architecture
            else f"what Ollama does depends on a model's architecture, and nothing says this one's. "
            f"It ran {engine}, as with OLLAMA_NEW_ENGINE=1; pass the model's own GGUF to test what its users get"
        )

    def _load(self, architecture: str, layers: int) -> None:
        with tempfile.TemporaryFile(dir=self._home) as file:
            write_stand_in(self._vocab, self._name, file, architecture, layers)
            file.seek(0)
            content = file.read()
            digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
            try:
                self.api.request(f"blobs/{digest}", data=content)
                self.api.request("create", {"model": self.model, "files": {"model.gguf": digest}, "stream": False})
            except ValueError as error:
                raise UnavailableError(f"this Ollama takes no stand-in model ({error}). Use 0.5.5 or later.") from error
        self._blob = self._home / "models" / "blobs" / digest.replace(":", "-")
        self.api.tokenize(self.model, "a")

    def _set_aside(self) -> None:
        """Swap the loaded model's file for a header without a tokenizer, which Ollama rereads for each request."""
        with suppress(OSError):
            self._blob.replace(self._home / "whole")
            write_copy(self._blob, {"general.architecture": Field(Kind.STRING, "llama")})

    def asked(self, call: Callable[[], Any]) -> Any:
        """Make a call, and retry a failure with the whole model in place, which Ollama may have wanted to reload."""
        with suppress(ValueError):
            return call()
        with suppress(OSError):
            (self._home / "whole").replace(self._blob)
        try:
            return call()
        finally:
            self._set_aside()

    def _loads_as(self, architecture: str) -> bool:
        """Load a stand-in of this architecture with no layers. Return False if Ollama leaves it to llama.cpp."""
        with suppress(ValueError):
            self._load(architecture, layers=0)
            return True
        if _OWN_ENGINE in self._server.said() or _GAVE_WAY.search(self._server.said()):
            raise UnaskedError(
                f"it has a tokenizer of its own for {architecture!r} models, which gives no ids without a whole "
                "model that generates text"
            )
        return False
