"""Two runs of one model, side by side."""

from dataclasses import dataclass, field

from tokparity.report.results import Finding, Run


@dataclass
class Contrast:
    old: Run | None
    new: Run | None
    fixed: list[Finding] = field(default_factory=list)
    added: list[Finding] = field(default_factory=list)
    unchanged: list[Finding] = field(default_factory=list)
    untried: list[Finding] = field(default_factory=list)
    """Old findings that the new run had no chance to show."""
    unmatched: list[Finding] = field(default_factory=list)
    """New findings in checks that do not apply to the old side."""
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    """Why the two cannot be compared in full."""
