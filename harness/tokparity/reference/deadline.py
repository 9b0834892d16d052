"""A bound on Hugging Face's time. Its native code cannot be interrupted, so the process that asks must end."""

import signal
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from typing import Any

from tokparity.core.cases import ITEMS_PER_TIMEOUT
from tokparity.core.notation import show

_GRACE_SECONDS = 3
"""A question has this much more time, since a view prepares itself at its first."""
_WAITING = 5
"""The limit is on CPU time, which a busy machine does not stretch. Code that only waits has this many times as long."""
_SHOWN = 200


@dataclass
class Deadline:
    """A limit on each question to the reference. Overrunning it kills this process, so a parent must watch."""

    seconds: float
    note: Callable[[str], None]
    """Tells the parent what the reference is being asked, or "" once it has answered."""
    one_by_one: bool = False

    def ask(self, call: Callable[[Sequence[Any]], list[Any]], inputs: Sequence[Sized]) -> list[Any]:
        if self.one_by_one and len(inputs) != 1:
            return [answer for one in inputs for answer in self.ask(call, [one])]
        seconds = self.seconds * max(max(map(len, inputs), default=0) / ITEMS_PER_TIMEOUT, 1) + _GRACE_SECONDS
        self.note(show(inputs[0], _SHOWN) if self.one_by_one else "a batch")
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.setitimer(signal.ITIMER_REAL, _WAITING * seconds)
        try:
            return call(inputs)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
            self.note("")
