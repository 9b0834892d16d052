"""An agent's model-written conversations, and servers that edit requests, for `--impl python:agents:Editing`."""

import copy
import json
import os

from tokparity.core.chats import says
from tokparity.runtimes.builtin import Builtin

TEMPLATE = """{{ bos_token }}{% for tool in tools or [] %}{{ tool | tojson }}
{% endfor %}{{ effort }}{% for m in messages %}{{ m.role }}{{ ' ' + m.name if m.name }}: {{ m.content }}
{%- for call in m.tool_calls or [] %}
{%- set given = call.function.arguments %}({{ given if given is string else given | tojson }})
{%- endfor %}<over>
{% endfor %}{{ 'assistant:' if add_generation_prompt else '<end>' }}"""


def tool(name="ls", **more):
    parameters = {"type": "object", "properties": {"path": {"type": "string", "title": "Path"}}}
    return {"type": "function", "function": {"name": name, "description": "Lists.", "parameters": parameters, **more}}


def calling(*arguments):
    calls = [{"id": "c1", "type": "function", "function": {"name": "ls", "arguments": one}} for one in arguments]
    return [says("user", "Look."), says("assistant", "", tool_calls=calls), says("tool", "a.py", tool_call_id="c1")]


HI = [says("user", "Hi")]
PLAIN = {"messages": HI}
STRICT = {"messages": HI, "tools": [tool(strict=True)]}


def corpus(folder, *records):
    (folder / "agent.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return folder / "agent.jsonl"


def _functions(chat):
    return [one["function"] for one in chat["tools"] or ()]


def _calls(chat):
    return [call for message in chat["messages"] for call in message.get("tool_calls", ())]


def drops_strict(chat):
    for function in _functions(chat):
        function.pop("strict", None)


def drops_titles(chat):
    for function in _functions(chat):
        for parameter in function["parameters"].get("properties", {}).values():
            parameter.pop("title", None)


def adds_a_key(chat):
    for function in _functions(chat):
        function.setdefault("defer", False)


def describes(chat):
    for one in chat["tools"] or ():
        one["function"] = {"name": one["function"]["name"], "description": ""} | one["function"]


def puts_the_type_first(chat):
    chat["tools"] = chat["tools"] and [{"type": one["type"], "function": one["function"]} for one in chat["tools"]]


def sorts_tools(chat):
    chat["tools"] = chat["tools"] and sorted(chat["tools"], key=lambda one: one["function"]["name"])


def compacts_arguments(chat):
    for function in (call["function"] for call in _calls(chat) if isinstance(call["function"]["arguments"], str)):
        function["arguments"] = json.dumps(json.loads(function["arguments"]), separators=(",", ":"), ensure_ascii=False)


def keeps_one_call(chat):
    for message in chat["messages"]:
        del message.get("tool_calls", [])[1:]


def renames_critics(chat):
    for message in chat["messages"]:
        message["role"] = {"critic": "reviewer"}.get(message["role"], message["role"])


def drops_the_names_of_tools(chat):
    for message in (message for message in chat["messages"] if message["role"] == "tool"):
        message.pop("name", None)


def joins_with_nothing(chat):
    for message in (message for message in chat["messages"] if isinstance(message["content"], list)):
        message["content"] = "".join(part["text"] for part in message["content"])


def merges_users(chat):
    for at in reversed(range(1, len(messages := chat["messages"]))):
        if messages[at - 1]["role"] == messages[at]["role"] == "user":
            messages[at - 1]["content"] += "\n\n" + messages.pop(at)["content"]


def wants_types(chat):
    if any("type" not in call for call in _calls(chat)):
        raise ValueError("a call has no type")


def refuses_strict(chat):
    if any("strict" in function for function in _functions(chat)):
        raise ValueError("an unknown field")


def refuses_objects(chat):
    if any(isinstance(message["content"], dict) for message in chat["messages"]):
        raise ValueError("content is no text")


def refuses_lists(chat):
    if any(isinstance(message["content"], list) for message in chat["messages"]):
        raise ValueError("content is no text")


def refuses_critics(chat):
    if any(message["role"] == "critic" for message in chat["messages"]):
        raise ValueError("an unknown role")


def drops_variables(chat):
    chat["variables"].pop("effort", None)


def fills_contents(chat):
    for message in chat["messages"]:
        message["content"] = message.get("content") or ""


class Editing(Builtin):
    """This makes the edits that `EDITS` names, with code that the twin does not share."""

    def encode_chats(self, chats):
        return list(map(self._edited, copy.deepcopy(chats)))

    def _edited(self, chat):
        try:
            for name in os.environ["EDITS"].split():
                globals()[name](chat)
        except ValueError as error:
            return error
        return super().encode_chats([chat])[0]


class NeverEnds(Builtin):
    def encode_chats(self, chats):
        return [[*ids[:-1], 1] if ids[-1] == 0 else ids for ids in super().encode_chats(chats)]
