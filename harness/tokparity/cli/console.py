"""What the commands share: progress and messages on standard error, and turning flags into options."""

import argparse
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, Self

from tokparity.core.notation import printable
from tokparity.inputs.stored.records import MAX_TEXT, Layout, require_text
from tokparity.report.results import Report, Run
from tokparity.report.screen import closing_lines, screen_lines
from tokparity.report.terminal import run_lines, summary_lines
from tokparity.run import Observer, Options
from tokparity.run.options import default_jobs
from tokparity.runtimes.workers import Limits

if TYPE_CHECKING:
    from rich.progress import Progress


QUIET_SECONDS = 10


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(line)


class RunPrinter:
    """Prints runs in short in a terminal, and in full to a pipe or a file or under `--verbose`."""

    def __init__(self, verbose: bool) -> None:
        self.is_short = sys.stdout.isatty() and not verbose
        self._has_printed = False

    def print_run(self, run: Run) -> None:
        if self.is_short:
            if self._has_printed:
                print()
            print_lines(screen_lines(run, shutil.get_terminal_size().columns))
            self._has_printed = True
        elif run.vocab_hash:
            print_lines(run_lines(run, causes_first=sys.stdout.isatty()))

    def print_summary(self, report: Report) -> None:
        print_lines(closing_lines(report) if self.is_short else summary_lines(report))


def _started_bar(below: Callable[[], str]) -> "Progress":
    """Start a progress bar, with the text that `below` returns under it."""
    from rich.console import Console, RenderableType
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
    from rich.text import Text

    class Bar(Progress):
        def get_renderables(self) -> Iterable[RenderableType]:
            yield from super().get_renderables()
            if text := below():
                yield Text(text)

    columns = (BarColumn(24), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    bar = Bar(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=1.001)
    bar.start()
    return bar


class Display(Observer, AbstractContextManager["Display"]):
    """A terminal gets a bar, which is gone whenever anything else is printed. A log gets a line now and then."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._below_the_bar = ""
        self._step, self._ended = "starting", threading.Event()

    def __enter__(self) -> Self:
        if not sys.stderr.isatty():
            threading.Thread(target=self._keep_telling, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self.clear()

    def _keep_telling(self) -> None:
        start = time.monotonic()
        while not self._ended.wait(QUIET_SECONDS):
            line = f"[{time.monotonic() - start:.0f} s] {printable(self._step)}\n"
            with suppress(OSError):  # Unlike `print`, this holds no lock that a fork could inherit.
                os.write(2, line.encode(errors="backslashreplace"))

    def clear(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def say(self, message: str) -> None:
        self.clear()
        print(printable(message), file=sys.stderr)

    def say_for_now(self, message: str) -> None:
        """Show a message until the run ends. Only a log keeps it."""
        if sys.stderr.isatty():
            self._below_the_bar = printable(message)
        else:
            self.say(message)

    def progress(self, label: str, fraction: float) -> None:
        self._step = label
        if not sys.stderr.isatty():
            return
        if self._bar is None:
            self._bar = _started_bar(lambda: self._below_the_bar)
        self._bar.update(self._bar.task_ids[0], description=printable(label), completed=fraction)

    def finished(self, run: Run) -> None:
        self._below_the_bar = ""
        self.clear()


def standard_input() -> str:
    raw = sys.stdin.buffer.read(4 * MAX_TEXT + 1)  # No character takes more.
    return require_text(raw.decode("utf-8", "surrogateescape"), "standard input")


def limits_of(args: argparse.Namespace) -> Limits:
    return Limits(args.timeout, args.max_memory, args.max_requests)


def layout_of(args: argparse.Namespace) -> Layout:
    return Layout(args.corpus_unit, args.corpus_format, tuple(dict.fromkeys(args.field)), vars(args).get("group_by"))


def model_options(args: argparse.Namespace) -> Options:
    force = vars(args).get("force", False)
    return Options(
        models=args.models, models_file=args.models_file, trust_remote_code=args.trust_remote_code, force=force
    )


def jobs_of(args: argparse.Namespace) -> int:
    return default_jobs() if args.jobs is None else int(args.jobs)
