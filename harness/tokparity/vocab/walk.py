"""Walk over a GGUF's metadata and keep none of it, so that a file past a limit costs little time and memory."""

import struct
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from tokparity.core.errors import DamagedError
from tokparity.vocab.fields import STRUCT_CODES, Kind

# Each limit is at least four times the largest in a real file.
MAX_KEYS = 65_536
MAX_STRINGS = 4_000_000
MAX_NUMBERS = 16_000_000
MAX_NESTED_ARRAYS = 65_536
MAX_DEPTH = 8
MAX_BYTES = 256 * 2**20

_LEAST_READ, _MOST_READ = 4096, 8 * 2**20

Fetch = Callable[[int, int], bytes]
"""A fetch returns the bytes at (offset, length), and fewer only at the end of the file."""


class Walk:
    def __init__(self, fetch: Fetch, name: str, order: str, at: int) -> None:
        self._fetch, self._name, self._order, self.at = fetch, name, order, at
        self._window, self._window_start = b"", at
        self._left = {"strings": MAX_STRINGS, "numbers": MAX_NUMBERS, "nested arrays": MAX_NESTED_ARRAYS}

    def damaged(self, why: str) -> NoReturn:
        raise DamagedError(f"{self._name} is damaged: {why} (at byte {self.at:,})", "Download or convert it again.")

    def number(self, code: str) -> Any:
        size = struct.calcsize(self._order + code)
        offset = self._bring(size)
        self.at += size
        return struct.unpack_from(self._order + code, self._window, offset)[0]

    def over_keys(self, count: int) -> list[int]:
        """Pass the keys, and return where each one's value ends."""
        if count > MAX_KEYS:
            self.damaged(f"it claims {count:,} keys, and the limit is {MAX_KEYS:,}")
        ends = []
        for _ in range(count):
            self._over_strings(1)
            self._over_value(self._kind(), 0)
            ends.append(self.at)
        return ends

    def glance(self, count: int, name_key: bytes, array_key: bytes) -> tuple[bytes, int]:
        """Pass keys until one array. Return a short string that came before it, and the array's length."""
        name = b""
        for _ in range(min(count, MAX_KEYS)):
            start = self.at
            self._over_strings(1)
            key = self._fetch(start + 8, min(self.at - start - 8, _LEAST_READ))
            kind, start = self._kind(), self.at
            if key == array_key and kind is Kind.ARRAY:
                self._kind()
                return name, int(self.number("Q"))
            self._over_value(kind, 0)
            if key == name_key:
                name = self._fetch(start, min(self.at - start, _LEAST_READ))
        return name, 0

    def over_tensors(self, count: int) -> Iterator[tuple[bytes, list[int], int, int]]:
        """Yield each tensor's name, shape, type and offset."""
        self._spend("strings", count)
        for _ in range(count):
            if (length := self.number("Q")) > _LEAST_READ:
                self.damaged(f"a tensor's name has {length:,} bytes")
            name = self.number(f"{length}s")
            if (dimensions := self.number("I")) > MAX_DEPTH:
                self.damaged(f"a tensor has {dimensions:,} dimensions")
            yield name, [self.number("Q") for _ in range(dimensions)], self.number("I"), self.number("Q")

    def since(self, start: int) -> bytes:
        """Return the bytes from `start` to the present position."""
        if not self._fetch(self.at - 1, 1) or len(data := self._fetch(start, self.at - start)) < self.at - start:
            self.damaged("it is cut short inside its metadata")
        return data

    def _bring(self, length: int) -> int:
        """Make the window hold the next `length` bytes, and return their offset in it."""
        if self.at + length > self._window_start + len(self._window):
            # Growing by half keeps a remote read to few requests and under twice the header.
            self._window = self._fetch(self.at, min(max(self.at // 2, _LEAST_READ), _MOST_READ))
            self._window_start = self.at
            if len(self._window) < length:
                self.damaged("it is cut short inside its metadata")
        return self.at - self._window_start

    def _skip(self, length: int) -> None:
        if self.at + length > MAX_BYTES:
            self.damaged(f"it claims {self.at + length:,} bytes of metadata, and the limit is {MAX_BYTES:,}")
        self.at += length

    def _spend(self, what: str, count: int) -> None:
        self._left[what] -= count
        if self._left[what] < 0:
            self.damaged(f"an array of {count:,} items takes it past the limit for {what}")

    def _kind(self) -> Kind:
        code = self.number("I")
        if code not in STRUCT_CODES:
            self.damaged(f"{code} is no value type")
        return Kind(code)

    def _over_strings(self, count: int) -> None:
        length_at = struct.Struct(self._order + "Q").unpack_from
        while count:
            first = last = offset = self._bring(8)
            window, end = self._window, len(self._window) - 8
            while count and offset <= end:
                last = offset
                offset += 8 + length_at(window, offset)[0]
                count -= 1
            self.at += last - first
            self._skip(offset - last)

    def _over_value(self, kind: Kind, depth: int) -> None:
        item, count = (self._kind(), self.number("Q")) if kind is Kind.ARRAY else (kind, 1)
        if kind is Kind.ARRAY:
            self._spend({Kind.STRING: "strings", Kind.ARRAY: "nested arrays"}.get(item, "numbers"), count)
        if item is Kind.STRING:
            self._over_strings(count)
        elif item is not Kind.ARRAY:
            self._skip(count * struct.calcsize(self._order + STRUCT_CODES[item]))
        elif depth == MAX_DEPTH:
            self.damaged(f"arrays are nested more than {MAX_DEPTH} deep")
        else:
            for _ in range(count):
                self._over_value(item, depth + 1)
