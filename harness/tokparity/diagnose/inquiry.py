"""The stage that explains: find and test each operation's deviations, then count each difference under its causes."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tokparity.checks.check import Stored
from tokparity.checks.readers import Runtimes
from tokparity.checks.recording import Record
from tokparity.checks.registry import ASKING, OPERATIONS, ask, case_of, judge
from tokparity.checks.sides import Workers
from tokparity.core.cases import Case, Origin, Seen, is_death, is_unasked
from tokparity.core.differences import Difference
from tokparity.core.shrinker import rank
from tokparity.diagnose.cause import LONG, Cause, Prior, Signature, pin, signature
from tokparity.diagnose.crashes import Crashes
from tokparity.diagnose.examples import smaller_examples
from tokparity.diagnose.prediction import (
    Account,
    Attributed,
    Tested,
    Theory,
    Wrong,
    attribute,
    causes_of,
    put_to_the_test,
)
from tokparity.diagnose.search import SHORT, Lab, Search
from tokparity.diagnose.suspects import Suspects
from tokparity.diagnose.tally import Tally, smallest
from tokparity.diagnose.twin import Deviation
from tokparity.diagnose.twin.deviation import KeyDeviation
from tokparity.diagnose.twin.kinds.wrong_key import WrongKey
from tokparity.diagnose.unsteady import Unsteady
from tokparity.reference import Facts, Reference
from tokparity.vocab.data import type_name

_ROUNDS = 5
_GRAFT_TRIALS = 30


class Shown(NamedTuple):
    difference: Difference
    causes: frozenset[Cause]


@dataclass
class Explanation:
    tally: Tally
    theories: dict[str, Theory] = field(default_factory=dict)
    examples: dict[Cause, dict[str, Difference]] = field(default_factory=dict)
    """The best for each operation that a cause touches."""
    replays: dict[Case, Shown | None] = field(default_factory=dict)
    """For each example of a known difference that could be asked. None if it is right now."""
    unsteady: dict[str, Unsteady] = field(default_factory=dict)
    overreaching: set[Deviation] = field(default_factory=set)
    digests: dict[Signature, str] = field(default_factory=dict)
    """Of all the differences of a cause that lies in keys or pieces."""


def _stored_cause(stored: Stored, facts: Facts) -> Signature:
    difference = stored.difference
    if stored.key:
        since = stored.origin.since if stored.origin.since > 1 else None
        return signature(check=difference.check, blame="file", key=stored.key, since=since)
    if stored.features:
        return signature(**{"check": difference.found_by, "blame": "implementation", **dict(stored.features)})
    token = type_name(facts.types[difference.token_id or 0])
    return signature(check=difference.check, blame="implementation", token=token)


def count_stored(stored: Iterable[Stored], facts: Facts, max_errors: int) -> Explanation:
    tally, chains = Tally(max_errors), dict[Signature, bytes]()
    for (cause, origin, *_), group in itertools.groupby(
        stored, lambda one: (_stored_cause(one, facts), one.origin, one.difference.check, one.difference.found_by)
    ):
        differences = [one.difference for one in group]
        tally.add_alike(differences, [cause], origin)
        for d in differences:
            chains[cause] = hashlib.sha256(
                chains.get(cause, b"") + ascii((d.token_id, d.expected, d.result)).encode()
            ).digest()
    return Explanation(tally, digests={cause: chain.hex()[:12] for cause, chain in chains.items()})


def count_only(
    stored: Iterable[Stored], facts: Facts, record: Record, workers: Workers, max_errors: int
) -> Explanation:
    """With no question to either side."""
    counted = count_stored(stored, facts, max_errors)

    def unclassified(death: Seen) -> Signature:
        return signature(check=death.answer.kind, blame="unknown", unclassified=True)

    counting = partial(workers.map, attribute, Account(None, max_errors=max_errors))
    _count(counted.tally, record.through(counting, OPERATIONS, only_wrong=True), unclassified)
    return counted


def _count(tally: Tally, batches: Iterable[Attributed], cause_of: Callable[[Seen], Signature]) -> None:
    for rows, span, check, origin, deaths in batches:
        tally.merge(rows, span)
        for death in deaths:
            difference = ASKING[check].difference(death.case, None, death.answer)
            tally.add(difference, [cause_of(death)], origin, [pin(*death)])


@dataclass
class Inquiry:
    reference: Reference
    suspects: Suspects
    runtimes: Runtimes
    record: Record
    workers: Workers
    prior: Prior
    progress: Callable[[str], None]
    max_errors: int
    _counts: dict[tuple[str, Theory], Tally] = field(default_factory=dict)
    """Those that were made while a theory was tested."""

    def explain(self, stored: Iterable[Stored]) -> Explanation:
        found = count_stored(stored, self.reference.facts, self.max_errors)
        pinned = self._replayed()
        searches: dict[str, Search | None] = {}
        for operation in OPERATIONS:
            earlier = [one for search in searches.values() if search for one in search.found]
            searches[operation] = self._prove(operation, pinned, earlier)
        found.theories = {operation: search.theory if search else Theory() for operation, search in searches.items()}
        account = Account(self.suspects, found.theories, self.prior.pins, self.max_errors)
        crashes = Crashes(
            self.runtimes, "implementation" if self.suspects.twins or self.suspects.on_file else "unknown"
        )
        self.progress("counting each cause")
        left = []
        for operation, theory in found.theories.items():
            if count := self._counts.get((operation, theory)):
                found.tally.merge(count.rows, count.span)
            else:
                left.append(operation)
        counting = partial(self.workers.map, attribute, account)
        _count(found.tally, self.record.through(counting, left, only_wrong=True), crashes.cause_of)

        found.replays = self._shown(account, crashes, pinned)
        for shown in filter(None, found.replays.values()):
            if unseen := shown.causes.difference(found.tally.causes):
                found.tally.add(shown.difference, unseen, Origin())
        shown_by = [Shown(row.smallest, key.causes) for key, row in found.tally.rows.items()]
        shown_by += filter(None, self._shown(account, crashes, dict(core for core, _ in crashes.cores)).values())
        for operation, search in searches.items():
            if search:
                smaller = dict(self._lab(operation).answers(self._smaller(operation, search, found.tally)))
                shown_by += filter(None, self._shown(account, crashes, smaller).values())
                found.overreaching |= search.overreaching
                found.unsteady |= {operation: search.unsteady} if search.unsteady else {}
        found.examples = _best_examples([*shown_by, *filter(None, found.replays.values())])
        return found

    def _lab(self, operation: str) -> Lab:
        return Lab(ASKING[operation], self.reference, self.runtimes, self.suspects.twins, self.record.asked_before)

    def _replayed(self) -> dict[Case, object]:
        cases = filter(None, map(case_of, self.prior.examples))
        fair = [case for case in dict.fromkeys(cases) if self._lab(case.operation).is_fair(case)]
        answers = {case: self.runtimes.ask([case])[0] for case in fair}
        return {case: answer for case, answer in answers.items() if not is_unasked(answer)}

    def _shown(self, account: Account, crashes: Crashes, answers: Mapping[Case, object]) -> dict[Case, Shown | None]:
        differences = dict(zip(answers, judge(self.reference, list(answers), list(answers.values())), strict=True))
        wrongs = [Wrong(c, d.expected, answers[c]) for c, d in differences.items() if d and not is_death(answers[c])]
        causes: dict[Case, frozenset[Cause]] = {}
        for operation in OPERATIONS:
            alike = [wrong for wrong in wrongs if wrong.case.operation == operation]
            for its, places in causes_of(account, self.reference, alike).items():
                causes |= {alike[at].case: its for at in places}
        return {
            case: Shown(d, causes.get(case) or frozenset({crashes.cause_of(Seen(case, answers[case]))})) if d else None
            for case, d in differences.items()
        }

    def _prove(self, operation: str, pinned: Mapping[Case, object], earlier: Sequence[Deviation]) -> Search | None:
        """`earlier` were proven in other operations."""
        replayed = [Seen(*pair) for pair in pinned.items() if pair[0].operation == operation and not is_death(pair[1])]
        judged = dict(
            zip(
                dict(replayed),
                judge(self.reference, [s.case for s in replayed], [s.answer for s in replayed]),
                strict=True,
            )
        )
        wrong = [seen for seen in replayed if judged[seen.case]]
        recorded = [seen for seen in self.record.wrong if seen.case.operation == operation]
        on_the_way = self._on_the_way(operation)
        if not (wrong or on_the_way) and not self.record.differs(operation):
            return None
        self.progress(f"finding the causes in {operation}")
        known = {one: example for one, example in self.prior.deviations.items() if one.bears_on(operation)}
        still = {case: now.result for case, now in judged.items() if now}
        kept = [
            one for one, example in known.items() if still.get(case_of(example) or Case("", ""), ...) == example.result
        ]
        keyed = [fault for fault in self.suspects.wrong_keys if fault.bears_on(operation)]
        faults = [fault for fault in keyed if self._is_read(fault, [*wrong, *recorded, *on_the_way])]
        ignored = [one for one in self.suspects.ignored if one.bears_on(operation)]
        inherited = [one for one in earlier if one.bears_on(operation) and not isinstance(one, KeyDeviation)]
        search = Search(self._lab(operation), [*faults, *ignored, *known, *inherited], kept)
        right = [seen for seen in self.record.right if seen.case.operation == operation]
        if faults:  # They mostly explain everything, and the test below takes the long inputs on all cores.
            recorded = [seen for seen in recorded if len(seen.case.given) <= SHORT]
        wrong += recorded + on_the_way
        search.learn(wrong, [*right, *(seen for seen in replayed if not judged[seen.case])])
        rounds, tested = 0, None
        while self.suspects.twins and search.found != tested:
            rounds, tested = rounds + 1, search.found
            self.progress(f"testing the causes in {operation}")
            missed, broken = self._test(operation, search.theory)
            if missed or broken:
                search.learn(missed, broken, exploring=rounds < _ROUNDS)
        return search

    def _test(self, operation: str, theory: Theory) -> tuple[list[Seen], list[Seen]]:
        """Samples of what its twin misses and breaks. While there is none, the differences are counted as well."""
        account = Account(self.suspects, {operation: theory}, self.prior.pins, self.max_errors)
        missed, broken = list[Seen](), list[Seen]()
        count: Tally | None = Tally(self.max_errors)

        def testing(batches: Iterable[bytes]) -> Iterator[Tested]:
            return self.workers.map(put_to_the_test, account, ((data, count is not None) for data in batches))

        for tested in self.record.through(testing, [operation], only_wrong=False):
            missed += tested.missed
            broken += tested.broken
            # The causes of crashes are told once, by the runtime, so those wait for the theory to be final.
            if missed or broken or (tested.attributed and tested.attributed.deaths):
                count = None
            if count and tested.attributed:
                count.merge(tested.attributed.rows, tested.attributed.span)
        if count:
            self._counts[operation, theory] = count
        return missed, broken

    def _on_the_way(self, operation: str) -> list[Seen]:
        """Where a wrong answer of another operation is built on one of this, such as a chat's on its prompt's."""
        if operation != "encode" or operation not in self.runtimes.under_test.greeting.answers:
            return []
        texts = (ASKING[seen.case.operation].as_text(seen.case, self.reference) for seen in self.record.wrong)
        seen = self._lab(operation).answers(filter(None, texts))
        differences = judge(self.reference, [one.case for one in seen], [one.answer for one in seen])
        return [one for one, difference in zip(seen, differences, strict=True) if difference]

    def _is_read(self, fault: WrongKey, wrong: Sequence[Seen]) -> bool:
        """False if the runtime gives the same wrong answers with our values for these keys."""
        assert self.suspects.twins is not None
        twins, background = self.suspects.twins, self.suspects.background
        having, without = twins.twin((*background, fault)), twins.twin(background)
        short = (seen for seen in wrong if len(seen.case.given) < LONG)
        touched = [seen for seen in short if having.answer(seen.case) != without.answer(seen.case)]
        touched = touched[:: len(touched) // _GRAFT_TRIALS + 1]
        mended = self.runtimes.other(None, self.suspects.mended(fault.keys)) if touched else None
        return mended is None or ask(mended, [seen.case for seen in touched]) != [seen.answer for seen in touched]

    def _smaller(self, operation: str, search: Search, tally: Tally) -> Iterable[Case]:
        yield from search.unexplained
        for cause in tally.causes:
            rows = [
                row
                for key, row in tally.of([cause])
                if key.check in ASKING and ASKING[key.check].operation == operation
            ]
            if isinstance(cause, Deviation) and rows and (seen := case_of(smallest(row.smallest for row in rows))):
                pinned = case_of(self.prior.deviations[cause]) if cause in self.prior.deviations else None
                shrunk = search.clues.get(cause, pinned if pinned and pinned.operation == operation else None)
                yield from smaller_examples(self._lab(operation), self.suspects, search.found, cause, seen, shrunk)


def _best_examples(shown: Iterable[Shown]) -> dict[Cause, dict[str, Difference]]:
    """The smallest, though a short one that has no other cause goes before all."""
    asked = [(case, one) for one in shown if (case := case_of(one.difference))]
    asked.sort(key=lambda pair: (len(pair[1].causes) > 1 or len(pair[0].given) >= LONG, rank(pair[0])))
    best: dict[Cause, dict[str, Difference]] = {}
    for case, (difference, causes) in asked:
        for cause in causes:
            best.setdefault(cause, {}).setdefault(case.operation, difference)
    return best
