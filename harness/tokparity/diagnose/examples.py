"""Find the smallest input that shows a deviation, by shrinking on twins and not on the runtime.

A twin is the built-in tokenizer with some deviations (small edits), and the `sound` twin has none. `is_fair` says that
both the reference and the runtime can be asked a case.
"""

import itertools
from collections.abc import Iterator, Sequence

from tokparity.core.answers import Failure
from tokparity.core.cases import Case
from tokparity.core.shrinker import rank, shrink
from tokparity.diagnose.key_twins import KeyTwins
from tokparity.diagnose.search import Prober
from tokparity.diagnose.signature import LONG
from tokparity.diagnose.twin import Deviation
from tokparity.diagnose.twin.kinds.wrong_key import WrongKey


def smaller_examples(
    prober: Prober,
    key_twins: KeyTwins,
    found: Sequence[Deviation],
    deviation: Deviation,
    seen: Case,
    shrunk: Case | None,
) -> Iterator[Case]:
    """Yield up to two small inputs that show `deviation`: the smallest, and one that no other of `found` affects.

    Shrinking starts from the run's input `seen`, or from `shrunk`, the input on which the deviation was found.
    """
    assert prober.twins is not None
    twins = prober.twins
    if shrunk and len(shrunk.given) >= LONG:
        yield shrunk
        return
    beside = key_twins.background if isinstance(deviation, WrongKey) else [one for one in found if one != deviation]
    having, without = twins.twin((*beside, deviation)), twins.twin(beside)

    def has_right_ids(case: Case) -> bool:
        return type(twins.sound.answer(case)) is not Failure

    def shows_it(case: Case) -> bool:
        """Tell whether the deviation changes the answer to a wrong one, on an input the model accepts if `seen` is."""
        if not prober.is_fair(case) or (answer := having.answer(case)) == without.answer(case):
            return False
        return bool(answer != twins.sound.answer(case)) and (has_right_ids(case) or not has_right_ids(seen))

    def shows_it_alone(case: Case) -> bool:
        return shows_it(case) and twins.twin(found).answer(case) == twins.twin([deviation]).answer(case)

    for start in sorted(filter(shows_it, filter(None, (seen, shrunk))), key=rank)[:1]:
        smallest = shrink(start, shows_it, prober.check.passes)
        yield smallest
        if len(smallest.given) < LONG and not shows_it_alone(smallest):
            alone = filter(shows_it_alone, (*prober.check.variations(smallest, prober.reference), seen))
            yield from (shrink(case, shows_it_alone, prober.check.passes) for case in itertools.islice(alone, 1))
