"""Ends child processes when this one dies, even of SIGKILL. It is for POSIX; Windows has Job Objects.

Each watchdog is a shell that reads the lifeline, a pipe whose write end only this process holds. Nothing is ever
written to it, so the read returns when this process is gone. A child is unguarded until its watchdog has started.
"""

import os
import subprocess
from contextlib import suppress

_SCRIPT = 'while read -r _; do :; done; kill -s KILL -- "$1"; command -p rm -rf -- "$2"'
_NAME = "tokparity-watchdog"
_lifeline = list(os.pipe())


def _renew_lifeline() -> None:
    """Give a forked child a lifeline of its own, so that it does not hold its parent's open."""
    for end in _lifeline:
        os.close(end)
    _lifeline[:] = os.pipe()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lifeline)


def guarded_by(command: list[str]) -> int | None:
    """Give what a process with this command line would kill, if it is a watchdog."""
    return int(command[4]) if command[3:4] == [_NAME] else None


class Watchdog:
    """Kills a process, or a process group if `pid` is negative, and removes `folder`, once this process is gone."""

    def __init__(self, pid: int, folder: str = "") -> None:
        command, quiet = ["/bin/sh", "-c", _SCRIPT, _NAME, str(pid), folder], subprocess.DEVNULL
        self._shell = None
        with suppress(OSError):  # A system without a shell does without watchdogs.
            self._shell = subprocess.Popen(
                command, stdin=_lifeline[0], stdout=quiet, stderr=quiet, start_new_session=True
            )

    def end(self) -> None:
        """Dismiss the watchdog, which then kills and removes nothing."""
        if self._shell:
            self._shell.kill()
            self._shell.wait()
