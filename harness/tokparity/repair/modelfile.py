"""Derive a Modelfile from the prompts that a model's template gives, and try it in a real Ollama."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from tokparity.audit.served import Rendered, ServedPrompts, WrongPrompt, rendered_by_its_template
from tokparity.audit.turns import turn_end
from tokparity.core.chats import Chat, says
from tokparity.core.errors import RefusedError, TokparityError
from tokparity.runtimes.ollama_prompts import prompts_under
from tokparity.runtimes.ollama_server import OllamaServer
from tokparity.sources.ollama_setup import Setup
from tokparity.tokenizer.builtin.stages import adds_bos
from tokparity.tokenizer.builtin.templates import Engine, prompt_of
from tokparity.vocab import Vocab

_CONTENT = re.compile("Zq[0-9]")
_SYSTEM = says("system", "Zq0")
_TURNS = [says("user", "Zq1"), says("assistant", "Zq2"), says("user", "Zq3")]
_ABILITIES = {".Tools": "tools", ".Suffix": "filling in the middle", ".Think": "thinking"}
_TEMPLATE = """\
{{- $last := "" }}
{{- range .Messages }}
  {{- if eq .Role "system" }}
    {{- if eq $last "" }}BEFORE_SYSTEM{{ else }}{{ "\\n\\n" }}{{ end }}
  {{- else if eq .Role "assistant" }}BEFORE_ANSWER
  {{- else if eq $last "" }}BEFORE_FIRST_QUESTION
  {{- else if eq $last "system" }}AFTER_SYSTEM
  {{- else }}AFTER_ANSWER
  {{- end }}
  {{- .Content }}
  {{- $last = .Role }}
{{- end }}
{{- if ne $last "assistant" }}OPEN_ANSWER{{ end }}"""
"""Each name in capitals stands for what the model's template writes between two contents."""


class Modelfile(NamedTuple):
    setup: Setup
    not_covered: Sequence[str]
    """What the model's template does, and this one does not."""

    def text(self, model: str) -> str:
        """Write it on top of a stored model, all of whose other settings it keeps."""
        stops = "".join(f'PARAMETER stop "{word}"\n' for word in self.setup.stop_words)
        return f'FROM {model}\nTEMPLATE """{self.setup.template}"""\n{stops}'


def right_modelfile(server: OllamaServer, right: Vocab, file: Vocab, setup: Setup) -> Modelfile:
    """Derive a Modelfile for `file` from the template of `right`. Raise unless Ollama gives the right prompts by it."""
    if setup.renderer:
        raise TokparityError(f"Ollama's own renderer {setup.renderer!r} writes its prompts, and no TEMPLATE is read.")
    if lost := [ability for field, ability in _ABILITIES.items() if field in setup.template]:
        raise TokparityError(f"its TEMPLATE supports {lost[0]}, which a derived one would not. Correct it by hand.")
    ending = turn_end(Rendered(vocab=right, render=rendered_by_its_template(right)))
    stop_words = [*setup.stop_words, *([right.tokens[ending.token_id]] if ending else [])]
    derived = setup.with_template(_go_template(right, file), list(dict.fromkeys(stop_words)))
    prompts = ServedPrompts(right, file, derived, prompts_under(server, file, derived))
    wrong = prompts.wrong_everyday_prompts()
    if any(one.is_plain for one in wrong):
        raise TokparityError(f"no TEMPLATE could be derived from its chat template: {prompts.in_words(wrong)}.")
    return Modelfile(derived, list(dict.fromkeys(map(_what_is_not_covered, wrong))))


def _what_is_not_covered(wrong: WrongPrompt) -> str:
    if wrong.chat.tools:
        return "tools"
    return "trimming the white space around a message" if wrong.is_ollamas_doing else "reasoning in earlier answers"


def _go_template(right: Vocab, file: Vocab) -> str:
    if _prints_the_date(right):
        raise TokparityError("its chat template prints today's date, which a TEMPLATE cannot in the same form.")
    plain = _between_the_contents(right, file, _TURNS)
    if len(plain) != len(_TURNS) + 1:
        raise TokparityError("its chat template does not write each message of a plain chat once.")
    with_system = _between_the_contents(right, file, [_SYSTEM, *_TURNS])
    if len(with_system) != len(plain) + 1:  # The model knows no system message, so that opens the first question.
        with_system = [plain[0], "\n\n"]
    texts = {
        "BEFORE_SYSTEM": with_system[0],
        "AFTER_SYSTEM": with_system[1],
        "BEFORE_FIRST_QUESTION": plain[0],
        "BEFORE_ANSWER": plain[1],
        "AFTER_ANSWER": plain[2],
        "OPEN_ANSWER": plain[3],
    }
    # As Go's string constants, they hold no line break or quote that a Modelfile could misread.
    return re.sub(
        "|".join(texts), lambda name: f"{{{{ {json.dumps(texts[name[0]], ensure_ascii=False)} }}}}", _TEMPLATE
    )


def _between_the_contents(right: Vocab, file: Vocab, messages: Sequence[dict[str, str]]) -> list[str]:
    prompt = rendered_by_its_template(right)(Chat(messages))
    if not isinstance(prompt, str):
        return []
    bos = file.special_id("bos")
    return _CONTENT.split(prompt.removeprefix(file.tokens[bos]) if adds_bos(file) and bos is not None else prompt)


def _prints_the_date(vocab: Vocab) -> bool:
    request, engine = Chat(_TURNS).request(), Engine()
    request["variables"] = {}
    try:
        return prompt_of(request, vocab, engine) != prompt_of(
            request | {"now": datetime.min.isoformat()}, vocab, engine
        )
    except RefusedError:
        return False
