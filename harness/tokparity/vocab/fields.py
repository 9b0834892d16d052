"""GGUF's typed values."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any


class Kind(IntEnum):
    UINT8 = 0
    INT8 = 1
    UINT16 = 2
    INT16 = 3
    UINT32 = 4
    INT32 = 5
    FLOAT32 = 6
    BOOL = 7
    STRING = 8
    ARRAY = 9
    UINT64 = 10
    INT64 = 11
    FLOAT64 = 12


STRUCT_CODES = dict(zip(Kind, "BbHhIif?  Qqd", strict=True))


@dataclass(frozen=True)
class Unread:
    """The value of an array of strings for a reader that only counts them, and copies the field's `packed` bytes."""

    count: int

    def __len__(self) -> int:
        return self.count


@dataclass(frozen=True)
class Field:
    """A typed value. Arrays are tuples, but `bytes` for 8-bit items; an array in an array is a Field.

    Strings keep bytes that are not UTF-8 as surrogate escapes.
    """

    kind: Kind
    value: Any
    item_kind: Kind | None = None

    @cached_property
    def packed(self) -> dict[str, bytes]:
        """This keeps the value's bytes for each byte order, once they have been read or made."""
        return {}

    @property
    def type_name(self) -> str:
        return (self.kind.name if self.item_kind is None else f"array of {self.item_kind.name}").lower()
