"""What is odd about a user's own conversation, whichever runtime renders it."""

import json
from collections.abc import Callable, Iterator

from tokparity.core.answers import Failure
from tokparity.core.chats import Chat
from tokparity.core.notation import show

_UNLESS = "Unless the model was trained on just that, store them as"
STORED_TWICE = f"the arguments of a tool call are encoded as JSON twice. {_UNLESS} an object"
ENCODED_AGAIN = (
    f"the arguments of a tool call are JSON in a string, which the model's template encodes a second time. {_UNLESS} "
    "an object"
)
NOT_JSON = "the arguments of a tool call are a string that is not JSON"


def _arguments_in_strings(chat: Chat) -> Iterator[str]:
    """Yield the `arguments` of each tool call that stores them as a string."""
    for calls in (message.get("tool_calls") for message in chat.messages):
        for call in calls if isinstance(calls, list) else ():
            function = call.get("function", call) if isinstance(call, dict) else None
            if isinstance(function, dict) and isinstance(function.get("arguments"), str):
                yield function["arguments"]


def oddities(chat: Chat, prompt: Callable[[], object]) -> list[str]:
    """Return a warning for each way in which tool call arguments are malformed. `prompt` renders the chat."""
    found = []
    for arguments in _arguments_in_strings(chat):
        try:
            is_stored_twice = isinstance(json.loads(arguments), str)
        except (ValueError, RecursionError):
            found.append(NOT_JSON)
            continue
        if is_stored_twice:
            found.append(STORED_TWICE)
        elif any(json.dumps(arguments, ensure_ascii=on) in str(prompt()) for on in (False, True)):
            found.append(ENCODED_AGAIN)
    return list(dict.fromkeys(found))


def why_rejected(chat: Chat, failure: Failure, render: Callable[[Chat], object]) -> str:
    """Say that the model's template rejects a conversation, and whether it is only for a content of null."""
    said = f"transformers cannot render this with the model's template ({show(failure.message)}), so no ids are right"
    filled = [{**message, "content": ""} if message.get("content") is None else message for message in chat.messages]
    is_cured = filled != list(chat.messages) and isinstance(render(chat._replace(messages=filled)), str)
    if is_cured:
        return said + '. It can once each `content` that is null or absent is ""'
    return said
