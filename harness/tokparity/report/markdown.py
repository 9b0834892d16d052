"""Markdown for a pull request, a job summary or an upstream bug report. Users' text goes only into code."""

from pathlib import PurePath

from tokparity.core.differences import HUGGING_FACE, Difference
from tokparity.core.notation import counted, listing, show
from tokparity.report import damage
from tokparity.report.files import files_in_markdown
from tokparity.report.lines import (
    advice,
    describe,
    effect_lines,
    if_unknown,
    proof,
    reach,
    remedy_code,
    runtime_name,
    template_diff,
    title,
    token_lines,
)
from tokparity.report.markup import block, code, grid, is_web_link, prose, prose_with_commands
from tokparity.report.results import Change, Finding, Report, Run
from tokparity.report.terminal import caveat, summary_rows, totals, verdicts
from tokparity.report.upstream import FACTS, IN_YOUR_OWN_WORDS, bug_report

_MAX_FINDINGS = 30
_GROUPS_SHOWN = 25
_LIBRARIES = ("transformers", "tokenizers")


def _result(difference: Difference) -> str:
    if difference.is_death:
        return f"{difference.check} {difference.signal or ''}".strip()
    return "as Hugging Face" if difference.result == difference.expected else show(difference.result)


def _change_lines(change: Change) -> list[str]:
    pairs = list(zip(change.old, change.new, strict=True))
    kinds = {"fixed" if _is_right(new) else "regressed" if _is_right(old) else "changed" for old, new in pairs}
    kind = kinds.pop() if len(kinds) == 1 else "changed"
    lines = [f"### {kind.capitalize()} between {change.last_old} and {change.first_new}", ""]
    lines.append(f"- Last old: {code(change.last_old)}")
    lines.append(f"- First new: {code(change.first_new)} ({prose(change.subject)})")
    if change.skipped:
        lines.append(
            f"- It may be in any of these too, which could not be tested: {', '.join(map(code, change.skipped))}"
        )
    shown = []
    for old, new in pairs:
        given = describe(new if _is_right(old) else old).partition(" result=")[0]
        shown += [given, f"  old: {_result(old)}", f"  new: {_result(new)}"]
    return [*lines, "", *block(shown)]


def _is_right(difference: Difference) -> bool:
    return not difference.is_death and difference.result == difference.expected


def bisect_lines(report: Report) -> list[str]:
    changes = report.changes or []
    lines = [f"Model: {code(report.runs[0].model)}", ""]
    lines += [line for change in changes for line in _change_lines(change)]
    if report.remaining:
        lines += ["### Remaining", "", "The ends also differ on these, which were not followed:", ""]
        lines += block(map(describe, report.remaining))
    return lines + block(dict.fromkeys(change.command for change in changes), "sh")


def advisory_lines(finding: Finding) -> list[str]:
    """Name the known bug that a finding is, with its link."""
    bug = finding.advisory
    if bug is None:
        return []
    fixed = f", fixed in {prose(bug.fixed_in)}" if bug.fixed_in else ""
    link = f"<{bug.link}>" if is_web_link(bug.link) else prose(bug.link or "")
    return [f"Known as {code(bug.name)}{fixed}{f': {link}' if link else '.'}"]


def finding_lines(finding: Finding, run: Run, report: Report) -> list[str]:
    rule = f" {code(finding.rule)}" if finding.rule else ""
    extent = "; ".join(filter(None, (reach(finding, run), prose(proof(finding)))))
    lines = [f"**{prose(finding.blame)}**{rule}: {prose(finding.cause)} ({extent})", ""]
    for line in filter(None, (*advisory_lines(finding), if_unknown(finding, run))):
        lines += [line, ""]
    example = [f"ERROR  {describe(finding.example)}", *token_lines(finding)]
    lines += block(filter(None, [*example, *effect_lines(finding), advice(finding, run)]))
    lines += block(python, "python") if (python := remedy_code(finding)) else []
    lines += block(diff, "diff") if (diff := template_diff(finding)) else []
    if finding.blame == "implementation":
        facts = "\n".join(bug_report(finding, run, report.versions)).splitlines()
        lines += [f"<details><summary>{FACTS}</summary>", "", IN_YOUR_OWN_WORDS, "", *block(facts, "markdown")]
        lines += ["</details>", ""]
    return lines


def _run_section(run: Run, report: Report) -> list[str]:
    new = [finding for finding in run.findings if not finding.known and not run.same_as]
    lines = [f"Could not be checked: {prose(run.error)}", ""] if run.error else []
    lines += [f"It has the same tokenizer as {code(run.same_as)}, and so the same result.", ""] if run.same_as else []
    if warnings := run.file_warnings if run.same_as else run.warnings:
        lines += [*(f"- Warning: {prose(warning)}" for warning in warnings), ""]
    for breakdown in () if run.same_as else damage.breakdowns(run):
        lines += grid([breakdown.title, *breakdown.columns], breakdown.rows(_GROUPS_SHOWN))
        lines += [f"And {rest}.", ""] if (rest := damage.rest(breakdown, _GROUPS_SHOWN)) else []
    for finding in new[:_MAX_FINDINGS]:
        lines += finding_lines(finding, run, report)
    if len(new) > _MAX_FINDINGS:
        lines += [f"The JSON and HTML reports have {len(new) - _MAX_FINDINGS} more.", ""]
    if run.fixed:
        lines += ["These known differences no longer occur:", "", *block(map(describe, run.fixed))]
    file = f", {code(run.gguf)}" if run.gguf and run.model else ""
    return [f"### {code(title(run))}{file}", "", *lines] if lines else []


def _verdict_lines(name: str, verdict: str, report: Report) -> list[str]:
    commands = [command for run in report.runs for command in run.commands]
    return [(f"{code(name)}: " if name else "") + prose_with_commands(verdict, commands), ""]


def _card_paragraph(runs: list[Run], report: Report) -> str:
    """Say what was compared, with which versions, and the result, for a publisher to put on a model card."""
    run, versions = runs[0], report.versions
    files = listing([code(PurePath(one.gguf or "").name) for one in runs])
    libraries = ", ".join(f"{name} {versions[name]}" for name in _LIBRARIES if name in versions)
    if run.expected_from != HUGGING_FACE:
        libraries = "as tokparity reads it" if run.assumed else run.expected_from
    model = f"{run.model}@{run.revision}" if run.revision else PurePath(run.model).name
    runtime, ran = runtime_name(run), listing(run.ran)
    causes = f"It found {counted(len(run.findings), 'cause')} of difference from that view."
    return (
        f"> The tokenizer of {files} was compared with that of {code(model)} ({prose(libraries)}; view "
        f"{code(run.reference)}), in {code(runtime)}, by tokparity {prose(versions.get('tokparity', ''))}. "
        f"The checks were {prose(ran)}, on {counted(run.checked.get('ids', 0), 'token id')} and "
        f"{counted(run.checked.get('texts', 0), 'text')} (suite {code(report.suite_of(run))}, seed {report.seed}). "
        f"{causes} {prose(run.state)} The weights were not checked."
    )


def _model_card(report: Report) -> list[str]:
    """Write a paragraph for the files that the user named, and that were checked to the end."""
    alike: dict[tuple[object, ...], list[Run]] = {}
    for run in report.runs:
        if run.verdict and not run.error and "--gguf" in run.command:
            alike.setdefault((run.model, run.impl, run.same_as or run.gguf, run.state), []).append(run)
    paragraphs = [line for runs in alike.values() for line in (_card_paragraph(runs, report), "")]
    return ["### For the model card", "", *paragraphs] if paragraphs else []


def to_markdown(report: Report) -> str:
    if report.files is not None:
        return files_in_markdown(report)
    head, *rows = summary_rows(report)
    lines = ["## Tokenizer parity", "", *(line for said in verdicts(report) for line in _verdict_lines(*said, report))]
    lines += [f"{totals(report)} {prose(caveat(report) or '')}".strip(), "", *grid(head, rows)]
    lines += bisect_lines(report) if report.changes else []
    for run in report.runs:
        lines += _run_section(run, report)
    return "\n".join(lines if report.changes else lines + _model_card(report))
