"""Run a command in a real pseudo-terminal, and read what it leaves on the screen."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from rich.cells import cell_len

COLUMNS = 120
_CONTROL = re.compile(r"(\x1b\[[0-9;?]*[A-Za-z]|\r|\n)")


def left_on_the_screen(output):
    """The lines after the cursor has moved up and erased, which is how a progress bar takes itself away."""
    lines, at = [""], 0
    for part in _CONTROL.split(output):
        if part == "\n":
            at += 1
            lines += [""] * (at + 1 - len(lines))
        elif up := re.fullmatch(r"\x1b\[(\d*)A", part):
            at -= int(up[1] or 1)
        elif part == "\x1b[2K":
            lines[at] = ""
        elif not _CONTROL.fullmatch(part):
            lines[at] += part
    return "\n".join(lines).rstrip("\n").split("\n")


def rows_taken(lines):
    """A line that is wider than the terminal takes several rows."""
    return sum(max(-(-cell_len(line) // COLUMNS), 1) for line in lines)


def in_a_terminal(*arguments, cwd=None):
    """The exit code of `tokparity`, and the lines of both its streams that stay on the screen."""
    termios = pytest.importorskip("termios")
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (45, COLUMNS))
    env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
    command = [sys.executable, "-m", "tokparity", *map(str, arguments)]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, cwd=cwd, env=env | {"TERM": "xterm"}, **streams) as process:
        os.close(theirs)
        output = b""
        with suppress(OSError):  # Linux ends a closed terminal with an error.
            while chunk := os.read(ours, 65536):
                output += chunk
    os.close(ours)
    return process.returncode, left_on_the_screen(output.decode())
