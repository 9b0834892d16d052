"""The ids of a chat in a running Ollama: it renders the prompt, and then tokenizes that."""

from datetime import date
from functools import cached_property
from typing import Any

from tokparity.core.answers import Ids
from tokparity.core.errors import UnaskedError
from tokparity.runtimes.ollama_api import OllamaApi
from tokparity.tokenizer.builtin.stages import adds_bos, adds_eos
from tokparity.vocab import Vocab

_PROBE = [{"role": "user", "content": "a"}]
_DATES = {"date_string", "datetime"}
_FIELDS = {"reasoning_content": "thinking", "name": "tool_name"}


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
        if chat["template"] or chat["variables"].keys() - _DATES:
            raise UnaskedError("Ollama takes neither a template's name nor variables for it")
        calls = [call.get("function", {}) for one in messages for call in one.get("tool_calls") or ()]
        has_parts = any(isinstance(one.get("content"), list) for one in messages)
        if has_parts or any(isinstance(call.get("arguments"), str) for call in calls):
            raise UnaskedError("Ollama's API takes content only as a string, and arguments only as an object")
        return self._rendered(messages, chat["tools"])

    def _rendered(self, messages: list[dict[str, Any]], tools: Any = None) -> str:
        answer = self._api.chat(self._model, messages, tools=tools, _debug_render_only=True)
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
