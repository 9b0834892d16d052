"""The commands that a report offers."""

from tokparity.checks.registry import CHECKS, case_of, check_of, found_by
from tokparity.core.differences import Difference
from tokparity.core.notation import shell_command, show
from tokparity.report.results import Run

_MAX_ARGUMENT = 200


def is_argument(text: str) -> bool:
    """Tell whether a text can be an argument of a command, which cannot hold NUL or be very long."""
    return "\0" not in text and len(text) <= _MAX_ARGUMENT


def printing(text: str) -> str:
    """Give a command that writes any text to standard output."""
    return shell_command(["python3", "-c", f"import sys; sys.stdout.buffer.write(({show(text, limit=None)}).encode())"])


def reproduce_command(finding: Difference, run: Run) -> str:
    text = finding.text
    if text is None or case_of(finding) is None:
        check = CHECKS[0] if finding.is_of_the_whole_file else found_by(finding)
        if finding.ids and run.gguf and not check_of(finding).is_optional:
            return shell_command(["tokparity", "detokenize", run.gguf, *map(str, finding.ids), "--impl", run.impl])
        return shell_command(["tokparity", "check", *run.command, "--checks", check])
    flags = [f"--no-{flag.replace('_', '-')}" for flag, on in finding.options._asdict().items() if not on]
    if not is_argument(text):
        return f"{printing(text)} | {shell_command(['tokparity', 'explain', *run.command, *flags, '--stdin'])}"
    return shell_command(["tokparity", "explain", *run.command[1:], *flags, "--", *run.command[:1], text])
