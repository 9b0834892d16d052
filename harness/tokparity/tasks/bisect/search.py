"""The search itself: a pure function over yes, no and unknown."""

import itertools
from collections.abc import Callable


def first_new(old: int, new: int, is_old: Callable[[int], bool | None]) -> tuple[int, int]:
    """The last step known to be old, and the first known not to be. All between them are untestable.

    `is_old` gives None for a step that cannot be tested.
    """
    untestable: set[int] = set()
    while candidates := [step for step in range(old + 1, new) if step not in untestable]:
        # Broken steps come in runs, so the middle of the longest untried stretch is the best bet.
        edges = [old, *sorted(step for step in untestable if old < step < new), new]
        low, high = max(itertools.pairwise(edges), key=lambda pair: pair[1] - pair[0])
        step = min(candidates, key=lambda step: abs(2 * step - low - high))
        answer = is_old(step)
        if answer is None:
            untestable.add(step)
        elif answer:
            old = step
        else:
            new = step
    return old, new
