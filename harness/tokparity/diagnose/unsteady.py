"""For an answer that does not repeat, find the shortest sequence of earlier inputs that brings it."""

from collections.abc import Sequence
from typing import NamedTuple

from tokparity.core.answers import Failure, shared_start
from tokparity.core.cases import Answer, Ask, Case, Seen
from tokparity.core.passes import cut_ends, delete_stretches
from tokparity.core.shrinker import shrink

_LIKELIEST = 8
"""This many of the most similar inputs are tried before all of them."""
_MAX_TRIES = 40
_COMPARED_LENGTH = 2000


class Unsteady(NamedTuple):
    """An answer that does not repeat: `seen` in the run, and `alone` from a fresh worker."""

    seen: Seen
    alone: Answer
    after: tuple[Case, ...]
    """A fresh worker gives the answer that was seen after these inputs. It is empty if none were found."""


def same(one: Answer, other: Answer) -> bool:
    """Whether two answers are equal, but for the wording of an error."""
    return bool(one.kind == other.kind if type(one) is type(other) is Failure else one == other)


def _likeness(one: Case, other: Case) -> float:
    """Score how similar two inputs are, by shared characters or ids, shared ends, and equal length."""
    first, second = one.given[:_COMPARED_LENGTH], other.given[:_COMPARED_LENGTH]
    if isinstance(first, str):
        first, second = first.lower().strip(), second.lower().strip()
    ends = shared_start(first, second) + shared_start(first[::-1], second[::-1])
    items = len(set(first) & set(second)) / max(len({*first, *second}), 1)
    return items + ends / max(len(first), len(second), 1) + (len(one.given) == len(other.given)) / 10


def trace(seen: Seen, earlier: Sequence[Case], afresh: Ask) -> Unsteady:
    """Return the answer with the fewest `earlier` inputs found to reproduce it, if any were.

    Each call of `afresh` starts a new worker, so the most similar inputs are tried first.
    """
    (alone,) = afresh([seen.case])
    if same(alone, seen.answer):
        return Unsteady(seen, alone, ())
    tries = 0

    def brings_it(places: Case) -> bool:
        nonlocal tries
        tries += 1
        return tries <= _MAX_TRIES and same(afresh([*(earlier[at] for at in places.given), seen.case])[-1], seen.answer)

    others = (at for at, case in enumerate(earlier) if case != seen.case)
    likely = sorted(others, key=lambda at: -_likeness(earlier[at], seen.case))
    for places in (likely[:1], likely[:_LIKELIEST], range(len(earlier))):
        start = Case("sequence", tuple(sorted(places)))
        if start.given and brings_it(start):
            kept = shrink(start, brings_it, [cut_ends, delete_stretches]).given
            return Unsteady(seen, alone, tuple(earlier[at] for at in kept))
    return Unsteady(seen, alone, ())
