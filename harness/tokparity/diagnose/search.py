"""Find the deviations of one operation: shrink an answer that the twin does not give, then try what is suggested."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tokparity.checks.check import AskingCheck
from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import is_right
from tokparity.core.answers import Failure
from tokparity.core.cases import Answer, Case, Seen, is_death
from tokparity.core.shrinker import rank, shrink
from tokparity.diagnose.candidates import Trials, best_candidate, one_for_two
from tokparity.diagnose.prediction import Hypothesis
from tokparity.diagnose.responsibility import responsible
from tokparity.diagnose.twin import Clue, Deviation, Twin, Twins
from tokparity.diagnose.twin.deviation import KeyDeviation
from tokparity.diagnose.unsteady import Unsteady, same, trace
from tokparity.reference import Reference
from tokparity.runtimes.spec import is_slow

_MAX_PICKS, _MAX_FAILURES = 60, 8
_MAX_NARROW = {"characters": 5}
_MAX_OTHER_NARROW = 2
"""A search keeps this many narrow deviations of a kind. More are signs of one broader fault that it missed."""
_OPEN_TRIALS, _OTHER_TRIALS = 200, 700
SHORT = 2000
_SIZEABLE = 16
_LONG_TRIALS = 4


def _spread(items: Sequence[Seen], count: int) -> Sequence[Seen]:
    return items[:: len(items) // count + 1]


@dataclass(frozen=True)
class Prober:
    """Everything that the cause search can query: the reference, the runtime and the simulated runtimes."""

    check: AskingCheck
    reference: Reference
    runtimes: Runtimes
    twins: Twins | None
    """There are no twins if the tokenizer cannot be converted, and differences are then only shrunk."""
    asked_before: Callable[[Seen], list[Case]]
    in_context: Callable[[], Mapping[str, Answer | None]] = dict

    def clue(self, found: tuple[Deviation, ...], core: Seen, others: Sequence[Case]) -> Clue:
        assert self.twins is not None
        return Clue(self.twins, found, *core, self.runtimes.ask, others, is_slow(self.runtimes.spec), self.in_context)

    def is_fair(self, case: Case) -> bool:
        return self.check.is_fair(case, self.reference, self.runtimes.under_test)

    def answers(self, cases: Iterable[Case]) -> list[Seen]:
        fair = list(filter(self.is_fair, dict.fromkeys(cases)))
        return [seen for seen in map(Seen, fair, self.runtimes.ask(fair)) if not is_death(seen.answer)]


class Search:
    def __init__(self, prober: Prober, seeds: Sequence[Deviation], kept: Sequence[Deviation]) -> None:
        """Assume the deviations in `seeds` until they break a right answer, and those in `kept` even then."""
        self._prober, self._seeds, self._kept = prober, seeds, kept
        self.found: tuple[Deviation, ...] = ()
        for seed in dict.fromkeys([*kept, *seeds]):
            if prober.twins and prober.twins.twin((*self.found, seed)).runs:
                self.found += (seed,)
        self.clues: dict[Deviation, Case] = {}
        self.unexplained: list[Case] = []
        self.unsteady: Unsteady | None = None
        self.overreaching: set[Deviation] = set()
        """These deviations of `kept` break a right answer."""
        self._wrong: dict[Case, Answer] = {}
        self._other = dict(prober.answers(prober.check.controls(prober.reference))) if prober.twins else {}
        self._telling: dict[Case, Answer] = {}
        """Every candidate is tried on these right answers, which an earlier one broke."""
        self._banned: set[Deviation] = set()
        self._passed_over: set[Case] = set()
        self._long_ones: dict[tuple[tuple[Deviation, ...], Case], bool] = {}
        self._picks = self._failures = 0

    @property
    def hypothesis(self) -> Hypothesis:
        cores = tuple(case.given for case in self.unexplained if not self._gives(Seen(case, self._wrong[case])))
        return Hypothesis(self.found, cores, self.unsteady is not None)

    def learn(self, wrong: Iterable[Seen], right: Iterable[Seen], exploring: bool = True) -> None:
        """Explain wrong answers, and drop each deviation that breaks a right one, unless it is to be kept."""
        self._wrong.update(wrong)
        self._other.update(right)
        self._retract()
        while True:
            while exploring and (pick := self._pick()):
                self._explore(pick)
            if not (retracted := self._retract()):
                break
            self._banned |= retracted
        self._drop_needless()

    def _gives(self, seen: Seen) -> bool:
        if self._prober.twins is None:
            return is_right(self._prober.reference, *seen)
        if len(seen.case.given) <= SHORT:
            return self._prober.twins.twin(self.found).gives(*seen)
        if (self.found, seen.case) not in self._long_ones:
            self._long_ones[self.found, seen.case] = self._prober.twins.twin(self.found).gives(*seen)
        return self._long_ones[self.found, seen.case]

    def _broken(self) -> list[Seen]:
        twins = self._prober.twins
        parted = (seen for seen in map(Seen._make, self._other.items()) if self.found and not self._gives(seen))
        return [seen for seen in parted if twins and twins.sound.gives(*seen)]

    def _retract(self) -> set[Deviation]:
        retracted: set[Deviation] = set()
        for seen in sorted(self._broken(), key=lambda seen: rank(seen.case)):
            while self._prober.twins and not self._gives(seen):
                guilty = set(responsible(self._prober.twins, self.found, seen.case) or self.found)
                if guilty.issubset(self._kept):
                    self.overreaching |= guilty
                    break
                guilty.difference_update(self._kept)
                self._telling[seen.case] = seen.answer
                self.found = tuple(one for one in self.found if one not in guilty)
                retracted |= guilty
        return retracted

    def _open(self) -> list[Seen]:
        """List the runtime's answers to short inputs that the twin does not give, the smallest input first."""
        short = (seen for seen in map(Seen._make, self._wrong.items()) if len(seen.case.given) <= SHORT)
        missed = [*itertools.filterfalse(self._gives, short), *([] if self.overreaching else self._broken())]
        return sorted(missed, key=lambda seen: rank(seen.case))

    def _open_and_long(self, wanted: Callable[[Seen], bool]) -> Iterator[Seen]:
        """Yield the wrong answers to long inputs that the twin does not give, lazily since each is slow to predict."""
        long = (seen for seen in map(Seen._make, self._wrong.items()) if len(seen.case.given) > SHORT)
        return itertools.filterfalse(self._gives, sorted(filter(wanted, long), key=lambda seen: len(seen.case.given)))

    def _pick(self) -> Seen | None:
        if self._picks >= _MAX_PICKS or self._failures >= _MAX_FAILURES:
            return None
        self._picks += 1
        hypothesis = self.hypothesis

        def is_new(seen: Seen) -> bool:
            return seen.case not in self._passed_over and not hypothesis.has_core(seen.case)

        if left := list(filter(is_new, self._open())):
            # The smallest may all have one cause that cannot be found, so after a failure others get their turn.
            return left[int(self._failures * 0.618 % 1 * len(left))]
        return next(self._open_and_long(is_new), None)

    def _failing(self, seen: Seen) -> tuple[bool, bool]:
        """Tell whether the runtime rejects the input, and whether the model does. Shrinking keeps both."""
        twins = self._prober.twins if seen.case.operation == "chat" else None
        return type(seen.answer) is Failure, bool(twins and type(twins.sound.answer(seen.case)) is Failure)

    def _explore(self, pick: Seen) -> None:
        prober, hypothesis, failing = self._prober, self.hypothesis, self._failing(pick)

        def parts(case: Case) -> bool:
            """Whether twin and runtime differ on it. One that holds an unexplained input would fail for that cause."""
            answers = [] if hypothesis.has_core(case) else prober.answers([case])
            return any(not self._gives(seen) and self._failing(seen) == failing for seen in answers)

        repeats = same(prober.runtimes.ask([pick.case])[0], pick.answer)
        case = shrink(pick.case, parts, prober.check.passes) if repeats else pick.case
        core = Seen(case, prober.runtimes.ask([case])[0])
        if not repeats or not same(prober.runtimes.ask_afresh([case])[0], core.answer):
            self._failures += 1
            self._passed_over.add(pick.case)
            if pick.case in self._wrong and not (self.unsteady and self.unsteady.after):
                self._follow(pick)
        elif not self._explain(core, pick):
            self._failures += 1
            self._wrong[case] = core.answer
            if case.operation == "chat":  # It is shrunk inside its parts, so it does not hold its own core.
                self._passed_over.add(pick.case)
            self.unexplained.append(case)

    def _follow(self, pick: Seen) -> None:
        runtimes = self._prober.runtimes
        runtimes.forget()
        if self.unsteady is None or self._failures <= 2:
            alike = filter(self._prober.is_fair, self._prober.check.variations(pick.case, self._prober.reference))
            traced = trace(pick, [*self._prober.asked_before(pick), *alike], runtimes.ask_afresh)
            if not same(traced.alone, pick.answer) or not all(
                same(answer, pick.answer) for answer in runtimes.ask_afresh([pick.case] * 20)
            ):
                self.unsteady = traced if traced.after or self.unsteady is None else self.unsteady

    def _trials(self, core: Seen, pick: Seen, missed: Sequence[Seen], twin: Twin) -> Trials:
        prober = self._prober
        varied = prober.answers(prober.check.variations(core.case, prober.reference))
        others = [*map(Seen._make, self._telling.items()), pick, *_spread(missed, _OPEN_TRIALS)]
        others += _spread(self._short_answers(), _OTHER_TRIALS)
        short = [seen for seen in others if len(seen.case.given) <= SHORT]
        # Long inputs are dear, and tell something only of what a long one shows.
        longest = 1000 * len(core.case.given) if len(core.case.given) >= _SIZEABLE else 0
        long = [seen for seen in others if SHORT < len(seen.case.given) <= longest][:_LONG_TRIALS]
        long += itertools.islice(self._open_and_long(lambda seen: len(seen.case.given) <= longest), _LONG_TRIALS)
        return Trials(twin, map(Seen._make, dict([core, *varied, *short, *long]).items()), dict(varied))

    def _is_allowed(self, deviation: Deviation) -> bool:
        if deviation in self._banned or not deviation.is_narrow:
            return deviation not in self._banned
        alike = sum(one.is_narrow and one.kind == deviation.kind and one not in self._kept for one in self.found)
        return alike < _MAX_NARROW.get(deviation.kind, _MAX_OTHER_NARROW)

    def _explain(self, core: Seen, pick: Seen) -> bool:
        twins = self._prober.twins
        if twins is None:
            return False
        missed = self._open()
        trials = self._trials(core, pick, missed, twins.twin(self.found))
        others = [*self._telling, *(seen.case for seen in missed)]
        # If none can be added, one that was found earlier may be only nearly right.
        doubted = [one for one in responsible(twins, self.found, core.case) if one not in self._kept]
        for left_out in (None, *doubted):
            base = tuple(one for one in self.found if one != left_out)
            clue = self._prober.clue(base, core, others)
            if best := best_candidate(clue, trials, self._seeds, self._is_allowed):
                self.found = (*base, *best.deviations)
                self.clues |= dict.fromkeys(best.deviations, core.case)
                self._other[core.case] = core.answer
                self._merge(best.deviations[-1], core, pick, missed)
                return True
        return False

    def _merge(self, new: Deviation, core: Seen, pick: Seen, missed: Sequence[Seen]) -> None:
        """Replace the new deviation and an earlier one with a single wider one, if they are parts of one fault."""
        for earlier in (one for one in self.found if one != new and one in self.clues):
            base = tuple(one for one in self.found if one not in (earlier, new))
            its = Seen(self.clues[earlier], self._other[self.clues[earlier]])
            clue = self._prober.clue(base, core, [its.case])
            if not (wide := new.widened(its.case)) or not clue.also(wide).gives(*its):
                continue
            given = [seen for seen in self._short_answers() if self._gives(seen)]
            both = one_for_two(clue, self._trials(core, pick, [its, *missed], clue.twin), new)
            if both and all(clue.also(*both.deviations).gives(*seen) for seen in given):
                self.found = (*base, *both.deviations)
                self.clues |= dict.fromkeys(both.deviations, core.case)
                return

    def _short_answers(self) -> list[Seen]:
        return [Seen(*pair) for pair in (self._other | self._wrong).items() if len(pair[0].given) <= SHORT]

    def _drop_needless(self) -> None:
        """Drop each deviation that the others make needless, and narrow ones that are signs of an unexplained fault."""
        twins = self._prober.twins
        searched = [one for one in self.found if one in self.clues and not isinstance(one, KeyDeviation)]
        if twins is None or len(self.found) < 2:
            return
        if self.hypothesis.cores:
            symptoms = {one for one in searched if one.is_narrow and not self._is_allowed(one)}
            self._banned |= symptoms
            self.found = tuple(one for one in self.found if one not in symptoms)
        given = list(filter(self._gives, self._short_answers()))
        for one in searched:
            rest = twins.twin(other for other in self.found if other != one)
            if all(rest.gives(*seen) for seen in (Seen(self.clues[one], self._other[self.clues[one]]), *given)):
                self.found = tuple(other for other in self.found if other != one)
