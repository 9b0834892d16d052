"""Write GGUF metadata: new files with the `gguf` package, and exact copies of other people's by hand."""

import struct
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from tokparity.core.cache import atomic_path
from tokparity.core.errors import TokparityError
from tokparity.vocab.fields import STRUCT_CODES, Field, Kind
from tokparity.vocab.header import Header, read_header

ALIGNMENT = 32


def write_new(path: Path, architecture: str, fields: Mapping[str, Field]) -> None:
    """Write a GGUF without tensors."""
    import gguf

    with atomic_path(path) as scratch, closing(gguf.GGUFWriter(scratch, architecture)) as writer:
        for key, field in fields.items():
            item_kind = None if field.item_kind is None else gguf.GGUFValueType(field.item_kind)
            writer.add_key_value(key, field.value, gguf.GGUFValueType(field.kind), item_kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def header_if_written(path: Path, architecture: str, fields: Mapping[str, Field]) -> Header | None:
    """Return the header of `path`, if it is the file that `write_new` would write."""
    with suppress(TokparityError, OSError):
        if path.is_file():
            header = read_header(path)
            wanted = {"general.architecture": Field(Kind.STRING, architecture), **fields}
            layout = (header.version, header.byte_order, header.tensor_count, path.stat().st_size)
            if layout == (3, "<", 0, header.end + -header.end % ALIGNMENT) and header.fields == wanted:
                return header
    return None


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
