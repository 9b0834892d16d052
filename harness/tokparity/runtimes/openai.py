"""`openai:URL`: any server that speaks OpenAI's API. It is asked for ids where it shows them, and else for counts."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.chats import Chat, says, settings_for_a_server, with_arguments_as_text
from tokparity.core.errors import UnaskedError, UnavailableError
from tokparity.runtimes.interface import chat_seconds, given_timeout
from tokparity.runtimes.openai_api import KEY, OpenAiApi, RejectedRequestError

_MISREAD = (ValueError, LookupError, TypeError, AttributeError)
_PROBE = Chat([says("user", "a")]).request()
_DATES = ("date_string", "datetime")
_NO_IDS = "the server shows no ids of a text"
_NO_TOKENS = ("at least one token", "cannot be empty", "No token_ids")
_LEAST_CONTEXT = 2048
"""A server may refuse more ids than its model takes, and that is at least so many."""
_TOO_LONG = "maximum context length"


def running(model_folder: str, address: str) -> "OpenAi":
    return OpenAi(Path(model_folder), OpenAiApi(address, os.environ.get(KEY)))


class OpenAi:
    """The methods that it can answer are set as it finds the server's routes."""

    encode: Callable[[Sequence[str], EncodeOptions], Sequence[Ids | Exception]] | None = None
    decode: Callable[[Sequence[Ids]], list[bytes | Exception]] | None = None
    encode_chats: Callable[[Sequence[dict[str, Any]]], list[Ids | Exception]] | None = None
    count_chats: Callable[[Sequence[dict[str, Any]]], list[int | Exception]] | None = None

    def __init__(self, model: Path, api: OpenAiApi) -> None:
        self._api, self._templates = api, _template_texts(model)
        self.version, self.fixed = "unknown", {"parse_special": True}
        self.unanswered_operations = dict.fromkeys(("encode", "decode"), _NO_IDS)
        self.unanswered_operations["stream"] = "the server has no call for that"
        api.patience = given_timeout()
        api.choose_the_model()
        self.notes = [f"the server answers for its model {api.model!r}, which must be this model"]
        self._tokenize_url = next(filter(self._tokenizes, (f"{api.root}/tokenize", f"{api.base}/tokenize")), None)
        self._offer_texts()
        if "strftime_now" in self._templates and "date_string" not in self._templates:
            self.unanswered_operations["chat"] = "the template prints the date, and a server's clock cannot be set"
        elif self._templates:
            self._offer_chats()

    def _tokenizes(self, url: str) -> bool:
        return _works(lambda: self._api.request(url, {"prompt": "a"})["tokens"])

    def _offer_texts(self) -> None:
        if _works(lambda: self._rendered_texts(["a"], True)[0]):
            self.encode = lambda texts, options: self._encode_rendered(texts, options.add_special)
        elif self._tokenize_url:
            self.encode = lambda texts, options: [self._tokenized(text, options.add_special) for text in texts]
        if self._tokenize_url and _works(lambda: [len(self._text([0]))]):
            self.decode = lambda batch: list(map(self._decoded, batch))

    def _offer_chats(self) -> None:
        for ids_of in (self._rendered_chat, self._tokenized_chat):
            if _works(lambda ids_of=ids_of: ids_of(_PROBE)):  # type: ignore[misc]
                self.encode_chats = lambda chats: [self._answer(ids_of, chat) for chat in chats]  # noqa: B023
                return
        try:
            self._count(_PROBE)
        except _MISREAD as error:
            raise UnavailableError(
                f"the server at {self._api.base} does not complete a plain chat ({error}). Check the URL and the model."
            ) from error
        self.count_chats = lambda chats: [self._answer(self._count, chat) for chat in chats]

    def _answer(self, ask: Callable[[Mapping[str, Any]], Any], chat: Mapping[str, Any]) -> Any:
        """Give a chat's answer, or the server's refusal of it. A server that fails on any chat has broken down."""
        self._api.patience = 0.8 * chat_seconds(given_timeout())
        if chat["template"]:
            return UnaskedError("a server cannot be asked for a template by its name")
        for is_last_try in (False, True):
            try:
                return ask(chat)
            except UnaskedError as error:
                return error
            except RejectedRequestError as error:
                if _TOO_LONG in str(error):
                    return UnaskedError("it is longer than the server takes")
                if error.status < 500 or (is_last_try and _works(lambda: [len(str(ask(_PROBE)))])):
                    return error
                failure: Exception = error
            except _MISREAD as error:
                failure = error
        raise UnavailableError(
            f"the server at {self._api.base} has stopped answering chats ({failure}). Check its log."
        )

    def _encode_rendered(self, texts: Sequence[str], add_special: bool) -> Sequence[Ids | Exception]:
        """Raise for a batch of which one text is refused, so that each is then asked alone."""
        self._api.patience = given_timeout() / 2
        try:
            return self._rendered_texts(texts, add_special)
        except RejectedRequestError as error:
            if len(texts) == 1 and any(words in str(error) for words in (*_NO_TOKENS, _TOO_LONG)):
                return [UnaskedError("the server takes no prompt that has no tokens, or more than its context")]
            raise

    def _rendered_texts(self, texts: Sequence[str], add_special: bool) -> list[Ids]:
        body = {"prompt": list(texts), "add_special_tokens": add_special, "max_tokens": 1}
        return [list(one["token_ids"]) for one in self._api.request(f"{self._api.base}/completions/render", body)]

    def _tokenized(self, text: str, add_special: bool) -> Ids:
        body = {"prompt": text, "add_special_tokens": add_special}
        return list(self._api.request(str(self._tokenize_url), body)["tokens"])

    def _decoded(self, ids: Ids) -> bytes | Exception:
        try:
            return self._text(ids)
        except RejectedRequestError as error:
            return UnaskedError("it is longer than the server takes") if len(ids) > _LEAST_CONTEXT else error

    def _text(self, ids: Ids) -> bytes:
        """vLLM answers with a `prompt`, and SGLang with a `text`."""
        url = str(self._tokenize_url).removesuffix("tokenize") + "detokenize"
        answer = self._api.request(url, {"tokens": list(ids), "skip_special_tokens": False})
        return str(answer["prompt"] if "prompt" in answer else answer["text"]).encode()

    def _rendered_chat(self, chat: Mapping[str, Any]) -> Ids:
        body = self._body(chat) | {"add_generation_prompt": chat["add_generation_prompt"], "max_tokens": 1}
        return list(self._api.request(f"{self._api.base}/chat/completions/render", body)["token_ids"])

    def _tokenized_chat(self, chat: Mapping[str, Any]) -> Ids:
        if self._tokenize_url is None:
            raise LookupError("it has no route that tokenizes")
        _require_an_open_turn(chat)
        return list(self._api.request(self._tokenize_url, self._body(chat))["tokens"])

    def _count(self, chat: Mapping[str, Any]) -> int:
        _require_an_open_turn(chat)
        answer = self._api.request(f"{self._api.base}/chat/completions", self._body(chat) | {"max_tokens": 1})
        count = (answer.get("usage") or {}).get("prompt_tokens")
        if type(count) is not int or count <= 0:
            raise UnavailableError(
                f"the server at {self._api.base} shows neither ids nor usage.prompt_tokens, so nothing can be compared."
            )
        return count

    def _body(self, chat: Mapping[str, Any]) -> dict[str, Any]:
        body: dict[str, Any] = {"messages": list(map(with_arguments_as_text, chat["messages"]))}
        if chat["tools"]:
            body["tools"] = chat["tools"]
        body |= settings_for_a_server(chat)
        # Some providers refuse this field, so it is not sent for dates that the template does not read.
        given = body.pop("chat_template_kwargs")
        variables = {name: value for name, value in given.items() if name not in _DATES or name in self._templates}
        return body | {"chat_template_kwargs": variables} if variables else body


def _works(ask: Callable[[], Sequence[object]]) -> bool:
    """Tell whether a route gives numbers. llama-server has a /tokenize that takes other fields, and gives none."""
    with suppress(*_MISREAD):
        answer = ask()
        return bool(answer) and all(type(number) is int for number in answer)
    return False


def _require_an_open_turn(chat: Mapping[str, Any]) -> None:
    if not chat["add_generation_prompt"] or any(one["role"] == "assistant" for one in chat["messages"][-1:]):
        raise UnaskedError("the server always opens an assistant's turn, or continues the last one")


def _template_texts(model: Path) -> str:
    """Join the model's files that hold a chat template, to search them for names."""
    paths = [
        *model.glob("chat_template.*"),
        *model.glob("additional_chat_templates/*"),
        *model.glob("tokenizer_config.json"),
    ]
    texts = ((path.name, path.read_text("utf-8", "replace")) for path in paths)
    return " ".join(text for name, text in texts if name != "tokenizer_config.json" or "chat_template" in text)
