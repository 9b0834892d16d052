"""What the commands share: progress and messages on standard error, and turning flags into options."""

import argparse
import os
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, Self

from tokparity.core.notation import printable
from tokparity.inputs.stored.records import MAX_TEXT, Layout, require_text
from tokparity.report.results import Run
from tokparity.run import Observer, Options
from tokparity.run.options import default_jobs
from tokparity.runtimes.workers import Limits

if TYPE_CHECKING:
    from rich.progress import Progress


QUIET_SECONDS = 10


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(line)


def _started_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (BarColumn(24), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=1.001)
    bar.start()
    return bar


class Display(Observer, AbstractContextManager["Display"]):
    """A terminal gets a bar, which is gone whenever anything else is printed. A log gets a line now and then."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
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

    def progress(self, label: str, fraction: float) -> None:
        self._step = label
        if not sys.stderr.isatty():
            return
        if self._bar is None:
            self._bar = _started_bar()
        self._bar.update(self._bar.task_ids[0], description=printable(label), completed=fraction)

    def finished(self, run: Run) -> None:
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
