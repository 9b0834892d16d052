"""transformers' `apply_chat_template`, with a fixed clock, and with the template run in the sandbox's process."""

import threading
from collections.abc import Callable
from datetime import datetime
from typing import Any
from unittest import mock

from tokparity.core import sandbox
from tokparity.core.answers import Failure, Ids
from tokparity.core.chats import NOW, Chat, checked_prompt, render_seconds
from tokparity.core.errors import TokparityError

_patching = threading.Lock()


class _Stopped(datetime):
    @classmethod
    def now(cls, tz: Any = None) -> Any:
        return NOW


def _render(render_jinja_template: Callable[..., Any], arguments: dict[str, Any], size: int) -> Any:
    from transformers.utils import chat_template_utils

    chat_template_utils.datetime = _Stopped  # This is the sandbox's process, where nothing else asks the time.
    prompts, spans = render_jinja_template(**arguments)
    return [checked_prompt(prompt, size) for prompt in prompts], spans


def _render_in_the_sandbox(**arguments: Any) -> Any:
    from transformers.utils.chat_template_utils import render_jinja_template

    size = len(repr(arguments))
    return sandbox.call(render_seconds(size), _render, render_jinja_template, arguments, size)


def _apply(tokenizer: Any, chat: Chat, **more: Any) -> Any:
    from transformers import tokenization_utils_base

    more |= {"chat_template": chat.template, "add_generation_prompt": chat.add_generation_prompt}
    with _patching, mock.patch.object(tokenization_utils_base, "render_jinja_template", _render_in_the_sandbox):
        return tokenizer.apply_chat_template(
            list(chat.messages), tools=chat.tools, **chat.request()["variables"], **more
        )


def rendered(tokenizer: Any, chat: Chat) -> str | Failure:
    try:
        return str(_apply(tokenizer, chat, tokenize=False))
    except sandbox.OverrunError as error:
        raise TokparityError(
            f"the model's own chat template was stopped: {error}. Repair it, or check a copy of the model without it."
        ) from None
    except TokparityError:
        raise
    except Exception as error:  # A template may reject a conversation in any way.
        return Failure("error", ascii(str(error))[1:-1][:200])


def tokenized(tokenizer: Any, chat: Chat) -> Ids:
    """Return the ids that `apply_chat_template` gives a conversation that is known to render."""
    return list(_apply(tokenizer, chat, return_dict=False, tokenizer_kwargs={"split_special_tokens": False}))
