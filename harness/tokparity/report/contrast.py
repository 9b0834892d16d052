"""What changed between two sides, and the Markdown that tells it in a pull request."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tokparity.report.lines import describe, reach, runtime_name
from tokparity.report.markdown import advisory_lines, finding_lines
from tokparity.report.markup import code, prose
from tokparity.report.results import Finding, Report, Run


@dataclass
class Contrast:
    """What is fixed, added and unchanged between two runs, or the `error` that keeps them from being compared."""

    old: Run | None
    new: Run | None
    fixed: list[Finding] = field(default_factory=list)
    added: list[Finding] = field(default_factory=list)
    unchanged: list[Finding] = field(default_factory=list)
    untried: list[Finding] = field(default_factory=list)
    """The new run had no chance to show these old findings."""
    unmatched: list[Finding] = field(default_factory=list)
    """These new findings are in checks that do not apply to the old side."""
    notes: list[str] = field(default_factory=list)
    error: str | None = None


def _side(run: Run | None, with_file: bool) -> str:
    if run is None:
        return "nothing"
    return code(runtime_name(run)) + (f" on {code(run.gguf or '')}" if with_file else "")


def _listed(heading: str, findings: Sequence[Finding], run: Run | None) -> list[str]:
    if not findings or run is None:
        return []
    items = []
    for one in findings:
        items.append(f"- {prose(one.cause)} ({one.blame}; {reach(one, run)}): {code(describe(one.example))}")
        items += [f"  {line}" for line in advisory_lines(one)]
    return [f"#### {heading}", "", *items, ""]


def _section(contrast: Contrast, report: Report) -> list[str]:
    old, new = contrast.old, contrast.new
    either = new or old
    assert either is not None
    with_file = any("--gguf" in run.command for run in (old, new) if run)
    lines = [f"### {code(either.model)}: from {_side(old, with_file)} to {_side(new, with_file)}", ""]
    lines += [f"Not compared in full: {prose(contrast.error.rstrip('.'))}.", ""] if contrast.error else []
    lines += [line for note in contrast.notes for line in (prose(note), "")]
    if contrast.added and new:
        lines += ["#### New", "", *(line for f in contrast.added for line in finding_lines(f, new, report))]
    lines += _listed("Fixed", contrast.fixed, old) + _listed("Unchanged", contrast.unchanged, new)
    lines += _listed("Not tried again", contrast.untried, old)
    lines += _listed("Found where the old side could not be asked", contrast.unmatched, new)
    clean = not (contrast.error or any(run and run.findings for run in (old, new)))
    return [*lines, "Neither side has a difference.", ""] if clean else lines


def contrast_lines(contrasts: Sequence[Contrast], report: Report) -> list[str]:
    """Write the changes as Markdown, with the versions of the new side's `report`."""
    parts = {"fixed": "fixed", "new": "added", "unchanged": "unchanged"}
    told = ", ".join(f"{sum(len(getattr(one, part)) for one in contrasts):,} {word}" for word, part in parts.items())
    partly = " Not all could be compared." if any(contrast.error for contrast in contrasts) else ""
    lines = ["## Tokenizer changes", "", f"Causes of difference from Hugging Face: {told}.{partly}", ""]
    return lines + [line for contrast in contrasts for line in _section(contrast, report)]
