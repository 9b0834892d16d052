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
