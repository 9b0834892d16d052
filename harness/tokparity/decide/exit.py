"""The status of a run, and the exit code of a command. This imports nothing, so that `--help` stays quick."""

from collections.abc import Iterable

FILE_STATUSES = ("faulty", "unsure", "differs", "sound")
"""The statuses of a scanned file, the worst first."""
_GIT_SKIP, _GIT_ABORT = 125, 128


def exit_code(statuses: Iterable[str], git_bisect: bool = False, is_unavailable: bool = False) -> int:
    """Return 0 if all runs pass, 1 if any fails, and 2 if any has an error or there is no run.

    For `git bisect`, that 2 becomes the code to skip (the runtime is unavailable) or to abort.
    """
    found = set(statuses)
    if not found or found - {"pass", "fail"}:
        if not git_bisect:
            return 2
        return _GIT_SKIP if is_unavailable else _GIT_ABORT
    return int("fail" in found)


def worst_status(statuses: Iterable[str]) -> str:
    """Return the status of several runs together, which is the one that their exit code stands for."""
    return ("pass", "fail", "error")[exit_code(statuses)]


def status_of(undone: object, failing: object) -> str:
    """Return "error" if `undone` is truthy, or else "fail" if `failing` is, or else "pass"."""
    return "error" if undone else "fail" if failing else "pass"


def check_status(*, fails: bool, is_undone: bool, applies: bool, ran: bool, has_ended: bool, is_excused: bool) -> str:
    """Give the status of one check of a run, as a test's. It `has_ended` if a known difference no longer occurs."""
    table = (
        (fails, "failure"),
        (is_undone, "error"),
        (not applies, "inapplicable"),
        (not ran, "skipped"),
        (has_ended, "failure"),
        (is_excused, "known"),
    )
    return next((status for holds, status in table if holds), "pass")


def scan_exit_code(statuses: Iterable[str], has_problems: bool) -> int:
    """Return 1 if a file is faulty, 0 if all are usable and the scan had no problems, and else 2.

    A faulty file wins, because a machine nearly always has an unsure one.
    """
    found = set(statuses)
    if "faulty" in found:
        return 1
    if found and found <= {"sound", "differs"} and not has_problems:
        return 0
    return 2
