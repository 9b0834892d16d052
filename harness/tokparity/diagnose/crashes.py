"""Shrink an input that kills the implementation.

The length at which a stack overflows varies from run to run, so a long input shrinks only along
1, 2, 5, 10, 20, 50 and so on.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tokparity.diagnose.probe import Probe, ids_of
from tokparity.results import Difference

_EXACT = 20
_MAX_WINDOWS = 12


def _ladder(below: int) -> list[int]:
    return [step * 10**power for power in range(10) for step in (1, 2, 5) if step * 10**power < below]


def _smaller(item: Any) -> Iterator[Any]:
    """The shortest first: an input that passes costs little, and one that kills costs a restart."""
    yield item[:0]
    for length in _ladder(len(item)):
        stride = (
            max(length // 2, 1)
            if length <= _EXACT and len(item) < 2000
            else max(length // 2, len(item) // _MAX_WINDOWS)
        )
        starts = [*range(0, len(item) - length, max(stride, 1)), len(item) - length]
        yield from (item[start : start + length] for start in starts)
    if len(item) <= _EXACT:
        yield from (item[:at] + item[at + 1 :] for at in range(len(item)))


def shrink_crash(probe: Probe, crash: Difference) -> Difference:
    passed: set[object] = set()
    while True:
        is_text = crash.text is not None
        for item in _smaller(crash.text if is_text else ids_of(crash)):
            if (seen := item if is_text else tuple(item)) in passed:
                continue
            (now,) = probe.again([replace(crash, text=item) if is_text else replace(crash, ids=item, token_id=None)])
            if now and now.check == crash.check:
                crash = now
                break
            passed.add(seen)
        else:
            return crash
