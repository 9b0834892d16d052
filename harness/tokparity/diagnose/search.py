"""Find the deviations of one operation: shrink an answer that the twin does not give, then try what is suggested.

The twin is the built-in tokenizer with the deviations found so far. It "gives" an answer if it predicts it, and
"breaks" one that is right and that it no longer predicts. A core is a shrunk input on which twin and runtime differ.
A narrow deviation only lists what was seen to differ.

The `sound` twin has no deviations. A `Seen` is the pair (case, the runtime's answer). A clue is a core with all that is
needed to suggest deviations for it.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tokparity.checks.check import AskingCheck
from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import is_right
from tokparity.core.answers import Failure
from tokparity.core.cases import Answer, Case, Seen, is_death
from tokparity.core.shrinker import rank, shrink
from tokparity.diagnose.advisories import Advisory
from tokparity.diagnose.advisories.hypotheses import on_its_tokens, probes, stated
from tokparity.diagnose.candidates import Trials, best_candidate, one_for_two
from tokparity.diagnose.prediction import Hypothesis
from tokparity.diagnose.responsibility import responsible
from tokparity.diagnose.twin import Clue, Deviation, Twin, Twins
from tokparity.diagnose.twin.deviation import KeyDeviation
from tokparity.diagnose.unsteady import Unsteady, same, trace
from tokparity.reference import Reference
from tokparity.runtimes.spec import is_slow, runs_weights

_FEW_CONTROLS = 16
_MAX_PICKS = 60
_MAX_FAILURES = 8
"""A search stops after `_MAX_PICKS` inputs, or after this many that it could not explain."""
_MAX_NARROW = {"characters": 5}
_MAX_OTHER_NARROW = 2
"""A search keeps this many narrow deviations of a kind. More are signs of one broader fault that it missed."""
_MISSED_TRIALS = 200
_OTHER_TRIALS = 700
"""Candidates are scored on up to `_MISSED_TRIALS` mispredicted answers, and up to this many of all known ones."""
_ADVISORY_TRIALS = 60
"""An advisory with no text of its own is tried on this many mispredicted answers."""
SHORT = 2000
"""An input up to this length is cheap to run in a twin."""
_SIZEABLE = 16
"""Long inputs are used for scoring only if the core has at least this length."""
_LONG_TRIALS = 4
_MAX_LENGTH_RATIO = 1000
"""Such a long input is at most this many times as long as the core."""
_GOLDEN_RATIO = 0.618
_MAX_FAILURES_TO_RETRACE = 2
_REPEATS = 20
"""An input is asked this many times in a row, to see whether its answer is stable."""


def _spread(items: Sequence[Seen], count: int) -> Sequence[Seen]:
    """Return at most `count` items, evenly spaced."""
    return items[:: len(items) // count + 1]


def _scattered_index(attempt: int, size: int) -> int:
    """Return an index below `size`: 0 for attempt 0, and then golden-ratio steps, which spread out evenly."""
    return int(attempt * _GOLDEN_RATIO % 1 * size)


@dataclass(frozen=True)
class Prober:
    """Everything that the cause search can query: the reference, the runtime and the simulated runtimes."""

    check: AskingCheck
    reference: Reference
    runtimes: Runtimes
    twins: Twins | None
    """There are no twins if the tokenizer cannot be converted, and differences are then only shrunk."""
    asked_before: Callable[[Seen], list[Case]]
    """Lists the inputs that the run asked before this one."""
    in_context: Callable[[], Mapping[str, Answer | None]] = dict
    """Maps each character of the code point sweep to the runtime's wrong answer on its text, or to None."""

    def clue(self, found: tuple[Deviation, ...], core: Seen, others: Sequence[Case]) -> Clue:
        """Return the evidence from which deviations are suggested: `core`, with `others` that are also missed."""
        assert self.twins is not None
        return Clue(
            twins=self.twins,
            found=found,
            case=core.case,
            answer=core.answer,
            ask=self.runtimes.ask,
            others=others,
            is_dear=is_slow(self.runtimes.spec),
            in_context=self.in_context,
        )

    def controls(self) -> list[Case]:
        """List the inputs on which every cause is tested: fewer where each goes to a server with real weights."""
        fair = list(filter(self.is_fair, self.check.controls(self.reference)))
        return fair[:: len(fair) // _FEW_CONTROLS + 1] if runs_weights(self.runtimes.spec) else fair

    def is_fair(self, case: Case) -> bool:
        """Tell whether both the reference and the runtime can be asked the case."""
        return self.check.is_fair(case, self.reference, self.runtimes.under_test)

    def answers_to_probes(self, advisory: Advisory) -> list[Seen]:
        """Ask the runtime the advisory's short texts. Ids or a chat would mean something else to another model."""
        if self.check.operation != "encode":
            return []
        return self.answers(
            case for case in probes(advisory) if case.operation == "encode" and len(case.given) <= SHORT
        )

    def answers(self, cases: Iterable[Case]) -> list[Seen]:
        """Ask the runtime each distinct case that both sides can take, and return the answers without crashes."""
        fair = list(filter(self.is_fair, dict.fromkeys(cases)))
        return [seen for seen in map(Seen, fair, self.runtimes.ask(fair)) if not is_death(seen.answer)]


class Search:
    """The search for the deviations of one operation. `learn` takes answers, and `found` holds the result."""

    def __init__(self, prober: Prober, seeds: Sequence[Deviation], kept: Sequence[Deviation]) -> None:
        """Assume the deviations in `seeds` until they break a right answer, and those in `kept` even then."""
        self._prober, self._seeds, self._kept = prober, seeds, kept
        self.found: tuple[Deviation, ...] = ()
        for seed in dict.fromkeys([*kept, *seeds]):
            if prober.twins and prober.twins.twin((*self.found, seed)).runs:
                self.found += (seed,)
        self.clues: dict[Deviation, Case] = {}
        """The core on which each deviation was found."""
        self.unexplained: list[Case] = []
        self.unsteady: Unsteady | None = None
        self.has_explored = False
        """Some answer was not predicted by the seeds and the advisories."""
        self.overreaching: set[Deviation] = set()
        """These deviations of `kept` break a right answer."""
        self._wrong: dict[Case, Answer] = {}
        self._settled = dict(prober.answers(prober.controls())) if prober.twins else {}
        """The runtime's answers to control inputs, its right answers, and those to the explained cores."""
        self._counterexamples: dict[Case, Answer] = {}
        """Every candidate is tried on these right answers, which an earlier one broke."""
        self._banned: set[Deviation] = set()
        self._skipped: set[Case] = set()
        self._long_results: dict[tuple[tuple[Deviation, ...], Case], bool] = {}
        self._picks = self._failures = 0

    @property
    def hypothesis(self) -> Hypothesis:
        """The result so far: the deviations, the cores that are still unexplained, and whether answers vary."""
        cores = tuple(case.given for case in self.unexplained if not self._gives(Seen(case, self._wrong[case])))
        return Hypothesis(self.found, cores, self.unsteady is not None)

    def learn(
        self, wrong: Iterable[Seen], right: Iterable[Seen], exploring: bool = True, advisories: Sequence[Advisory] = ()
    ) -> None:
        """Explain wrong answers, and drop each deviation that breaks a right one, unless it is to be kept.

        The `advisories` are tried before any answer is shrunk.
        """
        self._wrong.update(wrong)
        self._settled.update(right)
        self._retract()
        if self._adopt(advisories):
            self._retract()
        while True:
            while exploring and (pick := self._pick()):
                self._explore(pick)
            if not (retracted := self._retract()):
                break
            self._banned |= retracted
        self._drop_needless()

    def _adopt(self, advisories: Sequence[Advisory]) -> bool:
        """Add each deviation of the advisories that predicts an answer which the twin misses. Tell whether any did."""
        prober = self._prober
        if prober.twins is None or not advisories:
            return False
        before = self.found
        sample = _spread(self._mispredicted(), _ADVISORY_TRIALS)
        shown = [(advisory, prober.answers_to_probes(advisory)) for advisory in advisories]
        # An answer may need two deviations, so all are tried again until none is added.
        while True:
            found = self.found
            for advisory, probed in shown:
                self._adopt_one(advisory, probed or sample)
            if self.found == found:
                return found != before

    def _adopt_one(self, advisory: Advisory, answers: Sequence[Seen]) -> None:
        for seen in itertools.filterfalse(self._gives, answers):
            clue = self._prober.clue(self.found, seen, others=())
            deviations = on_its_tokens(advisory, clue) if advisory.tokens else stated(advisory, clue.twins.sound.design)
            fitting = (one for one in deviations if one.bears_on(seen.case.operation) and clue.fits(one))
            if deviation := next(fitting, None):
                self.found += (deviation,)
                self.clues[deviation] = seen.case
                self._settled[seen.case] = seen.answer

    def _gives(self, seen: Seen) -> bool:
        """Tell whether the twin predicts this answer. With no twins, tell whether the answer is right."""
        if self._prober.twins is None:
            return is_right(self._prober.reference, *seen)
        if len(seen.case.given) <= SHORT:
            return self._prober.twins.twin(self.found).gives(*seen)
        if (self.found, seen.case) not in self._long_results:
            self._long_results[self.found, seen.case] = self._prober.twins.twin(self.found).gives(*seen)
        return self._long_results[self.found, seen.case]

    def _broken(self) -> list[Seen]:
        """List the right answers that the twin mispredicts because of its deviations."""
        twins = self._prober.twins
        parted = (seen for seen in map(Seen._make, self._settled.items()) if self.found and not self._gives(seen))
        return [seen for seen in parted if twins and twins.sound.gives(*seen)]

    def _retract(self) -> set[Deviation]:
        """Remove the deviations that break a right answer, and return them. Kept ones go to `overreaching` instead."""
        retracted: set[Deviation] = set()
        for seen in sorted(self._broken(), key=lambda seen: rank(seen.case)):
            while self._prober.twins and not self._gives(seen):
                guilty = set(responsible(self._prober.twins, self.found, seen.case) or self.found)
                if guilty.issubset(self._kept):
                    self.overreaching |= guilty
                    break
                guilty.difference_update(self._kept)
                self._counterexamples[seen.case] = seen.answer
                self.found = tuple(one for one in self.found if one not in guilty)
                retracted |= guilty
        return retracted

    def _mispredicted(self) -> list[Seen]:
        """List the runtime's answers to short inputs that the twin does not give, the smallest input first."""
        short = (seen for seen in map(Seen._make, self._wrong.items()) if len(seen.case.given) <= SHORT)
        missed = list(itertools.filterfalse(self._gives, short))
        if not self.overreaching:
            missed += self._broken()
        return sorted(missed, key=lambda seen: rank(seen.case))

    def _mispredicted_long(self, wanted: Callable[[Seen], bool]) -> Iterator[Seen]:
        """Yield the wrong answers to long inputs that the twin does not give, lazily since each is slow to predict."""
        long = (seen for seen in map(Seen._make, self._wrong.items()) if len(seen.case.given) > SHORT)
        return itertools.filterfalse(self._gives, sorted(filter(wanted, long), key=lambda seen: len(seen.case.given)))

    def _pick(self) -> Seen | None:
        """Return the next mispredicted answer to explore, or None if none is left or the budget is spent."""
        if self._picks >= _MAX_PICKS or self._failures >= _MAX_FAILURES:
            return None
        self._picks += 1
        hypothesis = self.hypothesis

        def is_new(seen: Seen) -> bool:
            return seen.case not in self._skipped and not hypothesis.has_core(seen.case)

        if left := list(filter(is_new, self._mispredicted())):
            # The smallest may all have one cause that cannot be found, so after a failure others get their turn.
            return left[_scattered_index(self._failures, len(left))]
        return next(self._mispredicted_long(is_new), None)

    def _rejections(self, seen: Seen) -> tuple[bool, bool]:
        """Tell whether the runtime rejects the input, and whether the model does. Shrinking keeps both."""
        twins = self._prober.twins if seen.case.operation == "chat" else None
        return type(seen.answer) is Failure, bool(twins and type(twins.sound.answer(seen.case)) is Failure)

    def _explore(self, pick: Seen) -> None:
        """Shrink a mispredicted answer and look for its deviation, or else record it as unsteady or unexplained."""
        self.has_explored = True
        prober = self._prober
        hypothesis = self.hypothesis
        rejections = self._rejections(pick)

        def differs(case: Case) -> bool:
            """Tell whether twin and runtime differ on it, other than by containing an unexplained core."""
            answers = [] if hypothesis.has_core(case) else prober.answers([case])
            return any(not self._gives(seen) and self._rejections(seen) == rejections for seen in answers)

        repeats = same(prober.runtimes.ask([pick.case])[0], pick.answer)
        case = shrink(pick.case, differs, prober.check.passes) if repeats else pick.case
        core = Seen(case, prober.runtimes.ask([case])[0])
        if not repeats or not same(prober.runtimes.ask_afresh([case])[0], core.answer):
            self._failures += 1
            self._skipped.add(pick.case)
            if pick.case in self._wrong and not (self.unsteady and self.unsteady.after):
                self._trace_unsteady(pick)
        elif not self._explain(core, pick):
            self._failures += 1
            self._wrong[case] = core.answer
            if case.operation == "chat":  # It is shrunk inside its parts, so it does not hold its own core.
                self._skipped.add(pick.case)
            self.unexplained.append(case)

    def _trace_unsteady(self, pick: Seen) -> None:
        """Look for earlier inputs that cause an answer that did not repeat, and update `unsteady`."""
        runtimes = self._prober.runtimes
        runtimes.forget()
        if self.unsteady is None or self._failures <= _MAX_FAILURES_TO_RETRACE:
            alike = filter(self._prober.is_fair, self._prober.check.variations(pick.case, self._prober.reference))
            traced = trace(pick, [*self._prober.asked_before(pick), *alike], runtimes.ask_afresh)
            if not same(traced.alone, pick.answer) or not all(
                same(answer, pick.answer) for answer in runtimes.ask_afresh([pick.case] * _REPEATS)
            ):
                self.unsteady = traced if traced.after or self.unsteady is None else self.unsteady

    def _trials(self, core: Seen, pick: Seen, missed: Sequence[Seen], twin: Twin) -> Trials:
        """Gather the answers on which to score candidates: the core, its variations, and a sample of the rest."""
        prober = self._prober
        varied = prober.answers(prober.check.variations(core.case, prober.reference))
        others = [*map(Seen._make, self._counterexamples.items()), pick, *_spread(missed, _MISSED_TRIALS)]
        others += _spread(self._short_answers(), _OTHER_TRIALS)
        short = [seen for seen in others if len(seen.case.given) <= SHORT]
        # Long inputs are slow, and only help with a fault that needs a sizeable input.
        longest = _MAX_LENGTH_RATIO * len(core.case.given) if len(core.case.given) >= _SIZEABLE else 0
        long = [seen for seen in others if SHORT < len(seen.case.given) <= longest][:_LONG_TRIALS]
        long += itertools.islice(self._mispredicted_long(lambda seen: len(seen.case.given) <= longest), _LONG_TRIALS)
        return Trials(twin, map(Seen._make, dict([core, *varied, *short, *long]).items()), dict(varied))

    def _is_allowed(self, deviation: Deviation) -> bool:
        """Tell whether a deviation may be added: it is not banned, nor one narrow deviation too many of its kind."""
        if deviation in self._banned:
            return False
        if not deviation.is_narrow:
            return True
        alike = sum(one.is_narrow and one.kind == deviation.kind and one not in self._kept for one in self.found)
        return alike < _MAX_NARROW.get(deviation.kind, _MAX_OTHER_NARROW)

    def _explain(self, core: Seen, pick: Seen) -> bool:
        """Add the deviations that best explain `core`, perhaps replacing an earlier one. Return whether any did."""
        twins = self._prober.twins
        if twins is None:
            return False
        missed = self._mispredicted()
        trials = self._trials(core, pick, missed, twins.twin(self.found))
        others = [*self._counterexamples, *(seen.case for seen in missed)]
        # If none can be added, one that was found earlier may be only nearly right.
        doubted = [one for one in responsible(twins, self.found, core.case) if one not in self._kept]
        for left_out in (None, *doubted):
            base = tuple(one for one in self.found if one != left_out)
            clue = self._prober.clue(base, core, others)
            if best := best_candidate(clue, trials, self._seeds, self._is_allowed):
                self.found = (*base, *best.deviations)
                self.clues |= dict.fromkeys(best.deviations, core.case)
                self._settled[core.case] = core.answer
                self._merge(best.deviations[-1], core, pick, missed)
                return True
        return False

    def _merge(self, new: Deviation, core: Seen, pick: Seen, missed: Sequence[Seen]) -> None:
        """Replace the new deviation and an earlier one with a single wider one, if they are parts of one fault."""
        for earlier in (one for one in self.found if one != new and one in self.clues):
            base = tuple(one for one in self.found if one not in (earlier, new))
            its = Seen(self.clues[earlier], self._settled[self.clues[earlier]])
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
        """List every known answer of the runtime, right or wrong, to an input no longer than `SHORT`."""
        return [Seen(*pair) for pair in (self._settled | self._wrong).items() if len(pair[0].given) <= SHORT]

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
            if all(rest.gives(*seen) for seen in (Seen(self.clues[one], self._settled[self.clues[one]]), *given)):
                self.found = tuple(other for other in self.found if other != one)
