"""The commands that a report offers."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from tokparity.core.differences import Difference
from tokparity.core.notation import shell_command, show
from tokparity.report.results import Run

WILL_NOT_LOAD = "Its tokenizer was checked, but the model will not load. Download or copy it again"
CONVERT_AGAIN = "Convert the model again."
REPAIR = "Repair a copy: "
_MAX_ARGUMENT = 200


def is_remote(gguf: str | None) -> bool:
    return "://" in (gguf or "").removeprefix("ollama://")


def fix_command(run: Run, flags: Sequence[str], folder: str | None = None) -> str:
    """`folder` is the one that the file was found in. A key that must be asked for is for this file alone."""
    source, output = run.gguf or "", "fixed.gguf"
    if is_remote(source):
        source = PurePosixPath(source.partition("?")[0]).name
    elif folder and "--key" not in flags:
        source, output = folder, "fixed"
    trust = [word for word in run.command if word == "--trust-remote-code"]
    return shell_command(["tokparity", "fix", source, "--model", *run.command[:1], "-o", output, *flags, *trust])


def is_argument(text: str) -> bool:
    """An argument cannot hold NUL, or be very long."""
    return "\0" not in text and len(text) <= _MAX_ARGUMENT


def printing(text: str) -> str:
    """A command that writes any text to standard output."""
    return shell_command(["python3", "-c", f"import sys; sys.stdout.buffer.write(({show(text, limit=None)}).encode())"])


def reproduce_command(finding: Difference, run: Run) -> str:
    text = finding.text
    if text is None:
        check = "metadata" if finding.check == "load" else finding.found_by
        if check == "decode" and finding.ids and run.gguf:
            return shell_command(["tokparity", "detokenize", run.gguf, *map(str, finding.ids), "--impl", run.impl])
        return shell_command(["tokparity", "check", *run.command, "--checks", check])
    flags = [f"--no-{flag.replace('_', '-')}" for flag, on in finding.options._asdict().items() if not on]
    if not is_argument(text):
        return f"{printing(text)} | {shell_command(['tokparity', 'explain', *run.command, *flags, '--stdin'])}"
    return shell_command(["tokparity", "explain", *run.command[1:], *flags, "--", *run.command[:1], text])
