"""Write GGUF metadata: new files with the `gguf` package, and exact copies of other people's by hand."""

import struct
from collections.abc import Mapping
from pathlib import Path

from tokparity.cache import atomic_path
from tokparity.vocab.header import STRUCT_CODES, Field, Kind

ALIGNMENT = 32


def write_new(path: Path, architecture: str, fields: Mapping[str, Field]) -> None:
    """Write a GGUF without tensors."""
    import gguf

    with atomic_path(path) as scratch:
        writer = gguf.GGUFWriter(scratch, architecture)
        try:
            for key, field in fields.items():
                item_kind = None if field.item_kind is None else gguf.GGUFValueType(field.item_kind)
                writer.add_key_value(key, field.value, gguf.GGUFValueType(field.kind), item_kind)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        finally:
            writer.close()


# The `gguf` package cannot write an empty array, a nested one with its types, or one key alone.
def write_copy(path: Path, fields: Mapping[str, Field]) -> None:
    """Write exactly these fields as a little-endian GGUF without tensors."""
    data = pack_start(3, 0, len(fields)) + b"".join(pack_field(key, field) for key, field in fields.items())
    with atomic_path(path) as scratch:
        scratch.write_bytes(data + bytes(-len(data) % ALIGNMENT))


def pack_start(version: int, tensor_count: int, key_count: int, order: str = "<") -> bytes:
    return b"GGUF" + struct.pack(order + "IQQ", version, tensor_count, key_count)


def pack_field(key: str, field: Field, order: str = "<") -> bytes:
    return _pack_strings((key,), order) + struct.pack(order + "I", field.kind) + _pack_value(field, order)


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
