"""Two runs of one model, side by side."""

from dataclasses import dataclass, field

from tokparity.report.results import Finding, Run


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
