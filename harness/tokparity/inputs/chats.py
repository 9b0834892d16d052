"""Conversations for a model's chat templates. They are model-written, and the same for every seed."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tokparity.core.chats import Chat, says

QUESTION, TOOL_CALL = "a plain chat", "a tool call"
_SYSTEM = says("system", "You are a careful assistant. Answer briefly.")
_ASKED, _ANSWERED = says("user", "What is 12 + 30?"), says("assistant", "It is 42.")
_AGAIN = says("user", "Why?")
_EVERYDAY = (
    "Hello",
    "Could you check this?\n\n```python\ndef f(x):\n\treturn {'a': x}\n```\n",
    "  Two spaces before, and a line break after.\n",
    'Übersetze bitte: "Größe" & <Maß>',
    "你好，请介绍一下自己。",
    "Привет! Как дела? 🙂",
    "مرحبا، كيف حالك؟",
)
_ODD = (
    *("a\u3000", "", " ", "\n", " a ", "\n\na\n\n", "\ta\r\n"),
    *(f"{space}two words{space}" for space in "\u3000\xa0\x85\x0b\x0c\x1c\u2003\u2028\u200b\ufeff"),
    *("a\0b", "e\u0301 ǆ İ ß", "back\\slash \\n 'single'", "{{ 1 }} {% if %} {# #}", "%s {0} $1", "𐀀𓂀", "a b " * 3000),
)
_VARIABLES: dict[str, tuple[Any, ...]] = {
    "enable_thinking": (True, False),
    "thinking": (True, False),
    "reasoning_effort": ("low", "high"),
    "documents": ([{"title": "Sums", "text": "12 + 30 is 42."}],),
}
_ARGUMENTS = {"city": "Paris", "days": 3}
_ODD_ARGUMENTS: tuple[dict[str, Any], ...] = (
    {"city": 'Zürich <北京> & "Köln"\n\\ 🙂'},
    {"days": 2.0, "part": 0.123456789, "large": 12345678901},
    {"z": [1, "a", None], "a": {"b": True}, "none": [], "empty": {}},
    {},
)
_MANY_TURNS = 301
_MARKERS = 12
_QUOTED_WORD = re.compile(r"""(?<=['"])[A-Za-z][\w-]*(?=['"])""")
_NO_ROLE = "zqrole"


def _tool(name: str = "get_weather", description: str = "Gives the weather in a city.", **more: Any) -> dict[str, Any]:
    properties = {
        "city": {"type": "string", "description": "The name of the city."},
        "days": {"type": "integer", "description": "How far to look ahead."},
        **more,
    }
    parameters = {"type": "object", "properties": properties, "required": ["city"]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _calling(*calls: Mapping[str, Any], content: str = "") -> list[dict[str, Any]]:
    """Make a question, tool calls and their results. Some templates want ids of just nine letters and digits."""
    ids = [f"call0000{number}" for number in range(len(calls))]
    made = [
        {"id": its, "type": "function", "function": {"name": "get_weather", "arguments": arguments}}
        for its, arguments in zip(ids, calls, strict=True)
    ]
    results = [says("tool", '{"sky": "clear"}', tool_call_id=its, name="get_weather") for its in ids]
    return [says("user", "Will it rain?"), says("assistant", content, tool_calls=made), *results]


def usual_agent_chat() -> Chat:
    """Give a conversation with a tool, a call and its result, with the keys that OpenAI's clients send."""
    return Chat(_calling(_ARGUMENTS), [_tool()])


def _names(source: str, word: str) -> bool:
    return bool(re.search(rf"\b{word}\b", source))


def _reasoned(source: str) -> Iterator[dict[str, Any]]:
    if any(_names(source, field) for field in ("reasoning_content", "reasoning", "thinking")):
        yield says("assistant", "It is 42.", reasoning_content="I add 12 and 30.")
    if "think>" in source:
        yield says("assistant", "<think>\nI add 12 and 30.\n</think>\n\nIt is 42.")


def plain_chats() -> Iterator[Chat]:
    for opening in ([], [_SYSTEM]):
        yield from (Chat([*opening, says("user", content)]) for content in _EVERYDAY)
        yield Chat([*opening, _ASKED, _ANSWERED, _AGAIN])
        yield Chat([*opening, _ASKED, _ANSWERED], add_generation_prompt=False)
    yield from (Chat([_ASKED, says("assistant", content), _AGAIN]) for content in _EVERYDAY)


def everyday_chats(templates: Mapping[str, str]) -> Iterator[Chat]:
    """Yield ordinary conversations, with tools, reasoning and variables only where a template uses them."""
    source = " ".join(templates.values())
    yield from plain_chats()
    if _names(source, "tools") or "tool_use" in templates:
        yield from (Chat([*opening, _ASKED], [_tool()]) for opening in ([], [_SYSTEM]))
        yield Chat([_ASKED, _ANSWERED, _AGAIN], [_tool(), _tool("get_time", "Gives the time in a city.")])
    if _names(source, "tool_calls"):
        yield Chat(_calling(_ARGUMENTS), [_tool()])
        yield Chat([_SYSTEM, *_calling(_ARGUMENTS, content="I will look."), _ANSWERED, _AGAIN], [_tool()])
    yield from (Chat([_ASKED, turn, _AGAIN]) for turn in _reasoned(source))
    for name, values in _VARIABLES.items():
        if re.search(rf"""(?<![.'"])\b{name}\b""", source):
            yield from (Chat([_ASKED], variables={name: value}) for value in values)


def chats_with_optional_keys(templates: Mapping[str, str]) -> Iterator[Chat]:
    """Yield a request with a key that OpenAI's clients send, and that servers are known to drop."""
    if _names(" ".join(templates.values()), "tools") or "tool_use" in templates:
        tool = _tool()
        yield Chat([_ASKED], [{**tool, "function": {**tool["function"], "strict": True}}])


def one_chat_of_each_kind(source: str) -> dict[str, Chat]:
    """Give a plain question, and one request of each other kind that a template names, under what it is called."""
    kinds = {QUESTION: Chat([_ASKED]), "a conversation": Chat([_ASKED, _ANSWERED, _AGAIN])}
    if _names(source, "system"):
        kinds["a system message"] = Chat([_SYSTEM, _ASKED])
    if _names(source, "tools"):
        kinds["a request with tools"] = Chat([_ASKED], [_tool()])
    if _names(source, "tool_calls"):
        kinds[TOOL_CALL] = usual_agent_chat()
    for turn in _reasoned(source):
        kinds.setdefault("an answer with reasoning", Chat([_ASKED, turn, _AGAIN]))
    return kinds


def role_chats(templates: Mapping[str, str], render: Callable[[Chat], object]) -> Iterator[Chat]:
    """Yield a conversation for each further role: a word of the template that it treats unlike an unknown role."""

    def placed(role: str, opens: bool) -> list[Chat]:
        turn = says(role, "Keep it short.")
        places = ([_ASKED, _ANSWERED, turn], [_ASKED, turn, _AGAIN], [turn, _ASKED])
        return list(map(Chat, places[::-1] if opens else places))

    used = {message["role"] for chat in everyday_chats(templates) for message in chat.messages}
    for role in sorted(set(_QUOTED_WORD.findall(" ".join(templates.values()))) - used):
        opens = role == "developer"  # Callers send it where they would send a system message.
        for chat, control in zip(placed(role, opens), placed(_NO_ROLE, opens), strict=True):
            prompt = render(chat)
            if isinstance(prompt, str) and prompt.lower() != str(render(control)).lower().replace(
                _NO_ROLE, role.lower()
            ):
                yield chat
                break


def odd_chats(templates: Mapping[str, str], added: Sequence[str]) -> Iterator[Chat]:
    source = " ".join(templates.values())
    used = [token for token in added if token in source and token.strip()][:_MARKERS]
    spelled = [text for token in dict.fromkeys([*used, *added[:3]]) for text in (token, f"say {token} twice")]
    for content in (*_ODD, *spelled):
        yield Chat([says("user", content)])
        yield Chat([_ASKED, says("assistant", content), _AGAIN])
        yield Chat([says("system", content), _ASKED])
    yield from (Chat([*opening, _ASKED], add_generation_prompt=False) for opening in ([], [_SYSTEM]))
    yield from (Chat([_ASKED, _AGAIN]), Chat([_ASKED, _ANSWERED]), Chat([_ASKED, _ANSWERED, _SYSTEM, _AGAIN]))
    yield Chat(
        [says(("user", "assistant")[turn % 2], f"Turn {turn}: {_EVERYDAY[turn % 7]}") for turn in range(_MANY_TURNS)]
    )
    yield from (Chat([_ASKED, turn], add_generation_prompt=False) for turn in _reasoned(source))
    if _names(source, "tools") or "tool_use" in templates:
        yield Chat([_ASKED], [_tool(description='Wetter für <Köln> & "北京"\n')])
        yield Chat([_ASKED], [_tool(unit={"type": "string", "description": "Its unit.", "enum": ["°C", "°F"]})])
        yield Chat([_ASKED], [_tool(step={"type": "number", "description": "In hours.", "default": 1.0})])
    if _names(source, "tool_calls"):
        yield from (Chat(_calling(arguments), [_tool()]) for arguments in _ODD_ARGUMENTS)
        yield Chat(_calling(_ARGUMENTS, {"city": "Oslo"}), [_tool()])
        yield Chat(_calling(_ARGUMENTS)[:2], [_tool()], add_generation_prompt=False)
    for name in (name for name in templates if name != "default"):
        yield from (chat._replace(template=name) for chat in everyday_chats({name: templates[name]}))
