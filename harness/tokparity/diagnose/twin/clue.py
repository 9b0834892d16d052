"""A clue is the evidence from which each kind of deviation suggests its candidates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tokparity.core.answers import Failure
from tokparity.core.cases import Answer, Ask, Case
from tokparity.diagnose.twin.design import Design
from tokparity.diagnose.twin.deviation import Deviation
from tokparity.diagnose.twin.twin import Twin
from tokparity.diagnose.twin.twins import Twins
from tokparity.vocab import Vocab

_LONG = 2000


@dataclass(frozen=True)
class Clue:
    """A shrunk input, with the runtime's answer, which the twin with the deviations `found` does not give."""

    twins: Twins
    found: tuple[Deviation, ...]
    case: Case
    answer: Answer
    ask: Ask
    others: Sequence[Case] = ()
    """The twin does not give the runtime's answers to these inputs either."""
    is_dear: bool = False
    """Whether the runtime takes only a few inputs a second."""
    in_context: Callable[[], Mapping[str, Answer | None]] = dict
    """This gives the characters that the run set in context, each with the runtime's answer if that was wrong."""

    @cached_property
    def twin(self) -> Twin:
        return self.twins.twin(self.found)

    @cached_property
    def predicted(self) -> Answer:
        return self.twin.answer(self.case)

    @property
    def design(self) -> Design:
        return self.twin.design

    @property
    def vocab(self) -> Vocab:
        return self.twin.parts.vocab

    @property
    def is_long(self) -> bool:
        """Whether the input is too long to try many deviations on."""
        return len(self.case.given) > _LONG

    @property
    def is_answered(self) -> bool:
        return not isinstance(self.answer, Failure) and not isinstance(self.predicted, Failure)

    def as_text(self, answer: Answer) -> str:
        """Give the text that some ids spell. An error spells none, and nor do ids that the model lacks."""
        text = "" if isinstance(answer, Failure) else self.twins.sound.answer(Case("decode", tuple(answer)))
        return text.decode(errors="replace") if isinstance(text, bytes) else text if isinstance(text, str) else ""

    def also(self, *more: Deviation) -> Twin:
        return self.twins.twin((*self.found, *more))

    def contrast(self, deviation: Deviation, cases: Sequence[Case]) -> list[tuple[Case, Answer, Answer]]:
        """List the cases whose answers the deviation changes, each with its answer without it and with it."""
        answers = zip(cases, map(self.twin.work_out, cases), map(self.also(deviation).work_out, cases), strict=True)
        return [one for one in answers if one[1] != one[2]]

    def fits(self, *more: Deviation) -> bool:
        return self.also(*more).gives(self.case, self.answer)
