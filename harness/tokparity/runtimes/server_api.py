"""llama-server's HTTP API, as its README describes it."""

import math
import re
import time
from array import array
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import requests

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.chats import settings_for_a_server
from tokparity.core.errors import RefusedError, UnavailableError
from tokparity.core.pairs import Pair
from tokparity.runtimes.connection import Connection

_LOADING_SECONDS = 100
_POLL_SECONDS = 0.05
_CONTINUES = "this server continues a last assistant turn; --no-prefill-assistant ends it"
_ONE_TOKEN = {"n_predict": 1, "logit_bias": [["a", 100]]}
"""The bias keeps the one token that a server writes from being half a character."""
_CANDIDATES = 1
_UNSERVED = re.compile('This server does not support (embeddings|reranking)[^"]*')
_PREFILLS = "2 or more assistant messages"


class Api(Connection):
    def __init__(self, url: str, key: str | None, is_ours: bool = False) -> None:
        super().__init__(url, is_ours)
        self.model: str | None = None
        """The model to ask for, if the server is a router."""
        self.timeout: float | None = None
        """A request may take this long."""
        if key:
            self.session.headers["Authorization"] = f"Bearer {key}"

    def send(self, path: str, body: Mapping[str, Any] | None = None) -> requests.Response:
        routed = {"model": self.model} if self.model else {}
        if body is None:
            return self.http("GET", self.url + path, params=routed, timeout=self.timeout)
        return self.http("POST", self.url + path, json={**body, **routed}, timeout=self.timeout)

    def request(self, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """Send a request and return the JSON of its answer. Raises `ValueError` if the server rejects it."""
        end = time.monotonic() + _LOADING_SECONDS
        while (response := self.send(path, body)).status_code == 503:
            if time.monotonic() > end:
                raise UnavailableError(
                    f"the server at {self.url} is still loading after {_LOADING_SECONDS} s. Try again once it is ready."
                )
            time.sleep(_POLL_SECONDS)
        if response.status_code in (401, 403):
            raise UnavailableError(f"the server at {self.url} wants an API key. Set LLAMA_API_KEY.")
        if response.status_code == 404:
            raise LookupError(f"it has no {path}")
        if not response.ok and (unserved := _UNSERVED.search(response.text)):
            raise NotImplementedError(unserved[0])
        if not response.ok:
            raise ValueError(f"HTTP {response.status_code}: {response.text[:400]}")
        return response.json()

    def tokenize(self, text: str, options: EncodeOptions = EncodeOptions()) -> Ids:
        return list(self.request("/tokenize", {"content": text, **options._asdict()})["tokens"])

    def chat(self, chat: Mapping[str, Any]) -> Ids | Exception:
        """Return the ids that `/v1/chat/completions` would give the model, or the reason that there are none."""
        body = {key: chat[key] for key in ("messages", "add_generation_prompt")}
        body |= settings_for_a_server(chat) | ({"tools": chat["tools"]} if chat["tools"] else {})
        try:
            if any(message["role"] == "assistant" for message in chat["messages"][-1:]) and self._continues:
                return NotImplementedError(_CONTINUES)
            return self.tokenize(self.request("/apply-template", body)["prompt"])
        except (LookupError, TypeError) as error:
            if self.send("/apply-template", body).status_code == 404:
                return NotImplementedError(f"this llama-server is too old: {error}")
            raise UnavailableError(
                f"the server at {self.url} does not answer a chat as llama-server does ({error!r}). Check the server."
            ) from error
        except ValueError as error:
            return error

    def infill(self, gap: Mapping[str, str], saved: Path | None = None) -> Ids | Exception:
        """Return the ids that `/infill` gave the model. They are read from its slot, if that can be `saved` there."""
        body = {"input_prefix": gap["prefix"], "input_suffix": gap["suffix"], **_ONE_TOKEN}
        try:
            done = self.request("/infill", body)
        except LookupError as error:
            return NotImplementedError(f"this llama-server is too old: {error}")
        except ValueError as error:
            return error
        with suppress(ValueError, LookupError, TypeError, OSError):
            if saved:
                self.request(f"/slots/{done['id_slot']}?action=save", {"filename": saved.name})
                # Three words lead the ids, and in newer builds three more, of which the first is -1.
                words = array("i", saved.read_bytes()[: 4 * (6 + done["tokens_evaluated"])])
                ids = list(words[6 if words[3] == -1 else 3 :][: done["tokens_evaluated"]])
            else:
                ids = self.tokenize(done["prompt"], EncodeOptions(add_special=False))
            told = self.request("/detokenize", {"tokens": ids})["content"]
            if (len(ids), told) == (done["tokens_evaluated"], done["prompt"]):
                return ids
        return NotImplementedError("the ids of the prompt could not be told from what the server shows of it")

    def rerank(self, pair: Pair) -> tuple[float, int]:
        """Return a pair's score, and the number of tokens that the model was given."""
        done = self.request("/rerank", {"query": pair.query, "documents": [pair.document]})
        return done["results"][0]["relevance_score"], done["usage"]["prompt_tokens"]

    def embedding(self, ids: Ids) -> list[float]:
        """Return the model's vector for these ids, unscaled. A reranker's starts with its score."""
        (done,) = self.request("/embedding", {"content": [ids], "embd_normalize": -1})
        if len(done["embedding"]) != 1:
            raise ValueError("the server does not pool the vectors of a text. Start it with --pooling mean")
        return list(done["embedding"][0])

    def bits(self, ids: Ids) -> list[float]:
        """Return the bits that it takes to predict all ids but the first. A server tells only of what it writes."""
        nats = 0.0
        for at in range(1, len(ids)):
            forced = {"n_predict": 1, "n_probs": _CANDIDATES, "logit_bias": [[ids[at], 1000]], "temperature": 1}
            done = self.request("/completion", {"prompt": ids[:at], "cache_prompt": True, **forced})
            (written,) = done["completion_probabilities"]
            if written["id"] != ids[at]:
                raise ValueError("the server does not write the token that it is told to")
            nats -= written["logprob"]
        return [nats / math.log(2)]

    def length(self, given: Mapping[str, Any]) -> int | Exception:
        """Count the tokens that the model is given for one input of the protocol's `length`."""
        try:
            if "query" in given:
                return self.rerank(Pair(**given))[1]
            if "prompt" in given:
                return int(self.request("/completion", {**given, **_ONE_TOKEN})["tokens_evaluated"])
            return int(self.request("/v1/embeddings", {"input": [given["input"]]})["usage"]["prompt_tokens"])
        except LookupError as error:
            return NotImplementedError(f"this llama-server is too old: {error}")
        except NotImplementedError as error:
            return error
        except ValueError as error:
            return RefusedError(said[1] if (said := re.search('"message":"([^"]+)"', str(error))) else str(error))

    @cached_property
    def _continues(self) -> bool:
        turns = [{"role": role, "content": "a"} for role in ("user", "assistant", "assistant")]
        return _PREFILLS in self.send("/apply-template", {"messages": turns}).text
