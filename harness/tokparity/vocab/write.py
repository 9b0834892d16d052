"""Write GGUF metadata.

The `gguf` package is not used: it takes seconds for a large vocabulary, and cannot write an empty array, a nested one
with its types, or one key alone.
"""

import os
import struct
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path

from tokparity.core.atomic import atomic_path
from tokparity.vocab.fields import STRUCT_CODES, Field, Kind
from tokparity.vocab.header import Header

ALIGNMENT = 32


def write_new(path: Path, architecture: str, fields: Mapping[str, Field]) -> Header:
    """Write a GGUF without tensors, unless the file holds those very bytes already, and return its header."""
    fields = {"general.architecture": Field(Kind.STRING, architecture), **fields}
    data = _packed(fields)
    try:
        is_written = path.stat().st_size == len(data) and path.read_bytes() == data
    except OSError:
        is_written = False
    if is_written:
        with suppress(OSError):
            os.utime(path)  # For make.
    else:
        with atomic_path(path) as scratch:
            scratch.write_bytes(data)
    ends = list(accumulate(map(len, map(pack_field, fields, fields.values())), initial=len(pack_start(3, 0, 0))))
    return Header(3, "<", 0, fields, dict(zip(fields, pairwise(ends), strict=True)), ends[-1])


def write_copy(path: Path, fields: Mapping[str, Field]) -> None:
    """Write exactly these fields as a little-endian GGUF without tensors."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(_packed(fields))


def _packed(fields: Mapping[str, Field]) -> bytes:
    data = pack_start(3, 0, len(fields)) + b"".join(map(pack_field, fields, fields.values()))
    return data + bytes(-len(data) % ALIGNMENT)


def pack_start(version: int, tensor_count: int, key_count: int, order: str = "<") -> bytes:
    return b"GGUF" + struct.pack(order + "IQQ", version, tensor_count, key_count)


def pack_field(key: str, field: Field, order: str = "<") -> bytes:
    if order not in field.packed:
        field.packed[order] = _pack_value(field, order)
    return _pack_strings((key,), order) + struct.pack(order + "I", field.kind) + field.packed[order]


def _pack_strings(texts: tuple[str, ...], order: str) -> bytes:
    length = struct.Struct(order + "Q").pack
    encoded = (text.encode("utf-8", "surrogateescape") for text in texts)
    return b"".join([length(len(raw)) + raw for raw in encoded])


def _pack_value(field: Field, order: str) -> bytes:
    if field.kind is Kind.STRING:
        return _pack_strings((field.value,), order)
    if field.item_kind is None:
        return struct.pack(order + STRUCT_CODES[field.kind], field.value)
    start = struct.pack(order + "IQ", field.item_kind, len(field.value))
    if isinstance(field.value, bytes):
        return start + field.value
    if field.item_kind is Kind.STRING:
        return start + _pack_strings(field.value, order)
    if field.item_kind is Kind.ARRAY:
        return start + b"".join(_pack_value(item, order) for item in field.value)
    return start + struct.pack(f"{order}{len(field.value)}{STRUCT_CODES[field.item_kind]}", *field.value)
