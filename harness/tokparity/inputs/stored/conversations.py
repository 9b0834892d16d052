"""Conversations, as `messages` or as ShareGPT's `conversations`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from tokparity.core.chats import Chat

_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "observation": "tool"}


class Conversation(NamedTuple):
    messages: list[dict[str, Any]]
    tools: Any = None

    @property
    def chat(self) -> Chat:
        return Chat(self.messages, self.tools, add_generation_prompt=self.messages[-1]["role"] != "assistant")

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
            orjson.dumps([self.messages, self.tools], default=str)
        except orjson.JSONEncodeError:
            return False
        return not any(isinstance(text, dict) for text in self._texts())


def as_conversation(value: Any, tools: Any = None) -> Conversation | None:
    if not isinstance(value, list) or not value or not all(isinstance(turn, dict) for turn in value):
        return None
    if all(isinstance(turn.get("role"), str) for turn in value):
        # Parquet gives every turn the keys that any has.
        messages = [{key: v for key, v in turn.items() if v is not None or key == "content"} for turn in value]
    elif all(isinstance(turn.get("from"), str) and "value" in turn for turn in value):
        messages = [{"role": _SHAREGPT_ROLES.get(t["from"], t["from"]), "content": t["value"]} for t in value]
    else:
        return None
    return Conversation(messages, tools if isinstance(tools, list) and tools else None)
