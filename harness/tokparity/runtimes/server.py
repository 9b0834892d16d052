"""`server:URL`: a running llama-server. Its API key is taken from `LLAMA_API_KEY`."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import parse_qs

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.errors import RefusedError, UnavailableError
from tokparity.core.notation import listing, show
from tokparity.core.pairs import Encoded, Pair
from tokparity.runtimes.interface import given_timeout, load_seconds
from tokparity.runtimes.rerank import reranked_ids
from tokparity.runtimes.server_api import Api
from tokparity.tokenizer.builtin.templates import Engine, prompt_of
from tokparity.vocab import SPECIAL_TYPES, Vocab

_MISREAD = (ValueError, LookupError, TypeError, AttributeError)
_NO_CALL = "llama-server has no call for that; --impl llama.cpp@BUILD asks its library"


class Server:
    def __init__(self, gguf: str, url: str) -> None:
        url, _, query = url.partition("?")
        api = self._api = Api(url.rstrip("/").removesuffix("/v1"), os.environ.get("LLAMA_API_KEY"))
        self._vocab, self._engine = Vocab.read(Path(gguf)), Engine()
        self.unanswered_operations = {"stop": _NO_CALL, "stream": _NO_CALL}
        api.timeout = load_seconds(given_timeout())  # The load's long wait is only for a server that answers 503.
        try:
            api.model = next(iter(parse_qs(query).get("model", ())), None) or self._routed(Path(gguf).name)
            api.tokenize("a")
            # Older builds ignore `parse_special`, and always parse.
            typed = zip(self._vocab.tokens, self._vocab.types, strict=False)
            control = " ".join([piece for piece, kind in typed if kind in SPECIAL_TYPES][:8])
            ignored = control and api.tokenize(control) == api.tokenize(control, EncodeOptions(True, False))
        except _MISREAD as error:
            raise UnavailableError(
                f"{api.url}/tokenize does not answer as llama-server does ({error}). Check the URL. "
                f"For any other server that speaks OpenAI's API, pass --impl openai:{api.url} and no --gguf."
            ) from error
        self.version, api.timeout = str(self._props("build_info") or "unknown"), None
        self.fixed = {"parse_special": True} if ignored else {}
        loaded = f"its model {show(api.model)}" if api.model else "the model that it has loaded"
        self.notes = [f"the server answers for {loaded}, which must be this GGUF; /detokenize only joins pieces"]

    def _props(self, name: str) -> Any:
        with suppress(*_MISREAD):
            return self._api.request("/props").get(name)

    def _routed(self, file: str) -> str | None:
        """Name the model to ask a router for: its only one, or the one with this file. None if it is no router."""
        if self._props("role") != "router":
            return None
        models = self._api.request("/models")["data"]

        def has_it(model: dict[str, Any]) -> bool:
            paths = [model.get("path", ""), *model.get("status", {}).get("args", ())]
            return model["id"] == PurePath(file).stem or any(PurePath(path).name == file for path in paths)

        found = models if len(models) == 1 else list(filter(has_it, models))
        if len(found) != 1:
            names = listing([show(model["id"]) for model in found or models]) or "no model"
            raise UnavailableError(
                f"the server at {self._api.url} is a router for {names}, and which has {file} cannot be told. "
                f"Name it: --impl 'server:{self._api.url}?model=NAME'."
            )
        return str(found[0]["id"])

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        return [self._api.tokenize(text, options) for text in texts]

    def decode(self, batch: Sequence[Ids]) -> list[bytes]:
        return [self._api.request("/detokenize", {"tokens": ids})["content"].encode() for ids in batch]

    def encode_chats(self, chats: Sequence[dict[str, Any]]) -> list[Ids | Exception]:
        return [self._obstacle(chat) or self._api.chat(chat) for chat in chats]

    def encode_infills(self, infills: Sequence[dict[str, str]]) -> list[Ids | Exception]:
        return list(map(self._api.infill, infills))

    def encode_pairs(self, pairs: Sequence[dict[str, str]]) -> list[dict[str, Any] | Exception]:
        """Give each pair the first segment throughout, since it is scored just as its ids are as one plain text."""
        return list(map(self._encode_pair, pairs))

    def _encode_pair(self, pair: dict[str, str]) -> dict[str, Any] | Exception:
        found = reranked_ids(self._api, Pair(**pair), self._vocab)
        if isinstance(found, Exception):
            return found
        return {"tokens": found} if isinstance(found, int) else Encoded(found, [0] * len(found))._asdict()

    def count_tokens(self, inputs: Sequence[dict[str, Any]]) -> list[int | Exception]:
        return list(map(self._api.length, inputs))

    def run_model(self, inputs: Sequence[dict[str, Any]]) -> list[list[float]]:
        return [(self._api.bits if one["measure"] == "bits" else self._api.embedding)(one["ids"]) for one in inputs]

    def _obstacle(self, chat: dict[str, Any]) -> NotImplementedError | None:
        if chat["template"]:
            return NotImplementedError("a running server cannot be asked for a template by its name")
        with suppress(RefusedError):
            moments = (chat, {**chat, "now": "2001-11-22T20:01:02"})
            if len({prompt_of(one, self._vocab, self._engine) for one in moments}) > 1:
                return NotImplementedError("the template prints the date, and a running server's clock cannot be set")
        return None
