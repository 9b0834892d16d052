"""Choose, of the deviations that are suggested for a clue, the one that best predicts the runtime.

A clue is a shrunk input with the runtime's answer, which the twin with the deviations found so far does not give.

A twin is the built-in tokenizer with some deviations (small edits), and the `sound` twin has none. A twin `gives` an
answer if it predicts it. `clue.found` are the deviations found so far, `clue.predicted` is their twin's answer, and
`clue.also(...)` is that twin with more. A `Seen` is the pair (case, the runtime's answer).
"""

import difflib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tokparity.core.answers import Failure, shared_start
from tokparity.core.cases import Answer, Case, Seen
from tokparity.diagnose.twin import Clue, Deviation, Twin
from tokparity.diagnose.twin.kinds import KINDS, Kind

_GAINS_FOR_A_LOSS = 20
"""A true cause can lose a few answers, which a second one that is not yet known gives back."""
_PAIRED = 12
"""At most this many deviations are tried as the first of a pair."""
_MAX_STEPS = 6


class Candidate(NamedTuple):
    """Deviations to add to the twin, with how many runtime answers it then newly predicts or no longer does."""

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
        """The sort key: a higher score wins, and then fewer hidden losses."""
        return self.score, -self.hidden

    @property
    def is_convincing(self) -> bool:
        """Tell whether the search can stop here: no loss, no more hidden losses than gains, and nothing narrow.

        A narrow deviation only lists what was seen to differ.
        """
        return not self.losses and self.hidden <= self.gains and not any(one.is_narrow for one in self.deviations)


class Trials:
    """The runtime's answers on which candidates are scored: a gain for each one newly given, a loss for each broken."""

    def __init__(self, twin: Twin, seen: Iterable[Seen], varied: Iterable[Case]) -> None:
        """`varied` are the inputs among `seen` that were made by varying the clue."""
        self._varied = set(varied)
        self._missed: list[Seen] = []
        self._predicted: list[Seen] = []
        for one in seen:
            if twin.gives(*one):
                self._predicted.append(one)
            else:
                self._missed.append(one)

    def best(self, clue: Clue, rivals: Iterable[tuple[Deviation, ...]], best: Candidate | None) -> Candidate | None:
        """Return the best of `best` and the `rivals` that predict the clue and score above 0, or None."""
        for deviations in rivals:
            twin = clue.also(*deviations)
            if not twin.gives(clue.case, clue.answer):
                continue
            gained = [seen.case for seen in self._missed if twin.gives(*seen)]
            gains = len(gained)
            if (best and (gains, 0) <= best.merit) or not self._holds_elsewhere(clue, deviations, gained):
                continue
            lost = (seen for seen in self._predicted if not twin.gives(*seen))
            enough_to_reject = gains // _GAINS_FOR_A_LOSS + 1
            losses = len(list(itertools.islice(lost, enough_to_reject)))
            found = Candidate(deviations, gains, losses)
            if found.score > 0 and (not best or found.merit > best.merit):
                found = found._replace(hidden=self._hidden(clue, deviations) if clue.found else 0)
                best = max(best or found, found, key=lambda one: one.merit)
        return best

    def is_harmless(self, twin: Twin) -> bool:
        """Tell whether `twin` still predicts every answer that was predicted before."""
        return all(twin.gives(*seen) for seen in self._predicted)

    def _hidden(self, clue: Clue, deviations: Sequence[Deviation]) -> int:
        """Count the right answers that `deviations` break alone, but not beside those found earlier."""
        sound = clue.twins.sound
        alone = clue.twins.twin(deviations)
        twin = clue.also(*deviations)
        return sum(not alone.gives(*seen) and sound.gives(*seen) and twin.gives(*seen) for seen in self._predicted)

    def _holds_elsewhere(self, clue: Clue, deviations: Sequence[Deviation], gained: Sequence[Case]) -> bool:
        """Whether a candidate also predicts another input than the clue's, or other flags if that is empty."""
        others = [case for case in gained if case.given != clue.case.given or (case != clue.case and not case.given)]
        if not any(one.is_narrow for one in deviations):
            return bool(others)
        # One that lists what it saw fits by chance where a fault is erratic, so it must fit often.
        varied = [seen for seen in self._missed if seen.case in self._varied and seen.case.given != clue.case.given]
        return bool(others) and 2 * sum(case in self._varied for case in others) >= len(varied)


def _kinds_for(clue: Clue) -> list[Kind]:
    """List the kinds of deviation that apply to the clue's operation."""
    return [kind for kind in KINDS if clue.case.operation in kind.operations]


def one_for_two(clue: Clue, trials: Trials, like: Deviation) -> Candidate | None:
    """Return the best broad deviation of the same kind as `like`, to replace two that the clue's twin lacks."""
    suggested = (one for kind in _kinds_for(clue) if isinstance(like, kind.deviation) for one in kind.suggest(clue))
    return trials.best(clue, ((one,) for one in suggested if not one.is_narrow), None)


def _pairs(clue: Clue, suggested: Sequence[Deviation]) -> Iterator[tuple[Deviation, ...]]:
    """Yield pairs of deviations, for two faults that only ever show together."""
    acting = [one for one in suggested if clue.also(one).answer(clue.case) != clue.predicted][:_PAIRED]
    return ((one, other) for one in acting for other in suggested if other != one)


def _distance(ids: Answer, other: Answer) -> float:
    """Count the ids that two answers do not share. The distance is infinite if `ids` is an error."""
    if isinstance(ids, Failure):
        return float("inf")
    start = shared_start(ids, other)
    ids, other = ids[start:][::-1], other[start:][::-1]
    end = shared_start(ids, other)
    shared = difflib.SequenceMatcher(None, ids[end:], other[end:]).get_matching_blocks()
    return len(ids) + len(other) - 2 * (end + sum(block.size for block in shared))


def _step_by_step(clue: Clue, trials: Trials, suggested: Sequence[Deviation]) -> Iterator[tuple[Deviation, ...]]:
    """For a chat, yield at most one group of deviations, picked greedily to approach the runtime's prompt.

    This finds several edits that shrinking cannot separate.
    """
    if clue.case.operation != "chat" or isinstance(clue.answer, Failure):
        return
    taken: tuple[Deviation, ...] = ()
    while len(taken) < _MAX_STEPS and (left := _distance(clue.also(*taken).answer(clue.case), clue.answer)):
        distances = {one: _distance(clue.also(*taken, one).answer(clue.case), clue.answer) for one in suggested}
        nearer = sorted((one for one in suggested if distances[one] < left), key=distances.__getitem__)
        if not (step := next((one for one in nearer if trials.is_harmless(clue.also(*taken, one))), None)):
            return
        taken += (step,)
    yield taken


def best_candidate(
    clue: Clue, trials: Trials, spare: Sequence[Deviation], allowed: Callable[[Deviation], bool]
) -> Candidate | None:
    """Return the candidate that best explains the clue, or None if none does.

    `spare` deviations are tried with the simplest kinds, then each further tier of kinds until a candidate is
    convincing. Combinations are the last resort.
    """
    best = None
    simplest: list[Deviation] = []
    every: list[Deviation] = []
    for tier in sorted({kind.tier for kind in KINDS}):
        kinds = [kind for kind in _kinds_for(clue) if kind.tier == tier and (kind.long or not clue.is_long)]
        suggested = [*(spare if tier == 0 else ()), *(one for kind in kinds for one in kind.suggest(clue))]
        suggested = [one for one in dict.fromkeys(suggested) if one not in clue.found and allowed(one)]
        best = trials.best(clue, ((one,) for one in suggested), best)
        if best and best.is_convincing:
            return best
        if tier == 0:
            simplest = suggested
        every += suggested
    best = best or trials.best(clue, _step_by_step(clue, trials, every), None)
    return best or trials.best(clue, _pairs(clue, simplest), None)
