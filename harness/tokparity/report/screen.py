"""A run in short, for a person at a terminal. `terminal.py` has every line, for logs and `--verbose`."""

import textwrap
from collections.abc import Sequence
from pathlib import PurePath

from tokparity.core.notation import as_sentence, counted, listing, printable
from tokparity.decide.exit import worst_status
from tokparity.report import lines as words
from tokparity.report.results import Finding, Report, Run
from tokparity.report.rows import rows_of
from tokparity.report.terminal import run_names, table
from tokparity.runtimes.spec import is_real, short_spec

_INDENT = " " * len("medium ")
_LOW_SHOWN = 3
_VALUE_LENGTH = 100
_NARROWEST = 40


def heading(run: Run) -> str:
    """Name the model, the user's file if they gave one, and the runtime."""
    file = run.gguf if "--gguf" in run.command or not run.vocab_hash else None
    if file and PurePath(file).is_absolute():
        file = PurePath(file).name
    runtime = words.runtime_name(run).replace(run.impl, short_spec(run.impl))
    if not is_real(run.impl):
        runtime = f"{run.impl} (tokparity's own code, and no real runtime)"
    return printable(" · ".join(filter(None, (run.model, file, runtime))))


def result_line(run: Run) -> str:
    """Give the line that a run ends with, which starts with PASS, FAIL or ERROR."""
    said = run.error or " ".join(filter(None, (run.headline, run.action)))
    return printable(f"{run.status.upper()}: {said}" if said else run.status.upper())


def screen_lines(run: Run, width: int) -> list[str]:
    """Write one run for a terminal of `width` columns. Lines that may hold a command are not wrapped."""
    lines = [heading(run), ""]
    if run.same_as:
        lines += [f"WARN {printable(warning)}" for warning in run.file_warnings]
        return [*lines, f"Its tokenizer is identical to that of {run.same_as!r}.", result_line(run)]
    if rows := rows_of(run):
        lines += [*table([[f"  {row.topic} ", printable(row.status + row.detail)] for row in rows]), ""]
    remarks = [f"INFO {note}" for note in run.notes] + [f"WARN {warning}" for warning in run.warnings]
    if remarks:
        lines += [*map(printable, remarks), ""]
    shown = _to_show(run)
    for finding in shown:
        lines += [*_finding_lines(finding, run, width), ""]
    lines += [f"FIXED  {words.describe(one, _VALUE_LENGTH)}" for one in run.fixed if not one.newer]
    return [*lines, *_of_the_rest(run, shown), result_line(run)]


def _to_show(run: Run) -> list[Finding]:
    """Pick the new findings that are high or medium. If none of those fails the run, add the low ones that do."""
    new = [one for one in run.findings if not one.known]
    shown = [one for one in new if one.severity != "low"]
    if not any(one.fails for one in shown):
        shown += [one for one in new if one.severity == "low" and one.fails][:_LOW_SHOWN]
    return shown


def _finding_lines(finding: Finding, run: Run, width: int) -> list[str]:
    """Write a finding's label, its sentence, one `ERROR` line and its best remedy."""
    name = finding.advisory.name if finding.advisory else finding.rule
    traits = ["runtime" if finding.blame == "implementation" else finding.blame, words.proof(finding)]
    if not finding.fails:
        traits.append("allowed by --fail-on or --severity")
    label = "   ".join(filter(None, (name, ", ".join(filter(None, traits)))))
    said = " ".join(filter(None, (as_sentence(finding.cause), words.if_unknown(finding, run))))
    details = textwrap.wrap(
        printable(said), max(width, _NARROWEST) - len(_INDENT), break_long_words=False, break_on_hyphens=False
    )
    details.append(f"ERROR  {words.describe(finding.example, _VALUE_LENGTH)}")
    details += words.token_lines(finding) or words.prompt_lines(finding)
    if finding.remedy:
        details.append(finding.remedy)
    if finding.advisory and finding.advisory.link:
        details.append(finding.advisory.link)
    return [printable(f"{finding.severity or '':{len(_INDENT)}}{label}"), *(_INDENT + printable(d) for d in details)]


def _of_the_rest(run: Run, shown: Sequence[Finding]) -> list[str]:
    """Count the findings that are not shown."""
    said = []
    if known := sum(one.known for one in run.findings):
        said.append(f"{counted(known, 'finding is', 'findings are')} known from the baseline.")
    if low := len(run.findings) - known - len(shown):
        them = "it" if low == 1 else "them"
        said.append(f"{counted(low, 'low finding is', 'low findings are')} not shown; --verbose lists {them}.")
    elif shown:
        said.append("--verbose gives more examples and remedies.")
    return [" ".join(said)] if said else []


def overall_result(report: Report) -> str:
    """Give the result of several runs together, in a line that starts with PASS, FAIL or ERROR."""
    statuses = [run.status for run in report.runs]
    told = {"error": "could not be checked", "fail": "failed", "pass": "passed"}
    parts = [f"{statuses.count(status)} {what}" for status, what in told.items() if status in statuses]
    return f"{worst_status(statuses).upper()}: Of {counted(len(statuses), 'run')}, {listing(parts) or 'none passed'}."


def closing_lines(report: Report) -> list[str]:
    """List several runs with their results, and end with that of all. One run needs none."""
    if len(report.runs) < 2:
        return []
    rows = [[f"  {run.status}", printable(name)] for run, name in zip(report.runs, run_names(report), strict=True)]
    return ["", *table(rows), overall_result(report)]
