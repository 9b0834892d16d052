"""What workers do with the run's batches: test the twin on every answer, and give each difference its causes.

A place is an index into a batch or a list of answers. The sound twin is the one with no deviations.

A tag is a deviation, or a signature of what was observed. A core is a shrunk input that no deviation explains. A pin is
a digest of an input and its answer. A death is a crash or a timeout. An origin says where inputs came from.
`batch.wrong` maps a place to (expected, the runtime's answer), and `batch.places` says where the user's conversations
are stored.
"""

import heapq
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tokparity.checks.recording import sample_of, seen_at, unpack
from tokparity.checks.registry import ASKING
from tokparity.checks.sides import Sides
from tokparity.checks.visit import Batch
from tokparity.core.answers import Failure
from tokparity.core.cases import Answer, Case, Origin, Seen, is_death
from tokparity.core.places import Places
from tokparity.core.shrinker import rank
from tokparity.diagnose.blame import Evidence, blame
from tokparity.diagnose.experiments import in_our_tokenizer, views_agreeing
from tokparity.diagnose.key_twins import KeyTwins
from tokparity.diagnose.responsibility import responsible_at
from tokparity.diagnose.signature import LONG, MAX_PINS, Pins, Signature, Tag, observed, pin, shows
from tokparity.diagnose.spelling import Speller
from tokparity.diagnose.suspects import suspect_of
from tokparity.diagnose.tally import MAX_WEIGHED, Key, Row
from tokparity.diagnose.twin import Deviation, Twin, Twins
from tokparity.diagnose.twin.kinds.wrong_key import WrongKey
from tokparity.diagnose.twin.parting import Parting
from tokparity.reference import Reference

_SAMPLE_SIZE = 10
_BRIEF_LENGTH = 30


class Wrong(NamedTuple):
    """A case with the reference's answer and the runtime's wrong one."""

    case: Case
    expected: Answer
    answer: Answer


@dataclass(frozen=True)
class Hypothesis:
    """What is known of one operation in this runtime."""

    found: tuple[Deviation, ...] = ()
    """The deviations that the runtime is taken to have."""
    cores: tuple[Any, ...] = ()
    """These are shrunk inputs whose answers repeat, and that nothing was found to explain."""
    varies: bool = False
    """An answer was seen not to repeat."""
    unread: tuple[WrongKey, ...] = ()
    """The runtime answers the same with our values for these keys, so none of its answers is their fault."""

    def has_core(self, case: Case) -> bool:
        """Tell whether the input contains one of `cores`, or is as long as a long one."""
        # Every input holds the empty one, so a fault on that would hide all others from the search.
        return any(shows(case.given, core) if core else not case.given for core in self.cores)


@dataclass(frozen=True)
class Tagger:
    """All that a worker needs to tag differences. Without `key_twins`, they are only counted."""

    key_twins: KeyTwins | None
    hypotheses: Mapping[str, Hypothesis] = field(default_factory=dict)
    pins: Mapping[Signature, Pins] = field(default_factory=dict)
    """The answers that the baseline accepts under each unexplained signature."""
    max_errors: int = 0


def _places_to_check(twins: Twins, twin: Twin, batch: Batch) -> list[int]:
    """List the places at which the twin may miss a wrong answer, or break a right one that its deviations touch."""
    operation = ASKING[batch.check].operation
    inputs, answers = batch.inputs, batch.answers
    right = [at for at in range(len(inputs)) if at not in batch.wrong] if batch.wrong else range(len(inputs))
    given = [inputs[at] for at in right] if batch.wrong and operation == "encode" else inputs
    # These are the indexes in `given` at which the twin may answer otherwise than the sound one.
    touched = Parting(twins.sound, operation, given, itertools.repeat(batch.options.parse_special)).places(twin)
    if len(touched) == len(inputs):
        return twin.doubted(operation, inputs, answers)
    some = sorted({*batch.wrong, *(touched if given is inputs else map(right.__getitem__, touched))})
    return [some[at] for at in twin.doubted(operation, [inputs[at] for at in some], [answers[at] for at in some])]


def _mispredicted(
    twins: Twins, hypothesis: Hypothesis, batch: Batch, only_brief: bool = False
) -> tuple[list[Seen], list[Seen]]:
    """Return samples of the batch's wrong answers that the twin misses, and of the right ones that it breaks.

    With `only_brief`, only wrong answers to brief inputs are looked at.
    """
    twin = twins.twin(hypothesis.found)
    missed, broken = [], []
    places: Iterable[int] = batch.wrong
    if only_brief:
        places = [at for at in batch.wrong if len(batch.inputs[at]) <= _BRIEF_LENGTH]
    elif hypothesis.found:
        places = _places_to_check(twins, twin, batch)
    for place in places:
        case, answer = seen_at(batch, place)
        if place in batch.wrong:
            if not (is_death(answer) or (hypothesis.found and twin.gives(case, answer)) or hypothesis.has_core(case)):
                missed.append(place)
        elif not twin.gives(case, answer) and twins.sound.gives(case, answer):
            broken.append(place)
    return sample_of(batch, missed), sample_of(batch, broken)


def _predicted(
    key_twins: KeyTwins, hypothesis: Hypothesis, wrongs: Sequence[Wrong]
) -> tuple[dict[Tag, set[int]], set[int]]:
    """Return the places in `wrongs` that each deviation affects, and the set of places that are fully explained."""
    twins = key_twins.twins
    if twins is None:
        return {}, set()
    twin = twins.twin(hypothesis.found)
    cases, expected, answers = zip(*wrongs, strict=True)
    shown: dict[Tag, set[int]] = {
        fault: key_twins.spoiled(fault, cases, expected, twin)
        for fault in key_twins.wrong_keys
        if fault not in hypothesis.unread
    }
    if not hypothesis.found:
        return shown, set()
    predicted = twin.answers(cases)
    doubted = (at for at, own in enumerate(predicted) if own != answers[at] or type(own) is Failure)
    missed = {at for at in doubted if not twin.gives(cases[at], answers[at])}
    given = [at for at in range(len(cases)) if at not in missed]
    if of_the_runtime := [one for one in hypothesis.found if not isinstance(one, WrongKey)]:
        shown.update(responsible_at(twins, hypothesis.found, of_the_runtime, cases, predicted, given).items())
    return shown, set[int]().union(*shown.values()) - missed


def _unexplained(tagger: Tagger, wrong: Wrong, view: str | None, origin: Origin) -> Signature | None:
    """Return the signature for a wrong answer that no twin predicts, or None if it is the file's fault alone.

    `view` names another view of the model that gives the same answer, if one does.

    Its blame is "implementation" if answers vary, "reference" if there is a `view`, and else follows from what the
    built-in tokenizer answers. It is marked `new` if the baseline has this signature but not this answer.
    """
    assert tagger.key_twins is not None
    case = wrong.case
    hypothesis = tagger.hypotheses[case.operation]
    if hypothesis.varies and not hypothesis.has_core(case):
        return Signature(check=case.operation, blame=blame(Evidence(repeats=False)), varies=True)
    evidence = Evidence(view=view) if view else in_our_tokenizer(tagger.key_twins, *wrong)
    unread = {key for fault in hypothesis.unread for key in fault.keys}
    if evidence.curing_keys and unread.issuperset(evidence.curing_keys):
        evidence = replace(evidence, runtime_is_cured=False)
    who = blame(evidence)
    if who == "file":
        return None
    shown = [core for core in hypothesis.cores if shows(case.given, core)]
    long = bool(shown) and min(map(len, shown)) >= LONG
    error = type(wrong.answer) is Failure
    tag = Signature(check=case.operation, blame=who, view=view or "", long=long, error=error, unexplained=True)
    return replace(tag, new=tag in tagger.pins and not tagger.pins[tag].cover(case, wrong.answer, origin.is_weighed))


def unclassified(kind: str) -> Signature:
    """Return the signature, with the blame "unknown", for differences of this kind whose cause was not looked for."""
    return Signature(check=kind, blame=blame(Evidence()), unclassified=True)


def tags_of(
    tagger: Tagger, reference: Reference, wrongs: Sequence[Wrong], origin: Origin = Origin()
) -> dict[frozenset[Tag], list[int]]:
    """Group the places of one operation's wrong answers, none of them a crash, by their tags."""
    if not wrongs:
        return {}
    operation = wrongs[0].case.operation
    if tagger.key_twins is None:
        return {frozenset({unclassified(operation)}): list(range(len(wrongs)))}
    shown, explained = _predicted(tagger.key_twins, tagger.hypotheses[operation], wrongs)
    rest = [at for at in range(len(wrongs)) if at not in explained]
    agreeing = views_agreeing(reference, [Seen(wrongs[at].case, wrongs[at].answer) for at in rest])
    twins = tagger.key_twins.twins
    speller = None
    if rest and twins and operation == "encode":
        speller = Speller(twins.twin(tagger.hypotheses[operation].found))
    for place, at in enumerate(rest):
        view = next((name for name, agrees in agreeing.items() if agrees.get(place)), None)
        if tag := _unexplained(tagger, wrongs[at], view, origin):
            if speller and tag.unexplained and not tag.long:
                tag = replace(tag, suspect=suspect_of(speller, wrongs[at].case, wrongs[at].answer))
            shown.setdefault(tag, set()).add(at)
    alike = {frozenset[Tag](): set(range(len(wrongs)))}
    for one, its in shown.items():  # Split each group into the places that have this tag and those that do not.
        parted = (((tags | {one}, places & its), (tags, places - its)) for tags, places in alike.items())
        alike = {tags: places for pair in parted for tags, places in pair if places}
    return {tags: sorted(alike[tags]) for tags in sorted(alike, key=lambda tags: min(alike[tags]))}


class Attributed(NamedTuple):
    """One batch's differences, counted by tags. `span` is their number, without the untagged crashes in `deaths`."""

    rows: dict[Key, Row]
    span: int
    check: str
    origin: Origin
    deaths: list[Seen]


class Tested(NamedTuple):
    """Samples of the wrong answers that a twin misses and of the right ones that it breaks, or else the counts."""

    missed: list[Seen]
    broken: list[Seen]
    attributed: Attributed | None
    differences: int


def missed_among_brief(sides: Sides, tagger: Tagger, data: bytes) -> list[Seen]:
    """Sample the wrong answers to brief inputs that the twin does not give."""
    assert tagger.key_twins and tagger.key_twins.twins
    batch = unpack(data)
    hypothesis = tagger.hypotheses[ASKING[batch.check].operation]
    missed, _ = _mispredicted(tagger.key_twins.twins, hypothesis, batch, only_brief=True)
    return missed


def put_to_the_test(sides: Sides, tagger: Tagger, item: tuple[bytes, bool]) -> Tested:
    """Test the twin on `item`, a packed batch and a flag. With the flag, also count a batch that it predicts."""
    assert tagger.key_twins and tagger.key_twins.twins
    data, should_count = item
    batch = unpack(data)
    missed, broken = _mispredicted(tagger.key_twins.twins, tagger.hypotheses[ASKING[batch.check].operation], batch)
    holds = should_count and not missed and not broken
    return Tested(
        missed, broken, _attributed(sides, tagger, batch) if holds and batch.wrong else None, len(batch.wrong)
    )


def attribute(sides: Sides, tagger: Tagger, data: bytes) -> Attributed:
    """Count the differences of a packed batch by their tags."""
    return _attributed(sides, tagger, unpack(data))


def _attributed(sides: Sides, tagger: Tagger, batch: Batch) -> Attributed:
    """Count a batch's differences in one row for each set of tags, with its smallest example and samples."""
    check = ASKING[batch.check]
    inputs, options = batch.inputs, batch.options
    wrongs = [Wrong(check.case(inputs[place], options), *pair) for place, pair in batch.wrong.items()]
    if deaths := [Seen(case, answer) for case, _, answer in wrongs if is_death(answer)]:
        wrongs = [wrong for wrong in wrongs if not is_death(wrong.answer)]
    answered = [at for at, (_, answer) in batch.wrong.items() if not is_death(answer)] if batch.places else []
    rows = {}
    lengths = [len(wrong.case.given) for wrong in wrongs]
    for tags, places in tags_of(tagger, sides.reference, wrongs, batch.origin).items():
        shortest = min(map(lengths.__getitem__, places))
        candidates = (wrongs[place] for place in places if lengths[place] == shortest)
        smallest = check.difference(*min(candidates, key=lambda wrong: rank(wrong.case)))
        printed = heapq.nsmallest(tagger.max_errors, places, key=lengths.__getitem__)
        first = [(place, check.difference(*wrongs[place])) for place in printed]
        row = rows[Key(smallest.check, check.name, tags, batch.origin)] = Row(len(places), smallest, first)
        row.places = Places.of([batch.places[answered[place]] for place in places if answered])
        spread = (wrongs[place] for place in places[:: len(places) // _SAMPLE_SIZE + 1])
        row.sample = [check.difference(*wrong) for wrong in spread if len(wrong.case.given) < LONG]
        if batch.origin.is_weighed and check.is_high:
            row.weighed = [check.difference(*wrongs[place]) for place in places[:MAX_WEIGHED]]
        if any(observed(tag).unexplained for tag in tags):
            row.pins = [pin(wrongs[place].case, wrongs[place].answer) for place in places[:MAX_PINS]]
    return Attributed(rows, len(wrongs), check.name, batch.origin, deaths)
