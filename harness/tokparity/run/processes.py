"""Spreads work over forked processes, one to a core, which inherit the loaded reference and the twins.

The standard library's pools are not used: they cannot start under a daemon, do not tell which job a dead worker had,
and leave its runtime running.
"""

import mmap
import os
import signal
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn

import psutil

from tokparity.checks.sides import Item, Result, Shared, Sides, ThisProcess, Workers
from tokparity.core.aside import CAN_FORK, fork
from tokparity.core.errors import TokparityError
from tokparity.reference.deadline import Deadline
from tokparity.runtimes.watchdog import Watchdog, guarded_by

_NOTE_BYTES = 2000
_MAX_WAITING_RESULTS = 24
"""This many results for each worker may wait for a slow one before them."""


class _Child:
    """A forked process that calls `work` on each item that it is sent. `others` are its siblings."""

    def __init__(self, sides: Sides, work: Callable[[Any], Any], seconds: float, others: Sequence["_Child"]) -> None:
        self.pipe, theirs = Pipe()
        self._note = mmap.mmap(-1, _NOTE_BYTES)
        self.job: tuple[int, Any, bool] | None = None
        """The job in hand: its place, its item, and whether the reference is asked one input at a time."""
        self._pid = fork()
        if not self._pid:
            for child in (self, *others):
                child.pipe.close()
            self._serve(theirs, sides, work, seconds)
        theirs.close()
        self._watchdog = Watchdog(self._pid)

    def _serve(self, pipe: Connection, sides: Sides, work: Callable[[Any], Any], seconds: float) -> NoReturn:
        """Run in the child: answer each item with `(result, error)` until the pipe closes."""
        try:
            for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM):
                signal.signal(number, lambda *_: None)  # The parent ends us, and our runtime with us.
            for number in (signal.SIGPROF, signal.SIGALRM):
                signal.signal(number, signal.SIG_DFL)
            while True:
                item, one_by_one = pipe.recv()
                sides.reference.deadline = Deadline(seconds, self._leave_note, one_by_one)
                try:
                    pipe.send((work(item), None))
                except TokparityError as error:
                    pipe.send((None, error))
                except Exception:
                    pipe.send((None, RuntimeError(traceback.format_exc())))
        finally:
            sides.close()
            os._exit(0)

    def _leave_note(self, text: str) -> None:
        """Record in shared memory what the reference is being asked, for the parent to read if this process dies."""
        self._note[:] = text.encode(errors="backslashreplace")[:_NOTE_BYTES].ljust(_NOTE_BYTES, b"\0")

    def take(self, place: int, item: Any, one_by_one: bool = False) -> None:
        """Send the child an item. `place` is the item's index, by which results are put back in order."""
        self.job = (place, item, one_by_one)
        with suppress(OSError):  # Its death shows when its result is read.
            self.pipe.send((item, one_by_one))

    def end(self) -> tuple[str, int]:
        """Kill the child and its runtime. Return what the reference was being asked, and the exit code."""
        with suppress(OSError, psutil.Error):
            os.kill(self._pid, signal.SIGSTOP)
            for runtime in psutil.Process(self._pid).children():
                with suppress(OSError, psutil.Error):
                    os.kill(guarded_by(runtime.cmdline()) or -runtime.pid, signal.SIGKILL)
                    os.killpg(runtime.pid, signal.SIGKILL)
        os.kill(self._pid, signal.SIGKILL)
        self._watchdog.end()
        self.pipe.close()
        code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self._note[:].rstrip(b"\0").decode(errors="ignore"), code


class Processes:
    def __init__(self, sides: Sides, jobs: int, seconds: float) -> None:
        """Use up to `jobs` processes, in which one question to the reference may take `seconds`."""
        self._sides = sides
        self._jobs = jobs
        self._seconds = seconds

    def map(
        self, work: Callable[[Sides, Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield `work(sides, shared, item)` for each item in order. If a child dies inside the reference, its item is
        retried one input at a time, so that the error can name the input.
        """
        children: list[_Child] = []
        done: dict[int, tuple[Result, Exception | None]] = {}

        def idle() -> _Child | None:
            """Return a child with no job, forking one if the limit allows, or None if all are busy."""
            if all(child.job for child in children) and len(children) < self._jobs:
                children.append(_Child(self._sides, partial(work, self._sides, shared), self._seconds, children))
            return next((child for child in children if not child.job), None)

        def collect() -> None:
            """Wait until a child answers or dies, and put the answers into `done`."""
            ready = wait([child.pipe for child in children if child.job])
            for child in [child for child in children if child.pipe in ready]:
                assert child.job is not None
                place, item, one_by_one = child.job
                try:
                    done[place] = child.pipe.recv()
                    child.job = None
                except (EOFError, OSError):
                    children.remove(child)
                    asked, code = child.end()
                    if one_by_one or not asked or not (again := idle()):
                        raise self._lost(asked, code) from None
                    again.take(place, item, one_by_one=True)

        numbered = enumerate(items)
        next_place = 0
        try:
            waiting = next(numbered, None)
            while waiting or done or any(child.job for child in children):
                if waiting and len(done) < _MAX_WAITING_RESULTS * self._jobs and (child := idle()):
                    child.take(*waiting)
                    waiting = next(numbered, None)
                elif next_place in done:
                    result, error = done.pop(next_place)
                    if error:
                        raise error
                    next_place += 1
                    yield result
                else:
                    collect()
        finally:
            for child in children:
                child.end()

    def _lost(self, asked: str, code: int) -> TokparityError:
        """Return the error for a dead child. `asked` is what the reference was working on, or empty."""
        how = signal.Signals(-code).name if code < 0 else f"exit code {code}"
        if not asked:
            return TokparityError(f"one of tokparity's workers ended with {how}. If memory ran out, lower -j.")
        label = self._sides.reference.files.label
        timed_out = -code in (signal.SIGPROF, signal.SIGALRM)
        told = f"gives no answer within {self._seconds:g} s" if timed_out else f"dies with {how}"
        return TokparityError(
            f"Hugging Face itself {told} on {asked} with {label}, so there is nothing to compare with. "
            f"Leave that input out{', or raise --timeout' if timed_out else ''}."
        )


def local_workers(sides: Sides, jobs: int, seconds: float) -> Workers:
    """Return a pool of up to `jobs` forked processes, or this process alone where the system cannot fork."""
    return Processes(sides, jobs, seconds) if CAN_FORK else ThisProcess(sides)
