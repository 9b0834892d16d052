"""A bounded cache that is a dict: `functools.lru_cache` cannot serve `str.translate`, and a hit costs twice as much."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_MAX_ENTRIES = 100_000
_SHORT_KEY = 200


def _by_length(key: object) -> int:
    return len(key) // 10 if isinstance(key, str) and len(key) > _SHORT_KEY else 1


class Memo(dict[Key, Value]):
    def __init__(self, compute: Callable[[Key], Value], weigh: Callable[[Key], int] = _by_length) -> None:
        """`weigh` tells how many small entries a key counts for."""
        self._compute, self._weigh, self._weight = compute, weigh, 0

    def __missing__(self, key: Key) -> Value:
        value, weight = self._compute(key), self._weigh(key)
        if self._weight + weight > _MAX_ENTRIES:
            self.clear()
            self._weight = 0
        self[key] = value
        self._weight += weight
        return value
