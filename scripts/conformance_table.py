"""The conformance table: tokenizers against runtimes, and under it each runtime's distinct proven causes."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from copies import CACHE
from tokparity.core.differences import SEVERITIES
from tokparity.core.notation import counted, listing, share
from tokparity.report.html import template
from tokparity.report.lines import describe, runtime_name
from tokparity.report.markup import block, code, grid, prose
from tokparity.report.results import Finding, Report, Run
from tokparity.report.upstream import bug_report

LEGEND = (
    "A cell gives the worst severity, and the share of everyday texts that get the right ids. "
    "High: everyday text or chats get other ids, or generation stops wrongly. Medium: decoded text differs, or an "
    "input crashes the runtime. Low: only rare inputs differ."
)
EXCUSES = {"format": "; GGUF has no key for this", "reference": "; one of Hugging Face's own views agrees"}


class Cell(NamedTuple):
    kind: str
    """A severity, or `none`, `unsupported` or `error`."""
    text: str
    detail: str


class Cause(NamedTuple):
    finding: Finding
    """The worst of its findings."""
    models: list[str]
    report: list[str]
    """To send upstream. Empty where the runtime can do nothing about it."""
    worded_for: str
    """The model whose finding this is, if the others' are worded otherwise."""

    @property
    def heading(self) -> str:
        whose = f"; as in {self.worded_for}" if self.worded_for else ""
        known = f"{self.finding.advisory.name}: " if self.finding.advisory else ""
        return f"{known}{self.finding.cause} ({self.finding.severity}{EXCUSES.get(self.finding.blame, '')}{whose})"

    @property
    def example(self) -> str:
        return describe(self.finding)


@dataclass
class Column:
    runs: list[Run] = field(default_factory=list)
    name: str = ""
    causes: list[Cause] = field(default_factory=list)
    summary: str = ""


def _model(run: Run) -> str:
    return run.model.rpartition("/")[2] + " (npm test copy)" * Path(run.model).is_relative_to(CACHE)


def _gravity(finding: Finding) -> int:
    return SEVERITIES.index(finding.severity or SEVERITIES[0])


def _right(run: Run) -> tuple[int, int]:
    """Of the everyday sample: how many texts get the right ids, and how many there are."""
    rows = [row for row in run.impact if (row.of, row.by) == ("sample", "script")]
    return sum(row.texts - row.differing for row in rows), sum(row.texts for row in rows)


def cell_of(run: Run | None) -> Cell:
    if run is None:
        return Cell("error", "not run", "")
    if run.error:
        text = "not supported" if run.unsupported else "cannot be asked" if run.unasked else "error"
        return Cell("error" if text == "error" else "unsupported", text, run.error)
    right, total = _right(run)
    refused = any(finding.is_refusal for finding in run.findings)
    texts = "refuses the file" if refused else share(right, total) if total else "no everyday text tried"
    return Cell(run.severity or "none", f"{run.severity or 'no difference'}, {texts}", run.state)


def _causes(runs: list[Run], report: Report) -> list[Cause]:
    alike: dict[str, list[tuple[Finding, Run]]] = {}
    for run in runs:
        for finding in (finding for finding in run.findings if finding.proven and finding.deviation):
            # An edit of a pattern is the same fault in whichever pattern it is made.
            own = {name: value for name, value in (finding.deviation or {}).items() if name not in ("pattern", "start")}
            alike.setdefault(json.dumps(own, sort_keys=True), []).append((finding, run))
    causes = []
    for found in alike.values():
        finding, run = min(found, key=lambda pair: (_gravity(pair[0]), pair[0].blame != "implementation", pair[0].size))
        sent = bug_report(finding, run, report.versions) if finding.blame == "implementation" else []
        models = list(dict.fromkeys(_model(run) for _, run in found))
        worded_for = _model(run) if len(models) > 1 and any(one.cause != finding.cause for one, _ in found) else ""
        causes.append(Cause(finding, models, "\n".join(sent).splitlines(), worded_for))
    return sorted(causes, key=lambda cause: (_gravity(cause.finding), -len(cause.models)))


def _summary(runs: list[Run], report: Report) -> str:
    ran = [run for run in runs if not run.error]
    whole = sum(0 < total == right for right, total in map(_right, ran))
    unproven = [finding for run in ran for finding in run.findings if not (finding.proven and finding.deviation)]
    others, grave = len(unproven), sum(finding.severity == "high" for finding in unproven)
    unchecked = list(dict.fromkeys(check for run in ran for check in run.unchecked))
    sentences = [
        f"Tested on {len(ran)} of the {len(runs)} tokenizers; with {whole}, all everyday text gets the right ids.",
        f"Suite: {listing(list(dict.fromkeys(map(report.suite_of, runs))))}.",
        f"Not listed: {counted(others, 'finding')} with no proven deviation, such as crashes ({grave} high)."
        if others
        else "",
        f"Not checked: {', '.join(unchecked)}." if unchecked else "",
    ]
    return " ".join(filter(None, sentences))


def _arranged(report: Report) -> tuple[list[Column], dict[str, list[Cell]]]:
    columns: dict[str, Column] = {}
    for run in report.runs:
        columns.setdefault(run.impl, Column()).runs.append(run)
    for column in columns.values():
        column.name = max(map(runtime_name, column.runs), key=len)
        column.causes, column.summary = _causes(column.runs, report), _summary(column.runs, report)
    by_place = {(run.model, run.impl): run for run in report.runs}
    rows = {_model(run): [cell_of(by_place.get((run.model, impl))) for impl in columns] for run in report.runs}
    return list(columns.values()), rows


def _grid(columns: list[Column], rows: dict[str, list[Cell]]) -> list[str]:
    cells = ([model, *(cell.text for cell in its)] for model, its in rows.items())
    return grid(["Tokenizer", *(column.runs[0].impl for column in columns)], cells)


def without_an_advisory(report: Report) -> list[str]:
    """List the proven high causes that no advisory names."""
    return [
        f"{run.model} in {run.impl}: {finding.cause}: {json.dumps(finding.deviation)}"
        for run in report.runs
        for finding in run.every_finding
        if finding.severity == "high" and finding.proven and finding.deviation and not finding.advisory
    ]


def conformance_grid(report: Report) -> str:
    """The table for the manual, whose page of advisories has the causes."""
    columns, rows = _arranged(report)
    return "\n".join(_grid(columns, rows)).rstrip() + "\n"


def conformance_markdown(report: Report) -> str:
    """The table, and under it each runtime's causes with their examples."""
    columns, rows = _arranged(report)
    lines = [LEGEND, "", *_grid(columns, rows)]
    for column in columns:
        lines += [f"## {prose(column.name)}", "", prose(column.summary), ""]
        for cause in column.causes:
            where = listing(cause.models) if len(cause.models) < 4 else counted(len(cause.models), "tokenizer")
            lines.append(f"- {prose(cause.heading)}. In {prose(where)}.")
            told = [code(cause.example), ""]
            if cause.report:
                told += ["<details><summary>To send upstream</summary>", "", *block(cause.report, "markdown")]
                told += ["</details>", ""]
            lines += ["", *(f"  {line}".rstrip() for line in "\n".join(told).split("\n"))]
    return "\n".join(lines).rstrip() + "\n"


def conformance_html(report: Report) -> str:
    columns, rows = _arranged(report)
    return template(Path(__file__).with_name("conformance.html.jinja")).render(
        columns=columns, rows=rows, legend=LEGEND, report=report
    )
