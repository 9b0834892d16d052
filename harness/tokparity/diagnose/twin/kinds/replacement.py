"""A short stretch of the text, or of the decoded text, is replaced with another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.core.answers import shared_start
from tokparity.core.notation import read_as, show
from tokparity.diagnose.twin import Clue, Design, Deviation

_SHORT = 12


@dataclass(frozen=True)
class Replacement(Deviation):
    kind, is_narrow = "replacement", True

    operation: str
    old: str
    new: str

    def edit(self, design: Design) -> Design:
        if self.operation == "decode":
            return replace(design, cleaning=(*design.cleaning, (self.old, self.new)))
        pattern = re.sub(r"(?s).", lambda char: f"\\x{{{ord(char[0]):x}}}", self.old)
        return replace(design, before=(*design.before, ("replace", pattern, self.new)))

    def sentence(self) -> str:
        if self.operation == "decode":
            return f"decoding writes {show(self.new)} for {show(self.old)}"
        return f"in a text, {read_as(self.old, self.new)}"

    @property
    def operations(self) -> tuple[str, ...]:
        return (self.operation,)


def suggest(clue: Clue) -> Iterator[Replacement]:
    """Suggest the stretch in which the two texts differ. The runtime's ids are decoded to see what it read."""
    old, new = clue.predicted, clue.answer
    if clue.case.operation == "encode" and clue.is_answered:
        before, after = clue.design.around if clue.case.options.add_special else ((), ())
        body = tuple(new[len(before) : len(new) - len(after)])
        old, new = clue.case.given, clue.twins.sound.answer(clue.case._replace(operation="decode", given=body))
    if not isinstance(old, str) or not isinstance(new, str):
        return
    start = shared_start(old, new)
    end = shared_start(old[start:][::-1], new[start:][::-1])
    for left, right in ((0, 0), (1, 0), (0, 1), (1, 1), (start, end)):
        one, other = (text[max(start - left, 0) : len(text) - max(end - right, 0)] for text in (old, new))
        if 0 < len(one) <= _SHORT and len(other) <= _SHORT:
            yield Replacement(clue.case.operation, one, other)
