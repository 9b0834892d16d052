"""What a file is, by its name and its first bytes."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import filetype

from tokparity.core.errors import TokparityError
from tokparity.core.textfile import BLOCK_CHARACTERS, open_bytes, open_text
from tokparity.inputs.stored.json_records import json_lines, json_values
from tokparity.inputs.stored.records import Layout, Records, Strings
from tokparity.inputs.stored.tables import find_header

_PACKED = (".gz", ".bz2", ".xz", ".zst")
_BY_SUFFIX = {"json": "json", "jsonl": "jsonl", "ndjson": "jsonl", "csv": "csv", "tsv": "tsv", "parquet": "parquet"}
_TRIED_RECORDS = 20
_MOSTLY_NUL = 0.4


def suffix_of(path: Path) -> str:
    """Without its dot, and without that of a compression."""
    return (path.with_suffix("") if path.suffix.lower() in _PACKED else path).suffix[1:].lower()


def named_format(path: Path) -> str | None:
    return _BY_SUFFIX.get(suffix_of(path))


def is_parquet(path: Path) -> bool:
    with open_bytes(path) as stream:
        start = stream.read(BLOCK_CHARACTERS)
    return start.startswith(b"PAR1") and b"\0" in start


def binary_kind(path: Path) -> str | None:
    """None for text. A text may hold NUL, so that alone does not decide."""
    with open_text(path) as text:
        start = text.read(BLOCK_CHARACTERS)
        if "\0" not in start or text.errors == "surrogatepass":
            return None
    raw = start.encode(errors="surrogateescape")
    if kind := filetype.guess(raw):
        archive = kind.extension in ("tar", "zip", "7z", "rar", "gz", "bz2", "xz", "zst")
        return f"a {kind.extension} archive" if archive else f"a binary file ({kind.mime})"
    if raw.decode(errors="replace") != start or (len(raw) >= 8 and raw.count(0) > _MOSTLY_NUL * len(raw)):
        return "a binary file, or else looks like UTF-16 without a byte order mark"
    return None


def _singly(records: Records) -> Iterator[object]:
    return (one for _, record in records for one in (record if type(record) is Strings else [record]))


def apparent_format(path: Path, layout: Layout) -> str | None:
    """The format that a file's content suggests. None for plain text."""
    with open_text(path) as text:
        first = text.read(BLOCK_CHARACTERS).lstrip()[:1]
    if first in ("{", "[", '"'):
        for name, read in (("jsonl", json_lines), ("json", json_values)):
            with suppress(TokparityError):
                records = list(itertools.islice(_singly(read(path)), _TRIED_RECORDS))
                if records and all(isinstance(record, str | dict) for record in records):
                    return name
    with suppress(TokparityError):
        header = find_header(path, layout.fields, tabs=False)
        if layout.fields or (len(header.names) > 1 and not header.titles):
            return "csv"
    return None
