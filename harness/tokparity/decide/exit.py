"""The status of a run, and the exit code of a command. This imports nothing, so that `--help` stays quick."""

from collections.abc import Iterable

FILE_STATUSES = ("faulty", "unsure", "differs", "sound")
"""The statuses of a scanned file, the worst first."""
_GIT_SKIP, _GIT_ABORT = 125, 128


def exit_code(statuses: Iterable[str], git_bisect: bool = False, is_unavailable: bool = False) -> int:
    """Give a command's exit code from the statuses of its runs. With no run, nothing was checked."""
    found = set(statuses)
    if not found or found - {"pass", "fail"}:
        return 2 if not git_bisect else _GIT_SKIP if is_unavailable else _GIT_ABORT
    return int("fail" in found)


def status_of(undone: object, failing: object) -> str:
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
    """Give a scan's exit code. A faulty file wins, because a machine nearly always has an unsure one."""
    found = set(statuses)
    return 1 if "faulty" in found else 0 if found and found <= {"sound", "differs"} and not has_problems else 2
