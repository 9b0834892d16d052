"""The three sorts of check: one that reads the file, one that asks the runtime, and one whose inputs can be shrunk."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from tokparity.checks.coverage import Coverage
from tokparity.checks.visit import Batch, Stored, Visit
from tokparity.core.answers import EncodeOptions, portable
from tokparity.core.cases import Answer, Case, Shard, is_death
from tokparity.core.differences import Difference, Effect
from tokparity.core.passes import down_the_ladder
from tokparity.core.shrinker import Pass
from tokparity.inputs.stored.fields import Item
from tokparity.inputs.stored.records import Remarks
from tokparity.reference import Facts, Reference
from tokparity.runtimes.client import Client
from tokparity.vocab import Vocab


class Check:
    """A check compares one thing. It owns its inputs, its weight, its words in a verdict, its advice and its line."""

    name: ClassVar[str]
    is_optional: ClassVar[bool] = False
    """A run can do without the check, unless `--checks` names it."""
    vouches_for_the_file: ClassVar[bool] = False
    """No file is called sound unless the check has run."""
    is_high: ClassVar[bool] = False
    """A difference changes what the model does, so on an everyday input it is high, and not medium."""
    fits_a_library: ClassVar[bool] = True
    """The check is about tokenizing alone, and not about a GGUF or a runtime that runs the model."""
    least: ClassVar[str] = "low"
    """This is the severity of a difference on any other input."""
    harm: ClassVar[str] = "some answers differ"
    """A verdict says this of a medium finding."""
    everyday: ClassVar[str] = "everyday text"
    """A finding counts its inputs from the everyday sample under this name."""
    in_llama_cpp: ClassVar[str] = ""
    """A bug report names this as the call that gives llama.cpp's answer."""

    ways: ClassVar[Mapping[str, str]] = {}
    """Each names a fault that predicts the very answer, and has its sentence. A difference's `way` feature is one."""
    is_of_output: ClassVar[bool] = False
    """The check is about turning ids into text, which an encoder's users never do."""

    @property
    def kinds(self) -> Mapping[str, str]:
        """Map each kind of difference that the check finds to the word that starts its `ERROR` line."""
        return {self.name: self.name}

    def in_the_file(self, facts: Facts, vocab: Vocab) -> Iterable[Stored]:
        """Find the differences that need no runtime."""
        return ()

    def warnings(self, facts: Facts, vocab: Vocab) -> list[str]:
        return []

    def persists(self, difference: Difference, facts: Facts, vocab: Vocab) -> bool:
        """Tell whether repaired keys still have a difference that lay in what the file holds."""
        left = (stored.difference for stored in self.in_the_file(facts, vocab))
        return any((d.key, d.token_id) == (difference.key, difference.token_id) for d in left)

    def sentence(self, example: Effect, facts: Facts) -> str:
        """Say what is wrong, for differences that the check itself lays on the runtime."""
        return f"the runtime fails the {self.name} check"

    def deviation(self, example: Difference) -> dict[str, Any] | None:
        """Name the proven cause of such differences, if every possible input was asked."""
        return None

    def consequence(self, example: Effect, facts: Facts) -> str:
        """Finish the sentence about a wrong key, where this check has shown what follows from it."""
        return ""

    def about_the_data(self, example: Difference, reference: Reference) -> str:
        """Say what is odd about the input of a difference, whichever runtime is given it."""
        return ""

    def advice(self, key: str, coverage: Coverage) -> str:
        """Say what it means that a fault of this key changed no answer in this check."""
        return ""

    def clauses(self, coverage: Coverage, blames: set[str]) -> list[str]:
        """Give the check's part of a verdict. `blames` are those of the causes that touch its everyday inputs."""
        return [self.harm] if blames and self.is_high else []

    def restated(self, example: Difference) -> Difference:
        """Write another check's example in this check's form, where that is the plainer one."""
        return example

    def case_of(self, difference: Difference) -> Case | None:
        """Give the input of a difference, if it can be put to a runtime again on its own."""
        return None


class RuntimeCheck(Check, ABC):
    """This sort of check asks the runtime, through one operation of the protocol."""

    operation: ClassVar[str]
    counted: ClassVar[str | None] = None
    """The report counts the inputs under this name."""
    takes_texts: ClassVar[bool] = False
    """The check is given the suite's texts and the user's, beside its own `shards`."""
    takes_records: ClassVar[bool] = False
    """The check picks its inputs from the user's texts, conversations and pairs, in `own_shards`."""
    needs_its_operation: ClassVar[bool] = True
    """Without this, the check has something to say even of a runtime that cannot be asked."""

    def why_inapplicable(self, reference: Reference, vocab: Vocab) -> str | None:
        return None

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterable[Shard]:
        return ()

    def own_shards(self, items: Sequence[Item], remarks: Remarks) -> Iterable[Shard]:
        return ()

    def by_the_keys(self, reference: Reference, vocab: Vocab) -> Iterable[Stored]:
        """Find the differences of any runtime that follows the file's keys, where the keys alone tell them."""
        return ()

    def notes(self, spec: str, client: Client) -> list[str]:
        return []

    @abstractmethod
    def observe(self, visit: Visit) -> None:
        """Put one shard to both sides, and add to `visit` what was asked and what differs."""


class Words(NamedTuple):
    """How a sentence speaks of a check's cases, as in: texts, characters, get other ids, encodes."""

    inputs: str
    items: str
    differ: str
    does: str


class AskingCheck(RuntimeCheck):
    """The inputs of this sort of check are cases, which can be shrunk and put to a twin."""

    passes: ClassVar[Sequence[Pass]]
    crash_passes: ClassVar[Sequence[Pass]] = (down_the_ladder,)
    words: ClassVar[Words]
    is_exhaustive: ClassVar[bool] = False
    """Every suite but `small` gives the check all the inputs that there are."""

    @property
    def kind(self) -> str:
        """A wrong answer to one of the check's cases is a difference of this kind."""
        return [*self.kinds][-1]

    def gist(self, case: Case) -> Any:
        """Give the text or ids by which inputs that crash a runtime are told apart."""
        return case.given

    def as_text(self, case: Case, reference: Reference) -> Case | None:
        """Give the text that a runtime encodes on its way to the answer, if there is one."""
        return None

    def pack(self, batch: Batch) -> Batch:
        """Put the batch's ids into flat arrays, in which they are quickly stored."""
        return batch

    @abstractmethod
    def ask(self, client: Client, inputs: Sequence[Any], options: EncodeOptions) -> Sequence[Answer]: ...

    @abstractmethod
    def wrong(
        self, reference: Reference, inputs: Sequence[Any], options: EncodeOptions, answers: Sequence[Answer]
    ) -> dict[int, tuple[Any, Answer]]:
        """Map the place of each wrong answer to what was expected and what came."""

    @abstractmethod
    def case(self, given: Any, options: EncodeOptions) -> Case: ...

    @abstractmethod
    def line(self, case: Case, expected: Any) -> Difference:
        """Write a case as a difference that has no result yet."""

    @abstractmethod
    def shard_of(self, case: Case) -> Shard: ...

    @abstractmethod
    def is_fair(self, case: Case, reference: Reference, client: Client) -> bool:
        """Tell whether both sides can be asked the case."""

    @abstractmethod
    def believes(self, view: Reference, facts: Facts, case: Case) -> bool:
        """Tell whether another of Hugging Face's views has a say on the case."""

    @abstractmethod
    def variations(self, case: Case, reference: Reference) -> Iterable[Case]:
        """Give inputs like the case, on which a cause that was found from it is tested."""

    @abstractmethod
    def controls(self, reference: Reference) -> Iterable[Case]:
        """Give varied inputs, on which every cause is tested, however few the run had."""

    def difference(self, case: Case, expected: Any, answer: Answer) -> Difference:
        return answered(self.line(case, expected), answer)

    def compare(self, visit: Visit, inputs: Sequence[Any], options: EncodeOptions = EncodeOptions()) -> Batch:
        answers = self.ask(visit.client, inputs, options)
        wrong = self.wrong(visit.reference, inputs, options, answers)
        return Batch(self.name, options, inputs, answers, wrong, visit.shard.origin)


def answered(line: Difference, answer: Answer) -> Difference:
    """Complete a difference with the runtime's answer. A crash or a timeout is a kind of difference of its own."""
    if is_death(answer):
        told = answer.message or None
        return replace(line, check=answer.kind, during=line.check, signal=answer.signal, expected=None, result=told)
    return replace(line, result=portable(answer))
