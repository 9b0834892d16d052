"""What workers do with the run's batches: test the twin on every answer, and give each difference its causes."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokparity.blame.experiments import in_our_tokenizer, views_agreeing
from tokparity.blame.suspects import Suspects
from tokparity.blame.table import Evidence, blames
from tokparity.causes.cause import LONG, MAX_PINS, Cause, Pins, Signature, features_of, pin, shows, signature
from tokparity.causes.tally import Key, Row
from tokparity.checks.registry import ASKING
from tokparity.observe.record import sample_of, seen_at, unpack
from tokparity.observe.sides import Sides
from tokparity.reference import Reference
from tokparity.report.cases import Answer, Case, Origin, Seen, is_death
from tokparity.report.results import Failure
from tokparity.shrink.shrinker import rank
from tokparity.twin import Deviation, Twins
from tokparity.twin.kinds.wrong_key import WrongKey

_START = 4000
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


def mispredicted(sides: Sides, shared: tuple[Twins, Theory], data: bytes) -> tuple[list[Seen], list[Seen]]:
    """Samples of the wrong answers that the twin does not give, and of the right ones that it breaks."""
    (twins, theory), batch = shared, unpack(data)
    twin, missed, broken = twins.twin(theory.found), [], []
    for place in range(len(batch.inputs)) if theory.found else batch.wrong:
        case, answer = seen_at(batch, place)
        if place in batch.wrong:
            if not (is_death(answer) or (theory.found and twin.gives(case, answer)) or theory.has_core(case)):
                missed.append(place)
        elif not twin.gives(case, answer) and twins.sound.gives(case, answer):
            broken.append(place)
    return sample_of(batch, missed), sample_of(batch, broken)


def responsible(twins: Twins, found: Sequence[Deviation], case: Case) -> list[Deviation]:
    """Those without which the twin answers otherwise. Where two would each do, those that alone make it wrong."""
    possible = [one for one in found if case.operation == "chat" or one.may_touch(case, twins.twin(found).normalize)]
    if len(possible) == 1:
        return possible if twins.twin(found).answer(case) != twins.sound.answer(case) else []
    # A long input nearly always shows a cause in its first lines, which spares running all of it.
    tried = [case._replace(given=case.given[:_START]), case] if len(case.given) > _START else [case]
    needed: list[Deviation] = []
    for one_case in tried:
        whole = twins.twin(found).answer(one_case)
        for one in possible:
            if one not in needed and twins.twin(other for other in found if other != one).answer(one_case) != whole:
                needed.append(one)
    return needed or [one for one in possible if twins.twin([one]).answer(case) != twins.sound.answer(case)]


def _predicted_causes(suspects: Suspects, theory: Theory, wrong: Wrong) -> tuple[list[Cause], bool]:
    """Those that twins show, and whether they account for the very answer."""
    twins, (case, expected, answer) = suspects.twins, wrong
    if twins is None:
        return [], False
    faults: list[Cause] = [fault for fault in suspects.wrong_keys if suspects.spoils(fault, case, expected)]
    if not theory.found or not twins.twin(theory.found).gives(case, answer):
        return faults, False
    if all(isinstance(one, WrongKey) for one in theory.found):
        return faults, bool(faults)
    others = [one for one in responsible(twins, theory.found, case) if not isinstance(one, WrongKey)]
    return [*faults, *others], bool(faults or others)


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


def causes_of(account: Account, reference: Reference, wrongs: Sequence[Wrong]) -> list[frozenset[Cause]]:
    """At least one for each. None of them is a crash."""
    if account.suspects is None:
        return [frozenset({signature(check=w.case.operation, blame="unknown", unclassified=True)}) for w in wrongs]
    found = [_predicted_causes(account.suspects, account.theories[wrong.case.operation], wrong) for wrong in wrongs]
    rest = [at for at, (_, explained) in enumerate(found) if not explained]
    agreeing = views_agreeing(reference, [Seen(wrongs[at].case, wrongs[at].answer) for at in rest])
    for place, at in enumerate(rest):
        view = next((name for name, agrees in agreeing.items() if agrees.get(place)), None)
        if cause := _unexplained(account, wrongs[at], view):
            found[at][0].append(cause)
    return [frozenset(causes) for causes, _ in found]


class Attributed(NamedTuple):
    rows: dict[Key, Row]
    span: int
    check: str
    origin: Origin
    deaths: list[Seen]


def attribute(sides: Sides, account: Account, data: bytes) -> Attributed:
    batch = unpack(data)
    check, deaths, wrongs = ASKING[batch.check], [], []
    for place, (expected, _) in batch.wrong.items():
        case, answer = seen_at(batch, place)
        if is_death(answer):
            deaths.append(Seen(case, answer))
        else:
            wrongs.append(Wrong(case, expected, answer))
    alike: dict[frozenset[Cause], list[int]] = {}
    for place, causes in enumerate(causes_of(account, sides.reference, wrongs)):
        alike.setdefault(causes, []).append(place)
    rows = {}
    for causes, places in alike.items():
        shortest = min(len(wrongs[place].case.given) for place in places)
        candidates = (wrongs[place] for place in places if len(wrongs[place].case.given) == shortest)
        smallest = check.difference(*min(candidates, key=lambda wrong: rank(wrong.case)))
        printed = heapq.nsmallest(account.max_errors, places, key=lambda place: len(wrongs[place].case.given))
        first = [(place, check.difference(*wrongs[place])) for place in printed]
        row = rows[Key(smallest.check, check.name, causes, batch.origin)] = Row(len(places), smallest, first)
        spread = (wrongs[place] for place in places[:: len(places) // _SAMPLED + 1])
        row.sample = [check.difference(*wrong) for wrong in spread if len(wrong.case.given) < LONG]
        if any("unexplained" in features_of(cause) for cause in causes):
            row.pins = [pin(wrongs[place].case, wrongs[place].answer) for place in places[:MAX_PINS]]
    return Attributed(rows, len(wrongs), check.name, batch.origin, deaths)
