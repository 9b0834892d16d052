"""One check of one run as a test's outcome, for JUnit and pytest."""

from tokparity.core.notation import printable
from tokparity.report.lines import describe, error_lines
from tokparity.report.results import Finding, Run


def _of_check(findings: list[Finding], check: str) -> list[Finding]:
    """A refused file counts against every check."""
    return [finding for finding in findings if check in finding.checks or finding.check == "load"]


def outcome(run: Run, check: str) -> tuple[str, str]:
    """`pass`, `failure`, `error`, `known`, `skipped` or `inapplicable`, and the lines that say why."""
    result, findings = run.checks[check], _of_check(run.findings, check)
    if failing := [finding for finding in findings if finding.fails]:
        kinds = tuple({finding.check for finding in failing} | {"ids": {"piece", "detokenize"}}.get(check, {check}))
        causes = [f"[{finding.blame}] {printable(finding.cause)}: {describe(finding)}" for finding in failing]
        return "failure", "\n".join(error_lines(run, kinds) + causes)
    # An error that only says which checks did not run leaves the others as they are.
    explained = result.status == "pass" and run.error is not None and "check did not run: " in run.error
    if result.lacking and not (run.error and f"the {check} check did not run: " in run.error):
        return "inapplicable", printable(f"it does not apply: {result.reason}")
    if run.error and not explained:
        return "error", printable(run.error)
    if result.status == "not run":
        return "skipped", printable(result.reason or "not run")
    if run.status != "pass" and (fixed := _of_check([f for f in run.fixed if not f.newer], check)):
        return "failure", "\n".join(
            f"FIXED  {describe(finding)}" for finding in fixed
        ) + "\nTake them out with `tokparity accept`."
    if findings:
        return "known", "; ".join(printable(finding.cause) for finding in findings)
    return "pass", ""
