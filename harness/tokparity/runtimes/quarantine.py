"""Bound the cost of a runtime that dies on many inputs, since every death costs a restart.

After a few deaths, the short stretch that causes them is looked for. Inputs that hold it are then
counted as failures without being sent.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from tokparity.core.answers import Failure
from tokparity.core.cases import contains
from tokparity.core.errors import TokparityError
from tokparity.core.pairs import Pair

_FREE_DEATHS = 4
_MAX_DEATHS = 200
_TIMEOUT_WEIGHT = 10
_MAX_STRETCH = 4
_MAX_SEARCHED = 500


class Quarantine:
    def __init__(self) -> None:
        self._stretches: dict[Hashable, list[tuple[Any, Failure]]] = {}
        self._deaths = 0
        self._lock = threading.Lock()
        self.unsent = 0

    def held(self, request: Hashable, inputs: Sequence[Any]) -> dict[int, Failure]:
        found = {
            index: failure
            for stretch, failure in self._stretches.get(request, ())
            for index, item in enumerate(inputs)
            if contains(item, stretch)
        }
        with self._lock:
            self.unsent += len(found)
        return found

    def note(self, request: Hashable, item: Any, failure: Failure, alone: Callable[[Any], Any]) -> None:
        with self._lock:
            self._deaths += _TIMEOUT_WEIGHT if failure.kind == "timeout" else 1
        if self._deaths > _MAX_DEATHS:
            raise TokparityError(
                f"it crashed or hung on too many inputs to go on ({failure.signal or failure.message}). "
                "Repair that first, or choose texts with --suite none."
            )
        if self._deaths <= _FREE_DEATHS or isinstance(item, int | Pair) or len(item) > _MAX_SEARCHED:
            return
        sizes = range(1, _MAX_STRETCH + 1)
        stretches = [item[:0], *(item[at : at + size] for size in sizes for at in range(len(item) - size + 1))]
        filler = "a" if isinstance(item, str) else item[:1]
        for stretch in stretches:
            # One that kills only on its own must not hold back the inputs that merely contain it.
            if isinstance(result := alone(stretch), Failure) and isinstance(alone(filler + stretch + filler), Failure):
                self._stretches.setdefault(request, []).append((stretch, result))
                return
