"""The answers of a run, kept for the diagnosis. They wait in a file, so memory does not grow with the corpus."""

import hashlib
import heapq
import itertools
import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tokparity.checks.impact import Damage
from tokparity.checks.registry import ASKING, found_by, visit
from tokparity.checks.sides import Result, Sides
from tokparity.checks.specimens import Group, Specimen
from tokparity.checks.visit import Batch, Counts, Stored, Visit
from tokparity.core.cases import Case, Seen, Shard, is_death
from tokparity.core.differences import Impact
from tokparity.core.id_lists import lengths_of, plain_digest
from tokparity.core.places import Places

# About how many inputs are sampled from a batch: the shortest wrong ones, wrong ones from all over, and right ones.
_SHORTEST = 8
_SPREAD = 16
_RIGHT = 6
_SHORT = 2000
"""An input is short up to this many characters or ids."""
_SAMPLED_BATCHES = 400
_LARGEST_STARTED_FIRST = 4
# How many of the user's correctly encoded texts are kept, in all and from one shard.
_OWN_RIGHT = 4000
_OWN_RIGHT_EACH = 200


class Packed(NamedTuple):
    """A pickled batch, with a sample of its wrong answers and of its right ones."""

    check: str
    differences: int
    data: bytes
    digest: bytes
    """This is equal for equal inputs and answers, as the pickle need not be."""
    wrong: list[Seen]
    right: list[Seen]


class Visited(NamedTuple):
    """What a worker sends back from one shard."""

    source: str
    """The name of the shard."""
    checked: Counter[str]
    counts: dict[str, Counts]
    batches: list[Packed]
    stored: list[Stored]
    impact: list[Impact]
    specimens: dict[Group, list[Specimen]]
    remarks: dict[str, Places]
    own_right: list[Case]
    """A sample of the user's texts that get the right ids."""
    unsent: bool
    """Some inputs were counted as crashes without being sent."""


def seen_at(batch: Batch, place: int) -> Seen:
    """Return the case at index `place` of a batch, with the runtime's answer to it."""
    answer = batch.wrong[place][1] if place in batch.wrong else batch.answers[place]
    return Seen(ASKING[batch.check].case(batch.inputs[place], batch.options), answer)


def sample_of(batch: Batch, places: Sequence[int]) -> list[Seen]:
    """Return a sample of the cases at the indexes `places`: the shortest, and short ones from all over."""
    lengths = lengths_of(batch.inputs) if places else ()
    ordered = sorted(places, key=lengths.__getitem__)
    picked = [*ordered[:_SHORTEST], *places[:: len(places) // _SPREAD + 1]]
    short = [place for place in picked if lengths[place] <= _SHORT]
    return [seen_at(batch, place) for place in dict.fromkeys([*ordered[:2], *short])]


def _packed(batch: Batch) -> Packed:
    """Return the batch pickled, with its digest and samples of its wrong and right answers."""
    answered = [place for place, (_, answer) in batch.wrong.items() if not is_death(answer)]
    spread = range(0, len(batch.inputs), len(batch.inputs) // _RIGHT + 1)
    right = [seen_at(batch, at) for at in spread if at not in batch.wrong and len(batch.inputs[at]) <= _SHORT]
    packed = ASKING[batch.check].pack(batch)
    wrong = [(at, answer) for at, (_, answer) in batch.wrong.items()]
    digest = plain_digest(
        (batch.check, *batch.options, *batch.origin, *batch.places, packed.inputs, packed.answers, wrong)
    )
    return Packed(
        check=batch.check,
        differences=len(batch.wrong),
        data=pickle.dumps(packed),
        digest=digest,
        wrong=sample_of(batch, answered),
        right=right,
    )


def _own_right(done: Visit) -> list[Case]:
    """Pick some of a shard's texts that are the user's and get the right ids, most of them beyond ASCII."""
    batch = next((one for one in done.batches if one.check == "encode"), None)
    if not (batch and done.shard.labels and done.shard.texts and batch.origin.own):
        return []
    right = [text for at, text in enumerate(batch.inputs) if at not in batch.wrong and len(text) <= _SHORT]
    texts = [*itertools.filterfalse(str.isascii, right), *right[:_SPREAD]]
    return [Case("encode", text, batch.options) for text in texts[:: len(texts) // _OWN_RIGHT_EACH + 1]]


def visit_shard(sides: Sides, checks: Sequence[str], shard: Shard) -> Visited:
    """Run the named checks on one shard, and return the results in the form that a worker sends back."""
    done = visit(shard, sides.reference, sides.client, sides.vocab, checks)
    kept = [_packed(batch) for batch in done.batches if batch.wrong or (shard.kept and len(batch.inputs))]
    unsent = bool(sides.client.quarantine.unsent)
    return Visited(
        source=shard.name,
        checked=done.checked,
        counts=done.counts,
        batches=kept,
        stored=done.stored,
        impact=done.impact,
        specimens=done.specimens,
        remarks=done.remarks,
        own_right=_own_right(done),
        unsent=unsent,
    )


def unpack(data: bytes) -> Batch:
    """Return the batch that `data` is the pickle of."""
    batch: Batch = pickle.loads(data)
    return batch


class _BatchLocation(NamedTuple):
    """Where a pickled batch lies in the temporary file, with its shard's name and its count of differences."""

    source: str
    operation: str
    differences: int
    start: int
    size: int


class Recording:
    """The sum of all shards. `wrong` and `right` are samples, and `counts` and `differences` are by check."""

    def __init__(self, scratch: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=scratch, buffering=0)  # noqa: SIM115 (`close` closes it.)
        self._places: list[_BatchLocation] = []
        self.checked: Counter[str] = Counter()
        self.differences: Counter[str] = Counter()
        self.counts: dict[str, Counts] = defaultdict(Counts)
        self.stored: list[Stored] = []
        self.wrong: list[Seen] = []
        self.right: list[Seen] = []
        self.own_right: list[Case] = []
        """These are some of the user's texts that get the right ids, from each of their first shards."""
        self.damage = Damage()
        self.remarks: dict[str, Places] = defaultdict(Places)
        self.unsent = False
        self.digest = hashlib.sha256()

    def close(self) -> None:
        self._file.close()

    def add(self, visited: Visited, seed: int) -> None:
        """Add one shard's results to the totals, and append its batches to the temporary file."""
        self.checked += visited.checked
        self.stored += visited.stored
        self.differences.update(found_by(stored.difference) for stored in visited.stored)
        self.own_right += visited.own_right[: _OWN_RIGHT - len(self.own_right)]
        self.damage.add(visited.impact)
        self.damage.keep(visited.specimens, seed)
        self.counts.update({name: self.counts[name] + counts for name, counts in visited.counts.items()})
        self.remarks.update({said: self.remarks[said] + places for said, places in visited.remarks.items()})
        self.unsent |= visited.unsent
        for check, differences, data, digest, wrong, right in visited.batches:
            self.digest.update(digest)
            place = _BatchLocation(
                visited.source, ASKING[check].operation, differences, self._file.seek(0, 2), len(data)
            )
            if self._file.write(data) != len(data):
                raise OSError("the folder for temporary files is full")
            self._places.append(place)
            self.differences[check] += differences
            if len(self._places) <= _SAMPLED_BATCHES:
                self.wrong += wrong
                self.right += right

    def differs(self, operation: str) -> bool:
        """Return whether any recorded answer to this operation is wrong."""
        return any(place.differences and place.operation == operation for place in self._places)

    def _read(self, place: _BatchLocation) -> bytes:
        self._file.seek(place.start)
        return self._file.read(place.size)

    def of_source(self, name: str) -> Iterator[Batch]:
        """Return the recorded batches of the shards with this name."""
        return (unpack(self._read(place)) for place in self._places if place.source == name)

    def numbered(self, operation: str, numbers: Iterable[int]) -> Iterator[bytes]:
        """Return some of the pickled batches of one operation, by their places among all of it."""
        places = [place for place in self._places if place.operation == operation]
        return (self._read(places[number]) for number in numbers)

    def through(
        self, work: Callable[[Iterable[bytes]], Iterator[Result]], operations: Sequence[str], only_wrong: bool
    ) -> Iterator[Result]:
        """Pass the pickled batches of `operations` to `work`, and yield its results in recorded order.

        The largest batches start first, so that no core is left alone with one at the end.
        """
        places = [one for one in self._places if one.operation in operations and (one.differences or not only_wrong)]
        first = heapq.nlargest(_LARGEST_STARTED_FIRST, range(len(places)), key=lambda at: places[at].size)
        order = [*first, *(at for at in range(len(places)) if at not in first)]
        results = work(self._read(places[at]) for at in order)
        held = dict(zip(first, results, strict=False))
        for at in range(len(places)):
            yield held.pop(at) if at in held else next(results)
        yield from results  # There are no more, and so the workers end.

    def asked_before(self, wrong: Seen, batches: int = 4) -> list[Case]:
        """List the cases that led up to an answer, in order: a few batches before its own, and that one up to it."""
        places = [place for place in self._places if place.operation == wrong.case.operation]
        for number, place in enumerate(places):
            batch = unpack(self._read(place)) if place.differences else None
            at = next((at for at in batch.wrong if seen_at(batch, at) == wrong), None) if batch else None
            if batch and at is not None:
                earlier = [unpack(self._read(other)) for other in places[max(number - batches, 0) : number]]
                cases = [seen_at(one, index).case for one in earlier for index in range(len(one.inputs))]
                return cases + [seen_at(batch, index).case for index in range(at)]
        return []
