"""Tell a file's format from its name and its first bytes."""

import itertools
import re
from contextlib import suppress
from pathlib import Path

import filetype

from tokparity.core.errors import TokparityError
from tokparity.core.textfile import BLOCK_CHARACTERS, encoding_of, open_bytes, open_text
from tokparity.inputs.stored.json_records import json_lines, json_values
from tokparity.inputs.stored.records import Layout, NoTextError, Strings
from tokparity.inputs.stored.tables import SEPARATORS, find_header

_PACKED = (".gz", ".bz2", ".xz", ".zst")
_BY_SUFFIX = {"json": "json", "jsonl": "jsonl", "ndjson": "jsonl", "csv": "csv", "tsv": "tsv", "parquet": "parquet"}
_TRIED_RECORDS = 20
_MOSTLY_NUL = 0.4
_WIDE_LF = re.compile("(?<=\0)\n|\n(?=\0)")


def suffix_of(path: Path) -> str:
    """Return a file's extension in lower case, without its dot and without that of a compression."""
    return (path.with_suffix("") if path.suffix.lower() in _PACKED else path).suffix[1:].lower()


def named_format(path: Path) -> str | None:
    return _BY_SUFFIX.get(suffix_of(path))


def is_parquet(path: Path) -> bool:
    with open_bytes(path) as stream:
        start = stream.read(BLOCK_CHARACTERS)
    return start.startswith(b"PAR1") and b"\0" in start


def binary_kind(path: Path) -> str | None:
    """Describe a binary file, or return None for text. A text may hold NUL, so that alone does not decide."""
    with open_bytes(path) as stream:
        raw = stream.read(BLOCK_CHARACTERS)
    start = raw.decode(encoding_of(raw), "replace")
    if "\0" not in start:
        return None
    if kind := filetype.guess(raw):
        archive = kind.extension in ("tar", "zip", "7z", "rar", "gz", "bz2", "xz", "zst")
        return f"a {kind.extension} archive" if archive else f"a binary file ({kind.mime})"
    # In those encodings every line feed comes with a NUL, which is valid UTF-8.
    is_wide = start.count("\0") > _MOSTLY_NUL * len(start) or 1 < start.count("\n") == len(_WIDE_LF.findall(start))
    if "\ufffd" in start[:-1] or (len(raw) >= 8 and is_wide):
        return "a binary file, or else UTF-32, or UTF-16 without a byte order mark"
    return None


def _first_line(path: Path) -> str:
    """Return the first line that is not blank, without the white space before it."""
    with open_text(path) as text:
        return text.read(BLOCK_CHARACTERS).lstrip(" \r\n").partition("\n")[0]


def _json_format(path: Path) -> str | None:
    """Return `jsonl` or `json` if the file's first records can be read so."""
    for name, read in (("jsonl", json_lines), ("json", json_values)):
        with suppress(TokparityError):
            singly = (one for _, record in read(path) for one in (record if type(record) is Strings else [record]))
            records = list(itertools.islice(singly, _TRIED_RECORDS))
            if records and all(isinstance(record, str | dict) for record in records):
                return name
    return None


def holds_plain_lines(path: Path, named: str) -> bool:
    """Tell whether a file that is named as a table has one column and no header."""
    if named not in ("csv", "tsv") or not (line := _first_line(path)):
        return False
    if any(separator in line for separator in ("\t" if named == "tsv" else SEPARATORS)):
        return False
    with suppress(NoTextError):
        header = find_header(path, (), tabs=named == "tsv")
        return header.titles > 0 and len(header.names) == 1  # The word "text" may be one of the lines.
    return True


def apparent_format(path: Path, layout: Layout) -> str | None:
    """Return the format that a file's content suggests, or None for plain text."""
    if _first_line(path).lstrip().startswith(("{", "[", '"')) and (name := _json_format(path)):
        return name
    with suppress(TokparityError):
        header = find_header(path, layout.fields, tabs=False)
        if layout.fields or (len(header.names) > 1 and not header.titles):
            return "csv"
    return None
