"""Known differences: the baseline that lets a check fail only on what is new. docs/ci.md gives the format."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

import tomli_w

from tokparity.cache import write_text
from tokparity.errors import TokparityError
from tokparity.impls.spec import kind_of
from tokparity.results import Difference, Finding, Report, Run
from tokparity.textfile import read_toml

VERSION = 1
_HEADING = (
    "# Known tokenizer differences, written by `tokparity accept`. Edit only `reason` and `link`; both are kept.\n"
)
_INPUTS = ("token_id", "key", "text", "ids", "signal", "add_special", "parse_special")
_KINDS_OF_CHECK = {"ids": ("detokenize",), "encode": ("encode",), "decode": ("decode",)}


@dataclass
class Entry:
    model: str
    impl: str
    gguf: str
    signature: dict[str, Any]
    example: Difference
    cause: str = ""
    suite: str = ""
    extent: dict[str, int] = field(default_factory=dict)
    """The count, by kind, over the inputs of `suite` that no seed changes. A higher one is a new difference."""
    remarks: dict[str, Any] = field(default_factory=dict)
    """What people wrote: `reason`, `link` and any key of their own."""

    def as_finding(self) -> Finding:
        blame = str(self.signature.get("blame", "unknown"))
        return Finding(
            **vars(self.example),
            count=0,
            blame=blame,
            signature=self.signature,
            cause=self.cause,
            known=True,
            checks=[self.example.found_by],
        )


def suite_key(suite: str, revision: int) -> str:
    return f"{suite}/{revision}"


def model_key(run: Run) -> str:
    """A folder counts by its name, so that a file holds on any machine."""
    return run.model if run.revision else PurePath(run.model).name


def entries_for(entries: Iterable[Entry], run: Run) -> list[Entry]:
    """Those of this very SPEC and file name if there are any, else those of the same model and kind of runtime."""
    found = [e for e in entries if e.model == model_key(run) and kind_of(e.impl) == kind_of(run.impl)]
    found = [entry for entry in found if entry.impl == run.impl] or found
    return [entry for entry in found if entry.gguf == _file_name(run)] or found


def _file_name(run: Run) -> str:
    return PurePath(run.gguf or "").name


def mismatch(entry: Entry, finding: Finding, replayed: Difference | None, suite: str) -> str | None:
    """Why `entry`, which has the finding's signature, does not excuse it."""
    pinned = entry.example
    if finding.signature.get("unclassified"):
        return "an unclassified difference is never known"
    if replayed is None:
        return "its known example now passes, so this is another difference of the same kind"
    # A crash's message holds addresses and paths, and a refusal's holds line numbers.
    if replayed.check in ("encode", "decode", "detokenize") and replayed.result != pinned.result:
        return "its known example now gives another wrong result"
    grown = [
        kind for kind, count in finding.extent.items() if entry.suite == suite and count > entry.extent.get(kind, count)
    ]
    if grown:
        now, before = finding.extent[grown[0]], entry.extent[grown[0]]
        return f"it has spread: {now:,} of the suite's fixed inputs differ, where {before:,} were accepted"
    return None


def read_known(path: Path) -> list[Entry]:
    data = read_toml(path)
    if data.get("version") != VERSION:
        way = "Upgrade tokparity." if isinstance(data.get("version"), int) else "Write one with `tokparity accept`."
        raise TokparityError(f"{path} is not a known-differences file of version {VERSION}. {way}")
    entries = []
    for number, table in enumerate(data.get("difference", []), 1):
        try:
            entries.append(_entry(dict(table)))
        except (KeyError, TypeError, ValueError, AttributeError, TokparityError) as error:
            raise TokparityError(
                f"{path}, difference {number}: {'it lacks ' * isinstance(error, KeyError)}{error}. "
                "Restore the entry, or delete it."
            ) from error
    return entries


def _entry(table: dict[str, Any]) -> Entry:
    example = dict(table.pop("example"))
    example |= {name: json.loads(example[name]) for name in ("expected", "result", "ids") if name in example}
    difference = Difference(**example)
    texts = [table.pop(name) for name in ("model", "impl", "gguf")] + [
        table.pop(name, "") for name in ("cause", "suite")
    ]
    extent = dict(table.pop("extent", {}))
    numbers = [*extent.values(), *(difference.ids or ()), difference.token_id or 0]
    if not all(isinstance(text, str) for text in [*texts, difference.text or ""]) or not all(
        isinstance(n, int) for n in numbers
    ):
        raise TypeError("a value has the wrong type")
    model, impl, gguf, cause, suite = texts
    kind_of(impl)
    return Entry(model, impl, gguf, dict(table.pop("signature")), difference, cause, suite, extent, table)


def write_known(path: Path, entries: Sequence[Entry]) -> None:
    blocks = [f"{_HEADING}version = {VERSION}\n"]
    for entry in sorted(entries, key=lambda e: (e.model, e.impl, e.gguf, sorted(map(repr, e.signature.items())))):
        plain = Difference(check="")
        example = {name: value for name in _INPUTS if (value := getattr(entry.example, name)) != getattr(plain, name)}
        # TOML has no null, and a list of ids would take a line for each.
        answers = {"expected": entry.example.expected, "result": entry.example.result, "ids": entry.example.ids}
        example |= {name: json.dumps(value) for name, value in answers.items() if value is not None}
        table = {
            **{name: getattr(entry, name) for name in ("model", "impl", "gguf", "cause")},
            "reason": "",
            **entry.remarks,
            "suite": entry.suite,
            "signature": entry.signature,
            "example": {"check": entry.example.check, **example},
            "extent": entry.extent,
        }
        blocks.append("[[difference]]\n" + "".join(_lines(table)))
    write_text(path, "\n".join(blocks))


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


def accepted(entries: Sequence[Entry], report: Report) -> list[Entry]:
    """`entries` with the report's findings in, and what it shows as fixed out. All else stays."""
    result, suite = list(entries), suite_key(report.suite, report.suite_revision)
    for run in report.runs:
        if run.status == "error":
            raise TokparityError(
                f"the run of {run.model} in {run.impl} did not finish, so it cannot be accepted: {run.error}"
            )
        ran = [
            kind
            for check, kinds in _KINDS_OF_CHECK.items()
            for kind in kinds
            if check in run.checks and run.checks[check].status != "not run"
        ]
        here: dict[str, Any] = {"model": model_key(run), "impl": run.impl, "gguf": _file_name(run)}
        # Entries that another build or file name lent to this run become its own.
        before = {_identity(entry.signature): dataclasses.replace(entry, **here) for entry in entries_for(entries, run)}
        own = {
            key: entry
            for key, entry in before.items()
            if key not in {_identity(fixed.signature) for fixed in run.fixed}
        }
        for finding in run.findings:
            key = _identity(finding.signature)
            if finding.signature.get("unclassified") or (finding.known and key in own and own[key].suite != suite):
                continue
            extent = (
                {}
                if finding.check in ("crash", "timeout") or finding.blame == "file"
                else {k: finding.extent.get(k, 0) for k in ran if (k == "encode") == (finding.check == "encode")}
            )
            kept = before.get(key)
            extent = {**kept.extent, **extent} if kept and kept.suite == suite else extent
            example = kept.example if kept and finding.known else finding.as_difference()
            own[key] = Entry(
                **here,
                signature=finding.signature,
                example=example,
                cause=finding.cause,
                suite=suite,
                extent=extent,
                remarks=kept.remarks if kept else {},
            )
        result = [
            entry for entry in result if any(getattr(entry, name) != value for name, value in here.items())
        ] + list(own.values())
    return result


def _identity(signature: dict[str, Any]) -> str:
    """Without the digest, so that a reason outlives a change in how a key is wrong."""
    return json.dumps({name: value for name, value in signature.items() if name != "digest"}, sort_keys=True)
