"""The `chat` check in a server that shows only how many tokens a prompt has."""

import copy
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from tokparity.checks.chat import Chats
from tokparity.core.answers import Failure, portable
from tokparity.core.cases import is_unasked
from tokparity.core.chats import Chat, Parts, says
from tokparity.core.differences import Difference
from tokparity.core.errors import UnaskedError
from tokparity.core.notation import counted
from tokparity.diagnose.cause import Cause, Deviates, Example, Unexplained
from tokparity.diagnose.stages import TEMPLATE
from tokparity.inputs.chats import chats_with_optional_keys, everyday_chats
from tokparity.reference.chats import chat_ids
from tokparity.run.context import Context
from tokparity.run.own_stage import ChatResults, Mismatch, compare_each, own_conversations, reach_of, signature_of
from tokparity.run.requests import announce
from tokparity.runtimes.interface import COUNT

_SHRINKING_REQUESTS = 150
_QUESTION = Chat([says("user", "Hello")])
_NEEDED_KEYS = ("role", "content", "type", "function", "name")


class _Part(NamedTuple):
    """The part of a request that makes the difference: a key that the server drops, or else a description."""

    name: str
    is_dropped_key: bool = False


def examine_counts(context: Context) -> ChatResults | None:
    """Compare the server's prompt token counts with the model's, and find the causes of mismatches. Return None unless
    the runtime only counts and the `chat` check applies.
    """
    reference = context.model.reference
    if COUNT not in context.runtimes.under_test.greeting.answers or Chats.name not in context.options.checks:
        return None
    if Chats().why_inapplicable(reference, context.gguf.vocab):
        return None
    counter = _Counter(context)
    templates = reference.facts.chat_templates
    usual = [_QUESTION, *everyday_chats(templates), *chats_with_optional_keys(templates)]
    everyday = [chat for chat in usual if chat.add_generation_prompt and counter.expected(chat.parts) is not None]
    everyday = [] if context.options.suite == "none" else everyday
    announce(context, len(everyday) + sum(1 for _ in own_conversations(context)), _SHRINKING_REQUESTS)
    mismatches, results = compare_each(context, everyday, counter.difference)
    counter.requests_left = _SHRINKING_REQUESTS
    by_part: dict[_Part, list[Mismatch[Difference]]] = {}
    examples: dict[_Part, Difference] = {}
    for one in mismatches:
        smallest = counter.shrunk(_chat_of(one.wrong))
        part = counter.responsible_part(smallest)
        by_part.setdefault(part, []).append(one)
        examples.setdefault(part, counter.difference(smallest) or one.wrong)
    causes = [_cause(context, part, examples[part], its) for part, its in by_part.items()]
    return results._replace(causes=causes, covered=results.covered.as_counts())


def _chat_of(line: Difference) -> Chat:
    """Rebuild the chat that a difference was found on."""
    return Chat(line.messages or [], **line.settings or {})


class _Counter:
    """Gets and caches the token counts of chats from the reference and from the server."""

    def __init__(self, context: Context) -> None:
        self._reference = context.model.reference
        self._client = context.runtimes.under_test
        self._answers: dict[Parts, int | Failure] = {}
        self._dropped: list[str] = []
        self.requests_left = 0
        """So many more requests may go into making examples smaller."""
        self.expected = cache(self._expected)

    def _expected(self, parts: Parts) -> int | None:
        """Return the number of tokens in the model's prompt, or None if its template rejects the chat."""
        (ids,) = chat_ids(self._reference, [parts])
        return None if isinstance(ids, Failure) else len(ids)

    def _result(self, parts: Parts) -> int | Failure:
        """Return the server's count or failure, asking only once for each chat."""
        if parts not in self._answers:
            self._answers[parts] = self._client.count_chat(parts)
        return self._answers[parts]

    def _is_right(self, chat: Chat) -> bool:
        """Tell whether the count is the model's, with all tools or with those that `tool_choice` allows."""
        allowed = (chat, chat.with_only_callable_tools())
        return any(self._result(chat.parts) == self.expected(one.parts) for one in allowed)

    def difference(self, chat: Chat) -> Difference | None:
        """Return the difference in counts, or None if they agree. Raise `UnaskedError` if they cannot be compared."""
        if (expected := self.expected(chat.parts)) is None:
            raise UnaskedError("the model's template rejects it")
        if isinstance(result := self._result(chat.parts), Failure) and is_unasked(result):
            raise UnaskedError(result.message)
        if self._is_right(chat):
            return None
        messages = list(chat.messages)
        settings = chat.settings or None
        return Difference(
            check=Chats.name, messages=messages, settings=settings, expected=expected, result=portable(result)
        )

    def _still_differs(self, chat: Chat, refused: bool) -> bool:
        """Tell whether a smaller chat fails in the same way: by a refusal if `refused`, or else by a wrong count."""
        roles = [message["role"] for message in chat.messages if message["role"] != "system"]
        if roles[:1] != ["user"] or roles[-1] == "assistant" or self.expected(chat.parts) is None:
            return False
        if chat.parts not in self._answers:
            if self.requests_left <= 0:
                return False
            self.requests_left -= 1
        result = self._result(chat.parts)
        return not self._is_right(chat) and isinstance(result, Failure) == refused and not is_unasked(result)

    def shrunk(self, chat: Chat) -> Chat:
        """Leave out each setting, tool and message that the difference does not need."""
        refused = isinstance(self._result(chat.parts), Failure)
        if self._still_differs(_QUESTION, refused):
            return _QUESTION
        if any(self._is_explained_by(chat, key) for key in self._dropped):
            return chat
        parts = list(chat.parts)
        for width in (2, 1):  # A question and its answer can often only go together.
            for at in reversed(range(len(parts))):
                fewer = (*parts[:at], *parts[at + width :])
                if len(fewer) < len(parts) and self._still_differs(Chat.of(fewer), refused):
                    parts = list(fewer)
        return Chat.of(tuple(parts))

    def _is_explained_by(self, chat: Chat, key: str) -> bool:
        """Tell whether the server's count is just that of the model's prompt for the request without this key."""
        return self.expected(_without(chat, key).parts) == self._result(chat.parts)

    def responsible_part(self, chat: Chat) -> _Part:
        """Return the key that the server drops, if that explains the count, or else a description of the chat."""
        for key in dict.fromkeys([*self._dropped, *_optional_keys(chat)]):
            # Another key may have as many tokens, so the server must not miss this one either.
            if self._is_explained_by(chat, key) and (key in self._dropped or self._is_ignored(chat, key)):
                self._dropped.append(key)
                return _Part(key, is_dropped_key=True)
        return _Part(_what_is_left(chat))

    def _is_ignored(self, chat: Chat, key: str) -> bool:
        """Tell whether the server's count is the same without this key. This spends one request of the budget."""
        self.requests_left -= 1
        return self.requests_left >= 0 and self._result(_without(chat, key).parts) == self._result(chat.parts)


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """Yield every dict in a JSON-like value, at any depth."""
    if isinstance(value, dict):
        yield value
        for item in value.values():
            yield from _objects(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _objects(item)


def _optional_keys(chat: Chat) -> list[str]:
    """List the keys, at any depth of the chat, that a request could do without."""
    objects = _objects([chat.tools, chat.messages, chat.variables])
    return [*chat.api_fields, *(key for one in objects for key in one if key not in _NEEDED_KEYS)]


def _without(chat: Chat, key: str) -> Chat:
    """Return a copy of the chat with this key removed at every depth."""
    chat = copy.deepcopy(chat)
    for one in list(_objects([chat.tools, chat.messages, chat.variables])):
        one.pop(key, None)
    unset: dict[str, Any] = {key: None} if key in chat.api_fields else {}
    return chat._replace(variables=chat.variables or None, **unset)


def _what_is_left(chat: Chat) -> str:
    """Name the most particular thing in a chat from which nothing more can be left out."""
    keys = {key for message in chat.messages for key in message}
    roles = [one["role"] for one in chat.messages]
    has_reasoning = not keys.isdisjoint(("reasoning_content", "reasoning", "thinking")) or "think>" in str(
        chat.messages
    )
    settings = [*(chat.variables or ()), *chat.api_fields]
    table = (
        (chat == _QUESTION, "even a plain question"),
        (settings, f"a request with the setting {', '.join(settings)}"),
        ("tool_calls" in keys, "a request with a tool call"),
        (chat.tools, "a request with tools"),
        (has_reasoning, "a request with reasoning in an earlier answer"),
        ("system" in roles, "a request with a system message"),
        (len(roles) > 1, "a conversation of several turns"),
    )
    return next((name for holds, name in table if holds), "a message with some particular text")


def _cause(context: Context, part: _Part, example: Difference, mismatches: Sequence[Mismatch[Difference]]) -> Cause:
    """Build the cause of these mismatches: a dropped key, or an unexplained refusal or count."""
    signature = signature_of("implementation", ("count", part.name), mismatches)
    shared: dict[str, Any] = {"signature": signature, "example": Example(example)}
    shared["reach"] = reach_of(signature, mismatches, lambda line: line, context.options.max_errors)
    if part.is_dropped_key:
        sentence = f"the server leaves `{part.name}` out of the prompt: its count is that of the request without it"
        return Deviates(sentence=sentence, deviation={"kind": "count", "dropped": part.name}, stage=TEMPLATE, **shared)
    if type(example.result) is not int:
        return Unexplained(sentence=f"the server refuses {part.name}, which the model's template takes", **shared)
    sentence = f"the server counts {counted(example.result, 'token')} for {part.name}"
    sentence += f", and the model's prompt has {example.expected:,}"
    return Unexplained(sentence=sentence, **shared)
