"""Spread a scan's groups of files over processes. A file that kills one costs only itself."""

import multiprocessing
import signal
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait

import psutil

from tokparity.core.aside import CAN_FORK
from tokparity.core.errors import TokparityError
from tokparity.run import Options
from tokparity.runtimes.interface import collect_garbage_rarely
from tokparity.runtimes.ollama_server import OllamaServer
from tokparity.sources.discovery import Found
from tokparity.sources.waiting import RateLimitedError
from tokparity.tasks.scan.examiner import Examined, Examiner
from tokparity.tasks.scan.lines import unread

_MAX_WORKERS = 4
_BYTES_A_WORKER = 1_500_000_000
"""The largest tokenizers take about this much to load."""


def examine_all(
    groups: Sequence[Sequence[Found]], options: Options, ollama: OllamaServer | None
) -> Iterator[tuple[Found, Examined]]:
    """Yield each file's result as soon as it is known. One process takes a whole group, so it loads each model once."""
    count = min(options.jobs, len(groups), _MAX_WORKERS, psutil.virtual_memory().available // _BYTES_A_WORKER)
    if count <= 1:
        examiner = Examiner(options, ollama)
        yield from ((found, examiner.examine(found)) for group in groups for found in group)
        return
    waiting = deque(map(deque, groups))
    workers = [_Worker(options, ollama) for _ in range(count)]
    rate_limit: RateLimitedError | None = None
    try:
        while True:
            for worker in workers:
                if not worker.is_busy and (worker.group or waiting):
                    worker.group = worker.group or waiting.popleft()
                    worker.send_next(rate_limit)
            if not (busy := [worker for worker in workers if worker.is_busy]):
                return
            ready = wait([worker.pipe for worker in busy])
            for worker in (worker for worker in busy if worker.pipe in ready):
                found, examined, workers_rate_limit = worker.receive()
                rate_limit = rate_limit or workers_rate_limit
                yield found, examined
    finally:
        for worker in workers:
            worker.end()


class _Worker:
    """A process with an `Examiner`, which is started anew if it dies."""

    def __init__(self, options: Options, ollama: OllamaServer | None) -> None:
        self._options = options
        self._ollama = ollama
        self.group: deque[Found] = deque()
        """The files that are left to it. While it `is_busy`, it has the first."""
        self.is_busy = False
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("fork") if CAN_FORK else multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        self.pipe = ours
        self._process = context.Process(
            target=_serve, args=(theirs, ours if CAN_FORK else None, self._options, self._ollama)
        )
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # The child uses no thread of ours.
            self._process.start()
        theirs.close()

    def send_next(self, rate_limit: RateLimitedError | None) -> None:
        """Send the group's next file, with the hub's rate-limit error if any worker has had one."""
        self.is_busy = True
        with suppress(OSError):  # Its death shows when its result is read.
            self.pipe.send((self.group[0], rate_limit))

    def receive(self) -> tuple[Found, Examined, RateLimitedError | None]:
        """Return the file that was sent, its result and any rate-limit error. A dead worker is restarted."""
        found = self.group.popleft()
        self.is_busy = False
        try:
            examined, rate_limit = self.pipe.recv()
        except (EOFError, OSError):
            self.end()
            self._start()
            died = TokparityError("the process that read it ended. If memory ran out, scan again with -j 1")
            return found, Examined(unread(found, died)), None
        return found, examined, rate_limit

    def end(self) -> None:
        self.pipe.close()
        self._process.terminate()
        self._process.join(timeout=2)
        self._process.kill()
        self._process.join()


def _serve(pipe: Connection, parents_end: Connection | None, options: Options, ollama: OllamaServer | None) -> None:
    """Run in the worker process: examine each file that arrives on `pipe`, and send back its result."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends us.
    collect_garbage_rarely()
    if parents_end:
        parents_end.close()
    examiner = Examiner(options, ollama)
    with suppress(EOFError, BrokenPipeError):
        while True:
            found, rate_limit = pipe.recv()
            examiner.hub.limited = examiner.hub.limited or rate_limit
            examined = examiner.examine(found)
            pipe.send((examined, examiner.hub.limited))
