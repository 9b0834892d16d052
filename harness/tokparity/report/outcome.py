"""One check of one run as a test's outcome, for JUnit and pytest."""

from tokparity.checks.registry import check_named
from tokparity.core.notation import printable
from tokparity.report.lines import describe, error_lines
from tokparity.report.results import Finding, Run


def _of_check(findings: list[Finding], check: str) -> list[Finding]:
    """Pick the findings of one check. A file that is refused or not whole counts against every check."""
    return [finding for finding in findings if check in finding.checks or finding.is_of_the_whole_file]


def outcome(run: Run, check: str) -> tuple[str, str]:
    """Give `pass`, `failure`, `error`, `known`, `skipped` or `inapplicable`, and the lines that say why."""
    result, findings = run.checks[check], _of_check(run.findings, check)
    if failing := [finding for finding in findings if finding.fails]:
        kinds = tuple({finding.check for finding in failing} | set(check_named(check).kinds))
        causes = [f"[{finding.blame}] {printable(finding.cause)}: {describe(finding)}" for finding in failing]
        return "failure", "\n".join(error_lines(run, kinds) + causes)
    # An error that lies in some checks leaves the others as they are.
    undone = [name for name, one in run.checks.items() if one.undone]
    undone = undone or [name for name, one in run.checks.items() if not one.lacking] or list(run.checks)
    if run.error and check in undone:
        return "error", printable(run.error)
    if result.lacking:
        return "inapplicable", printable(f"it does not apply: {result.reason}")
    if result.status == "not run":
        return "skipped", printable(result.reason or "not run")
    if run.status != "pass" and (fixed := _of_check([f for f in run.fixed if not f.newer], check)):
        lines = [f"FIXED  {describe(finding)}" for finding in fixed]
        return "failure", "\n".join([*lines, "Take them out with `tokparity accept`."])
    if findings:
        return "known", "; ".join(printable(finding.cause) for finding in findings)
    return "pass", ""
