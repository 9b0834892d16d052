"""What workers do with the run's batches: test the twin on every answer, and give each difference its causes."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokparity.checks.check import Batch
from tokparity.checks.recording import sample_of, seen_at, unpack
from tokparity.checks.registry import ASKING
from tokparity.checks.sides import Sides
from tokparity.core.answers import Failure
from tokparity.core.cases import Answer, Case, Origin, Seen, is_death
from tokparity.core.shrinker import rank
from tokparity.diagnose.blame import Evidence, blames
from tokparity.diagnose.cause import LONG, MAX_PINS, Cause, Pins, Signature, features_of, pin, shows, signature
from tokparity.diagnose.experiments import in_our_tokenizer, views_agreeing
from tokparity.diagnose.responsibility import responsible_at
from tokparity.diagnose.suspects import Suspects
from tokparity.diagnose.tally import Key, Row
from tokparity.diagnose.twin import Deviation, Twins
from tokparity.diagnose.twin.kinds.wrong_key import WrongKey
from tokparity.reference import Reference

_SAMPLED = 10


class Wrong(NamedTuple):
    case: Case
    expected: Answer
    answer: Answer


@dataclass(frozen=True)
class Theory:
    """What is known of one operation in this runtime."""

    found: tuple[Deviation, ...] = ()
    cores: tuple[Any, ...] = ()
    """Shrunk inputs whose answers repeat, and that nothing was found to explain."""
    varies: bool = False
    """Whether an answer was seen not to repeat."""

    def has_core(self, case: Case) -> bool:
        return any(shows(case.given, core) for core in self.cores)


@dataclass(frozen=True)
class Account:
    suspects: Suspects | None
    """None if differences are only to be counted."""
    theories: Mapping[str, Theory] = field(default_factory=dict)
    pins: Mapping[Signature, Pins] = field(default_factory=dict)
    max_errors: int = 0


def _mispredicted(twins: Twins, theory: Theory, batch: Batch) -> tuple[list[Seen], list[Seen]]:
    twin, missed, broken = twins.twin(theory.found), [], []
    places: Iterable[int] = batch.wrong
    if theory.found:
        places = twin.doubted(ASKING[batch.check].operation, batch.inputs, batch.answers)
    for place in places:
        case, answer = seen_at(batch, place)
        if place in batch.wrong:
            if not (is_death(answer) or (theory.found and twin.gives(case, answer)) or theory.has_core(case)):
                missed.append(place)
        elif not twin.gives(case, answer) and twins.sound.gives(case, answer):
            broken.append(place)
    return sample_of(batch, missed), sample_of(batch, broken)


def _predicted(suspects: Suspects, theory: Theory, wrongs: Sequence[Wrong]) -> tuple[dict[Cause, set[int]], set[int]]:
    """For one operation: the places at which twins show each cause, and those at which they give the very answer."""
    twins = suspects.twins
    if twins is None:
        return {}, set()
    shown: dict[Cause, set[int]] = {
        fault: {at for at, wrong in enumerate(wrongs) if suspects.spoils(fault, wrong.case, wrong.expected)}
        for fault in suspects.wrong_keys
    }
    if not theory.found:
        return shown, set()
    twin, (cases, _, answers) = twins.twin(theory.found), zip(*wrongs, strict=True)
    predicted = twin.answers(cases)
    doubted = (at for at, own in enumerate(predicted) if own != answers[at] or type(own) is Failure)
    missed = {at for at in doubted if not twin.gives(cases[at], answers[at])}
    given = [at for at in range(len(cases)) if at not in missed]
    if not all(isinstance(one, WrongKey) for one in theory.found):
        for one, places in responsible_at(twins, theory.found, cases, predicted, given).items():
            if not isinstance(one, WrongKey):
                shown[one] = places
    return shown, set[int]().union(*shown.values()) - missed


def _unexplained(account: Account, wrong: Wrong, view: str | None) -> Signature | None:
    """None if it is the file's fault alone."""
    assert account.suspects is not None
    case, theory = wrong.case, account.theories[wrong.case.operation]
    if theory.varies and not theory.has_core(case):
        return signature(check=case.operation, blame=blames(Evidence(repeats=False))[0], varies=True)
    blame = blames(Evidence(view=view) if view else in_our_tokenizer(account.suspects, *wrong))[0]
    if blame == "file":
        return None
    shown = [core for core in theory.cores if shows(case.given, core)]
    long, error = bool(shown) and min(map(len, shown)) >= LONG, type(wrong.answer) is Failure
    features = {"check": case.operation, "blame": blame, "view": view, "long": long, "error": error}
    pins = account.pins.get(signature(**features, unexplained=True))
    return signature(**features, unexplained=True, new=pins is not None and not pins.cover(case, wrong.answer))


def causes_of(account: Account, reference: Reference, wrongs: Sequence[Wrong]) -> dict[frozenset[Cause], list[int]]:
    """The places of wrong answers of one operation, by their causes. Each has at least one, and none is a crash."""
    if not wrongs:
        return {}
    operation = wrongs[0].case.operation
    if account.suspects is None:
        unclassified = signature(check=operation, blame="unknown", unclassified=True)
        return {frozenset({unclassified}): list(range(len(wrongs)))}
    shown, explained = _predicted(account.suspects, account.theories[operation], wrongs)
    rest = [at for at in range(len(wrongs)) if at not in explained]
    agreeing = views_agreeing(reference, [Seen(wrongs[at].case, wrongs[at].answer) for at in rest])
    for place, at in enumerate(rest):
        view = next((name for name, agrees in agreeing.items() if agrees.get(place)), None)
        if cause := _unexplained(account, wrongs[at], view):
            shown.setdefault(cause, set()).add(at)
    alike = {frozenset[Cause](): set(range(len(wrongs)))}
    for one, its in shown.items():
        parted = (((causes | {one}, places & its), (causes, places - its)) for causes, places in alike.items())
        alike = {causes: places for pair in parted for causes, places in pair if places}
    return {causes: sorted(alike[causes]) for causes in sorted(alike, key=lambda causes: min(alike[causes]))}


class Attributed(NamedTuple):
    rows: dict[Key, Row]
    span: int
    check: str
    origin: Origin
    deaths: list[Seen]


class Tested(NamedTuple):
    missed: list[Seen]
    """A sample of the wrong answers that the twin does not give."""
    broken: list[Seen]
    """A sample of the right ones that it breaks."""
    attributed: Attributed | None


def put_to_the_test(sides: Sides, account: Account, item: tuple[bytes, bool]) -> Tested:
    """With the flag, a batch that the twin predicts is attributed too, while the twin's answers are at hand."""
    assert account.suspects and account.suspects.twins
    batch, hopeful = unpack(item[0]), item[1]
    missed, broken = _mispredicted(account.suspects.twins, account.theories[ASKING[batch.check].operation], batch)
    holds = hopeful and not missed and not broken
    return Tested(missed, broken, _attributed(sides, account, batch) if holds and batch.wrong else None)


def attribute(sides: Sides, account: Account, data: bytes) -> Attributed:
    return _attributed(sides, account, unpack(data))


def _attributed(sides: Sides, account: Account, batch: Batch) -> Attributed:
    check, inputs, options = ASKING[batch.check], batch.inputs, batch.options
    wrongs = [Wrong(check.case(inputs[place], options), *pair) for place, pair in batch.wrong.items()]
    if deaths := [Seen(case, answer) for case, _, answer in wrongs if is_death(answer)]:
        wrongs = [wrong for wrong in wrongs if not is_death(wrong.answer)]
    rows, lengths = {}, [len(wrong.case.given) for wrong in wrongs]
    for causes, places in causes_of(account, sides.reference, wrongs).items():
        shortest = min(map(lengths.__getitem__, places))
        candidates = (wrongs[place] for place in places if lengths[place] == shortest)
        smallest = check.difference(*min(candidates, key=lambda wrong: rank(wrong.case)))
        printed = heapq.nsmallest(account.max_errors, places, key=lengths.__getitem__)
        first = [(place, check.difference(*wrongs[place])) for place in printed]
        row = rows[Key(smallest.check, check.name, causes, batch.origin)] = Row(len(places), smallest, first)
        spread = (wrongs[place] for place in places[:: len(places) // _SAMPLED + 1])
        row.sample = [check.difference(*wrong) for wrong in spread if len(wrong.case.given) < LONG]
        if any("unexplained" in features_of(cause) for cause in causes):
            row.pins = [pin(wrongs[place].case, wrongs[place].answer) for place in places[:MAX_PINS]]
    return Attributed(rows, len(wrongs), check.name, batch.origin, deaths)
