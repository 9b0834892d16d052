"""The ways in which a twin's chat rendering can differ from transformers', and the engine that has them."""

import json
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jinja2

from tokparity.core.chats import API_FIELDS, Chat, dump
from tokparity.core.errors import TokparityError
from tokparity.diagnose.twin.design import Design
from tokparity.diagnose.twin.request_edits import edited
from tokparity.tokenizer.builtin.memo import Memo
from tokparity.tokenizer.builtin.templates import Engine, Environment, prompt_of, to_json, token_variables
from tokparity.vocab import Vocab

Request = dict[str, Any]
Message = dict[str, Any]

_OF_THE_ENGINE = {
    "ASCII trim": "trims only ASCII white space, so U+3000, U+00A0 and the like stay",
    "narrow trim": "trims only spaces, tabs and line breaks",
    "no trim": "trims nothing",
    "no trim_blocks": "keeps the line break after a tag, since it lacks trim_blocks",
    "no lstrip_blocks": "keeps the indentation before a tag, since it lacks lstrip_blocks",
    "last line break": "keeps the line break at the end of the template",
    "escapes": "escapes text for HTML",
    "JSON in ASCII": "writes JSON with escapes for all that is not ASCII",
    "JSON for HTML": "writes JSON with escapes for <, >, & and '",
    "JSON compact": "writes JSON without spaces",
    "JSON sorted": "sorts the keys of JSON",
    "JSON numbers": "writes a fraction in JSON to six digits, and 1.0 as 1",
    "printed numbers": "prints a fraction to six decimal places, and 1.0 as 1",
}
_GIVEN = "the server "
WAYS = {
    "special added once": "the runtime adds a BOS or EOS to the prompt that the template does not write",
    "special added": "the runtime adds BOS or EOS to the prompt even where the template wrote it, so it is doubled",
    "no BOS": "the BOS that the template starts with is left out of the prompt",
    **{way: f"the runtime's template engine {does}" for way, does in _OF_THE_ENGINE.items()},
    "only BOS and EOS": "the runtime gives the template no special token by name but bos_token and eos_token",
    "always prompted": "the runtime adds the generation prompt even when it is told not to",
    "never prompted": "the runtime leaves out the generation prompt",
    "no tools": _GIVEN + "drops the tools",
    "no variables": _GIVEN + "drops the caller's variables, such as enable_thinking",
    "thinking on": _GIVEN + "sets enable_thinking to true, where the caller left it open",
    "thinking off": _GIVEN + "sets enable_thinking to false, where the caller left it open",
    "contents trimmed": _GIVEN + "trims each message",
    "no system": _GIVEN + "drops system messages",
    "no empty": _GIVEN + "drops empty messages",
    "system merged": _GIVEN + "puts the system message into the first user message",
    "developer as system": _GIVEN + "turns the role developer into system",
    "no reasoning": _GIVEN + "drops the reasoning of earlier turns",
    "parts joined": _GIVEN + "joins the parts of a message into one text",
    "no parts": "the runtime gives plain text to a template that shows only typed parts, so the words are lost",
    "null as empty": _GIVEN + "gives a message without content an empty one",
    "arguments parsed": _GIVEN + "parses the arguments of a tool call, where they are JSON in a string",
    "arguments as text": _GIVEN + "turns the arguments of a tool call into a string",
}
_TRIMMED = {"ASCII trim": " \t\n\r\v\f", "narrow trim": " \t\n\r", "no trim": ""}
_JSON_PARTS = re.compile(r'"(?:[^"\\]|\\.)*"|(-?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]?\d+))')


class _Rounded(float):
    def __str__(self) -> str:
        return f"{self:f}".rstrip("0").rstrip(".")


class _TwinEnvironment(Environment):
    def __init__(self, ways: frozenset[str]) -> None:
        super().__init__()
        self._ways = ways
        self.trim_blocks, self.lstrip_blocks = "no trim_blocks" not in ways, "no lstrip_blocks" not in ways
        self.keep_trailing_newline, self.autoescape = "last line break" in ways, "escapes" in ways
        self.filters["tojson"] = self._json
        self._trimmed = next((chars for way, chars in _TRIMMED.items() if way in ways), None)
        if self._trimmed is not None:
            self.filters["trim"] = lambda value, chars=self._trimmed: str(value).strip(chars)

    def call(self, context: jinja2.runtime.Context, function: Any, /, *given: Any, **named: Any) -> Any:
        strips = getattr(function, "__qualname__", "") in ("str.strip", "str.lstrip", "str.rstrip")
        return super().call(context, function, *(given or ((self._trimmed,) if strips else ())), **named)

    def _json(self, value: Any, *given: Any, **named: Any) -> str:
        ways = self._ways
        named |= {"ensure_ascii": True} if "JSON in ASCII" in ways else {}
        named |= {"separators": (",", ":")} if "JSON compact" in ways and not named.get("indent") else {}
        named |= {"sort_keys": True} if "JSON sorted" in ways else {}
        text = to_json(value, *given, **named)
        if "JSON numbers" in ways:
            text = _JSON_PARTS.sub(lambda found: f"{float(found[1]):g}" if found[1] else found[0], text)
        return text.translate({ord(c): f"\\u{ord(c):04x}" for c in "<>&'"}) if "JSON for HTML" in ways else text


_engine = lru_cache(64)(partial(Engine, _TwinEnvironment))


def _content(edit: Callable[[Any], Any], kind: type, message: Message) -> Message:
    content = message.get("content")
    return {**message, "content": edit(content)} if isinstance(content, kind) else message


def _joined(parts: list[Any]) -> Any:
    """Join typed texts. Any other list stays, since an error of ours would pass for the server's rejection."""
    are_texts = all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in parts)
    return "\n".join(part["text"] for part in parts) if are_texts else parts


def _arguments(edit: Callable[[Any], Any], kind: type, message: Message) -> Message:
    def with_others(call: Any) -> Any:
        function = call.get("function") if isinstance(call, dict) else None
        if not (isinstance(function, dict) and isinstance(function.get("arguments"), kind)):
            return call
        return {**call, "function": {**function, "arguments": edit(function["arguments"])}}

    calls = message.get("tool_calls")
    return {**message, "tool_calls": list(map(with_others, calls))} if isinstance(calls, list) else message


_ON_A_MESSAGE: dict[str, Callable[[Message], Message | None]] = {
    "parts joined": partial(_content, _joined, list),
    "null as empty": partial(_content, lambda _: "", type(None)),
    "contents trimmed": partial(_content, str.strip, str),
    "developer as system": lambda m: {**m, "role": "system"} if m["role"] == "developer" else m,
    "no system": lambda m: None if m["role"] == "system" else m,
    "no empty": lambda m: m if m.get("content") or m.get("tool_calls") else None,
    "no reasoning": lambda m: {key: value for key, value in m.items() if key != "reasoning_content"},
    "arguments parsed": partial(_arguments, json.loads, str),
    "arguments as text": partial(_arguments, partial(json.dumps, ensure_ascii=False, separators=(",", ":")), dict),
}


def _with_edits(request: Request, design: Design) -> Request:
    """Apply the design's edits to the request as a server gets it, before its logged fields become variables."""
    if "logged" not in request:
        return edited(request, design.edits)
    changed = edited(request | {"variables": request["logged"]["chat_template_kwargs"]}, design.edits)
    return changed | {"variables": _with_logged_fields(changed, changed.get("variables"))}


def _with_logged_fields(request: Request, variables: dict[str, Any] | None) -> dict[str, Any]:
    """Return the variables, with what the request's `tool_choice` and `reasoning_effort` mean to a template."""
    fields: dict[str, Any] = {name: (request.get("logged") or {}).get(name) for name in API_FIELDS}
    return Chat([], request["tools"], variables=variables, **fields).template_variables


def _edited(request: Request, ways: frozenset[str]) -> Request:
    messages, variables = request["messages"], request["variables"]
    for edit in (edit for way, edit in _ON_A_MESSAGE.items() if way in ways):
        messages = list(filter(None, map(edit, messages)))
    if "system merged" in ways and len(messages) > 1 and messages[0]["role"] == "system":
        messages = [{**messages[1], "content": f"{messages[0]['content']}\n{messages[1]['content']}"}, *messages[2:]]
    if "no variables" in ways:
        dates = {name: value for name, value in variables.items() if name.startswith("date")}
        variables = _with_logged_fields(request, dates)
    if ways & {"thinking on", "thinking off"}:
        variables = {"enable_thinking": "thinking on" in ways, **variables}
    prompted = (request["add_generation_prompt"] or "always prompted" in ways) and "never prompted" not in ways
    tools = None if "no tools" in ways else request["tools"]
    return request | {"messages": messages, "variables": variables, "tools": tools, "add_generation_prompt": prompted}


class Renderer:
    """This renders the prompts of all twins of one vocabulary. It keeps them, since twins share most."""

    def __init__(self, vocab: Vocab) -> None:
        self._vocab, self._tokens = vocab, token_variables(vocab)
        self._prompts = Memo[tuple[str, frozenset[str]], str | None](self._render, lambda key: 1 + len(key[0]) // 20)

    def _render(self, key: tuple[str, frozenset[str]]) -> str | None:
        (text, ways), tokens = key, self._tokens
        request = json.loads(text, parse_float=_Rounded if "printed numbers" in ways else None)
        if "only BOS and EOS" in ways:
            tokens = {name: value for name, value in tokens.items() if name in ("bos_token", "eos_token")}
        try:
            return prompt_of(
                request, self._vocab, _engine(ways.intersection(_OF_THE_ENGINE)), tokens, "no parts" not in ways
            )
        except TokparityError:
            return None

    def prompt(self, request: Request, design: Design) -> str:
        """Give the prompt that a runtime of this design makes. Raises `ValueError` if it rejects the request."""
        ways = design.rendering
        try:
            request = _edited(_with_edits(request, design), ways)
        except TypeError as error:  # Users' conversations come in any shape.
            raise ValueError(error) from error
        prompt = self._prompts[dump(request), ways & {*_OF_THE_ENGINE, "only BOS and EOS", "no parts"}]
        if prompt is None:
            raise ValueError("the template rejects the conversation")
        for prompted, old, new in sorted(design.endings):
            if prompted == request["add_generation_prompt"] and prompt.endswith(old):
                prompt = prompt.removesuffix(old) + new
        return prompt.removeprefix(self._tokens.get("bos_token", "")) if "no BOS" in ways else prompt
