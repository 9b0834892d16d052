"""Known-difference files. docs/formats.md gives the format."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomli_w

from tokparity.errors import TokparityError
from tokparity.files.cache import write_text
from tokparity.files.textfile import read_toml, require_number
from tokparity.impls.spec import kind_of
from tokparity.known.entries import Entry, Known, Owner, Record
from tokparity.report.results import Difference

VERSION = 1
_HEADING = (
    "# Known tokenizer differences, written by `tokparity accept`. Edit only `reason` and `link`; both are kept.\n"
)
_INPUTS = ("token_id", "key", "text", "signal", "add_special", "parse_special")
# TOML has no null, and a list of ids would take a line for each.
_IN_JSON = ("ids", "expected", "result")


def read_known(path: Path) -> Known:
    data = read_toml(path)
    require_number(data.get("version", VERSION), path)
    if data.pop("version", None) != VERSION:
        raise TokparityError(
            f"{path} is not a known-differences file of version {VERSION}. "
            "Upgrade tokparity, or write one with `tokparity accept`."
        )
    known: Known = {}
    for name, tables in data.items():
        if name not in ("difference", "clean") or not isinstance(tables, list):
            raise TokparityError(f"{path}: {name} is neither [[difference]] nor [[clean]]. Correct it, or delete it.")
        for number, table in enumerate(tables, 1):
            try:
                revision = table.pop("suite_revision", 1)
                _require(int, revision)
                record = known.setdefault(_owner(table), Record([], revision))
                if name == "difference":
                    record.entries.append(_entry(table))
            except (KeyError, TypeError, ValueError, AttributeError, TokparityError) as error:
                raise TokparityError(
                    f"{path}, {name} {number}: {'it lacks ' * isinstance(error, KeyError)}{error}. "
                    "Restore the entry, or delete it."
                ) from error
    return known


def _require(kind: type, *values: object) -> None:
    if wrong := [value for value in values if not isinstance(value, kind)]:
        raise TypeError(f"{wrong[0]!r} has the wrong type")


def _owner(table: dict[str, Any]) -> Owner:
    owner = Owner(*map(table.pop, Owner._fields))
    _require(str, *owner)
    kind_of(owner.impl)
    return owner


def _entry(table: dict[str, Any]) -> Entry:
    stored = table.pop("example")
    example = Difference(**{name: json.loads(value) if name in _IN_JSON else value for name, value in stored.items()})
    entry = Entry(dict(table.pop("signature")), example, table.pop("cause", ""), table.pop("extent", {}), table)
    counts = [count for by_kind in entry.extent.values() for count in by_kind.values()]
    _require(str, entry.cause, example.text or "")
    _require(int, *counts, *(example.ids or ()), example.token_id or 0)
    return entry


def write_known(path: Path, known: Known) -> None:
    blocks = [f"{_HEADING}version = {VERSION}\n"]
    for owner, (entries, revision) in sorted(known.items()):
        head: dict[str, Any] = owner._asdict() | ({"suite_revision": revision} if revision > 1 else {})
        ordered = sorted(entries, key=lambda entry: sorted(map(repr, entry.signature.items())))
        blocks += ["[[difference]]\n" + "".join(_lines(head | _table(entry))) for entry in ordered]
        blocks += [] if entries else ["[[clean]]\n" + "".join(_lines(head))]
    write_text(path, "\n".join(blocks))


def _table(entry: Entry) -> dict[str, Any]:
    values, plain = vars(entry.example), vars(Difference(check=""))
    example = {name: values[name] for name in ("check", *_INPUTS) if values[name] != plain[name]}
    example |= {name: json.dumps(values[name]) for name in _IN_JSON if values[name] is not None}
    told = {"cause": entry.cause, "reason": "", **entry.remarks}
    return {**told, "signature": entry.signature, "example": example, "extent": entry.extent}


def _lines(table: dict[str, Any], prefix: str = "") -> Iterable[str]:
    """Dotted keys keep an entry in one block, which tomli-w's nested tables would not."""
    for name, value in table.items():
        key = prefix + tomli_w.dumps({name: 0}).removesuffix(" = 0\n")
        if isinstance(value, dict):
            yield from _lines(value, key + ".")
        elif isinstance(value, str):
            yield f"{key} = {_string(value)}\n"
        else:
            yield key + tomli_w.dumps({"k": value})[1:]


def _string(text: str) -> str:
    """What cannot be seen is escaped, so that it survives editors and shows in a diff."""
    text = text.encode("utf-8", "backslashreplace").decode()
    if text.isprintable() and '"' in text and "'" not in text:
        return f"'{text}'"
    escaped = (
        "\\" + c if c in '"\\' else c if c.isprintable() else f"\\U{ord(c):08X}" if c > "\uffff" else f"\\u{ord(c):04X}"
        for c in text
    )
    return '"' + "".join(escaped) + '"'
