"""Compare the prompts that a server writes by its own template with those of the model's template."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tokparity.audit.description import Description
from tokparity.audit.turns import marks_turns_otherwise
from tokparity.core.chats import Chat, says
from tokparity.core.errors import RefusedError, UnaskedError
from tokparity.core.notation import show, show_parted
from tokparity.inputs.chats import everyday_chats
from tokparity.sources.ollama_setup import Setup
from tokparity.tokenizer.builtin.stages import adds_bos
from tokparity.tokenizer.builtin.templates import Engine, prompt_of
from tokparity.vocab import Vocab

_SHOWN_CHARS = 60
_SYSTEM_TEXT = "Be brief."
_QUESTION = Chat([says("user", "Hi")])
_CONVERSATION = Chat([says("user", "Hi"), says("assistant", "Hello"), says("user", "Bye")])
_WITH_A_SYSTEM_MESSAGE = Chat([says("system", _SYSTEM_TEXT), says("user", "Hi")])

Render = Callable[[Chat], str | RefusedError]


@dataclass(frozen=True, kw_only=True)
class Rendered(Description):
    """A description whose prompts come from elsewhere than its template key."""

    render: Render

    def prompt(self, chat: Chat) -> str | RefusedError:
        """Return the prompt that `render` writes for the chat, or the error with which it refuses."""
        return self.render(chat)


class WrongPrompt(NamedTuple):
    """A chat with the model's prompt for it (`expected`), and Ollama's prompt or refusal (`result`)."""

    chat: Chat
    expected: str
    result: str | RefusedError

    @property
    def is_ollamas_doing(self) -> bool:
        """Tell whether no template could get this chat right: none can trim, and Ollama joins turns of one role."""
        contents = [message.get("content") for message in self.chat.messages]
        is_padded = any(isinstance(text, str) and text != text.strip() for text in contents)
        roles = [message["role"] for message in self.chat.messages]
        return is_padded or any(one == other != "tool" for one, other in itertools.pairwise(roles))

    @property
    def is_plain(self) -> bool:
        """Tell whether every template must get this chat right."""
        is_simple = all(message.keys() == {"role", "content"} for message in self.chat.messages)
        has_reasoning = any("think>" in str(message["content"]) for message in self.chat.messages if is_simple)
        return is_simple and not (has_reasoning or self.chat.settings or self.is_ollamas_doing)


def rendered_by_its_template(vocab: Vocab) -> Render:
    """Return a function that renders a chat with this vocabulary's template. Like a server, it passes no date."""
    engine = Engine()

    def render(chat: Chat) -> str | RefusedError:
        try:
            return prompt_of(chat.request() | {"variables": chat.template_variables}, vocab, engine)
        except RefusedError as error:
            return error

    return render


class ServedPrompts:
    """`right` has the template that the prompts should follow, and `file` is the GGUF that Ollama serves."""

    def __init__(self, right: Vocab, file: Vocab, setup: Setup, served: Render) -> None:
        self._right = right
        self._file = file
        self._setup = setup
        self._served = served
        self._by_the_template = rendered_by_its_template(right)
        bos = file.special_id("bos")
        self.added_bos = file.tokens[bos] if adds_bos(file) and bos is not None and bos < len(file.tokens) else ""

    def expected(self, chat: Chat) -> str | RefusedError:
        """Return the right prompt, with the Modelfile's SYSTEM and MESSAGE lines, or the template's error."""
        return self._by_the_template(self._setup.with_preface(chat))

    def everyday_chats(self) -> list[Chat]:
        """List the everyday chats that Ollama's API can take, and that the model's template does not reject."""
        chats = everyday_chats({"default": Description(vocab=self._right).template})
        usual = (chat for chat in chats if chat.add_generation_prompt and not chat.variables)
        every = (_QUESTION, _CONVERSATION, _WITH_A_SYSTEM_MESSAGE, *usual)
        return [chat for chat in every if isinstance(self.expected(chat), str)]

    def wrong_prompt(self, chat: Chat) -> WrongPrompt | None:
        """Return both prompts if they differ beyond a leading BOS that the runtime adds anyway, or else None. Raise
        `UnaskedError` if the chat cannot be compared.
        """
        expected = self.expected(chat)
        if not isinstance(expected, str):
            raise UnaskedError(f"the model's template rejects it: {expected}")
        result = self._served(chat)
        if isinstance(result, str) and result.removeprefix(self.added_bos) == expected.removeprefix(self.added_bos):
            return None
        return WrongPrompt(chat, expected, result)

    def wrong_everyday_prompts(self) -> list[WrongPrompt]:
        return list(filter(None, map(self.wrong_prompt, self.everyday_chats())))

    def breaks_use(self, wrong: Iterable[WrongPrompt]) -> bool:
        """Tell whether a plain chat fails, loses its system message, or has its turns marked otherwise."""
        plain = [one for one in wrong if one.is_plain]
        if any(not isinstance(one.result, str) or _loses_the_system_message(one) for one in plain):
            return True
        if self.added_bos and any(str(one.result).startswith(2 * self.added_bos) for one in plain):
            return True
        served = Rendered(vocab=self._file, render=self._served)
        right = Rendered(vocab=self._right, render=self.expected)
        return bool(plain) and marks_turns_otherwise(served, right, with_a_system_message=False)

    def in_words(self, wrong: Sequence[WrongPrompt]) -> str:
        """Return a sentence on what Ollama does wrong, quoting the two prompts where they first differ."""
        first = next((one for one in wrong if one.is_plain), wrong[0])
        if not isinstance(first.result, str):
            return f"Ollama refuses {'tools' if first.chat.tools else 'a chat'} for this model: {first.result}"
        expected, result = (prompt.removeprefix(self.added_bos) for prompt in (first.expected, first.result))
        if self.added_bos and result == self.added_bos + expected:
            return f"Ollama's template writes {show(self.added_bos)}, and Ollama adds another, so the model gets two"
        given, right = show_parted(result, expected, _SHOWN_CHARS)
        if not (self._setup.template or self._setup.renderer):
            how = "Ollama has no template for this model"
        elif first.is_plain and self.breaks_use(wrong):
            how = "Ollama marks the turns otherwise than the model's template"
        elif first.chat == _QUESTION and not self._setup.has_a_preface and _has_only_lost_its_start(expected, result):
            how = "Ollama leaves out the model's default system prompt"
        else:
            how = "Ollama words some prompts otherwise than the model's template"
        return f"{how}: it gives {given} for {right}"


def _loses_the_system_message(wrong: WrongPrompt) -> bool:
    return _SYSTEM_TEXT in wrong.expected and _SYSTEM_TEXT not in str(wrong.result)


def _has_only_lost_its_start(expected: str, result: str) -> bool:
    return len(result) < len(expected) and expected.endswith(result)
