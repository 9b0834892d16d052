"""Shrink an input that kills the implementation.

The length at which a stack overflows varies from run to run, so a long input shrinks only along
1, 2, 5, 10, 20, 50 and so on.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tokparity.diagnose.encode_features import LONG, char_class
from tokparity.diagnose.probe import Probe, Symptom, ids_of, signature
from tokparity.report.results import Difference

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


def _shrink(probe: Probe, crash: Difference) -> Difference:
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


class CrashSymptoms:
    """Remembers its cores, because each try that kills costs a restart."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._cores: list[Difference] = []

    def __call__(self, crash: Difference) -> Symptom | None:
        """None for one that does not happen again, which no experiment can blame."""
        core = next((core for core in list(self._cores) if _explains(core, crash)), None)
        if core is None:
            core = _shrink(self._probe, crash)
            if core is crash and not any(d and d.check == crash.check for d in self._probe.again([crash])):
                return None
            self._cores.append(core)
        operation = "decode" if core.text is None else "encode"
        return Symptom(core, signature(check=core.check, signal=core.signal, operation=operation, input=_trigger(core)))


def _explains(core: Difference, crash: Difference) -> bool:
    if (core.check, core.signal, core.parse_special) != (crash.check, crash.signal, crash.parse_special):
        return False
    if core.text is None or crash.text is None:
        return core.text == crash.text and set(ids_of(core)) <= set(ids_of(crash))
    return core.text in crash.text


def _trigger(core: Difference) -> str:
    if core.text is None:
        return "long" if len(ids_of(core)) >= LONG else str(ids_of(core))
    if len(core.text) < LONG:
        return core.text
    return "long " + char_class(Counter(core.text).most_common(1)[0][0], finely=False)
