"""One check of one run as a test's outcome, for JUnit and pytest."""

from tokparity.checks.registry import check_named
from tokparity.core.notation import printable
from tokparity.decide.exit import check_status
from tokparity.report.lines import describe, error_lines, label, standing_lines
from tokparity.report.results import Finding, Run


def _of_check(findings: list[Finding], check: str, run: Run) -> list[Finding]:
    """Pick the findings of one check. One of no check that ran, such as a rule's, counts in every check."""
    return [one for one in findings if check in one.checks or run.checks.keys().isdisjoint(one.checks)]


def _undone(run: Run) -> list[str]:
    """List the checks that a run's error lies in. One that names none lies in all that apply."""
    named = [name for name, result in run.checks.items() if result.undone]
    return named or [name for name, result in run.checks.items() if not result.lacking] or list(run.checks)


def outcome(run: Run, check: str) -> tuple[str, str]:
    """Give `pass`, `failure`, `error`, `known`, `skipped` or `inapplicable`, and the lines that say why."""
    result, findings = run.checks[check], _of_check(run.every_finding, check, run)
    excused_parts = [part for finding in run.findings if not finding.fails for part in finding.includes or ()]
    failing = [finding for finding in findings if finding.fails and finding not in excused_parts]
    ended = _of_check([finding for finding in run.fixed if not finding.newer], check, run)
    status = check_status(
        fails=bool(failing),
        is_undone=bool(run.error) and check in _undone(run),
        applies=not result.lacking,
        ran=result.status != "not run",
        has_ended=run.status != "pass" and bool(ended),
        is_excused=bool(findings),
    )
    if failing:
        kinds = tuple({finding.check for finding in failing} | set(check_named(check).kinds))
        causes = []
        for finding in failing:
            causes.append(f"{label(finding)} {printable(finding.cause)}: {describe(finding.example)}")
            causes += standing_lines(finding, run)
        return status, "\n".join(error_lines(run, kinds) + causes)
    if status == "failure":
        return status, "\n".join(
            [*(f"FIXED  {describe(one)}" for one in ended), "Take them out with `tokparity accept`."]
        )
    reasons = {
        "error": run.error or "",
        "inapplicable": f"it does not apply: {result.reason}",
        "skipped": result.reason or "not run",
        "known": "; ".join(finding.cause for finding in findings),
    }
    return status, printable(reasons.get(status, ""))
