"""The ids of a chat in a running Ollama: it renders the prompt, and then tokenizes that."""

import re
from datetime import date
from functools import cached_property
from typing import Any

from tokparity.core.answers import Ids
from tokparity.core.chats import settings_for_a_server
from tokparity.core.errors import UnaskedError
from tokparity.runtimes.ollama_api import OllamaApi
from tokparity.tokenizer.builtin.stages import adds_bos, adds_eos
from tokparity.vocab import Vocab, keys

_PROBE = [{"role": "user", "content": "a"}]
_DATES = {"date_string", "datetime"}
_FIELDS = {"reasoning_content": "thinking", "name": "tool_name"}
_THINK: dict[str | None, str | bool | None] = {
    None: None,
    "none": False,
    "low": "low",
    "medium": "medium",
    "high": "high",
}
"""Ollama's own route for OpenAI's API turns each `reasoning_effort` into this `think`."""
_THINKS = re.compile("think|reasoning")


class OllamaChats:
    def __init__(self, api: OllamaApi, model: str, vocab: Vocab) -> None:
        self._api, self._model, self._vocab = api, model, vocab

    def ids(self, chat: dict[str, Any]) -> Ids:
        prompt = self.prompt(chat)
        if prompt.count(year := str(date.today().year)) > str([chat["messages"], chat["tools"]]).count(year):
            raise UnaskedError("the template prints the date, and Ollama's clock cannot be set")
        return [*self.start, *self._api.tokenize(self._model, prompt)]

    def prompt(self, chat: dict[str, Any]) -> str:
        messages = [{_FIELDS.get(key, key): value for key, value in one.items()} for one in chat["messages"]]
        if not messages or messages[-1]["role"] == "assistant" or not chat["add_generation_prompt"]:
            raise UnaskedError("Ollama always opens an assistant's turn, or continues the last one")
        settings = settings_for_a_server(chat)  # Ollama has no field for `tool_choice`, and ignores it in a request.
        if chat["template"] or settings["chat_template_kwargs"].keys() - _DATES:
            raise UnaskedError("Ollama takes neither a template's name nor variables for it")
        calls = [call.get("function", {}) for one in messages for call in one.get("tool_calls") or ()]
        has_parts = any(isinstance(one.get("content"), list) for one in messages)
        if has_parts or any(isinstance(call.get("arguments"), str) for call in calls):
            raise UnaskedError("Ollama's API takes content only as a string, and arguments only as an object")
        effort = settings.get("reasoning_effort")
        if effort not in _THINK:
            raise UnaskedError("Ollama's API takes no reasoning_effort but none, low, medium and high")
        try:
            return self._rendered(messages, chat["tools"], _THINK[effort])
        except ValueError as error:
            if "does not support thinking" in str(error) and not _THINKS.search(
                self._vocab.get(keys.CHAT_TEMPLATE, "")
            ):
                raise UnaskedError("Ollama refuses a reasoning_effort for a model that does not think") from error
            raise

    def _rendered(self, messages: list[dict[str, Any]], tools: Any = None, think: str | bool | None = None) -> str:
        answer = self._api.chat(self._model, messages, tools=tools, think=think, _debug_render_only=True)
        prompt = (answer.get("_debug_info") or {}).get("rendered_template")
        if prompt is None:
            raise UnaskedError("this Ollama does not show the prompt of a chat")
        return str(prompt)

    @cached_property
    def start(self) -> Ids:
        """Find whether BOS goes before a prompt. Ollama shows that only in its count of what the model was given."""
        ids, bos = self._api.tokenize(self._model, self._rendered(_PROBE)), self._vocab.special_id("bos")
        added = self._api.chat(self._model, _PROBE).get("prompt_eval_count", -1) - len(ids)
        if added == 1 and bos is not None and not adds_eos(self._vocab):
            return [bos]
        if added == 0 and (ids[:1] == [bos] or not adds_bos(self._vocab)):
            return []
        raise UnaskedError("it cannot be told which tokens Ollama puts around a prompt")
