"""Render a file's chat template as transformers would. A template is a stranger's code."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, ClassVar, NoReturn

import jinja2
from jinja2.ext import Extension, loopcontrols
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tokparity.core import sandbox
from tokparity.core.chats import Messages, as_shown, checked_prompt, render_seconds
from tokparity.core.errors import RefusedError, RejectedError
from tokparity.vocab import Vocab, keys

_REASONING = ("reasoning_content", "thinking", "reasoning")
_MAX_OVERRUNS = 2


class TemplateError(RefusedError):
    """A template that can be read has raised an error, and not on purpose."""

    @property
    def lacks(self) -> str | None:
        """Name the variable or the field that Jinja did not find, if that was the error."""
        found = re.search(r"'(\w+)' is undefined|has no attribute '(\w+)'", str(self))
        return found and (found[1] or found[2])

    @property
    def is_a_field(self) -> bool:
        return "has no attribute" in str(self)


class _Generation(Extension):
    """`{% generation %}` marks the assistant's words for training, and writes them as they are."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        next(parser.stream)
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def _reject(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def to_json(value: Any, ensure_ascii: bool = False, indent: int | None = None, **more: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **more)


class Environment(ImmutableSandboxedEnvironment):
    """Jinja with the settings and functions that transformers gives a chat template."""

    def __init__(self) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
        self.filters["tojson"] = to_json
        self.globals["raise_exception"] = _reject


@lru_cache(64)
def _compiled(
    source: str, environment: Callable[..., Environment], settings: tuple[Hashable, ...]
) -> jinja2.Template | str:
    """Compile a template, or return the reason why it cannot be compiled."""
    try:
        return environment(*settings).from_string(source)
    except Exception as error:  # Python compiles what Jinja makes of it, and fails in ways of its own.
        return str(error)


def _render(
    source: str,
    environment: Callable[..., Environment],
    settings: tuple[Hashable, ...],
    variables: Mapping[str, Any],
    size: int,
) -> str:
    template = _compiled(source, environment, settings)
    if isinstance(template, str):
        raise SyntaxError(template)
    return checked_prompt(template.render(variables), size).encode().decode()


class Engine:
    """Renders templates in the sandbox's process, in the Jinja environment `environment(*settings)`."""

    def __init__(self, environment: Callable[..., Environment] = Environment, *settings: Hashable) -> None:
        self._environment, self._settings = environment, settings
        self._overruns: dict[str, list[str]] = defaultdict(list)

    def render(self, source: str, variables: Mapping[str, Any]) -> str:
        """Render a template or raise `RefusedError`. One that keeps overrunning its limits is given up."""
        size, overruns = len(source) + len(repr(variables)), self._overruns[source]
        if len(overruns) < _MAX_OVERRUNS:
            arguments = (source, self._environment, self._settings, variables, size)
            try:
                return sandbox.call(render_seconds(size), _render, *arguments)
            except sandbox.OverrunError as error:
                overruns.append(str(error))
            except sandbox.RaisedError as error:
                if error.kind == SyntaxError.__name__:
                    raise RefusedError(f"the chat template cannot be read: {error}") from None
                kind = RejectedError if error.kind == jinja2.TemplateError.__name__ else TemplateError
                raise kind(f"the chat template fails: {error}") from None
        raise RefusedError(f"the chat template was stopped: {overruns[-1]}")


def token_variables(vocab: Vocab) -> dict[str, str]:
    """Give the template's variables such as `bos_token`. In the extension key, null takes one away."""
    ids = {role: vocab.special_id(role) for role in keys.SPECIAL_IDS}
    tokens = vocab.tokens
    found = {f"{role}_token": tokens[i] for role, i in ids.items() if i is not None and i < len(tokens)}
    try:
        found |= dict(json.loads(vocab.get(keys.X_CHAT_VARIABLES, "{}")))
    except (ValueError, TypeError, RecursionError) as error:
        raise RefusedError(f"{keys.X_CHAT_VARIABLES} is not a JSON object") from error
    return {name: value for name, value in found.items() if value is not None}


def _as_transformers_passes(message: Mapping[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in message.items() if value is not None}
    reasoning = next((given[key] for key in _REASONING if key in given), None)
    return given if reasoning is None else {"thinking": reasoning, **given, "reasoning_content": reasoning}


def prompt_of(
    request: Mapping[str, Any],
    vocab: Vocab,
    engine: Engine,
    tokens: Mapping[str, str] | None = None,
    makes_parts: bool = True,
) -> str:
    """Render the prompt for a conversation in the form of the protocol's `chat` request."""
    for_tools = request["template"] is None and request["tools"] and keys.template_key("tool_use") in vocab.fields
    key = keys.template_key("tool_use" if for_tools else request["template"] or "default")
    if not vocab.get(key):
        raise RefusedError(f"the file has no {key}")
    variables = {
        "strftime_now": datetime.fromisoformat(request["now"]).strftime,
        **(token_variables(vocab) if tokens is None else tokens),
        **request["variables"],
        "tools": request["tools"],
        "documents": request["variables"].get("documents"),
        "add_generation_prompt": request["add_generation_prompt"],
    }

    def render(messages: Messages) -> str:
        return engine.render(vocab.get(key), variables | {"messages": list(map(_as_transformers_passes, messages))})

    def tried(messages: Messages) -> str | None:
        with suppress(RefusedError):
            return render(messages)
        return None

    return render(as_shown(request["messages"], tried) if makes_parts else request["messages"])
