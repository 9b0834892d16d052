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
    """Base class of all checks. A subclass sets its severity and wording, and overrides the hooks that it needs."""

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
    """The severity of a difference on an input that is neither an everyday one nor the user's."""
    harm: ClassVar[str] = "some answers differ"
    """A verdict says this of a medium finding."""
    topic: ClassVar[str] = ""
    """The name of the check's row in a summary, if that is not its own name. Checks may share a row."""
    everyday: ClassVar[str] = "everyday text"
    """A finding counts its inputs from the everyday sample under this name."""
    in_llama_cpp: ClassVar[str] = ""
    """A bug report names this as the call that gives llama.cpp's answer."""

    ways: ClassVar[Mapping[str, str]] = {}
    """Maps the name of each recognized fault to its message. A difference names one in its `way` feature."""
    is_of_output: ClassVar[bool] = False
    """The check is about turning ids into text, which an encoder's users never do."""

    @property
    def kinds(self) -> Mapping[str, str]:
        """Map each kind of difference that the check finds to the word that starts its `ERROR` line."""
        return {self.name: self.name}

    def warnings(self, facts: Facts, vocab: Vocab) -> list[str]:
        """Return warnings about the file that are not differences. There are none by default."""
        return []

    def persists(self, difference: Difference, facts: Facts, vocab: Vocab) -> bool:
        """Return whether `difference` is still there in `vocab`, the file's keys after a repair.

        Only a check that can find a difference in the keys alone overrides this.
        """
        return False

    def sentence(self, example: Effect, facts: Facts) -> str:
        """Return the message for a difference that this check blames on the runtime."""
        return f"the runtime fails the {self.name} check"

    def deviation(self, example: Difference) -> dict[str, Any] | None:
        """Return the stored form of the cause of `example` if the check itself proves it, or else None."""
        return None

    def consequence(self, example: Effect, facts: Facts) -> str:
        """Return a clause such as ", so ..." to append to the message about a wrong key, or ""."""
        return ""

    def about_the_data(self, example: Difference, reference: Reference) -> str:
        """Return a sentence on what is odd about the example's input in any runtime, or ""."""
        return ""

    def advice(self, key: str, coverage: Coverage) -> str:
        """Return a sentence on what it means that the wrong `key` changed no answer in this check, or ""."""
        return ""

    def clauses(self, coverage: Coverage, blames: set[str]) -> list[str]:
        """Return phrases for the run's closing sentence, by default `harm` if the check `is_high` and has `blames`.

        `blames` holds who is at fault ("file", "implementation" and so on) for this check's differences on everyday
        inputs, the user's, or a token that generation needs. It is empty if there are none.
        """
        return [self.harm] if blames and self.is_high else []

    def all_right(self, coverage: Coverage, blames: set[str]) -> list[str]:
        """Return phrases on which of our own inputs get the right answers. `blames` is as for `clauses`.

        A short verdict leaves these out when it has a fault to tell, so they must hold no caveat.
        """
        return []

    def restated(self, example: Difference) -> Difference:
        """Return another check's example in this check's form if that is simpler, or else unchanged."""
        return example

    def case_of(self, difference: Difference) -> Case | None:
        """Return the input of a difference as a case to replay, or None if it cannot be replayed alone."""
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
    """If False, the check runs even when the runtime does not support `operation`."""

    def why_inapplicable(self, reference: Reference, vocab: Vocab) -> str | None:
        """Return why the check does not apply to this model, or None if it does."""
        return None

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterable[Shard]:
        """Return the check's built-in inputs, in shards."""
        return ()

    def own_shards(self, items: Sequence[Item], remarks: Remarks) -> Iterable[Shard]:
        """Return shards of those of the user's inputs that this check takes."""
        return ()

    def by_the_keys(self, reference: Reference, vocab: Vocab) -> Iterable[Stored]:
        """Return the differences that any runtime would show if it followed the file's keys.

        No runtime is asked: the answer is predicted from `vocab`, the file's keys. Each result holds a difference and
        the key at fault.
        """
        return ()

    def notes(self, spec: str, client: Client) -> list[str]:
        """Return notes for the report on the limits of this check with the runtime `spec`."""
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
        """Return the kind of difference that a wrong answer to a case is: the last of `kinds`."""
        return [*self.kinds][-1]

    def gist(self, case: Case) -> Any:
        """Give the text or ids by which inputs that crash a runtime are told apart."""
        return case.given

    def as_text(self, case: Case, reference: Reference) -> Case | None:
        """Return an `encode` case for the text that a runtime tokenizes to answer `case`, or None."""
        return None

    def pack(self, batch: Batch) -> Batch:
        """Return the batch in a form that is quick to pickle. By default it is unchanged."""
        return batch

    @abstractmethod
    def ask(self, client: Client, inputs: Sequence[Any], options: EncodeOptions) -> Sequence[Answer]:
        """Return the runtime's answer to each input."""

    @abstractmethod
    def wrong(
        self, reference: Reference, inputs: Sequence[Any], options: EncodeOptions, answers: Sequence[Answer]
    ) -> dict[int, tuple[Any, Answer]]:
        """Return {index: (expected, answer)} for each answer that differs from the reference's."""

    @abstractmethod
    def case(self, given: Any, options: EncodeOptions) -> Case:
        """Return the case for one input and its flags."""

    @abstractmethod
    def line(self, case: Case, expected: Any) -> Difference:
        """Return a difference with the case's input and expected value, and no result yet."""

    @abstractmethod
    def shard_of(self, case: Case) -> Shard:
        """Return a shard that holds only this case."""

    @abstractmethod
    def is_fair(self, case: Case, reference: Reference, client: Client) -> bool:
        """Return whether the case is a valid input for both the reference and the runtime."""

    @abstractmethod
    def believes(self, view: Reference, facts: Facts, case: Case) -> bool:
        """Return whether `view`, another Hugging Face tokenizer of the model, is reliable for this case."""

    @abstractmethod
    def variations(self, case: Case, reference: Reference) -> Iterable[Case]:
        """Give inputs like the case, on which a cause that was found from it is tested."""

    @abstractmethod
    def controls(self, reference: Reference) -> Iterable[Case]:
        """Give varied inputs, on which every cause is tested, however few the run had."""

    def difference(self, case: Case, expected: Any, answer: Answer) -> Difference:
        """Return the difference that records a wrong answer to `case`."""
        return answered(self.line(case, expected), answer)

    def compare(self, visit: Visit, inputs: Sequence[Any], options: EncodeOptions = EncodeOptions()) -> Batch:
        """Send the inputs to the runtime, and return a batch of its answers with the wrong ones marked."""
        answers = self.ask(visit.client, inputs, options)
        wrong = self.wrong(visit.reference, inputs, options, answers)
        return Batch(
            check=self.name, options=options, inputs=inputs, answers=answers, wrong=wrong, origin=visit.shard.origin
        )


def answered(line: Difference, answer: Answer) -> Difference:
    """Complete a difference with the runtime's answer. A crash or a timeout is a kind of difference of its own."""
    if is_death(answer):
        message = answer.message or None
        return replace(line, check=answer.kind, during=line.check, signal=answer.signal, expected=None, result=message)
    return replace(line, result=portable(answer))
