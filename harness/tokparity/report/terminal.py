"""A report as plain lines, in full: for redirected output and `--verbose`."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from rich.cells import cell_len

from tokparity.checks.registry import CHECKS
from tokparity.core.notation import code_points, counted, printable, shell_command
from tokparity.inputs.stored.records import STANDARD_INPUT
from tokparity.report import damage
from tokparity.report import lines as words
from tokparity.report.commands import reproduce_command
from tokparity.report.lines import describe, error_lines, title
from tokparity.report.results import Finding, Report, Run
from tokparity.runtimes.spec import is_real, short_spec

_GROUPS_SHOWN = 6
_DIFF_LINES = 24
_LONG_COMMAND = 400
_FIXED_COLUMNS = CHECKS[: CHECKS.index("pair")]
"""Scripts read the summary by place, so a later check has a column only if it applies to some run."""


def run_lines(run: Run, causes_first: bool = False) -> list[str]:
    """Write one run, but for its error, which is a message and not a result."""
    lines = [f"INFO VOCABFILE: {run.gguf!r}"] if run.gguf else []
    lines.append(f"INFO {title(run)}")
    if run.same_as:
        return [
            *lines,
            *(f"WARN {printable(warning)}" for warning in run.file_warnings),
            f"INFO its tokenizer is identical to that of {run.same_as!r}, so the result is the same: {run.status}",
        ]
    lines += [f"INFO {printable(note)}" for note in (*run.notes, *words.inapplicable(run))]
    lines += [f"WARN {printable(warning)}" for warning in run.warnings]
    causes, errors = cause_lines(run) + _damage_lines(run), error_lines(run)
    return lines + ([*causes, "", *errors] if causes_first and errors else errors + causes)


def _damage_lines(run: Run) -> list[str]:
    rows: list[list[str]] = []
    for breakdown in damage.breakdowns(run) if not all(finding.known for finding in run.findings) else ():
        rows += [[], [breakdown.title, *breakdown.columns]]
        rows += [[f"  {name}", *rest] for name, *rest in breakdown.rows(_GROUPS_SHOWN)]
        rows += [[f"  and {rest}"]] if (rest := damage.rest(breakdown, _GROUPS_SHOWN)) else []
    return table(rows, right=(1, 2, 3))


def _details(finding: Finding, run: Run, commands: bool) -> list[str]:
    lines = [f"That text is {points}."] if (points := code_points(finding.text)) else []
    if finding.everyday:
        lines += words.token_lines(finding)
    lines += words.standing_lines(finding, run)
    diff = words.template_diff(finding)
    lines += [line[:_LONG_COMMAND] for line in diff[:_DIFF_LINES]]
    lines += ["The Markdown and HTML reports have the rest of the diff."] if len(diff) > _DIFF_LINES else []
    lines += words.effect_lines(finding)
    if commands and finding.blame == "implementation" and finding.text is not None and finding.severity != "low":
        spec = run.impl if short_spec(run.impl) == run.impl else "SPEC"
        command = reproduce_command(finding, replace(run, command=[spec if w == run.impl else w for w in run.command]))
        lines += (
            [f"See it{', with your --impl as SPEC' * (spec != run.impl)}: {command}"]
            if len(command) <= _LONG_COMMAND
            else []
        )
    if commands and finding.places and not finding.places[0].startswith(STANDARD_INPUT):
        lines.append(f"See it: {shell_command(['tokparity', 'explain', *run.command, '--chat', finding.places[0]])}")
    return lines


def cause_lines(run: Run, commands: bool = True) -> list[str]:
    new = [finding for finding in run.findings if not finding.known]
    lines = [f"{counted(len(new), 'cause')}:"] if new else []
    advised = {""}
    for number, finding in enumerate(new, 1):
        newer = " (newer than the known differences)" if finding.newer else ""
        lines.append(f"{number:3}. {words.label(finding)} {printable(finding.cause)}{newer}")
        lines.append(f"     {words.reach(finding, run)}; the smallest: {describe(finding)}")
        lines += [f"     {line}" for line in _details(finding, run, commands)]
        if (text := words.advice(finding, run)) not in advised:
            lines.append(f"     {printable(text)}")
            advised.add(text)
            if (code := "\n".join(words.remedy_code(finding))) not in advised:
                lines += [f"         {printable(line)}".rstrip() for line in code.split("\n")]
                advised.add(code)
    if known := [finding.count for finding in run.findings if finding.known]:
        lines.append(f"INFO {counted(len(known), 'known cause')}, with {counted(sum(known), 'difference')}")
    if fixed := [f"FIXED  {describe(finding)}" for finding in run.fixed if not finding.newer]:
        lines += fixed
        lines.append("       These known differences no longer occur. Take them out with `tokparity accept`.")
    return lines


def table(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    """Line up rows of cells. The columns in `right` are aligned to the right."""
    widths = [max(map(cell_len, column)) for column in itertools.zip_longest(*rows, fillvalue="")]

    def cell(text: str, column: int) -> str:
        padding = " " * (widths[column] - cell_len(text))
        return padding + text if column in right else text + padding

    return ["  ".join(cell(text, column) for column, text in enumerate(row)).rstrip() for row in rows]


def _impl_names(report: Report) -> dict[str, str]:
    """Map each SPEC to its short name, unless two would have the same."""
    names = {run.impl: short_spec(run.impl) for run in report.runs}
    return names if len(set(names.values())) == len(names) else {spec: spec for spec in names}


def summary_rows(report: Report) -> list[list[str]]:
    by_file = len({(run.model, run.impl) for run in report.runs}) < len(report.runs)
    applying = {check for run in report.runs for check, result in run.checks.items() if not result.lacking}
    checks = [check for check in CHECKS if check in _FIXED_COLUMNS or check in applying]
    rows = [["model", *(["file"] if by_file else []), "implementation", "tokens", "texts", *checks, "result"]]
    for run in report.runs:
        results = [run.checks.get(check) for check in checks]
        cells = [
            "-" if r is None else "n/a" if r.lacking else "not run" if r.status == "not run" else f"{r.differences:,}"
            for r in results
        ]
        counts = [f"{run.checked.get(name, 0):,}" for name in ("ids", "texts")]
        names = [run.model or "?", *([run.gguf or "-"] if by_file else []), _impl_names(report)[run.impl]]
        rows.append([*map(printable, names), *counts, *cells, run.status + _excuse(run)])
    return rows


def _excuse(run: Run) -> str:
    if run.status != "pass" or not run.findings:
        return ""
    if all(finding.known for finding in run.findings):
        return " (known differences)"
    if any(finding.newer for finding in run.findings):
        return " (newer differences)"
    return " (differences outside --fail-on or --severity)"


def totals(report: Report) -> str:
    runs = report.runs
    clean = sum(run.status == "pass" and not run.findings for run in runs)
    counts = {
        "with only excused differences": sum(run.status == "pass" for run in runs) - clean,
        "failed": sum(run.status == "fail" for run in runs),
        "could not be checked": sum(run.status == "error" for run in runs),
    }
    told = "".join(f", {count} {what}" for what, count in counts.items() if count)
    return f"{clean} of {len(runs)} at zero differences{told}."


def caveat(report: Report) -> str | None:
    """Say what was not checked."""
    unrun: dict[str, dict[str, None]] = {}
    for run in report.runs:
        for check in run.unchecked:
            unrun.setdefault(_impl_names(report)[run.impl], {})[check] = None
    said = [printable(f"Not checked in {impl}: {', '.join(checks)}.") for impl, checks in unrun.items()]
    if not any(is_real(run.impl) for run in report.runs):
        said.append("No real runtime was tested, only tokparity's own code. To test one, add --impl llama.cpp@latest.")
    return " ".join(said) or None


def run_names(report: Report) -> list[str]:
    """Name each run by what sets it apart from the others. A lone run has an empty name."""
    by_model = len({run.model for run in report.runs}) > 1
    by_file = len({(run.model, run.gguf) for run in report.runs}) > len({run.model for run in report.runs})
    impls = _impl_names(report)
    names = []
    for run in report.runs:
        parts = (run.model if by_model else "", run.gguf if by_file else "", impls[run.impl] if len(impls) > 1 else "")
        names.append(" ".join(filter(None, parts)))
    return names


def verdicts(report: Report) -> list[tuple[str, str]]:
    """Give each verdict once, after the names of the runs that it holds for."""
    names: dict[str, list[str]] = {}
    for run, name in zip(report.runs, run_names(report), strict=True):
        if run.verdict:
            names.setdefault(run.verdict, []).append(name)
    return [(", ".join(filter(None, its)), verdict) for verdict, its in names.items()]


def summary_lines(report: Report) -> list[str]:
    rows = summary_rows(report)
    numbers = range(rows[0].index("tokens"), len(rows[0]) - 1)
    said = [f"{name}: {verdict}" if name else verdict for name, verdict in verdicts(report)]
    return ["", *table(rows, numbers), "", totals(report), *filter(None, [caveat(report)]), *map(printable, said)]
