"""Find the smallest input that shows a deviation, by shrinking on twins and not on the runtime."""

import itertools
from collections.abc import Iterator, Sequence

from tokparity.core.answers import Failure
from tokparity.core.cases import Case
from tokparity.core.shrinker import rank, shrink
from tokparity.diagnose.search import Lab
from tokparity.diagnose.signature import LONG
from tokparity.diagnose.suspects import Suspects
from tokparity.diagnose.twin import Deviation
from tokparity.diagnose.twin.kinds.wrong_key import WrongKey


def smaller_examples(
    lab: Lab, suspects: Suspects, found: Sequence[Deviation], deviation: Deviation, seen: Case, shrunk: Case | None
) -> Iterator[Case]:
    """Yield small examples, starting from the run's input `seen` or from `shrunk`, the deviation's clue."""
    assert lab.twins is not None
    twins = lab.twins
    if shrunk and len(shrunk.given) >= LONG:
        yield shrunk
        return
    beside = suspects.background if isinstance(deviation, WrongKey) else [one for one in found if one != deviation]
    having, without = twins.twin((*beside, deviation)), twins.twin(beside)

    def has_right_ids(case: Case) -> bool:
        return type(twins.sound.answer(case)) is not Failure

    def shows_it(case: Case) -> bool:
        if not lab.is_fair(case) or (answer := having.answer(case)) == without.answer(case):
            return False
        return bool(answer != twins.sound.answer(case)) and (has_right_ids(case) or not has_right_ids(seen))

    def shows_it_alone(case: Case) -> bool:
        return shows_it(case) and twins.twin(found).answer(case) == twins.twin([deviation]).answer(case)

    for start in sorted(filter(shows_it, filter(None, (seen, shrunk))), key=rank)[:1]:
        smallest = shrink(start, shows_it, lab.check.passes)
        yield smallest
        if len(smallest.given) < LONG and not shows_it_alone(smallest):
            alone = filter(shows_it_alone, (*lab.check.variations(smallest, lab.reference), seen))
            yield from (shrink(case, shows_it_alone, lab.check.passes) for case in itertools.islice(alone, 1))
