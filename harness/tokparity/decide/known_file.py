"""Known-difference files. docs/formats.md gives the format."""

import json
from collections.abc import Iterable
from pathlib import Path
from types import UnionType
from typing import Any

import tomli_w

from tokparity.checks.registry import case_of
from tokparity.core.cache import write_text
from tokparity.core.differences import Difference
from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_toml, require_number
from tokparity.decide.known import Entry, Known, Owner, Record
from tokparity.inputs.generators import SUITE_REVISION
from tokparity.runtimes.spec import kind_of

VERSION = 2
_TABLES = {1: ("difference", "clean"), 2: ("difference", "run")}
_HEADING = (
    "# Known tokenizer differences, written by `tokparity accept`. Edit only `reason` and `link`; both are kept.\n"
)
_INPUTS = ("token_id", "token", "key", "text", "signal", "during", "add_special", "parse_special", "show_special")
# TOML has no null, and a list of ids would take a line for each.
_IN_JSON = ("ids", "messages", "settings", "expected", "result")


def read_known(path: Path) -> Known:
    return _read(path)[1]


def read_baseline(path: Path) -> Known | None:
    """None if it excuses nothing. An empty file of version 1 stands for clean runs of that release."""
    version, known = _read(path)
    return known if known or version == 1 else None


def _read(path: Path) -> tuple[int, Known]:
    data = read_toml(path)
    require_number(data.get("version", VERSION), path)
    version = data.pop("version", None)
    if version not in tuple(_TABLES):
        raise TokparityError(
            f"{path} is not a known-differences file of version 1 or {VERSION}. "
            "Upgrade tokparity, or write one with `tokparity accept`."
        )
    known: Known = {}
    for name, tables in sorted(data.items(), key=lambda item: item[0] != "run"):
        if name not in _TABLES[version] or not isinstance(tables, list):
            blocks = " nor ".join(f"[[{block}]]" for block in _TABLES[version])
            raise TokparityError(f"{path}: {name} is neither {blocks}. Correct it, or delete it.")
        for number, table in enumerate(tables, 1):
            try:
                _add(known, name, table, version)
            except (KeyError, TypeError, ValueError, AttributeError, TokparityError) as error:
                told = f"it lacks {error}" if isinstance(error, KeyError) else error
                raise TokparityError(f"{path}, {name} {number}: {told}. Restore the entry, or delete it.") from error
    return version, known


def _add(known: Known, name: str, table: dict[str, Any], version: int) -> None:
    owner = _owner(table)
    if name == "run":
        record = known[owner] = Record([], table["suite_revision"], tuple(table["checks"]))
    else:
        record = known.setdefault(owner, Record([], table.pop("suite_revision", 1 if version == 1 else SUITE_REVISION)))
    _require(int, record.revision)
    _require(str, *record.checks)
    if name == "difference":
        record.entries.append(_entry(table, version))


def _require(kind: type | UnionType, *values: object) -> None:
    if wrong := [value for value in values if not isinstance(value, kind)]:
        raise TypeError(f"{wrong[0]!r} has the wrong type")


def _owner(table: dict[str, Any]) -> Owner:
    owner = Owner(*map(table.pop, Owner._fields))
    _require(str, *owner)
    kind_of(owner.impl)
    return owner


def _entry(table: dict[str, Any], version: int) -> Entry:
    stored = table.pop("example")
    # What version 2 added lies under `example`, where no key of the user's own can be.
    pins, cores, first = stored.pop("pins", ""), stored.pop("cores", "[]"), stored.pop("version", version) == 1
    example = Difference(**{name: json.loads(value) if name in _IN_JSON else value for name, value in stored.items()})
    entry = Entry(dict(table.pop("signature")), example, table.pop("cause", ""), table.pop("extent", {}), table)
    entry.pins, entry.cores, entry.first_version = pins.split(), list(json.loads(cores)), first
    counts = [count for by_kind in entry.extent.values() for count in by_kind.values()]
    _require(str, entry.cause, example.text or "")
    _require(int, *counts, *(example.ids or ()), example.token_id or 0)
    _require(str | int, *entry.signature.values())
    _require(str if example.text is not None else list, *entry.cores)
    _require(str, *(message["role"] for message in example.messages or ()))
    case_of(example)  # It raises for settings that no conversation has.
    try:
        if deviation := entry.deviation:
            deviation.sentence()
    except (LookupError, TypeError, ValueError, AttributeError, TokparityError) as error:
        raise ValueError("its deviation is damaged, or from a newer tokparity") from error
    return entry


def write_known(path: Path, known: Known) -> None:
    blocks = [f"{_HEADING}version = {VERSION}\n"]
    for owner, (entries, revision, checks) in sorted(known.items()):
        head: dict[str, Any] = owner._asdict()
        blocks.append(
            "[[run]]\n" + "".join(_lines(head | {"suite_revision": revision})) + f"checks = {json.dumps(checks)}\n"
        )
        ordered = sorted(entries, key=lambda entry: sorted(map(repr, entry.signature.items())))
        blocks += ["[[difference]]\n" + "".join(_lines(head | _table(entry))) for entry in ordered]
    write_text(path, "\n".join(blocks))


def _table(entry: Entry) -> dict[str, Any]:
    values, plain = vars(entry.example), vars(Difference(check=""))
    example = {name: values[name] for name in ("check", *_INPUTS) if values[name] != plain[name]}
    example |= {name: json.dumps(values[name]) for name in _IN_JSON if values[name] is not None}
    if entry.cores:
        example["cores"] = json.dumps(entry.cores)
    if entry.pins:
        example["pins"] = " ".join(entry.pins)
    if entry.first_version:
        example["version"] = 1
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
