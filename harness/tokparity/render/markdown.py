"""Markdown for a pull request, a job summary or an upstream bug report. Users' text goes only into code."""

import re
from collections.abc import Iterable, Mapping

from tokparity.render.lines import advice, describe, effect_lines, reach, reproduce_command, title
from tokparity.render.terminal import caveat, summary_rows, verdict
from tokparity.report.notation import code_points, printable, show
from tokparity.report.results import Change, Difference, Finding, Report, Run

_MAX_FINDINGS = 30


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    text = printable(text)
    return f"{_ticks(text, 1)} {text} {_ticks(text, 1)}" if "`" in text else f"`{text or ' '}`"


def block(lines: Iterable[str], language: str = "text") -> list[str]:
    body = "\n".join(map(printable, lines))
    return [_ticks(body, 3) + language, body, _ticks(body, 3), ""]


def prose(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#@!])", r"\\\1", printable(text))


def bug_report(finding: Finding, run: Run, versions: Mapping[str, str]) -> list[str]:
    """What a runtime's maintainers need, ready to paste."""
    given = {"text": finding.text, "ids": finding.ids, "id": finding.token_id}
    facts = [f"{name}: {show(value)}" for name, value in given.items() if value is not None]
    facts += [f"code points: {points}"] if (points := code_points(finding.text)) else []
    if finding.text is not None:
        facts.append(", ".join(f"{flag}: {on}" for flag, on in finding.options._asdict().items()))
    if finding.check in ("crash", "timeout", "load"):
        facts.append(f"{finding.check}: {' '.join(filter(None, (finding.signal, finding.result)))}")
    else:
        facts += [f"Hugging Face: {show(finding.expected)}", f"{run.impl}: {show(finding.result)}"]
    model = "@".join(filter(None, (run.model, run.revision)))
    return [
        f"**Tokenizer differs from Hugging Face: {prose(finding.cause)}**",
        "",
        f"- Model: {code(model)}",
        f"- Runtime: {code(run.impl)}, version {code(run.impl_version or 'unknown')}",
        f"- Compared with: {code(', '.join(f'{name} {version}' for name, version in versions.items()))}",
        "- The GGUF's standard keys are enough to get this right: tokparity's own tokenizer does.",
        "",
        *block(facts),
        *block([reproduce_command(finding, run)], "sh"),
    ]


def _result(difference: Difference) -> str:
    if difference.check in ("crash", "timeout"):
        return f"{difference.check} {difference.signal or ''}".strip()
    return "as Hugging Face" if difference.result == difference.expected else show(difference.result)


def _change_lines(change: Change) -> list[str]:
    pairs = list(zip(change.old, change.new, strict=True))
    kinds = {"fixed" if _is_right(new) else "regressed" if _is_right(old) else "changed" for old, new in pairs}
    kind = kinds.pop() if len(kinds) == 1 else "changed"
    lines = [f"### {kind.capitalize()} between {change.last_old} and {change.first_new}", ""]
    lines += [
        f"- Last old: {code(change.last_old)}",
        f"- First new: {code(change.first_new)} ({prose(change.subject)})",
    ]
    if change.skipped:
        lines.append(
            f"- It may be in any of these too, which could not be tested: {', '.join(map(code, change.skipped))}"
        )
    shown = []
    for old, new in pairs:
        shown += [
            describe(new if _is_right(old) else old).partition(" result=")[0],
            f"  old: {_result(old)}",
            f"  new: {_result(new)}",
        ]
    return [*lines, "", *block(shown)]


def _is_right(difference: Difference) -> bool:
    return difference.check not in ("crash", "timeout") and difference.result == difference.expected


def bisect_lines(report: Report) -> list[str]:
    changes = report.changes or []
    lines = [
        f"Model: {code(report.runs[0].model)}",
        "",
        *(line for change in changes for line in _change_lines(change)),
    ]
    if report.remaining:
        lines += [
            "### Remaining",
            "",
            "The ends also differ on these, which were not followed:",
            "",
            *block(map(describe, report.remaining)),
        ]
    return lines + block(dict.fromkeys(change.command for change in changes), "sh")


def _run_section(run: Run, report: Report) -> list[str]:
    new = [finding for finding in run.findings if not finding.known]
    lines = [f"Could not be checked: {prose(run.error)}", ""] if run.error else []
    lines += [f"- Warning: {prose(warning)}" for warning in run.warnings]
    lines += [""] if run.warnings else []
    for finding in new[:_MAX_FINDINGS]:
        lines += [f"**{prose(finding.blame)}**: {prose(finding.cause)} ({reach(finding, run)})", ""]
        lines += block(filter(None, [f"ERROR  {describe(finding)}", *effect_lines(finding), advice(finding, run)]))
        if finding.blame == "implementation":
            pasted = "\n".join(bug_report(finding, run, report.versions)).splitlines()
            lines += [
                "<details><summary>To paste into a bug report</summary>",
                "",
                *block(pasted, "markdown"),
                "</details>",
                "",
            ]
    if len(new) > _MAX_FINDINGS:
        lines += [f"{len(new) - _MAX_FINDINGS} more causes are in the JSON and HTML reports.", ""]
    if run.fixed:
        lines += ["These known differences no longer occur:", "", *block(map(describe, run.fixed))]
    if run.same_as:
        lines = [line for warning in run.file_warnings for line in (f"- Warning: {prose(warning)}", "")]
    return [f"### {code(title(run))}", "", *lines] if lines else []


def to_markdown(report: Report) -> str:
    head, *rows = summary_rows(report)
    lines = ["## Tokenizer parity", "", f"{verdict(report)} {prose(caveat(report) or '')}".strip(), ""]
    lines += ["| " + " | ".join(map(prose, row)) + " |" for row in (head, ["---"] * len(head), *rows)] + [""]
    lines += bisect_lines(report) if report.changes else []
    for run in report.runs:
        lines += _run_section(run, report)
    return "\n".join(lines)
