"""Differences counted under their tags, in memory that does not grow with their number.

A tag names a cause. A difference's kind is its `check` field, and `found_by` names the check that found it. An origin
says where inputs came from, and `is_weighed` holds for everyday inputs, the user's and required tokens. A pin is a
digest of an input and its answer.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tokparity.checks.registry import ASKING, KINDS, case_of, found_by
from tokparity.core.answers import is_failure
from tokparity.core.cases import Origin
from tokparity.core.differences import Difference
from tokparity.core.places import Places
from tokparity.core.shrinker import rank
from tokparity.diagnose.signature import MAX_PINS, Signature, Tag

_MAX_SAMPLE = 40
MAX_WEIGHED = 200


class Key(NamedTuple):
    """What the differences of one row have in common."""

    kind: str
    check: str
    tags: frozenset[Tag]
    origin: Origin


@dataclass
class Row:
    """A count of differences, and a few of them."""

    count: int
    smallest: Difference
    first: list[tuple[int, Difference]]
    """These are to be printed, and each has its index among the run's differences."""
    pins: list[str] = field(default_factory=list)
    """Digests of inputs and their answers, by which a baseline accepts unexplained differences."""
    sample: list[Difference] = field(default_factory=list)
    weighed: list[Difference] = field(default_factory=list)
    """These are on everyday inputs or the user's, and a remedy is tried on them."""
    places: Places = field(default_factory=Places)
    """Where the user's conversations among them are stored."""
    tokens: set[str] = field(default_factory=set)
    """Every token that one of them names, as a wrong stop does."""


@dataclass(frozen=True)
class Reach:
    """The differences that have any of some tags."""

    tags: frozenset[Tag]
    rows: Mapping[Key, Row]

    @classmethod
    def of_one(cls, difference: Difference, tag: Tag, origin: Origin = Origin()) -> "Reach":
        """Build the reach of a single difference."""
        key = Key(difference.check, found_by(difference), frozenset({tag}), origin)
        return cls(key.tags, {key: Row(1, difference, [(-1, difference)])})

    @property
    def checks(self) -> list[str]:
        return sorted({key.check for key in self.rows})

    @property
    def weighed_in(self) -> list[str]:
        """List the checks in which they touch everyday inputs, the user's, or a token that generation needs."""
        return sorted({key.check for key in self.rows if key.origin.is_weighed})

    @property
    def pins(self) -> tuple[str, ...]:
        """The rows' digests of inputs and answers. Everyday and user inputs go first, as only a pin excuses them."""
        ordered = sorted(self.rows, key=lambda key: not key.origin.is_weighed)
        return tuple(pin for key in ordered for pin in self.rows[key].pins)[:MAX_PINS]

    @property
    def places(self) -> Places:
        """Where the user's conversations among these differences are stored."""
        return sum((row.places for row in self.rows.values()), Places())

    @property
    def tokens(self) -> set[str]:
        return {token for row in self.rows.values() for token in row.tokens}

    def count(self, where: Callable[[Key], object] = lambda key: True) -> int:
        """Count the differences in the rows whose key passes `where`."""
        return sum(row.count for key, row in self.rows.items() if where(key))

    @property
    def in_corpus(self) -> int:
        """Count those in the user's texts, under every flag setting that they ran with."""
        return self.count(lambda key: key.origin.own)

    def texts(self, where: Callable[[Origin], object]) -> int:
        """Count the differing inputs whose origin passes `where`, in the check that has the most.

        Checks may share texts, so a sum would count them twice. Reruns with other flags are left out.
        """
        return max(self._by("check", lambda key: where(key.origin) and not key.origin.again).values(), default=0)

    def extent(self, where: Callable[[Key], object] = lambda key: True) -> dict[str, int]:
        """Count the differences of each kind, on only the inputs that no seed and no corpus changes."""
        return self._by("kind", lambda key: key.origin.fixed and where(key))

    def _by(self, name: str, where: Callable[[Key], object]) -> dict[str, int]:
        """Count the differences in the rows that pass `where`, grouped by the `Key` field called `name`."""
        counts: Counter[str] = Counter()
        for key in filter(where, self.rows):
            counts[getattr(key, name)] += self.rows[key].count
        return dict(counts)


def smallest(differences: Iterable[Difference]) -> Difference:
    """Return the simplest difference: one with no input to shrink, else a text or ids, else a chat or a stream."""

    def order(difference: Difference) -> tuple[object, ...]:
        case = case_of(difference)
        if case is None:
            return -1, difference.size
        return ASKING[case.operation].is_optional, is_failure(difference.expected), rank(case)

    return min(differences, key=order)


def _printed_first(placed: tuple[int, Difference]) -> tuple[bool, int, int]:
    """The sort key for printing: default flags first, then smaller inputs, then the order of the run."""
    place, difference = placed
    return bool(difference.flags_off), difference.size, place


class Tally:
    """The rows of a run while it is counted. Each keeps at most `max_errors` differences to print."""

    def __init__(self, max_errors: int) -> None:
        self.rows: dict[Key, Row] = {}
        self.max_errors = max_errors
        self.span = 0

    def add(self, alike: Sequence[Difference], tags: Iterable[Tag], origin: Origin, pins: Iterable[str] = ()) -> None:
        """Count differences of one kind and one check."""
        key = Key(alike[0].check, found_by(alike[0]), frozenset(tags), origin)
        weighed = list(alike[:MAX_WEIGHED]) if origin.is_weighed else []
        first = heapq.nsmallest(self.max_errors, enumerate(alike), key=_printed_first)
        tokens = {one.token for one in alike if one.token is not None}
        row = Row(len(alike), smallest(alike), first, list(pins), weighed=weighed, tokens=tokens)
        self.merge({key: row}, len(alike))

    def merge(self, rows: Mapping[Key, Row], span: int) -> None:
        """Add the rows of the next batch, which has `span` differences."""
        self.insert(rows, start=self.span)
        self.span += span

    def insert(self, rows: Mapping[Key, Row], start: int) -> None:
        """Add the rows of a batch to those with the same keys.

        Each index in a row's `first` is raised by `start`, the number of differences before, to keep the run's order.
        The lists of examples and pins are cut to their limits.
        """
        for key, row in rows.items():
            ours = self.rows.setdefault(key, Row(0, row.smallest, []))
            ours.count += row.count
            ours.places += row.places
            ours.tokens |= row.tokens
            ours.smallest = smallest([ours.smallest, row.smallest])
            ours.first += [(start + at, difference) for at, difference in row.first]
            if len(ours.first) > self.max_errors:
                ours.first = sorted(ours.first, key=_printed_first)[: self.max_errors]
            ours.pins += row.pins[: MAX_PINS - len(ours.pins)]
            ours.sample += row.sample[: _MAX_SAMPLE - len(ours.sample)]
            ours.weighed += row.weighed[: MAX_WEIGHED - len(ours.weighed)]

    @property
    def tags(self) -> list[Tag]:
        """All tags in a stable order: signatures, and then deviations."""

        def order(tag: Tag) -> tuple[bool, str]:
            if isinstance(tag, Signature):
                return False, repr((tag.blame, tag.check, tag.key, tag))
            return True, repr(tag)

        return sorted({tag for key in self.rows for tag in key.tags}, key=order)

    def reach(self, tags: Collection[Tag]) -> Reach:
        """Return the rows that have any of `tags`."""
        return Reach(frozenset(tags), {key: row for key, row in self.rows.items() if not key.tags.isdisjoint(tags)})


def lines_of(reaches: Iterable[Reach], limit: int) -> tuple[list[tuple[Difference, frozenset[Tag]]], dict[str, int]]:
    """Return up to `limit` `ERROR` lines of each kind with their tags, and the number left out of each kind."""
    every = {key: row for reach in reaches for key, row in reach.rows.items()}
    shown, omitted = [], {}
    for kind in KINDS:
        rows = {key: row for key, row in every.items() if key.kind == kind}
        tags = {id(difference): key.tags for key, row in rows.items() for _, difference in row.first}
        ordered = sorted((placed for row in rows.values() for placed in row.first), key=_printed_first)
        kept = list({repr(difference): (difference, tags[id(difference)]) for _, difference in ordered}.values())[
            :limit
        ]
        shown += kept
        if more := sum(row.count for row in rows.values()) - len(kept):
            omitted[kind] = more
    return shown, omitted
