"""Conversations, as `messages` or as ShareGPT's `conversations`."""

from typing import Any, NamedTuple

_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "observation": "tool"}


class Conversation(NamedTuple):
    messages: list[dict[str, Any]]
    tools: Any = None

    def contents(self) -> list[str]:
        """The texts of its turns."""
        parts = (message.get("content") for message in self.messages)
        flat = (part for content in parts for part in (content if isinstance(content, list) else [content]))
        texts = (part.get("text") if isinstance(part, dict) else part for part in flat)
        return [text for text in texts if isinstance(text, str)]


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
