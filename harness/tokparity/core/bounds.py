"""Bounds on the time and memory of Python code that a stranger wrote, such as a chat template."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import psutil

_MEGABYTES = 512
_ON_LINUX = sys.platform == "linux"


class OverrunError(Exception):
    """The code took more time or memory than it may."""


@contextmanager
def bounded(seconds: float) -> Iterator[None]:
    """Raise `OverrunError` if the block takes too much CPU time or, in Linux's main thread, too much memory."""
    in_main = threading.current_thread() is threading.main_thread() and sys.platform != "win32"
    try:
        with (_timer if in_main else _tracer)(seconds), _memory() if in_main and _ON_LINUX else nullcontext():
            yield
    except MemoryError:
        raise OverrunError(f"it takes over {_MEGABYTES} MB of memory") from None


def _give_up(*_: object) -> None:
    raise OverrunError("it takes too long")


@contextmanager
def _timer(seconds: float) -> Iterator[None]:
    before = signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, seconds)  # Again and again, since Jinja swallows some errors.
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@contextmanager
def _tracer(seconds: float) -> Iterator[None]:
    before, end = sys.gettrace(), time.thread_time() + 10 * seconds  # Tracing is that much slower.

    def trace(*_: object) -> Any:
        if time.thread_time() > end:
            _give_up()
        return trace

    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)


@contextmanager
def _memory() -> Iterator[None]:
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    wanted = psutil.Process().memory_info().vms + _MEGABYTES * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (min([wanted, *(one for one in before if one >= 0)]), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
