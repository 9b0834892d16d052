"""Known-difference files. docs/formats.md gives the format."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple

import tomli_w

from tokparity.checks.registry import case_of
from tokparity.core.atomic import write_text
from tokparity.core.differences import Difference
from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_text, read_toml, require_number
from tokparity.core.upgrades import upgraded_signature
from tokparity.decide.baseline import Baseline, Entry, Known, Owner
from tokparity.decide.comments import END, Comment, comments_in, with_comments
from tokparity.diagnose.signature import Signature
from tokparity.inputs.generators import SUITE_REVISION
from tokparity.runtimes.spec import kind_of

VERSION = 2
_TABLES = {1: ("difference", "clean"), 2: ("difference", "run")}
_HEADING = "# Known tokenizer differences, written by `tokparity accept`. Edit only `reason` and `link`; both are kept."
_INPUTS = ("token_id", "token", "key", "text", "signal", "during", "add_special", "parse_special", "show_special")
# TOML has no null, and a list of ids would take a line for each.
_IN_JSON = ("texts", "ids", "messages", "settings", "prefix", "suffix", "expected", "result")


def read_known(path: Path) -> Known:
    """Return the baselines in a known-difference file, by owner. Raise `TokparityError` if it is malformed."""
    return _read(path).known


class _ParsedFile(NamedTuple):
    version: int
    known: Known
    blocks: dict[tuple[str, int], tuple[Owner, Entry | None]]
    """This holds what each block of the file is about, by the name of its table and its place among those."""


def _read(path: Path) -> _ParsedFile:
    """Parse and validate the file. `[[run]]` blocks are read first, since entries are added to their baselines."""
    data = read_toml(path)
    require_number(data.get("version", VERSION), path)
    version = data.pop("version", None)
    if version not in tuple(_TABLES):
        raise TokparityError(
            f"{path} is not a known-differences file of version 1 or {VERSION}. "
            "Upgrade tokparity, or write one with `tokparity accept`."
        )
    found = _ParsedFile(version, {}, {})
    for name, tables in sorted(data.items(), key=lambda item: item[0] != "run"):
        if name not in _TABLES[version] or not isinstance(tables, list):
            blocks = " nor ".join(f"[[{block}]]" for block in _TABLES[version])
            raise TokparityError(f"{path}: {name} is neither {blocks}. Correct it, or delete it.")
        for number, table in enumerate(tables, 1):
            try:
                found.blocks[name, number - 1] = _add(found.known, name, table, version)
            except (KeyError, TypeError, ValueError, AttributeError, TokparityError) as error:
                told = f"it lacks {error}" if isinstance(error, KeyError) else error
                raise TokparityError(f"{path}, {name} {number}: {told}. Restore the entry, or delete it.") from error
    return found


def _add(known: Known, name: str, table: dict[str, Any], version: int) -> tuple[Owner, Entry | None]:
    """Add one TOML block of the table `name` to `known`. Return its owner, and its entry if it is a difference."""
    owner = Owner(
        model=table.pop("model"),
        impl=table.pop("impl"),
        gguf=table.pop("gguf"),
        from_folder=table.pop("from_folder", "") if version > 1 else "",
    )
    _require(str, *owner)
    kind_of(owner.impl)
    if name == "run":
        record = Baseline(entries=[], revision=table["suite_revision"], checks=tuple(table["checks"]))
    else:
        record = known.get(
            owner, Baseline(entries=[], revision=table.get("suite_revision", 1 if version == 1 else SUITE_REVISION))
        )
        table.pop("suite_revision", None)
    _require(int, record.revision)
    _require(str, *record.checks)
    entry = _entry(table, version) if name == "difference" else None
    known[owner] = replace(record, entries=[*record.entries, *filter(None, [entry])])
    return owner, entry


def _require(kind: type | UnionType, *values: object) -> None:
    """Raise `TypeError` unless every value is of type `kind`."""
    if wrong := [value for value in values if not isinstance(value, kind)]:
        raise TypeError(f"{wrong[0]!r} has the wrong type")


def _entry(table: dict[str, Any], version: int) -> Entry:
    """Return the validated entry of a `[[difference]]` block. Keys that are left in `table` become its remarks."""
    stored = table.pop("example")
    # What version 2 added lies under `example`, where no key of the user's own can be.
    pins = stored.pop("pins", "")
    cores = stored.pop("cores", "[]")
    is_first_version = stored.pop("version", version) == 1
    example = Difference(**{name: json.loads(value) if name in _IN_JSON else value for name, value in stored.items()})
    signature = dict(table.pop("signature"))
    cause = table.pop("cause", "")
    extent = table.pop("extent", {})
    _require(str | int, *signature.values())
    _require(str, signature.get("key", ""), signature.get("digest", ""))
    entry = Entry(
        signature=Signature.of(upgraded_signature(signature, example.result)),
        example=example,
        cause=cause,
        extent=extent,
        remarks=table,
        pins=pins.split(),
        cores=list(json.loads(cores)),
        first_version=is_first_version,
    )
    counts = [count for by_kind in entry.extent.values() for count in by_kind.values()]
    _require(str, entry.cause, example.text or "")
    _require(int, *counts, *(example.ids or ()), example.token_id or 0)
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
    """Write the file anew, with the comments that people have put into it."""
    comments = _comments(path, known) if path.exists() else {}
    blocks = [f"{_HEADING}\n" + with_comments([f"version = {VERSION}"], comments.get("", ()))]
    for owner, record in sorted(known.items()):
        head: dict[str, Any] = {
            name: value for name, value in owner._asdict().items() if value or name != "from_folder"
        }
        run = ["[[run]]", *_lines(head | {"suite_revision": record.revision}), f"checks = {json.dumps(record.checks)}"]
        blocks.append(with_comments(run, comments.get(owner, ())))
        for entry in sorted(record.entries, key=lambda entry: sorted(map(repr, entry.signature.to_plain().items()))):
            lines = ["[[difference]]", *_lines(head | _table(entry))]
            blocks.append(with_comments(lines, comments.pop((owner, entry.signature.identity(exactly=False)), ())))
    blocks += [f"{comment.text}\n" for comment in comments.get(END, ())]
    write_text(path, "\n".join(blocks))


def _comments(path: Path, known: Known) -> dict[object, list[Comment]]:
    """Return the old file's comments by where they go: with their entry, or else their run, or else at the end."""
    version, _, blocks = _read(path)
    placed: dict[object, list[Comment]] = defaultdict(list)
    for comment in (one for one in comments_in(read_text(path), _TABLES[version]) if one.text != _HEADING):
        place: object = comment.table
        if block := blocks.get((comment.table, comment.number)):
            former, its_entry = block
            # An owner's first three fields are its model, runtime and file name, so its folder may have changed.
            owner = former if former in known else next((one for one in known if one[:3] == former[:3]), None)
            staying = [entry.signature.identity(exactly=False) for entry in known[owner].entries] if owner else []
            identity = its_entry and its_entry.signature.identity(exactly=False)
            place = (owner, identity) if identity in staying else owner or END
        placed[place].append(comment)
    return placed


def _table(entry: Entry) -> dict[str, Any]:
    """Return an entry as the TOML table that stores it."""
    values = vars(entry.example)
    defaults = vars(Difference(check=""))
    example = {name: values[name] for name in ("check", *_INPUTS) if values[name] != defaults[name]}
    example |= {name: json.dumps(values[name]) for name in _IN_JSON if values[name] is not None}
    if entry.cores:
        example["cores"] = json.dumps(entry.cores)
    if entry.pins:
        example["pins"] = " ".join(entry.pins)
    if entry.first_version:
        example["version"] = 1
    told = {"cause": entry.cause, "reason": "", **entry.remarks}
    return {**told, "signature": entry.signature.to_plain(), "example": example, "extent": entry.extent}


def _lines(table: dict[str, Any], prefix: str = "") -> Iterable[str]:
    """Yield a table as lines with dotted keys, which keep an entry in one block as nested tables would not."""
    for name, value in table.items():
        key = prefix + tomli_w.dumps({name: 0}).removesuffix(" = 0\n")
        if isinstance(value, dict):
            yield from _lines(value, key + ".")
        elif isinstance(value, str):
            yield f"{key} = {_string(value)}\n"
        else:
            yield key + tomli_w.dumps({"k": value})[1:]


def _string(text: str) -> str:
    """Return a TOML string with unprintable characters escaped, so that it survives editors and shows in a diff."""
    text = text.encode("utf-8", "backslashreplace").decode()
    if text.isprintable() and '"' in text and "'" not in text:
        return f"'{text}'"
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(char: str) -> str:
    """Return a character as it is written in a double-quoted TOML string."""
    if char in '"\\':
        return "\\" + char
    if char.isprintable():
        return char
    if char > "\uffff":
        return f"\\U{ord(char):08X}"
    return f"\\u{ord(char):04X}"
