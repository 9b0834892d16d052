"""How much a finding matters."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from tokparity.checks.registry import AT_RUNTIME
from tokparity.core.differences import SEVERITIES
from tokparity.diagnose.cause import Cause
from tokparity.diagnose.tally import Tally
from tokparity.report.results import Finding


def weighed(finding: Finding, causes: Collection[Cause], tally: Tally) -> Finding:
    keys = [key for key, _ in tally.of(causes)]
    everyday = {key.check for key in keys if key.origin.is_weighed}
    if finding.check == "load" or any(AT_RUNTIME[check].is_grave for check in everyday):
        severity = "high"
    elif everyday or finding.blame == "file" or any(key.kind in ("crash", "timeout", "stop") for key in keys):
        severity = "medium"
    else:
        # An answer that does not repeat may strike any text next time.
        severity = "medium" if finding.signature.get("varies") else "low"
    in_sample = tally.most(causes, lambda origin: origin.sample)
    return replace(finding, severity=severity, sample_count=in_sample, weighed_in=sorted(everyday))


def rank(severity: str | None) -> int:
    """The gravest is the lowest. A finding that was never weighed counts as that."""
    return SEVERITIES.index(severity) if severity in SEVERITIES else 0


def is_gated(finding: Finding, blames: Collection[str], least: str) -> bool:
    """Whether `--fail-on` and `--severity` let it fail a run."""
    return finding.blame in (*blames, "unknown") and rank(finding.severity) <= rank(least)


def in_order(findings: Sequence[Finding]) -> list[Finding]:
    """By severity, then by reach. The file's faults lead their level, because the user can mend them."""
    return sorted(
        findings, key=lambda f: (rank(f.severity), f.blame != "file", -f.corpus_count, -f.sample_count, -f.count)
    )
