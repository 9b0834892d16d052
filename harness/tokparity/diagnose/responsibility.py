"""Tell which of a twin's deviations are responsible for each of its wrong answers.

A twin is the built-in tokenizer with some deviations (small edits), and the `sound` twin has none. A place is an index
in `cases`. `Parting` tells, without running them, on which inputs two twins may differ.
"""

from collections.abc import Callable, Sequence

from tokparity.core.cases import Answer, Case
from tokparity.diagnose.twin import Deviation, Twin, Twins
from tokparity.diagnose.twin.parting import Parting

_PREFIX_LENGTH = 4000


def _parting_from(twin: Twin, cases: Sequence[Case], places: Sequence[int]) -> Callable[[Twin], list[int]]:
    """Return a function that lists those of `places` (indices in `cases`) where another twin may differ."""
    parting = Parting.of_cases(twin, [cases[at] for at in places])
    return lambda other: [places[at] for at in parting.places(other)]


def _unlike(twin: Twin, cases: Sequence[Case], answers: Sequence[Answer], places: Sequence[int]) -> set[int]:
    """Return those of `places` (indices in `cases`) at which the twin's answer is not the one in `answers`."""
    own = twin.answers([cases[at] for at in places]) if places else []
    return {at for at, answer in zip(places, own, strict=True) if answer != answers[at]}


def _needed_at(
    twins: Twins,
    found: Sequence[Deviation],
    some: Sequence[Deviation],
    cases: Sequence[Case],
    predicted: Sequence[Answer],
    places: Sequence[int],
) -> dict[Deviation, set[int]]:
    """Map `some` of the deviations `found` to the `places` at which the twin would not give `predicted` without it."""
    whole = twins.twin(found)
    # A long input nearly always shows a cause in its first lines, which spares running all of it.
    prefixes, prefix_answers = list(cases), list(predicted)
    long = [at for at in places if len(cases[at].given) > _PREFIX_LENGTH and cases[at].operation != "chat"]
    for at in long:
        prefixes[at] = cases[at]._replace(given=cases[at].given[:_PREFIX_LENGTH])
        prefix_answers[at] = whole.answer(prefixes[at])
    in_prefixes = _parting_from(whole, prefixes, places)
    in_full = {at: _parting_from(whole, cases, [at]) for at in long}
    needed = {}
    for one in some:
        rest = twins.twin(other for other in found if other != one)
        needed[one] = _unlike(rest, prefixes, prefix_answers, in_prefixes(rest))
        needed[one] |= _unlike(
            rest, cases, predicted, [at for at in long if at not in needed[one] and in_full[at](rest)]
        )
    return needed


def responsible_at(
    twins: Twins,
    found: Sequence[Deviation],
    some: Sequence[Deviation],
    cases: Sequence[Case],
    predicted: Sequence[Answer],
    places: Sequence[int],
) -> dict[Deviation, set[int]]:
    """Map `some` of the deviations `found` to the `places` at which the twin would not give `predicted` without it.

    Where no single one is needed, since either of two would do, a place counts for each that alone makes it wrong.
    """
    needed = _needed_at(twins, found, some, cases, predicted, places)
    settled = set[int]().union(*needed.values())
    from_sound = _parting_from(twins.sound, cases, [at for at in places if at not in settled])
    acting = {}
    for one in some:
        alone = twins.twin([one])
        acting[one] = {at for at in from_sound(alone) if alone.answer(cases[at]) != twins.sound.answer(cases[at])}
    if open_places := sorted(set[int]().union(*acting.values())):
        others = [one for one in found if one not in some]
        settled.update(*_needed_at(twins, found, others, cases, predicted, open_places).values())
    return {one: needed[one] | (acting[one] - settled) for one in some}


def responsible(twins: Twins, found: Sequence[Deviation], case: Case) -> list[Deviation]:
    """Return the deviations of `found` that are responsible for the twin's answer to one case."""
    needed = responsible_at(twins, found, found, [case], [twins.twin(found).answer(case)], [0])
    return [one for one, places in needed.items() if places]
