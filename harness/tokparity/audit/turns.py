"""How a chat template marks the turns of a conversation."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tokparity.audit.description import Description
from tokparity.core.chats import Chat, says
from tokparity.core.notation import show_parted
from tokparity.inputs.chats import one_chat_of_each_kind
from tokparity.tokenizer.builtin.added_tokens import any_of
from tokparity.tokenizer.builtin.stages import adds_bos

_SHOWN_CHARS = 60
_CONTENT = re.compile("Zq[0-9]")
"""This matches the placeholder contents of the messages below, so that they can be found in a prompt."""
_SWITCH = re.compile(r"\A /(no_)?think")
"""Some templates turn reasoning on or off by such a word after the last question."""
_SYSTEM = says("system", "Zq0")
_QUESTION = says("user", "Zq1")
_ANSWER = says("assistant", "Zq2")
_FOLLOW_UP = says("user", "Zq3")


class TurnEnd(NamedTuple):
    """The token with which a chat template ends an assistant's answer."""

    token_id: int
    tail: str
    """All that follows the last answer of a finished conversation."""


def turn_end(described: Description) -> TurnEnd | None:
    """Find the added token that the template writes right after an assistant's answer."""
    finished = described.prompt(Chat([_QUESTION, _ANSWER], add_generation_prompt=False))
    going_on = described.prompt(Chat([_QUESTION, _ANSWER, _FOLLOW_UP]))
    if not (isinstance(finished, str) and isinstance(going_on, str)):
        return None
    last, inner = (prompt.partition(_ANSWER["content"])[2].lstrip() for prompt in (finished, going_on))
    found = any_of(piece for piece in described.added if piece.strip()).match(last)
    # What follows only a last turn, or only an earlier one, may as well open the next.
    return TurnEnd(described.added[found[0]], last) if found and inner.startswith(found[0]) else None


def how_chats_break(file: Description, model: Description) -> str | None:
    """Say how the file's template breaks a chat that the model's writes out, or give None if only wording differs."""
    if not file.template:
        return "is missing, so a server falls back to another"
    for kind, chat in one_chat_of_each_kind(model.template).items():
        expected = model.prompt(chat)
        result = file.prompt(chat)
        if isinstance(expected, str) and not isinstance(result, str):
            return f"fails on {kind}, which the model's takes"
        names = [tool["function"]["name"] for tool in chat.tools or ()]
        if any(name in str(expected) and name not in str(result) for name in names):
            return "leaves the tools out of the prompt"
    if marks_turns_otherwise(file, model):
        chat = Chat([says("user", "Hi"), says("assistant", "Hello"), says("user", "Bye")])
        given, right = show_parted(str(file.prompt(chat)), str(model.prompt(chat)), _SHOWN_CHARS)
        return "marks the turns otherwise than the model's" + (f": {given} for {right}" if given != right else "")
    return None


def marks_turns_otherwise(file: Description, model: Description, with_a_system_message: bool = True) -> bool:
    """Tell whether two templates put different tokens, role names or spaces around a turn. A default system prompt,
    words added to the system turn, and an opened reasoning block do not count.
    """
    for opening in ([], [_SYSTEM]) if with_a_system_message else ([],):
        chat = Chat([*opening, _QUESTION, _ANSWER, _FOLLOW_UP])
        expected = _markup_between_messages(model, chat, file)
        if expected is None:
            continue
        result = _markup_between_messages(file, chat, file)
        if result is None or len(result) != len(expected):
            return True
        # The last three pieces follow the question, the answer and the follow-up question.
        if result[-3:-1] != expected[-3:-1] or not _open_an_answer_alike(result[-1], expected[-1]):
            return True
        marks = [[_turn_markers(text, model) for text in side[:-3]] for side in (result, expected)]
        if opening and marks[0] != marks[1]:
            return True
        if not opening and marks[0][0][-1:] != marks[1][0][-1:]:  # A default system turn may stand before it.
            return True
    return False


def _markup_between_messages(described: Description, chat: Chat, file: Description) -> list[str] | None:
    """Render the chat and return the text before, between and after its messages' contents. Return None if it fails or
    has under three contents. A leading BOS is dropped if `file` has the runtime add one.
    """
    prompt = described.prompt(chat)
    if not isinstance(prompt, str):
        return None
    bos = file.vocab.special_id("bos")
    if adds_bos(file.vocab) and bos is not None and bos < len(file.vocab.tokens):
        prompt = prompt.removeprefix(file.vocab.tokens[bos])
    markup = _CONTENT.split(prompt)
    return markup if len(markup) > 3 else None


def _open_an_answer_alike(one: str, other: str) -> bool:
    """Tell whether two generation prompts are equal, apart from a reasoning switch or an opened reasoning block."""
    one, other = (_SWITCH.sub("", text) for text in (one, other))
    shorter, longer = sorted((one, other), key=len)
    return one == other or (longer.startswith(shorter) and "think" in longer.removeprefix(shorter))


def _turn_markers(text: str, model: Description) -> Sequence[str]:
    """List the added tokens in a piece of markup, each with the role name and the whitespace that follow it."""
    tokens = any_of(piece for piece in model.added if piece.strip()).pattern
    return [found[0] for found in re.finditer(rf"(?:{tokens})(?:\w+(?=[\n<\[]|$))?\s*", text)]
