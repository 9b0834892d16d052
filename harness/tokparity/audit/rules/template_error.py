import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from jinja2.sandbox import SandboxedEnvironment

from tokparity.audit.description import Description
from tokparity.audit.rules import Hit, Rule
from tokparity.core.chats import Chat, with_arguments_as_text
from tokparity.core.errors import RefusedError, RejectedError
from tokparity.core.notation import listing, show
from tokparity.inputs.chats import QUESTION, TOOL_CALL, one_chat_of_each_kind
from tokparity.tokenizer.builtin.templates import Engine, Environment, TemplateError, prompt_of, to_json
from tokparity.vocab import TokenType, keys

_MARKER = re.compile(r"<[|｜][^\s<>|｜]+[|｜]>")


def find(described: Description) -> Iterator[Hit]:
    """Render one chat of each kind, and yield a hit where the template fails. Then yield notes on its markers."""
    if not described.template:
        return
    prompts: dict[str, str] = {}
    for kind, chat in one_chat_of_each_kind(described.template).items():
        prompt = described.prompt(chat)
        if isinstance(prompt, str):
            prompts[kind] = prompt
            continue
        is_a_fault = _is_a_fault(described, chat, prompt)
        message = f"{kind} cannot be written out: {prompt}"
        yield Hit(
            message,
            values=(kind, described.template),
            keys=[keys.CHAT_TEMPLATE],
            severity="high" if is_a_fault else None,
        )
        if is_a_fault or kind == QUESTION:
            return
    yield from _notes(described, prompts)


def _is_a_fault(described: Description, chat: Chat, error: RefusedError) -> bool:
    """Return True if the template is broken, and False if it refuses on purpose or needs something we did not pass."""
    if isinstance(error, RejectedError) or not described.generates_chats:
        return False
    if isinstance(error, TemplateError) and error.lacks:
        is_for_speech = "role" not in described.template
        is_own_field = error.is_a_field and f'"{error.lacks}"' not in "".join(chat.parts)
        if is_own_field or is_for_speech:
            return False
    return not (isinstance(error, TemplateError) and _renders_leniently(described, chat))


class _Lenient(Environment):
    """Jinja as forgiving as llama.cpp's engine, for which some templates are written."""

    def __init__(self) -> None:
        super().__init__()
        self.filters["tojson"] = partial(to_json, default=list)
        self.globals.update(dict.fromkeys(("bos_token", "eos_token", "functions", "datetime"), ""))

    def is_safe_attribute(self, obj: object, attr: str, value: object) -> bool:
        """Let a template change its own lists."""
        return SandboxedEnvironment.is_safe_attribute(self, obj, attr, value)


def _renders_leniently(described: Description, chat: Chat) -> bool:
    request = chat.request() | {"tools": chat.tools or []}
    for messages in (chat.messages, list(map(with_arguments_as_text, chat.messages))):
        with suppress(RefusedError):
            return bool(prompt_of(request | {"messages": messages}, described.vocab, Engine(_Lenient)))
    return False


def _notes(described: Description, prompts: dict[str, str]) -> Iterator[Hit]:
    """Yield notes on markers that are not added tokens, and on tool calls marked with control tokens. `prompts` maps
    each kind of chat to its prompt.
    """
    plain = prompts[QUESTION]
    if cut := [marker for marker in dict.fromkeys(_MARKER.findall(plain)) if marker not in described.added]:
        yield Hit(
            f"its chat template writes {listing(list(map(show, cut[:3])))}, which no one token stands for",
            severity=None,
        )
    calling = prompts.get(TOOL_CALL, "")
    elsewhere = "".join(prompt for kind, prompt in prompts.items() if kind != TOOL_CALL)
    control = (
        piece for piece, token_id in described.added.items() if described.vocab.types[token_id] == TokenType.CONTROL
    )
    if hidden := [piece for piece in control if piece in calling and piece not in elsewhere]:
        yield Hit(
            f"its tool calls are marked with the control tokens {listing(list(map(show, hidden[:4])))}. A server hides "
            "those in an answer, unless it knows the format or is started with --special",
            severity=None,
        )


RULE = Rule(
    name="template-error",
    summary="the chat template fails on an everyday request, or overruns its limits",
    explanation=(
        "The template is given a question, a conversation, a system message, and tools, a tool call and reasoning if "
        "it names those. A refusal with raise_exception is a note, and so is a template that needs fields of its own, "
        "or that only a lenient engine such as llama.cpp's can render."
    ),
    remedy="Download a newer conversion, or start llama-server with --chat-template-file and a template that works.",
    model_remedy="Repair the template in chat_template.jinja or tokenizer_config.json.",
    find=find,
)
