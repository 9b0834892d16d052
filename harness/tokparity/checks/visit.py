"""What the checks see while one shard is at both sides."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from tokparity.checks.impact import changed_tokens
from tokparity.checks.specimens import Group, Specimen, sampled
from tokparity.core.answers import EncodeOptions, Failure, Ids
from tokparity.core.cases import Answer, Labels, Origin, Shard, is_unasked
from tokparity.core.differences import Difference, Impact
from tokparity.core.id_lists import IdLists
from tokparity.core.places import Places
from tokparity.reference import Reference
from tokparity.runtimes.client import Client
from tokparity.vocab import Vocab


class Stored(NamedTuple):
    """A difference in what the file holds, or in how the runtime reads that. There is nothing in it to shrink."""

    difference: Difference
    key: str | None
    """The key that is wrong or missing, or None if the file is right."""
    origin: Origin = Origin(fixed=True)
    features: Mapping[str, str] = {}
    """Where the file is right, these tell one cause from another in a baseline."""
    lacks_a_key: bool = False
    """Only an extension key could say what the model needs."""


@dataclass(frozen=True)
class Batch:
    """The runtime's answers to inputs that have the same flags. Inputs and answers are lists, or `IdLists`."""

    check: str
    options: EncodeOptions
    inputs: Any
    answers: Any
    wrong: dict[int, tuple[Any, Answer]]
    """Maps an index to (expected, answer). In a packed batch, wrong answers are kept only here."""
    origin: Origin = Origin()
    places: Sequence[str] = ()
    """These say where each input is stored, if they are the user's conversations."""

    def without(self, places: Collection[int]) -> "Batch":
        """Return the batch without the inputs at these indexes."""
        if not places:
            return self
        left = [at for at in range(len(self.inputs)) if at not in places]
        return replace(
            self,
            inputs=[self.inputs[at] for at in left],
            answers=[self.answers[at] for at in left],
            places=[self.places[at] for at in left if self.places],
            wrong={place: self.wrong[at] for place, at in enumerate(left) if at in self.wrong},
        )


@dataclass
class Counts:
    """How much of one check's work was done. The counts of shards add up to those of a run."""

    asked: int = 0
    unasked: Counter[str] = field(default_factory=Counter)
    """These inputs could not be given to the runtime, by its reason."""
    idle: Counter[str] = field(default_factory=Counter)
    """These inputs had nothing to compare, by the reason."""
    own_unasked: int = 0
    """How many of the user's inputs were not compared."""
    stuck: int = 0
    """So many encodings were left out because the runtime cannot turn a flag."""
    broke: str | None = None
    """The error that stopped the check, if one did."""

    def __add__(self, other: "Counts") -> "Counts":
        sums = {name: value + getattr(other, name) for name, value in vars(self).items() if name != "broke"}
        return Counts(**sums, broke=self.broke or other.broke)


@dataclass
class Visit:
    """One shard at both sides. The checks add to it what they see."""

    shard: Shard
    reference: Reference
    client: Client
    vocab: Vocab
    counts: dict[str, Counts]
    """There is one for each check that runs, by its name."""
    encodes: bool
    """Whether the `encode` check is among those that run."""
    batches: list[Batch] = field(default_factory=list)
    stored: list[Stored] = field(default_factory=list)
    checked: Counter[str] = field(default_factory=Counter)
    impact: list[Impact] = field(default_factory=list)
    specimens: dict[Group, list[Specimen]] = field(default_factory=dict)
    remarks: dict[str, Places] = field(default_factory=dict)
    """Each is true of some of the user's conversations, and becomes a `WARN`."""

    def remark(self, message: str, place: str) -> None:
        """Record a warning about the user's conversation that is stored at `place`."""
        self.remarks[message] = self.remarks.get(message, Places()) + Places.of([place])

    def keep(self, specimens: Iterable[tuple[Labels, Specimen]]) -> None:
        """Keep a sample of some differing inputs for each of their groups, if the run is to measure the harm."""
        if (seed := self.shard.harm_seed) is None:
            return
        for labels, one in specimens:
            for by, group in labels:
                self.specimens.setdefault((self.shard.origin.name, by, group), []).append(one)
        self.specimens.update({group: sampled(samples, seed) for group, samples in self.specimens.items()})

    def measure(self, labels: Labels, expected: Ids, result: Answer, differs: bool, place: str = "") -> None:
        """Count one input that is no plain text in the damage to each of its groups.

        `labels` are the groups, as (grouping, name). `expected` and `result` are the two sides' ids, and `place` is
        where the user stores the input.
        """
        one = Impact(of=self.shard.origin.name, by="", group="", texts=1, differing=int(differs), tokens=len(expected))
        one.tokens_changed = changed_tokens(expected, result) if result != expected else 0
        one.places = [place] if place and differs else None
        self.impact += [replace(one, by=by, group=group) for by, group in labels]

    def count(self, check: str, answers: Sequence[Answer]) -> set[int]:
        """Add a check's answers to its counts, and return the indexes of those that the runtime does not support."""
        counts = self.counts[check]
        unasked: set[int] = set()
        if not isinstance(answers, IdLists) and Failure in set(map(type, answers)):
            unasked = {at for at, answer in enumerate(answers) if is_unasked(answer)}
        counts.asked += len(answers) - len(unasked)
        counts.unasked.update(answers[at].message for at in sorted(unasked))
        if self.shard.origin.own:
            counts.own_unasked += len(unasked)
        return unasked

    def possible(self, options: EncodeOptions) -> EncodeOptions:
        """Give the nearest flags that both sides take, so that a runtime with a stuck flag still gets every text."""
        options = self.reference.nearest(options)
        return self.client.nearest(options) if self.encodes else options

    @cached_property
    def expected_ids(self) -> dict[EncodeOptions, IdLists]:
        """Return the reference's ids for the shard's texts, for each set of flags that both sides take."""
        asked = dict.fromkeys(map(self.possible, self.shard.options))
        return {options: self.reference.encode_flat(self.shard.texts, options) for options in asked}

    def words_in_doubt(self) -> list[str]:
        """Return the words of the shard's packs (texts of many words) whose id either side did not give."""
        if not self.shard.packs:
            return []
        (expected,) = self.expected_ids.values()
        batch = next((batch for batch in self.batches if batch.inputs == self.shard.texts), None)
        if self.encodes and batch is None:  # The runtime could not be asked some of them.
            return [word for pack in self.shard.packs for word in pack.words]
        words = []
        for at, (pack, ids) in enumerate(zip(self.shard.packs, expected, strict=True)):
            answer = batch.wrong[at][1] if batch and at in batch.wrong else ids
            given = set(ids).intersection(answer) if type(answer) is list else set()
            words += [word for word, token_id in zip(pack.words, pack.ids, strict=True) if token_id not in given]
        return words
