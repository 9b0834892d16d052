"""Differences counted by their causes, in memory that does not grow with their number."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tokparity.checks.registry import ASKING, case_of
from tokparity.core.cases import Origin
from tokparity.core.differences import KINDS, Difference
from tokparity.core.shrinker import rank
from tokparity.diagnose.cause import MAX_PINS, Cause

_MAX_SAMPLE = 40


class Key(NamedTuple):
    kind: str
    check: str
    causes: frozenset[Cause]
    origin: Origin


@dataclass
class Row:
    count: int
    smallest: Difference
    first: list[tuple[int, Difference]]
    """Those to print, with their places in the run."""
    pins: list[str] = field(default_factory=list)
    sample: list[Difference] = field(default_factory=list)
    """Short ones from all over."""


def smallest(differences: Iterable[Difference]) -> Difference:
    """A text or ids go before a conversation or a stream. Of those that have no input, the first."""

    def order(difference: Difference) -> tuple[object, ...]:
        case = case_of(difference)
        return (ASKING[case.operation].is_optional, rank(case)) if case else ()

    return min(differences, key=order)


def _printed_first(placed: tuple[int, Difference]) -> tuple[bool, int, int]:
    """The shortest, under the default flags if there are such. Single ids and keys stay in their order."""
    place, difference = placed
    return bool(difference.flags_off), difference.size, place


class Tally:
    def __init__(self, max_errors: int) -> None:
        self.rows: dict[Key, Row] = {}
        self.max_errors, self.span = max_errors, 0

    def add(self, difference: Difference, causes: Iterable[Cause], origin: Origin, pins: Iterable[str] = ()) -> None:
        key = Key(difference.check, difference.found_by, frozenset(causes), origin)
        self.merge({key: Row(1, difference, [(0, difference)], list(pins))}, 1)

    def add_alike(self, differences: Sequence[Difference], causes: Iterable[Cause], origin: Origin) -> None:
        """Of one kind and one check."""
        key = Key(differences[0].check, differences[0].found_by, frozenset(causes), origin)
        first = heapq.nsmallest(self.max_errors, enumerate(differences), key=_printed_first)
        self.merge({key: Row(len(differences), smallest(differences), first)}, len(differences))

    def merge(self, rows: dict[Key, Row], span: int) -> None:
        """Their places are counted from 0, and lie below `span`."""
        for key, row in rows.items():
            ours = self.rows.setdefault(key, Row(0, row.smallest, []))
            ours.count += row.count
            ours.smallest = smallest([ours.smallest, row.smallest])
            ours.first += [(self.span + at, difference) for at, difference in row.first]
            if len(ours.first) > self.max_errors:
                ours.first = sorted(ours.first, key=_printed_first)[: self.max_errors]
            ours.pins += row.pins[: MAX_PINS - len(ours.pins)]
            ours.sample += row.sample[: _MAX_SAMPLE - len(ours.sample)]
        self.span += span

    @property
    def causes(self) -> list[Cause]:
        return sorted({cause for key in self.rows for cause in key.causes}, key=repr)

    def of(self, causes: Collection[Cause]) -> Iterator[tuple[Key, Row]]:
        """The rows that have any of them."""
        return ((key, row) for key, row in self.rows.items() if not key.causes.isdisjoint(causes))

    def count(self, causes: Collection[Cause], where: Callable[[Key], object] = lambda key: True) -> int:
        return sum(row.count for key, row in self.of(causes) if where(key))

    def most(self, causes: Collection[Cause], where: Callable[[Origin], object]) -> int:
        """The count in the check that has the most, since several may be given the same texts."""
        counts: Counter[str] = Counter()
        for key, row in self.of(causes):
            counts[key.check] += row.count if where(key.origin) and not key.origin.again else 0
        return max(counts.values(), default=0)

    def extent(self, causes: Collection[Cause], revision: int, alone: bool = False) -> dict[str, int]:
        """By kind, over the inputs of that suite revision that no seed and no corpus changes."""
        counts: Counter[str] = Counter()
        for key, row in self.of(causes):
            if key.origin.fixed and key.origin.since <= revision and not (alone and key.causes.difference(causes)):
                counts[key.kind] += row.count
        return dict(counts)

    def lines(self, excused: Collection[Cause]) -> tuple[list[tuple[Difference, frozenset[Cause]]], dict[str, int]]:
        """A few differences of each kind that have a cause outside `excused`, and how many more there are."""
        shown, omitted = [], {}
        for kind in KINDS:
            rows = [(key, row) for key, row in self.rows.items() if key.kind == kind and key.causes.difference(excused)]
            causes = {place: key.causes for key, row in rows for place, _ in row.first}
            ordered = sorted((placed for _, row in rows for placed in row.first), key=_printed_first)
            distinct = {repr(difference): (difference, causes[place]) for place, difference in ordered}
            kept = list(distinct.values())[: self.max_errors]
            shown += kept
            if more := sum(row.count for _, row in rows) - len(kept):
                omitted[kind] = more
        return shown, omitted
