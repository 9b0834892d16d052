"""Read the metadata of a GGUF, and nothing after it.

`gguf.GGUFReader` is not used: it takes many seconds on a large vocabulary, needs the whole
file on disk, rejects tensor types newer than itself and believes every count that it reads.
"""

import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from tokparity.errors import TokparityError

# Each limit is at least four times the largest in a real file.
MAX_KEYS = 65_536
MAX_STRINGS = 4_000_000
MAX_NUMBERS = 16_000_000
MAX_NESTED_ARRAYS = 65_536
MAX_DEPTH = 8
MAX_BYTES = 256 * 2**20

Fetch = Callable[[int, int], bytes]
"""Returns the bytes at (offset, length); fewer only at the end of the file."""


class Kind(IntEnum):
    """GGUF's value types."""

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
class Field:
    """A typed value. Arrays are tuples, but `bytes` for 8-bit items; an array in an array is a Field.

    Strings keep bytes that are not UTF-8 as surrogate escapes.
    """

    kind: Kind
    value: Any
    item_kind: Kind | None = None

    @property
    def type_name(self) -> str:
        return (self.kind.name if self.item_kind is None else f"array of {self.item_kind.name}").lower()


@dataclass(frozen=True)
class Header:
    version: int
    byte_order: str
    """`<` or `>`, as in `struct`."""
    tensor_count: int
    fields: dict[str, Field]
    spans: dict[str, tuple[int, int]]
    """Where each key and its value lie in the file."""
    end: int
    """Where the tensor descriptions start."""

    def get(self, key: str) -> Any:
        return self.fields[key].value if key in self.fields else None


def read_header(path: Path) -> Header:
    try:
        with path.open("rb") as file:
            return parse_header(file_fetch(file), str(path), os.fstat(file.fileno()).st_size)
    except OSError as error:
        raise TokparityError(f"cannot read {path}: {error.strerror}. Check the path.") from error


def parse_header(fetch: Fetch, name: str, size: int | None = None) -> Header:
    return _Parser(fetch, name, size).header()


def tensor_descriptions(fetch: Fetch, name: str, size: int, header: Header) -> bytes:
    """The bytes between the metadata and the padding before the tensors' data. Their types are not looked at."""
    parser = _Parser(fetch, name, size)
    parser.order, parser.at = header.byte_order, header.end
    parser.spend("strings", header.tensor_count)
    for _ in range(header.tensor_count):
        parser.strings(1)
        dimensions = parser.number("I")
        parser.take(8 * dimensions + 4 + 8)
    return bytes(parser.data[header.end : parser.at])


def file_fetch(file: BinaryIO) -> Fetch:
    def fetch(offset: int, length: int) -> bytes:
        file.seek(offset)
        return file.read(length)

    return fetch


def _why_not_gguf(start: bytes, size: int | None) -> str:
    if not start:
        return "is empty. Download or convert it again."
    if start.startswith(b"version https://git-lfs"):
        return f"is a Git LFS pointer ({size or len(start)} bytes), not the model. Run `git lfs pull`."
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "is a web page, not a GGUF. Download the file itself (on the hub, /resolve/ and not /blob/)."
    if start[:4] in (b"lmgg", b"fmgg", b"tjgg", b"algg"):
        return "is in the old GGML format, which GGUF replaced. Convert the model again."
    return f"is not a GGUF: it starts with {start[:8]!r}. Pass a .gguf file."


class _Parser:
    def __init__(self, fetch: Fetch, name: str, size: int | None) -> None:
        self.fetch, self.name, self.size = fetch, name, size
        self.data = bytearray(fetch(0, 4096))
        self.at = 0
        self.order = "<"
        self.left = {"strings": MAX_STRINGS, "numbers": MAX_NUMBERS, "nested arrays": MAX_NESTED_ARRAYS}

    def header(self) -> Header:
        if self.data[:4] != b"GGUF":
            raise TokparityError(f"{self.name} {_why_not_gguf(bytes(self.data[:256]), self.size)}")
        self.order = ">" if self.data[4:6] == b"\0\0" else "<"
        self.at = 4
        version = self.number("I")
        if version not in (2, 3):
            raise TokparityError(
                f"{self.name} is GGUF version {version}; versions 2 and 3 can be read. Convert the model again."
            )
        tensor_count, key_count = self.number("Q"), self.number("Q")
        if key_count > MAX_KEYS:
            self.damaged(f"it claims {key_count:,} keys, and the limit is {MAX_KEYS:,}")
        fields: dict[str, Field] = {}
        spans = {}
        for _ in range(key_count):
            start = self.at
            (key,) = self.strings(1)
            if key in fields:
                self.damaged(f"it has the key {key[:100]!r} twice")
            fields[key] = self.field(self.kind(), 0)
            spans[key] = (start, self.at)
        return Header(version, self.order, tensor_count, fields, spans, self.at)

    def damaged(self, why: str) -> NoReturn:
        raise TokparityError(f"{self.name} is damaged: {why} (at byte {self.at:,}). Download or convert it again.")

    def need(self, end: int) -> None:
        if end <= len(self.data):
            return
        if end > MAX_BYTES:
            self.damaged(f"it claims {end:,} bytes of metadata, and the limit is {MAX_BYTES:,}")
        if self.size is None or end <= self.size:
            # Growing by half keeps a remote read to few requests and under twice the header.
            have = len(self.data)
            self.data += self.fetch(have, max(end - have, have // 2))
        if end > len(self.data):
            self.damaged("it is cut short inside its metadata")

    def spend(self, what: str, count: int) -> None:
        self.left[what] -= count
        if self.left[what] < 0:
            self.damaged(f"an array of {count:,} items takes it past the limit for {what}")

    def take(self, length: int) -> bytes:
        self.need(self.at + length)
        self.at += length
        return bytes(self.data[self.at - length : self.at])

    def number(self, code: str) -> Any:
        return struct.unpack(self.order + code, self.take(struct.calcsize(self.order + code)))[0]

    def kind(self) -> Kind:
        code = self.number("I")
        if code not in STRUCT_CODES:
            self.damaged(f"{code} is no value type")
        return Kind(code)

    def strings(self, count: int) -> tuple[str, ...]:
        length_at = struct.Struct(self.order + "Q").unpack_from
        data, at, have = self.data, self.at, len(self.data)
        found = []
        for _ in range(count):
            start = at + 8
            if start > have or (end := start + length_at(data, at)[0]) > have:
                self.at = at
                self.need(start)
                end = start + length_at(data, at)[0]
                self.need(end)
                have = len(data)
            found.append(data[start:end].decode("utf-8", "surrogateescape"))
            at = end
        self.at = at
        return tuple(found)

    def field(self, kind: Kind, depth: int) -> Field:
        if kind is Kind.STRING:
            return Field(kind, self.strings(1)[0])
        if kind is not Kind.ARRAY:
            return Field(kind, self.number(STRUCT_CODES[kind]))
        item, count = self.kind(), self.number("Q")
        if item is Kind.STRING:
            self.spend("strings", count)
            return Field(kind, self.strings(count), item)
        if item is Kind.ARRAY:
            self.spend("nested arrays", count)
            if depth == MAX_DEPTH:
                self.damaged(f"arrays are nested more than {MAX_DEPTH} deep")
            return Field(kind, tuple(self.field(item, depth + 1) for _ in range(count)), item)
        self.spend("numbers", count)
        layout = struct.Struct(f"{self.order}{count}{STRUCT_CODES[item]}")
        raw = self.take(layout.size)
        return Field(kind, raw if item in (Kind.UINT8, Kind.INT8) else layout.unpack(raw), item)
