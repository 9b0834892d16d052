"""Choose, of the deviations that are suggested for a clue, the one that best predicts the runtime."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tokparity.core.cases import Case, Seen
from tokparity.diagnose.twin import Clue, Deviation, Twin
from tokparity.diagnose.twin.kinds import KINDS, Kind

_GAINS_FOR_A_LOSS = 20
"""A true cause can lose a few answers, which a second one that is not yet known gives back."""
_PAIRED = 12


class Candidate(NamedTuple):
    deviations: tuple[Deviation, ...]
    gains: int
    losses: int
    hidden: int = 0
    """It would spoil this many right answers, if the deviations that were found earlier did not hide that."""

    @property
    def score(self) -> int:
        return self.gains - _GAINS_FOR_A_LOSS * self.losses

    @property
    def merit(self) -> tuple[int, int]:
        return self.score, -self.hidden

    @property
    def is_convincing(self) -> bool:
        """Whether it is broad, breaks nothing, and is true by itself more often than not."""
        return not self.losses and self.hidden <= self.gains and not any(one.is_narrow for one in self.deviations)


class Trials:
    """The runtime's answers on which candidates are scored: a gain for each one newly given, a loss for each broken."""

    def __init__(self, twin: Twin, seen: Iterable[Seen], varied: Iterable[Case]) -> None:
        """`varied` are the inputs among `seen` that were made by varying the clue."""
        self._varied = set(varied)
        self._missed, self._given = list[Seen](), list[Seen]()
        for one in seen:
            (self._given if twin.gives(*one) else self._missed).append(one)

    def best(self, clue: Clue, rivals: Iterable[tuple[Deviation, ...]], best: Candidate | None) -> Candidate | None:
        for deviations in rivals:
            twin = clue.also(*deviations)
            if not twin.gives(clue.case, clue.answer):
                continue
            gained = [seen.case for seen in self._missed if twin.gives(*seen)]
            gains = len(gained)
            if (best and (gains, 0) <= best.merit) or not self._holds_elsewhere(clue, deviations, gained):
                continue
            lost = (seen for seen in self._given if not twin.gives(*seen))
            found = Candidate(deviations, gains, len(list(itertools.islice(lost, gains // _GAINS_FOR_A_LOSS + 1))))
            if found.score > 0 and (not best or found.merit > best.merit):
                found = found._replace(hidden=self._hidden(clue, deviations) if clue.found else 0)
                best = max(best or found, found, key=lambda one: one.merit)
        return best

    def _hidden(self, clue: Clue, deviations: Sequence[Deviation]) -> int:
        sound, alone, twin = clue.twins.sound, clue.twins.twin(deviations), clue.also(*deviations)
        return sum(not alone.gives(*seen) and sound.gives(*seen) and twin.gives(*seen) for seen in self._given)

    def _holds_elsewhere(self, clue: Clue, deviations: Sequence[Deviation], gained: Sequence[Case]) -> bool:
        """Whether a candidate also predicts another input than the clue's, or other flags if that is empty."""
        others = [case for case in gained if case.given != clue.case.given or (case != clue.case and not case.given)]
        if not any(one.is_narrow for one in deviations):
            return bool(others)
        # One that lists what it saw fits by chance where a fault is erratic, so it must fit often.
        varied = [seen for seen in self._missed if seen.case in self._varied and seen.case.given != clue.case.given]
        return bool(others) and 2 * sum(case in self._varied for case in others) >= len(varied)


def _kinds_for(clue: Clue) -> list[Kind]:
    return [kind for kind in KINDS if clue.case.operation in kind.operations]


def one_for_two(clue: Clue, trials: Trials, like: Deviation) -> Candidate | None:
    """Find one broad deviation of the same kind as `like`, to take the place of two that the clue's twin lacks."""
    suggested = (one for kind in _kinds_for(clue) if isinstance(like, kind.deviation) for one in kind.suggest(clue))
    return trials.best(clue, ((one,) for one in suggested if not one.is_narrow), None)


def _pairs(clue: Clue, suggested: Sequence[Deviation]) -> Iterator[tuple[Deviation, ...]]:
    """Yield pairs of deviations, for two faults that only ever show together."""
    acting = [one for one in suggested if clue.also(one).answer(clue.case) != clue.predicted][:_PAIRED]
    return ((one, other) for one in acting for other in suggested if other != one)


def best_candidate(
    clue: Clue, trials: Trials, spare: Sequence[Deviation], allowed: Callable[[Deviation], bool]
) -> Candidate | None:
    """Try `spare`, then the kinds tier by tier until a candidate convinces, and pairs as a last resort."""
    best, simplest = None, list[Deviation]()
    for tier in sorted({kind.tier for kind in KINDS}):
        kinds = [kind for kind in _kinds_for(clue) if kind.tier == tier and (kind.long or not clue.is_long)]
        suggested = [*(spare if tier == 0 else ()), *(one for kind in kinds for one in kind.suggest(clue))]
        suggested = [one for one in dict.fromkeys(suggested) if one not in clue.found and allowed(one)]
        best = trials.best(clue, ((one,) for one in suggested), best)
        if best and best.is_convincing:
            return best
        if tier == 0:
            simplest = suggested
    return best or trials.best(clue, _pairs(clue, simplest), None)
