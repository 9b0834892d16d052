"""What a run asks and finds, as plain data. docs/formats.md describes the JSON form."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokparity.core.differences import HUGGING_FACE, Difference, Impact
from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_text, require_number

SCHEMA = 1


@dataclass(kw_only=True)
class Effect(Difference):
    """The `count` differences of one kind that a fault of the file brings, shown by the smallest."""

    count: int = 1


@dataclass(kw_only=True)
class Finding(Difference):
    """All `count` differences of one cause, shown by the smallest."""

    count: int = 1
    blame: str = "unknown"
    signature: dict[str, Any] = field(default_factory=dict)
    cause: str = ""
    proven: bool | None = None
    """None in a report from before causes were proven."""
    deviation: dict[str, Any] | None = None
    keys: list[str] = field(default_factory=list)
    """The file's keys at fault."""
    effects: list[Effect] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    """The places of its differences among the run's."""
    pins: list[str] = field(default_factory=list)
    """Where no deviation or key predicts them, digests of its inputs and their answers."""
    cores: list[Any] = field(default_factory=list)
    """And the shortest inputs that were found to show it."""
    replaces: list[dict[str, Any]] = field(default_factory=list)
    """The signatures of the known differences that it stands for, where they are not its own."""
    known: bool = False
    fails: bool = True
    """False if it is known, or outside `--fail-on` or `--severity`."""
    newer: bool = False
    """Whether it comes of an upgrade of tokparity since the known differences were accepted, and so only warns."""
    checks: list[str] = field(default_factory=list)
    """The checks that met it."""
    severity: str | None = None
    """None in a report from before findings were weighed."""
    sample_count: int = 0
    """How many texts of the everyday sample it touches."""
    weighed_in: list[str] = field(default_factory=list)
    """The checks in which it touches everyday inputs, the user's, or a token that generation needs."""
    expected_by: str | None = None
    """Which of `transformers` and `tokenizers` gives the expected value as it is, if that was tried and one does."""
    advice: str = ""
    repair: list[str] | None = None
    """If a repair was tried and works: what `fix` needs beside the file and the model."""
    corpus_count: int = 0
    """How many of the user's own texts this cause touches."""
    corpus_extent: int = 0
    """Its count over those texts, under every flag setting that they ran with."""
    extent: dict[str, int] = field(default_factory=dict)
    """Its count, by kind, over the suite's inputs that no seed changes."""
    pieces: dict[str, str] = field(default_factory=dict)
    """The spelling of each id in the example, so that a report can be drawn without the tokenizer."""
    prompts: list[str] = field(default_factory=list)
    """For a conversation, the expected ids and the result as texts."""


@dataclass
class CheckResult:
    status: str = "not run"
    differences: int = 0
    reason: str | None = None
    lacking: str | None = None
    """If it does not apply, what lacks something for it: `model`, `runtime` or `suite`."""


@dataclass(kw_only=True)
class Run:
    """One GGUF in one implementation."""

    model: str
    revision: str | None = None
    reference: str = "auto"
    expected_from: str = HUGGING_FACE
    """Or another library, or a GGUF that is assumed to be right."""
    assumed: bool = False
    """Whether that is a GGUF."""
    gguf: str | None = None
    vocab_hash: str | None = None
    impl: str
    impl_version: str | None = None
    suite: str | None = None
    """In a report that does not say, it is the report's."""
    status: str = "error"
    error: str | None = None
    severity: str | None = None
    """The highest of its findings'."""
    verdict: str | None = None
    action: str | None = None
    """The verdict's last sentence, if that says what to do."""
    impact: list[Impact] = field(default_factory=list)
    adds_bos: bool | None = None
    """Whether the file asks for a token before the text."""
    warnings: list[str] = field(default_factory=list)
    file_warnings: list[str] = field(default_factory=list)
    """Those of them that are about this very file, and not its tokenizer."""
    extension_keys: list[str] = field(default_factory=list)
    checked: dict[str, int] = field(default_factory=lambda: {"ids": 0, "texts": 0, "bytes": 0})
    corpus_hash: str | None = None
    """Of the user's own texts, if there are any and all were run."""
    checks: dict[str, CheckResult] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    """A few of each kind that are not known: the `ERROR` lines."""
    omitted: dict[str, int] = field(default_factory=dict)
    """How many more of each kind there are."""
    fixed: list[Finding] = field(default_factory=list)
    """Known differences that no longer occur."""
    notes: list[str] = field(default_factory=list)
    same_as: str | None = None
    """The GGUF with an identical tokenizer whose results these are."""
    unavailable: bool = False
    """Whether `error` says that the implementation is missing or unbuilt."""
    unsupported: bool = False
    """Whether `error` says that the implementation has no tokenizer for such a file."""
    unasked: bool = False
    """Whether it says that the implementation has one, and gives no way to ask it."""
    command: list[str] = field(default_factory=list)
    """The arguments that name this model, file and implementation."""

    @property
    def ran(self) -> list[str]:
        return [check for check, result in self.checks.items() if result.status != "not run"]

    @property
    def unchecked(self) -> list[str]:
        """The checks that did not run, though the model has what they are about."""
        unrun = [check for check, result in self.checks.items() if check not in self.ran and result.lacking != "model"]
        return sorted(unrun, key=lambda check: bool(self.checks[check].lacking))

    @property
    def state(self) -> str:
        """The verdict, without what to do."""
        return (self.verdict or "").removesuffix(self.action or "").strip()


@dataclass
class Change:
    """Where a bisect saw behaviour change."""

    last_old: str
    first_new: str
    skipped: list[str] = field(default_factory=list)
    """Untestable steps between the two, any of which may be the first new one."""
    old: list[Difference] = field(default_factory=list)
    new: list[Difference] = field(default_factory=list)
    subject: str = ""
    """A few words on the first new step, such as a commit's subject."""
    command: str = ""


@dataclass(kw_only=True)
class Report:
    seed: int = 0
    suite: str = "quick"
    suite_revision: int = 0
    """Changes whenever a suite's inputs do."""
    versions: dict[str, str] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)
    changes: list[Change] | None = None
    remaining: list[Difference] = field(default_factory=list)
    """Inputs on which a bisect's ends differ, and that it did not follow."""

    @property
    def exit_code(self) -> int:
        """2 if anything could not be checked, else 1 if anything failed, else 0."""
        statuses = {run.status for run in self.runs}
        return 2 if not statuses or statuses - {"pass", "fail"} else int("fail" in statuses)

    def suite_of(self, run: Run) -> str:
        return run.suite or self.suite

    def to_json(self) -> str:
        data = {"schema": SCHEMA, **_plain(self)}
        if self.changes is None:
            del data["changes"], data["remaining"]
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
        runs = [
            _build(Run, run, findings=Finding, fixed=Finding, differences=Difference, checks=CheckResult, impact=Impact)
            for run in data["runs"]
        ]
        changes = (
            [_build(Change, c, old=Difference, new=Difference) for c in data["changes"]] if "changes" in data else None
        )
        report: Report = _build(cls, {**data, "runs": runs, "changes": changes}, remaining=Difference)
        return report


def merge_reports(reports: Sequence[Report]) -> Report:
    """One report with every run, in order."""
    changes = [change for report in reports for change in report.changes or ()]
    return Report(
        seed=reports[0].seed,
        suite=reports[0].suite,
        suite_revision=reports[0].suite_revision,
        versions={name: version for report in reports for name, version in report.versions.items()},
        runs=[dataclasses.replace(run, suite=report.suite_of(run)) for report in reports for run in report.runs],
        changes=changes or None,
        remaining=[difference for report in reports for difference in report.remaining],
    )


def _build(kind: Any, data: dict[str, Any], **nested: Any) -> Any:
    """Fields that a later release added to the same schema are passed over."""
    values = {item.name: data[item.name] for item in dataclasses.fields(kind) if item.name in data}
    for name in nested.keys() & values.keys():
        inner = values[name]
        if isinstance(inner, dict):
            values[name] = {key: _build(nested[name], item) for key, item in inner.items()}
        else:
            values[name] = [_build(nested[name], item, effects=Effect) for item in inner]
    return kind(**values)


def _plain(value: Any) -> Any:
    """As `dataclasses.asdict`, which takes a second to copy one long list of ids."""
    if dataclasses.is_dataclass(value):
        plain = {item.name: _plain(getattr(value, item.name)) for item in dataclasses.fields(value)}
        return {name: item for name, item in plain.items() if (name, item) != ("lacking", None)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list) and value and not isinstance(value[0], int):
        return list(map(_plain, value))
    return value


def _dump(value: Any, depth: int) -> str:
    """Indented JSON that keeps a list of ids on one line."""
    indent = "\n" + "  " * (depth + 1)
    if isinstance(value, dict) and value:
        items = (f"{json.dumps(key)}: {_dump(item, depth + 1)}" for key, item in value.items())
        return "{" + indent + f",{indent}".join(items) + indent[:-2] + "}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[" + indent + f",{indent}".join(_dump(item, depth + 1) for item in value) + indent[:-2] + "]"
    return json.dumps(value)
