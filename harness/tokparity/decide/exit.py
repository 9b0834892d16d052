"""The status of a run, and the exit code of a command. This imports nothing, so that `--help` stays quick."""

from collections.abc import Iterable

_GIT_SKIP, _GIT_ABORT = 125, 128


def exit_code(statuses: Iterable[str], git_bisect: bool = False, is_unavailable: bool = False) -> int:
    """Give a command's exit code from the statuses of its runs. With no run, nothing was checked."""
    found = set(statuses)
    if not found or found - {"pass", "fail"}:
        return 2 if not git_bisect else _GIT_SKIP if is_unavailable else _GIT_ABORT
    return int("fail" in found)


def status_of(undone: object, failing: object) -> str:
    return "error" if undone else "fail" if failing else "pass"


def file_status(is_faulty: bool = False, is_vouched: bool = False) -> str:
    """Give a scanned file's status. It `is_vouched` for if it has passed a check against its own model."""
    return "faulty" if is_faulty else "sound" if is_vouched else "unsure"


def scan_exit_code(statuses: Iterable[str], has_problems: bool) -> int:
    """Give a scan's exit code. A faulty file wins, because a machine nearly always has an unsure one."""
    found = set(statuses)
    return 1 if "faulty" in found else 0 if found == {"sound"} and not has_problems else 2
