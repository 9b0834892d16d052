"""What every check is, and what it has to work with."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from tokparity.checks.passes import down_the_ladder
from tokparity.core.answers import EncodeOptions, Failure, portable
from tokparity.core.cases import Answer, Case, Origin, Shard, is_death, is_unasked
from tokparity.core.differences import Difference, Impact
from tokparity.core.id_lists import IdLists
from tokparity.core.shrinker import Pass
from tokparity.reference import Facts, Reference
from tokparity.runtimes.client import Client
from tokparity.vocab import Vocab


class Stored(NamedTuple):
    """A difference in what the file holds, which no other input could show."""

    difference: Difference
    key: str | None
    """The key at fault. None if the file is right, and the runtime reads it wrongly."""
    origin: Origin = Origin(fixed=True)
    features: tuple[tuple[str, Any], ...] = ()
    """Of its cause, where that is not a key."""


@dataclass
class Batch:
    """The runtime's answers to inputs that have the same flags."""

    check: str
    options: EncodeOptions
    inputs: Any
    """A list, or `IdLists`. So are the answers."""
    answers: Any
    wrong: dict[int, tuple[Any, Answer]]
    """By place, what was expected and what came. Only here is a wrong answer to be found."""
    origin: Origin = Origin()

    def without(self, places: Collection[int]) -> "Batch":
        if not places:
            return self
        left = [at for at in range(len(self.inputs)) if at not in places]
        return replace(
            self,
            inputs=[self.inputs[at] for at in left],
            answers=[self.answers[at] for at in left],
            wrong={place: self.wrong[at] for place, at in enumerate(left) if at in self.wrong},
        )


@dataclass
class Visit:
    """One shard at both sides. The checks add what they see."""

    shard: Shard
    reference: Reference
    client: Client
    vocab: Vocab
    checks: Sequence[str]
    batches: list[Batch] = field(default_factory=list)
    stored: list[Stored] = field(default_factory=list)
    checked: Counter[str] = field(default_factory=Counter)
    impact: list[Impact] = field(default_factory=list)
    unasked: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The inputs that the runtime cannot be given, by check and reason."""

    def unasked_in(self, batch: Batch) -> set[int]:
        """Their places. They are counted, so that the run says what it left out."""
        if isinstance(batch.answers, IdLists) or Failure not in set(map(type, batch.answers)):
            return set()
        places = {at for at, answer in enumerate(batch.answers) if is_unasked(answer)}
        self.count_unasked(batch.check, batch.answers)
        return places

    def count_unasked(self, check: str, answers: Iterable[Answer]) -> None:
        self.unasked.update((check, answer.message) for answer in answers if is_unasked(answer))

    def possible(self, options: EncodeOptions) -> EncodeOptions:
        """A runtime with a stuck flag still gets every text, under the setting that it has."""
        options = self.reference.nearest(options)
        return self.client.nearest(options) if "encode" in self.checks else options

    @cached_property
    def expected_ids(self) -> dict[EncodeOptions, IdLists]:
        asked = dict.fromkeys(map(self.possible, self.shard.options))
        return {options: self.reference.encode_flat(self.shard.texts, options) for options in asked}


class Check:
    name: ClassVar[str]
    is_optional: ClassVar[bool] = False
    """Whether a run can do without it, unless it is named."""

    def in_the_file(self, facts: Facts, vocab: Vocab) -> Iterable[Stored]:
        """The differences that need no runtime."""
        return ()

    def warnings(self, facts: Facts, vocab: Vocab) -> list[str]:
        return []


class RuntimeCheck(Check, ABC):
    """One that asks the runtime."""

    operation: ClassVar[str]
    """What the runtime must answer."""
    counted: ClassVar[str]
    """Its name in `Visit.checked`."""
    takes_texts: ClassVar[bool] = True
    """Whether it works on the suite's texts and the user's, beside its own `shards`."""
    is_grave: ClassVar[bool] = False
    """Whether a difference changes what the model does, and not only what is shown of that."""

    def why_inapplicable(self, reference: Reference) -> str | None:
        return None

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterable[Shard]:
        return ()

    def notes(self, spec: str, client: Client) -> list[str]:
        return []

    @abstractmethod
    def observe(self, visit: Visit) -> None: ...


class Words(NamedTuple):
    """How a sentence speaks of a check's cases."""

    inputs: str
    items: str
    differ: str
    does: str


class AskingCheck(RuntimeCheck):
    """One whose inputs are cases, which can be shrunk and put to a twin."""

    passes: ClassVar[Sequence[Pass]]
    crash_passes: ClassVar[Sequence[Pass]] = (down_the_ladder,)
    words: ClassVar[Words]

    def gist(self, case: Case) -> Any:
        """The text or ids by which inputs that crash a runtime are told apart."""
        return case.given

    def as_text(self, case: Case, reference: Reference) -> Case | None:
        """The text that a runtime encodes on its way to the answer, if there is one."""
        return None

    @abstractmethod
    def ask(self, client: Client, inputs: Sequence[Any], options: EncodeOptions) -> Sequence[Answer]: ...

    @abstractmethod
    def wrong(
        self, reference: Reference, inputs: Sequence[Any], options: EncodeOptions, answers: Sequence[Answer]
    ) -> dict[int, tuple[Any, Answer]]:
        """As in `Batch`."""

    @abstractmethod
    def case(self, given: Any, options: EncodeOptions) -> Case: ...

    @abstractmethod
    def case_of(self, difference: Difference) -> Case | None:
        """None if its input is not of this check's kind."""

    @abstractmethod
    def line(self, case: Case, expected: Any) -> Difference:
        """Without the result."""

    @abstractmethod
    def shard_of(self, case: Case) -> Shard: ...

    @abstractmethod
    def pack(self, batch: Batch) -> Batch:
        """With its ids in flat arrays."""

    @abstractmethod
    def is_fair(self, case: Case, reference: Reference, client: Client) -> bool:
        """Whether both sides can be asked it."""

    @abstractmethod
    def believes(self, view: Reference, facts: Facts, case: Case) -> bool:
        """Whether another of Hugging Face's views has a say on it."""

    @abstractmethod
    def variations(self, case: Case, reference: Reference) -> Iterable[Case]:
        """Inputs like it, on which a cause that was found from it is tested."""

    @abstractmethod
    def controls(self, reference: Reference) -> Iterable[Case]:
        """Varied inputs, on which every cause is tested, however few the run had."""

    def difference(self, case: Case, expected: Any, answer: Answer) -> Difference:
        return answered(self.line(case, expected), answer)


def answered(difference: Difference, answer: Answer) -> Difference:
    """With its result. A death is a kind of difference of its own."""
    if is_death(answer):
        return replace(
            difference,
            check=answer.kind,
            during=difference.check,
            signal=answer.signal,
            expected=None,
            result=answer.message or None,
        )
    return replace(difference, result=portable(answer))
