"""CSV and TSV, as spreadsheets save them. Every cell is a string, exactly as it stands."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from tokparity.core.errors import TokparityError
from tokparity.core.notation import counted
from tokparity.core.textfile import read_lines
from tokparity.inputs.stored.records import (
    MAX_RECORD,
    MAX_TEXT,
    PLAIN_FIELDS,
    QUERY,
    NoTextError,
    Records,
    Remarks,
    find,
)

_USUAL = (*PLAIN_FIELDS, QUERY)
SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\ud800"
"""No text has this, so it serves a table of one column, whose cells may hold any separator unquoted."""
_TOP_ROWS = 20


class Header(NamedTuple):
    separator: str
    line: int
    names: list[str]
    titles: int
    """This many rows stand above the header."""


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def _rows(path: Path, separator: str, quoted: bool = True, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not empty, each with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT))
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    lines = (part for line in read_lines(path, MAX_RECORD) for part in io.StringIO(line, newline=""))
    reader, line = csv.reader(lines, delimiter=separator, quoting=quoting, strict=strict), 1
    try:
        for cells in reader:
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise _QuotingError(
            f"{path}, line {line} is not a row of a table ({error}). A cell in quotes must end with one, write those "
            f"inside it twice, and have at most {MAX_TEXT:,} characters."
        ) from error


class _QuotingError(TokparityError):
    """A table has quotes that do not parse."""


def _top(path: Path, separator: str) -> list[tuple[int, list[str]]]:
    rows: list[tuple[int, list[str]]] = []
    with suppress(_QuotingError):
        rows.extend(itertools.islice(_rows(path, separator, strict=False), _TOP_ROWS))
    return rows


def _header_under(path: Path, separator: str, wanted: Sequence[str]) -> Header | None:
    """Find the first row that names a wanted field and has nothing but titles above it."""
    found, rows = None, _top(path, separator)
    for at, (line, cells) in enumerate(rows):
        titled = all(_filled(above) < max(_filled(cells), 2) for _, above in rows[:at])
        if titled and any(find(name, cells) for name in wanted):
            # A title may be the very word, alone in its row.
            if found is None or _filled(cells) > 1:
                found = Header(separator, line, cells, at)
            if any(cells[1:]):
                break
    return found


def find_header(path: Path, fields: Sequence[str], tabs: bool) -> Header:
    separators = sorted(SEPARATORS, key=lambda separator: tabs and separator != "\t")
    headers = [header for one in separators if (header := _header_under(path, one, fields or _USUAL))]
    if not headers:
        tops = [[cells for _, cells in _top(path, separator)[:3]] for separator in separators]
        # The separator is the one that cuts all the first rows alike, and a title has fewer cells than the header.
        rows = max(tops, key=lambda rows: min(map(len, rows[1:] or rows), default=0))
        names = next((cells for cells in rows if _filled(cells) > 1), rows[0] if rows else [])
        raise NoTextError(path, fields, filter(None, names))
    header = max(headers, key=lambda header: len(header.names))
    return header if len(header.names) > 1 else header._replace(separator=_NO_SEPARATOR)


def _is_quoted(path: Path, header: Header) -> bool:
    """Tell whether a TSV's quotes are a spreadsheet's, which they are if the whole file parses so."""
    try:
        return all(not any(cells[len(header.names) :]) for _, cells in _rows(path, header.separator))
    except _QuotingError:
        return False


def table_rows(path: Path, fields: Sequence[str], remarks: Remarks, tabs: bool) -> Records:
    header = find_header(path, fields, tabs)
    if header.titles:
        remarks.add(path, f"the header is on line {header.line}, under {counted(header.titles, 'row')} of title")
    names = [name.strip() or f"column {at}" for at, name in enumerate(header.names, 1)]
    names = [f"{name} (column {at + 1})" if name in names[:at] else name for at, name in enumerate(names)]
    quoted = not (tabs or header.separator == "\t") or _is_quoted(path, header)
    for line, cells in _rows(path, header.separator, quoted):
        if line > header.line:
            if any(cells[len(names) :]):
                raise TokparityError(
                    f"{path}, line {line} has {len(cells)} cells, and the header has {len(names)}. "
                    f"Put a cell that holds {header.separator!r} in quotes."
                )
            yield line, dict(itertools.zip_longest(names, cells[: len(names)]))
