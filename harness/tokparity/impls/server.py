"""`server:URL`: a running llama-server. Its API key is taken from `LLAMA_API_KEY`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import requests

from tokparity.errors import UnavailableError
from tokparity.report.results import EncodeOptions, Ids
from tokparity.vocab import SPECIAL_TYPES, Vocab


class Server:
    def __init__(self, gguf: str, url: str) -> None:
        self._url = url.rstrip("/").removesuffix("/v1")
        self._session = requests.Session()
        if key := os.environ.get("LLAMA_API_KEY"):
            self._session.headers["Authorization"] = f"Bearer {key}"
        self.notes = [
            "the server answers for the model that it has loaded, which must be this GGUF; "
            "/detokenize only joins pieces"
        ]
        try:
            self._tokenize("a", EncodeOptions())
            # Older builds ignore `parse_special`, and always parse.
            vocab = Vocab.read(Path(gguf))
            control = " ".join(
                [t for t, kind in zip(vocab.tokens, vocab.types, strict=False) if kind in SPECIAL_TYPES][:8]
            )
            ignored = control and self._tokenize(control, EncodeOptions()) == self._tokenize(
                control, EncodeOptions(True, False)
            )
        except (ValueError, KeyError, TypeError) as error:
            raise UnavailableError(
                f"{self._url}/tokenize does not answer as llama-server does ({error}). Check the URL."
            ) from error
        self.fixed = {"parse_special": True} if ignored else {}

    @property
    def version(self) -> str:
        try:
            return str(self._request("/props", None)["build_info"])
        except (ValueError, KeyError, TypeError):
            return "unknown"

    def _request(self, path: str, body: dict[str, Any] | None) -> Any:
        try:
            response = self._session.request("GET" if body is None else "POST", self._url + path, json=body)
        except requests.RequestException as error:
            raise UnavailableError(
                f"no server answers at {self._url} ({type(error).__name__}). Is it running?"
            ) from error
        if response.status_code in (401, 403):
            raise UnavailableError(f"the server at {self._url} wants an API key. Set LLAMA_API_KEY.")
        if not response.ok:
            raise ValueError(f"HTTP {response.status_code}: {response.text[:200]}")
        return response.json()

    def _tokenize(self, text: str, options: EncodeOptions) -> Ids:
        return list(self._request("/tokenize", {"content": text, **options._asdict()})["tokens"])

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        return [self._tokenize(text, options) for text in texts]

    def decode(self, batch: Sequence[Ids]) -> list[bytes]:
        return [self._request("/detokenize", {"tokens": ids})["content"].encode() for ids in batch]
