"""Shrink a failing input, given a predicate, a total order and a list of passes that propose smaller ones."""

import string
from collections.abc import Callable, Sequence
from typing import Any

from tokparity.core.cases import Case

PLAINEST = string.ascii_lowercase + string.digits + " " + string.ascii_uppercase + string.punctuation
_RANKS = {char: rank for rank, char in enumerate(PLAINEST)}
EXACT_LENGTH = 20_000
"""An input that is longer than this is shrunk only roughly, since each try of it is slow."""
_COMPARED = 50
_BUDGET = 12_000_000
"""One shrink may try this many characters or ids in all."""
_COST_OF_A_TRY = 2000


def item_rank(item: str | int) -> int:
    if isinstance(item, str) and len(item) > 1:  # A part of a conversation.
        return (len(item) << 32) + sum(map(item_rank, item[:_COST_OF_A_TRY]))
    return item if isinstance(item, int) else _RANKS.get(item, len(PLAINEST) + ord(item))


def rank(case: Case) -> tuple[Any, ...]:
    """Give the key that sorts cases: shorter first, then plainer, then nearer to the default flags."""
    start = list(map(item_rank, case.given[:_COMPARED]))
    return len(case.given), start, case.operation, case.given, [not on for on in reversed(case.options)]


class Shrinker:
    def __init__(self, best: Case, holds: Callable[[Case], bool]) -> None:
        self.best, self._holds = best, holds
        self._tried: set[Case] = set()
        self._budget = _BUDGET

    def consider(self, case: Case) -> bool:
        """Make the case the best so far if it is smaller and the predicate holds, and return whether it did."""
        if self._budget < 0 or case in self._tried or rank(case) >= rank(self.best):
            return False
        self._tried.add(case)
        self._budget -= _COST_OF_A_TRY + len(case.given)
        if not self._holds(case):
            return False
        self.best = case
        return True

    def consider_input(self, given: Any) -> bool:
        return self.consider(self.best._replace(given=given))


Pass = Callable[[Shrinker], None]


def shrink(case: Case, holds: Callable[[Case], bool], passes: Sequence[Pass]) -> Case:
    """Return the smallest case that the passes find of which `holds` is true, as it must be of `case`."""
    shrinker, before = Shrinker(case, holds), None
    while shrinker.best != before:
        before = shrinker.best
        for one in passes:
            one(shrinker)
        if len(shrinker.best.given) > max(EXACT_LENGTH, len(before.given) // 2):
            break
    return shrinker.best
