"""The server ends a prompt otherwise than the template does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.core.answers import shared_start
from tokparity.core.cases import Case
from tokparity.core.chats import Chat
from tokparity.core.notation import show
from tokparity.diagnose.twin import Clue, Design, Deviation
from tokparity.inputs.chats import plain_chats

_MAX_LENGTH = 60


@dataclass(frozen=True)
class Ending(Deviation):
    kind = "ending"
    may_be_stored = False
    operations = ("chat",)

    prompted: bool
    """It holds for conversations with a generation prompt, or else for those without."""
    old: str
    new: str

    def edit(self, design: Design) -> Design:
        return replace(design, endings=design.endings | {(self.prompted, self.old, self.new)})

    def sentence(self) -> str:
        what = "the generation prompt" if self.prompted else "a finished conversation"
        if not self.old:
            return f"the server puts {show(self.new)} after {what}"
        if not self.new:
            return f"the server leaves out {show(self.old)} at the end of {what}"
        return f"the server ends {what} with {show(self.new)}, where the template writes {show(self.old)}"


def suggest(clue: Clue) -> Iterator[Ending]:
    if not clue.is_answered:
        return
    at, prompted = shared_start(clue.predicted, clue.answer), Chat.of(clue.case.given).add_generation_prompt
    start = clue.as_text(clue.answer[:at])
    ending = Ending(prompted, *(clue.as_text(ids).removeprefix(start) for ids in (clue.predicted, clue.answer)))
    if len(ending.old + ending.new) <= _MAX_LENGTH:
        # An ending that only this conversation has lies in its own words, and not in the template's.
        plain = next(chat for chat in plain_chats() if chat.add_generation_prompt == prompted)
        if clue.contrast(ending, [Case("chat", plain.parts)]):
            yield ending
