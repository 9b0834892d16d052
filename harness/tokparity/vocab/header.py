"""Read the metadata of a GGUF, and nothing after it.

`gguf.GGUFReader` is not used: it takes many seconds on a large vocabulary, needs the whole
file on disk, rejects tensor types newer than itself and believes every count that it reads.
"""

import struct
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from tokparity.core.errors import DamagedError, TokparityError
from tokparity.vocab import keys
from tokparity.vocab.fields import STRUCT_CODES, Field, Kind, Unread
from tokparity.vocab.walk import Fetch, Walk

_KEY_COUNT_AT = 16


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


def read_header(path: Path, unread: Collection[str] = ()) -> Header:
    """Read a file's metadata. The strings of the keys in `unread` may be left as `Unread`, which saves most time."""
    try:
        with path.open("rb") as file:
            return parse_header(file_fetch(file), str(path), unread)
    except OSError as error:
        raise TokparityError(f"cannot read {path}: {error.strerror}. Check the path.") from error


class Glance(NamedTuple):
    """What the start of a file tells of its model, which is enough to put the files of one model in a row."""

    name: bytes = b""
    size: int = 0
    """How many tokens it has."""


def glance_at(path: Path) -> Glance:
    with suppress(OSError, TokparityError), path.open("rb") as file:
        walk = Walk(file_fetch(file), str(path), "<", _KEY_COUNT_AT)
        return Glance(*walk.glance(walk.number("Q"), b"general.name", keys.TOKENS.encode()))
    return Glance()


def parse_header(fetch: Fetch, name: str, unread: Collection[str] = ()) -> Header:
    start = fetch(0, 4096)
    if start[:4] != b"GGUF":
        why, way_out = _why_not_gguf(start)
        raise DamagedError(f"{name} {why}", way_out)
    order = ">" if start[4:6] == b"\0\0" else "<"
    walk = Walk(fetch, name, order, 4)
    version = walk.number("I")
    if version not in (2, 3):
        raise TokparityError(
            f"{name} is GGUF version {version}; versions 2 and 3 can be read. Convert the model again."
        )
    tensor_count, key_count, first_key = walk.number("Q"), walk.number("Q"), walk.at
    ends = walk.over_keys(key_count)
    data = walk.since(0)
    values = _Values(data, order, first_key)
    fields: dict[str, Field] = {}
    spans = {}
    for end in ends:
        begin = values.at
        (key,) = values.strings(1)
        if key in fields:
            walk.damaged(f"it has the key {key[:100]!r} twice")
        kind, start_of_value = values.kind(), values.at
        if kind is Kind.ARRAY and values.kind() is Kind.STRING:
            fields[key], values.at = _strings(data[start_of_value:end], order, key in unread and order == "<"), end
        else:
            values.at = start_of_value
            fields[key] = values.field(kind)
        spans[key] = (begin, values.at)
    return Header(version, order, tensor_count, fields, spans, values.at)


@lru_cache(maxsize=4)
def _strings(packed: bytes, order: str, is_unread: bool) -> Field:
    """Read an array of strings. The quantisations of a model, which are read in a row, have the same."""
    count = struct.unpack_from(order + "IQ", packed)[1]
    field = Field(Kind.ARRAY, Unread(count), Kind.STRING) if is_unread else _Values(packed, order, 0).field(Kind.ARRAY)
    field.packed[order] = packed
    return field


def tensor_descriptions(fetch: Fetch, name: str, header: Header) -> bytes:
    """Return the bytes between the metadata and the padding before the tensors' data."""
    walk = Walk(fetch, name, header.byte_order, header.end)
    for _ in walk.over_tensors(header.tensor_count):
        pass
    return walk.since(header.end)


def file_fetch(file: BinaryIO) -> Fetch:
    def fetch(offset: int, length: int) -> bytes:
        file.seek(offset)
        return file.read(length)

    return fetch


def _why_not_gguf(start: bytes) -> tuple[str, str]:
    if not start:
        return "is empty", "Download or convert it again."
    if start.startswith(b"version https://git-lfs"):
        return f"is a Git LFS pointer ({len(start)} bytes), not the model", "Run `git lfs pull`."
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "is a web page, not a GGUF", "Download the file itself (on the hub, /resolve/ and not /blob/)."
    if start[:4] in (b"lmgg", b"fmgg", b"tjgg", b"algg"):
        return "is in the old GGML format, which GGUF replaced", "Convert the model again."
    return f"is not a GGUF: it starts with {start[:8]!r}", "Pass a .gguf file."


class _Values:
    """This decodes the values of metadata whose bounds a `Walk` has checked."""

    def __init__(self, data: bytes, order: str, at: int) -> None:
        self._data, self._order, self.at = data, order, at

    def _numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        layout = struct.Struct(f"{self._order}{count}{code}")
        self.at += layout.size
        return layout.unpack_from(self._data, self.at - layout.size)

    def kind(self) -> Kind:
        return Kind(*self._numbers("I"))

    def strings(self, count: int) -> tuple[str, ...]:
        length_at, data, at = struct.Struct(self._order + "Q").unpack_from, self._data, self.at
        found = []
        for _ in range(count):
            start = at + 8
            at = start + length_at(data, at)[0]
            found.append(data[start:at].decode("utf-8", "surrogateescape"))
        self.at = at
        return tuple(found)

    def field(self, kind: Kind) -> Field:
        if kind is not Kind.ARRAY:
            return Field(kind, (self.strings(1) if kind is Kind.STRING else self._numbers(STRUCT_CODES[kind]))[0])
        item, (count,) = self.kind(), self._numbers("Q")
        if item is Kind.STRING:
            return Field(kind, self.strings(count), item)
        if item is Kind.ARRAY:
            return Field(kind, tuple(self.field(item) for _ in range(count)), item)
        if item in (Kind.UINT8, Kind.INT8):
            return Field(kind, self._numbers("s", count)[0], item)
        return Field(kind, self._numbers(STRUCT_CODES[item], count), item)
