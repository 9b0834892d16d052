"""Conversations as the model's own template writes them."""

from collections.abc import Sequence
from typing import Any, cast

from tokparity.core.answers import EncodeOptions, Failure, Ids, portable, unportable
from tokparity.core.chats import Chat, Parts, as_shown
from tokparity.reference.reference import Reference
from tokparity.reference.views import TransformersView


def _as_shown(reference: Reference, chat: Chat) -> Chat:
    return chat._replace(
        messages=as_shown(chat.messages, lambda given: reference.render(chat._replace(messages=given)))
    )


def prompt_for(reference: Reference, chat: Chat) -> str | Failure:
    """Render a conversation, with its texts as typed parts where the model's template shows only those."""
    return reference.render(_as_shown(reference, chat))


def chat_ids(reference: Reference, chats: Sequence[Parts]) -> list[Ids | Failure]:
    """Return the expected ids of each conversation. Every view is given the prompt that transformers renders."""

    def ids_of(chat: Chat) -> Any:
        chat = _as_shown(reference, chat)
        prompt, view = reference.render(chat), reference.view
        if isinstance(prompt, Failure):
            return portable(prompt)
        if isinstance(view, TransformersView):
            return view.encode_chat(chat)
        return view.encode([prompt], EncodeOptions(add_special=False))[0]

    def compute() -> list[Any]:
        _ = reference.view  # Loading is not on the clock.
        return reference.asked(lambda some: [ids_of(Chat.of(parts)) for parts in some], chats)

    return list(map(unportable, reference.remembered(("chat", list(chats)), compute))) if chats else []


def prompt_of(reference: Reference, chat: Parts) -> str | Failure:
    stored = reference.remembered(("prompt", chat), lambda: portable(prompt_for(reference, Chat.of(chat))))
    return cast(str | Failure, unportable(stored))
