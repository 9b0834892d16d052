"""The commands that a report offers."""

import sys

from tokparity.checks.registry import case_of, check_of, found_by, loading_check
from tokparity.core.differences import Difference
from tokparity.core.notation import shell_command, show
from tokparity.report.results import Run

_MAX_ARGUMENT = 200


def command_on(text: str, direct: list[str], piped: list[str]) -> str:
    """Give the `direct` command, which has the text as an argument, or else pipe the text into the other."""
    is_windows = sys.platform == "win32"
    # An argument cannot hold NUL or be very long, and cmd.exe has no escape for a control character.
    if "\0" not in text and len(text) <= _MAX_ARGUMENT and (text.isprintable() or not is_windows):
        return shell_command(direct)
    code = f"import sys; sys.stdout.buffer.write(({show(text, limit=None)}).encode())"
    printing = ["python" if is_windows else "python3", "-c", code]
    return f"{shell_command(printing)} | {shell_command(piped)}"


def reproduce_command(finding: Difference, run: Run) -> str:
    text = finding.text
    if text is None or case_of(finding) is None:
        check = loading_check(run.impl) if finding.is_of_the_whole_file else found_by(finding)
        if finding.ids and run.gguf and not check_of(finding).is_optional:
            return shell_command(["tokparity", "detokenize", run.gguf, *map(str, finding.ids), "--impl", run.impl])
        return shell_command(["tokparity", "check", *run.command, "--checks", check])
    flags = [f"--no-{flag.replace('_', '-')}" for flag, on in finding.options._asdict().items() if not on]
    direct = ["tokparity", "explain", *run.command[1:], *flags, "--", *run.command[:1], text]
    return command_on(text, direct, ["tokparity", "explain", *run.command, *flags, "--stdin"])
