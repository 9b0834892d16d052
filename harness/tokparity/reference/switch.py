"""A lock for a flag that is set on a tokenizer, not passed to its calls."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Switch:
    """A flag that many threads may hold in one position. It is turned only while none does, and rests at on."""

    def __init__(self, turn: Callable[[bool], None]) -> None:
        self._turn, self._on, self._holders = turn, True, 0
        self._released, self._queue = threading.Condition(), threading.Lock()

    @contextmanager
    def held(self, on: bool) -> Iterator[None]:
        # A thread that waits for the other position keeps later ones out, or it might wait for ever.
        with self._queue, self._released:
            self._released.wait_for(lambda: not self._holders or self._on == on)
            if not self._holders:
                self._turn(on)
            self._on = on
            self._holders += 1
        try:
            yield
        finally:
            with self._released:
                self._holders -= 1
                self._released.notify()
                if not self._holders and not on:
                    self._turn(True)
