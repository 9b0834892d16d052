"""transformers' `apply_chat_template`, with a fixed clock and within bounds."""

import threading
from datetime import datetime
from typing import Any
from unittest import mock

from tokparity.core.answers import Failure, Ids
from tokparity.core.bounds import OverrunError, bounded
from tokparity.core.chats import COMPILE_SECONDS, NOW, Chat, max_prompt, render_seconds
from tokparity.core.errors import TokparityError

_patching = threading.Lock()


class _Stopped(datetime):
    @classmethod
    def now(cls, tz: Any = None) -> Any:
        return NOW


def _apply(tokenizer: Any, chat: Chat, **more: Any) -> Any:
    from transformers.utils import chat_template_utils

    more |= {"chat_template": chat.template, "add_generation_prompt": chat.add_generation_prompt}
    with _patching, mock.patch.object(chat_template_utils, "datetime", _Stopped):
        return tokenizer.apply_chat_template(
            list(chat.messages), tools=chat.tools, **chat.request()["variables"], **more
        )


def rendered(tokenizer: Any, chat: Chat) -> str | Failure:
    size = len(repr(chat))
    try:
        with bounded(COMPILE_SECONDS + render_seconds(size)):
            prompt = str(_apply(tokenizer, chat, tokenize=False))
        if len(prompt) > max_prompt(size):
            raise OverrunError(f"it writes over {max_prompt(size):,} characters")
        return prompt
    except OverrunError as error:
        raise TokparityError(
            f"the model's own chat template was stopped: {error}. Repair it, or check a copy of the model without it."
        ) from None
    except Exception as error:  # A template may reject a conversation in any way.
        return Failure("error", ascii(str(error))[1:-1][:200])


def tokenized(tokenizer: Any, chat: Chat) -> Ids:
    """Return the ids that `apply_chat_template` gives a conversation that is known to render."""
    return list(_apply(tokenizer, chat, return_dict=False, tokenizer_kwargs={"split_special_tokens": False}))
