"""Both sides as a worker has them, and what spreads work over workers."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from tokparity.reference import Reference
from tokparity.runtimes.client import Client
from tokparity.vocab import Vocab

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Sides:
    """The reference, and a runtime that is started when it is first needed, since predicting does without it."""

    def __init__(self, reference: Reference, vocab: Vocab, start: Callable[[], Client]) -> None:
        self.reference, self.vocab, self._start = reference, vocab, start
        self._client: Client | None = None
        self._lock = threading.Lock()

    @property
    def client(self) -> Client:
        with self._lock:
            self._client = self._client or self._start()
            return self._client

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None


class Workers(Protocol):
    """Runs a function over items, in this process or in several."""

    def map(
        self, work: Callable[[Sides, Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield the result for each item in order, taking few items ahead."""


class ThisProcess:
    """`Workers` that do all the work in the calling process."""

    def __init__(self, sides: Sides) -> None:
        self._sides = sides

    def map(
        self, work: Callable[[Sides, Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield `work`'s result for each item in order, and close the runtime at the end."""
        try:
            yield from (work(self._sides, shared, item) for item in items)
        finally:
            self._sides.close()
