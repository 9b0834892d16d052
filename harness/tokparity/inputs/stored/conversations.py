"""Conversations, as `messages` or as ShareGPT's `conversations`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from tokparity.core.chats import API_FIELDS, Chat
from tokparity.core.errors import TokparityError
from tokparity.inputs.stored.records import listed

TOOLS, VARIABLES = "tools", "chat_template_kwargs"
SETTINGS = (VARIABLES, *API_FIELDS)
"""These fields of a record are read with its conversation, as its tools are."""
_NO_VARIABLES = (
    *("self", "conversation", "conversations", "messages", "tools", "chat_template", "add_generation_prompt"),
    *("continue_final_message", "tokenize", "padding", "truncation", "max_length", "return_tensors", "return_dict"),
    *("return_assistant_tokens_mask", "tokenizer_kwargs"),
)
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "observation": "tool"}


class Conversation(NamedTuple):
    messages: list[dict[str, Any]]
    tools: Any = None
    variables: dict[str, Any] | None = None
    """These are the record's `chat_template_kwargs`."""
    place: str = ""
    tool_choice: str | dict[str, Any] | None = None
    reasoning_effort: str | None = None

    @property
    def chat(self) -> Chat:
        return Chat(
            self.messages,
            self.tools,
            add_generation_prompt=self.messages[-1]["role"] != "assistant",
            variables=self.variables,
            tool_choice=self.tool_choice,
            reasoning_effort=self.reasoning_effort,
        )

    def _texts(self) -> Iterator[Any]:
        """Yield the text of each part of each turn. An image or the like is yielded as its object."""
        parts = (message.get("content") for message in self.messages)
        flat = (part for content in parts for part in (content if isinstance(content, list) else [content]))
        return (part if not isinstance(part, dict) or part.get("text") is None else part["text"] for part in flat)

    def contents(self) -> list[str]:
        return [text for text in self._texts() if isinstance(text, str)]

    def has_content(self) -> bool:
        return any(self._texts()) or any(message.get("tool_calls") for message in self.messages)

    def is_plain(self) -> bool:
        """Tell whether it is plain JSON without images, whose addresses a server would fetch."""
        try:
            orjson.dumps([self.messages, self.tools, self.variables, self.tool_choice], default=str)
        except orjson.JSONEncodeError:
            return False
        # A tool's result may be any object, and only a list holds typed parts.
        others = [one for one in self.messages if one["role"] != "tool" or not isinstance(one.get("content"), dict)]
        return not any(isinstance(text, dict) for text in self._replace(messages=others)._texts())


def as_conversation(value: Any) -> Conversation | None:
    if not isinstance(value, list) or not value or not all(isinstance(turn, dict) for turn in value):
        return None
    if all(isinstance(turn.get("role"), str) for turn in value):
        # Parquet gives every turn the keys that any has.
        messages = [{key: v for key, v in turn.items() if v is not None or key == "content"} for turn in value]
    elif all(isinstance(turn.get("from"), str) and "value" in turn for turn in value):
        messages = [{"role": _SHAREGPT_ROLES.get(t["from"], t["from"]), "content": t["value"]} for t in value]
    else:
        return None
    return Conversation(messages)


def _unpacked(value: Any) -> Any:
    """Read a value that is stored as JSON in a string, as a table stores it. An empty cell holds nothing."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value) if value.strip() else None
    return value


def tools_of(record: dict[str, Any]) -> list[Any] | None:
    tools = _unpacked(record.get(TOOLS))
    return tools if isinstance(tools, list) and tools else None


def api_fields_of(record: dict[str, Any], where: str) -> dict[str, Any]:
    """Read a logged request's `tool_choice` and `reasoning_effort`. Each is None if it is absent or empty."""
    choice, effort = (_unpacked(record.get(name)) for name in API_FIELDS)
    if not isinstance(choice, str | dict | None):
        raise TokparityError(f'{where} has a tool_choice that is no string or object. Write it as in "auto".')
    if not isinstance(effort, str | None):
        raise TokparityError(f'{where} has a reasoning_effort that is no string. Write it as in "low".')
    return {"tool_choice": choice or None, "reasoning_effort": effort or None}


def variables_of(record: dict[str, Any], where: str, has_every_key: bool) -> dict[str, Any] | None:
    """Read a record's `chat_template_kwargs`. Where each record `has_every_key` that any has, a null is none."""
    variables = _unpacked(record.get(VARIABLES))
    if variables is None:
        return None
    if not isinstance(variables, dict):
        example = '{"enable_thinking": false}'
        raise TokparityError(f"{where} has {VARIABLES} that are no JSON object. Write them as in {example}.")
    variables = {name: value for name, value in variables.items() if value is not None or not has_every_key}
    if taken := [name for name in variables if name in _NO_VARIABLES]:
        raise TokparityError(
            f"{where} has {listed(taken)} in {VARIABLES}, which transformers takes for a setting of its own and "
            "does not hand to the template. Take that out of the record."
        )
    return variables or None
