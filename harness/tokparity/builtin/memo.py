"""A bounded cache that is a dict: `functools.lru_cache` cannot serve `str.translate`, and a hit costs twice as much."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_MAX_ENTRIES = 100_000
_MAX_KEY_LENGTH = 200


class Memo(dict[Key, Value]):
    def __init__(self, compute: Callable[[Key], Value]) -> None:
        self._compute = compute

    def __missing__(self, key: Key) -> Value:
        value = self._compute(key)
        if len(self) >= _MAX_ENTRIES:
            self.clear()
        if not isinstance(key, str) or len(key) <= _MAX_KEY_LENGTH:
            self[key] = value
        return value
