"""Tell which of a twin's deviations are responsible for each of its wrong answers."""

import itertools
from collections import Counter
from collections.abc import Sequence
from functools import cache

from tokparity.core.cases import Answer, Case
from tokparity.diagnose.twin import Deviation, Twin, Twins

_START = 4000


def _parting(twin: Twin, cases: Sequence[Case], answers: Sequence[Answer], places: Sequence[int]) -> set[int]:
    own = twin.answers([cases[at] for at in places]) if places else []
    return {at for at, answer in zip(places, own, strict=True) if answer != answers[at]}


def responsible_at(
    twins: Twins, found: Sequence[Deviation], cases: Sequence[Case], predicted: Sequence[Answer], places: Sequence[int]
) -> dict[Deviation, set[int]]:
    """Map each deviation to those of `places` at which the twin would not give `predicted` without it.

    Where either of two would do, a place counts for each that alone makes the answer wrong.
    """
    whole = twins.twin(found)
    normalize = cache(whole.normalize)
    touched = {
        one: [at for at in places if cases[at].operation == "chat" or one.may_touch(cases[at], normalize)]
        for one in found
    }
    rivals = Counter(itertools.chain.from_iterable(touched.values()))
    shared = {one: [at for at in its if rivals[at] > 1] for one, its in touched.items()}
    # A long input nearly always shows a cause in its first lines, which spares running all of it.
    starts, of_starts = list(cases), list(predicted)
    long = {at for its in shared.values() for at in its if len(cases[at].given) > _START}
    for at in long:
        starts[at] = cases[at]._replace(given=cases[at].given[:_START])
        of_starts[at] = whole.answer(starts[at])
    needed = {}
    for one, its in touched.items():
        needed[one] = _parting(twins.sound, cases, predicted, [at for at in its if rivals[at] == 1])
        if shared[one]:
            rest = twins.twin(other for other in found if other != one)
            needed[one] |= _parting(rest, starts, of_starts, shared[one])
            needed[one] |= _parting(rest, cases, predicted, sorted(long.intersection(shared[one]) - needed[one]))
    settled = set[int]().union(*needed.values())
    for one, its in shared.items():
        left = (at for at in its if at not in settled)
        needed[one] |= {at for at in left if twins.twin([one]).answer(cases[at]) != twins.sound.answer(cases[at])}
    return needed


def responsible(twins: Twins, found: Sequence[Deviation], case: Case) -> list[Deviation]:
    needed = responsible_at(twins, found, [case], [twins.twin(found).answer(case)], [0])
    return [one for one, places in needed.items() if places]
