"""A conversation as an input, and the terms on which both sides render it."""

import copy
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from tokparity.core.sandbox import OverrunError

NOW = datetime(2025, 3, 14, 9, 26, 53)
"""The clock of every template."""
_DATES = {"date_string": NOW.strftime("%d %b %Y"), "datetime": NOW.strftime("%b %d %Y")}
"""Some templates take the date from these variables, which llama.cpp fills in unless the caller does."""
API_FIELDS = ("tool_choice", "reasoning_effort")

Parts = tuple[str, ...]
"""Each setting, tool and message as JSON. So it can be hashed, and is shrunk as any sequence is."""


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def render_seconds(size: int) -> float:
    """Give the CPU time for compiling and rendering a template, which with its conversation has so many characters."""
    return 2 + size / 20_000


def checked_prompt(prompt: str, size: int) -> str:
    """Return a prompt, unless it is far too long for a template and a conversation of `size` characters."""
    limit = 1_000_000 + 20 * size
    if len(prompt) > limit:
        raise OverrunError(f"it writes over {limit:,} characters")
    return prompt


class Chat(NamedTuple):
    messages: Sequence[dict[str, Any]]
    tools: Sequence[Any] | None = None
    add_generation_prompt: bool = True
    template: str | None = None
    """The name of one, if it is not left to the usual choice."""
    variables: dict[str, Any] | None = None
    tool_choice: str | dict[str, Any] | None = None
    reasoning_effort: str | None = None
    """These two are the fields of a logged request to OpenAI's API."""

    @classmethod
    def of(cls, parts: Parts) -> "Chat":
        items = list(map(json.loads, parts))
        others = [item for item in items if "role" not in item]
        settings = {name: value for item in others for name, value in item.items() if name != "tool"}
        tools = [item["tool"] for item in others if "tool" in item]
        return cls([item for item in items if "role" in item], tools or None, **settings)

    @property
    def settings(self) -> dict[str, Any]:
        """Those that are not the default."""
        return {
            name: getattr(self, name) for name, usual in self._field_defaults.items() if getattr(self, name) != usual
        }

    @property
    def parts(self) -> Parts:
        settings = [{name: value} for name, value in self.settings.items() if name != "tools"]
        return tuple(map(dump, (*settings, *({"tool": tool} for tool in self.tools or ()), *self.messages)))

    def before_the_answer(self) -> "Chat":
        """Give a finished conversation as the request that led to its last answer, and any other as it is."""
        if len(self.messages) < 2 or self.messages[-1]["role"] != "assistant":
            return self
        return self._replace(messages=self.messages[:-1], add_generation_prompt=True)

    def with_only_callable_tools(self) -> "Chat":
        """Leave out the tools that `tool_choice` forbids, as SGLang does. vLLM and llama-server show them all."""
        if self.tool_choice == "none":
            return self._replace(tools=None)
        if self.tools and (name := _function_name(self.tool_choice)):
            return self._replace(tools=[tool for tool in self.tools if _function_name(tool) == name] or self.tools)
        return self

    @property
    def api_fields(self) -> dict[str, Any]:
        """Those of `tool_choice` and `reasoning_effort` that are set. A choice among no tools means nothing."""
        fields = {"tool_choice": self.tool_choice if self.tools else None, "reasoning_effort": self.reasoning_effort}
        return {name: value for name, value in fields.items() if value}

    @property
    def template_variables(self) -> dict[str, Any]:
        """The variables, with what `api_fields` mean to a template. As in vLLM, an effort turns thinking on or off."""
        thinking = {"enable_thinking": self.reasoning_effort != "none"} if self.reasoning_effort else {}
        return thinking | (self.variables or {}) | self.api_fields

    def request(self) -> dict[str, Any]:
        """As docs/runtimes.md describes it."""
        request = {name: value for name, value in self._asdict().items() if name not in API_FIELDS}
        request |= {"variables": _DATES | self.template_variables, "now": NOW.isoformat()}
        if self.api_fields:
            request["logged"] = {**self.api_fields, "chat_template_kwargs": _DATES | (self.variables or {})}
        return request


def _function_name(value: Any) -> Any:
    """Return the name in a tool, or in a `tool_choice` that names one, or else None."""
    function = value.get("function") if isinstance(value, dict) else None
    return function.get("name") if isinstance(function, dict) else None


def settings_for_a_server(request: Mapping[str, Any]) -> dict[str, Any]:
    """Return a request's `chat_template_kwargs` and logged fields. A server must work out what those fields mean."""
    return dict(request.get("logged") or {"chat_template_kwargs": request["variables"]})


def says(role: str, content: Any, **more: Any) -> dict[str, Any]:
    return {"role": role, "content": content, **more}


Messages = Sequence[dict[str, Any]]


def as_shown(messages: Messages, render: Callable[[Messages], object]) -> Messages:
    """Turn texts into typed parts for each role whose words a template shows only so. `render` gives its prompt."""

    def has_text(message: dict[str, Any]) -> bool:
        return isinstance(message.get("content"), str)

    def typed(given: Messages, roles: Collection[str]) -> Messages:
        return [
            {**m, "content": [{"type": "text", "text": m["content"]}]} if m["role"] in roles and has_text(m) else m
            for m in given
        ]

    def shown(roles: Collection[str], end: str) -> set[str]:
        prompt = render(typed(marked, roles))
        return {role for role, mark in marks.items() if isinstance(prompt, str) and mark + end in prompt}

    marks = {m["role"]: f"9073{at}3709" for at, m in enumerate(messages) if has_text(m)}
    marked = [{**m, "content": marks[m["role"]] + "\t1"} if has_text(m) else m for m in messages]
    lost = marks.keys() - shown((), "")
    # A template that merely prints the list of parts escapes the tab.
    return typed(messages, lost & shown(lost, "\t1")) if lost else messages


def with_arguments_as_text(message: Mapping[str, Any]) -> dict[str, Any]:
    """Copy a message, with each call's arguments as a string of JSON, as OpenAI's API has them."""
    sent = copy.deepcopy(dict(message))
    for call in sent.get("tool_calls") or ():
        function = call.get("function", {})
        if isinstance(function.get("arguments"), dict):
            function["arguments"] = dump(function["arguments"])
    return sent
