"""The stored form of what runs find. docs/formats.md describes every field."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokparity.checks.registry import found_by
from tokparity.core.differences import HUGGING_FACE, Difference, Effect, Harm, Impact, KnownBug, Remedy
from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_text, require_number
from tokparity.core.upgrades import upgrade_report
from tokparity.decide.exit import exit_code, scan_exit_code

SCHEMA = 1


_OF_SOME_HARM = ("worst_expected", "lost", "unmeasured", "queries", "best_changed")
_OF_SOME_INPUTS = ("prefix", "suffix", "texts", "types", "conversations", "places")
_UNLESS_SET = (
    "lacking",
    "undone",
    "witness",
    "includes",
    "harm",
    "everyday",
    "by_counts",
    *_OF_SOME_INPUTS,
    *_OF_SOME_HARM,
)
"""These fields are left out of the JSON where they have nothing to say."""


@dataclass(kw_only=True)
class Finding(Difference):
    """All `count` differences of one cause, shown by the smallest."""

    count: int = 1
    blame: str = "unknown"
    signature: dict[str, Any] = field(default_factory=dict)
    cause: str = ""
    rule: str | None = None
    advisory: KnownBug | None = None
    looked_up: bool = True
    """Whether the release that wrote the finding had advisories to look for it in."""
    stage: str | None = None
    proven: bool | None = None
    deviation: dict[str, Any] | None = None
    keys: list[str] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    pins: list[str] = field(default_factory=list)
    cores: list[Any] = field(default_factory=list)
    replaces: list[dict[str, Any]] = field(default_factory=list)
    known: bool = False
    fails: bool = True
    newer: bool = False
    checks: list[str] = field(default_factory=list)
    severity: str | None = None
    sample_count: int = 0
    weighed_in: list[str] = field(default_factory=list)
    expected_by: str | None = None
    advice: str = ""
    remedy: str = ""
    repair: list[str] | None = None
    corpus_count: int = 0
    corpus_extent: int = 0
    conversations: int | None = None
    places: list[str] | None = None
    extent: dict[str, int] = field(default_factory=dict)
    pieces: dict[str, str] = field(default_factory=dict)
    token_texts: dict[str, str] = field(default_factory=dict)
    everyday: Difference | None = None
    prompts: list[str] = field(default_factory=list)
    witness: Difference | None = None
    remedies: list[Remedy] = field(default_factory=list)
    includes: list["Finding"] | None = None

    @property
    def found_by(self) -> str:
        return found_by(self)

    @property
    def example(self) -> Difference:
        """Give the difference to show to people: that of an everyday word if there is one, or else the smallest."""
        return self.everyday or self


@dataclass
class CheckResult:
    status: str = "not run"
    differences: int = 0
    reason: str | None = None
    lacking: str | None = None
    undone: bool | None = None
    by_counts: bool | None = None


@dataclass(kw_only=True)
class Run:
    """One GGUF in one implementation."""

    model: str
    revision: str | None = None
    stated_model: str | None = None
    reference: str = "auto"
    expected_from: str = HUGGING_FACE
    assumed: bool = False
    gguf: str | None = None
    vocab_hash: str | None = None
    impl: str
    impl_version: str | None = None
    suite: str | None = None
    status: str = "error"
    error: str | None = None
    severity: str | None = None
    verdict: str | None = None
    state: str = ""
    headline: str = ""
    action: str | None = None
    commands: list[str] = field(default_factory=list)
    stuck: list[str] = field(default_factory=list)
    impact: list[Impact] = field(default_factory=list)
    adds_bos: bool | None = None
    warnings: list[str] = field(default_factory=list)
    file_warnings: list[str] = field(default_factory=list)
    extension_keys: list[str] = field(default_factory=list)
    checked: dict[str, int] = field(default_factory=lambda: {"ids": 0, "texts": 0, "bytes": 0})
    corpus_hash: str | None = None
    checks: dict[str, CheckResult] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    omitted: dict[str, int] = field(default_factory=dict)
    fixed: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    same_as: str | None = None
    unavailable: bool = False
    unsupported: bool = False
    unasked: bool = False
    command: list[str] = field(default_factory=list)

    @property
    def ran(self) -> list[str]:
        return [check for check, result in self.checks.items() if result.status != "not run"]

    @property
    def unchecked(self) -> list[str]:
        """List the checks that did not run, though the model has what they are about."""
        unrun = [check for check, result in self.checks.items() if check not in self.ran and result.lacking != "model"]
        return sorted(unrun, key=lambda check: bool(self.checks[check].lacking))

    @property
    def every_finding(self) -> list[Finding]:
        """List the findings, each followed by those that it includes. A baseline has an entry for each of them."""
        return [one for finding in self.findings for one in (finding, *(finding.includes or ()))]


@dataclass
class Change:
    """A place at which a bisect saw behaviour change."""

    last_old: str
    first_new: str
    skipped: list[str] = field(default_factory=list)
    old: list[Difference] = field(default_factory=list)
    new: list[Difference] = field(default_factory=list)
    subject: str = ""
    command: str = ""


@dataclass
class ScannedFile:
    """One GGUF that a scan found."""

    path: str
    name: str
    store: str
    status: str
    model: str | None
    reason: str
    action: str | None
    commands: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Report:
    seed: int = 0
    suite: str = "quick"
    suite_revision: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)
    changes: list[Change] | None = None
    remaining: list[Difference] = field(default_factory=list)
    files: list[ScannedFile] | None = None
    problems: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        """Give 2 if anything could not be checked, else 1 if anything failed, else 0. In a scan, 1 wins."""
        if self.files is not None:
            return scan_exit_code((file.status for file in self.files), bool(self.problems))
        return exit_code(run.status for run in self.runs)

    def suite_of(self, run: Run) -> str:
        return run.suite or self.suite

    def to_json(self) -> str:
        data = {"schema": SCHEMA, **_plain(self)}
        if self.changes is None:
            del data["changes"], data["remaining"]
        if self.files is None:
            del data["files"], data["problems"]
        return _dump(data, 0) + "\n"

    @classmethod
    def read(cls, path: Path | str) -> "Report":
        try:
            data = json.loads(read_text(Path(path)))
            require_number(data["schema"], Path(path))
            if data["schema"] != SCHEMA:
                raise TokparityError(f"{path} has schema {data['schema']!r}, not {SCHEMA}. Upgrade tokparity.")
            return cls.from_data(data)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise TokparityError(
                f"{path} is not a tokparity report ({type(error).__name__}: {error}). "
                "Pass a .json file written by `tokparity check --report`."
            ) from error

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Report":
        upgrade_report(data)
        runs = [
            _build(Run, run, findings=Finding, fixed=Finding, differences=Difference, checks=CheckResult, impact=Impact)
            for run in data["runs"]
        ]
        changes = (
            [_build(Change, c, old=Difference, new=Difference) for c in data["changes"]] if "changes" in data else None
        )
        files = [_build(ScannedFile, file) for file in data["files"]] if "files" in data else None
        report: Report = _build(cls, {**data, "runs": runs, "changes": changes, "files": files}, remaining=Difference)
        return report


def merge_reports(reports: Sequence[Report]) -> Report:
    """Make one report with every run, in order."""
    changes = [change for report in reports for change in report.changes or ()]
    if len({report.files is None for report in reports}) > 1:
        raise TokparityError("the report of a scan cannot be merged with that of a check. Render each by itself.")
    return dataclasses.replace(
        reports[0],
        files=None if reports[0].files is None else [file for report in reports for file in report.files or ()],
        problems=[problem for report in reports for problem in report.problems],
        versions={name: version for report in reports for name, version in report.versions.items()},
        runs=[dataclasses.replace(run, suite=report.suite_of(run)) for report in reports for run in report.runs],
        changes=changes or None,
        remaining=[difference for report in reports for difference in report.remaining],
    )


def _build(kind: Any, data: dict[str, Any], **nested: Any) -> Any:
    """Make a dataclass from JSON, passing over the fields that a later release added to the same schema."""
    values = {item.name: data[item.name] for item in dataclasses.fields(kind) if item.name in data}
    for name in nested.keys() & values.keys():
        inner = values[name]
        if isinstance(inner, dict):
            values[name] = {key: _build(nested[name], item) for key, item in inner.items()}
        elif inner is not None:
            values[name] = [
                _build(nested[name], item, effects=Effect, remedies=Remedy, includes=Finding) for item in inner
            ]
    for name, inner in (("witness", Difference), ("everyday", Difference), ("harm", Harm), ("advisory", KnownBug)):
        if values.get(name):
            values[name] = _build(inner, values[name])
    return kind(**values)


def _plain(value: Any) -> Any:
    """Do as `dataclasses.asdict` does, which takes a second to copy one long list of ids."""
    if dataclasses.is_dataclass(value):
        plain = {item.name: _plain(getattr(value, item.name)) for item in dataclasses.fields(value)}
        return {name: item for name, item in plain.items() if item is not None or name not in _UNLESS_SET}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list) and value and not isinstance(value[0], int):
        return list(map(_plain, value))
    return value


def _dump(value: Any, depth: int) -> str:
    """Write indented JSON that keeps a list of ids on one line."""
    indent = "\n" + "  " * (depth + 1)
    if isinstance(value, dict) and value:
        items = (f"{json.dumps(key)}: {_dump(item, depth + 1)}" for key, item in value.items())
        return "{" + indent + f",{indent}".join(items) + indent[:-2] + "}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[" + indent + f",{indent}".join(_dump(item, depth + 1) for item in value) + indent[:-2] + "]"
    return json.dumps(value)
