"""Work out one value in a forked process, on another core, while this process does something else."""

import gc
import os
import pickle
import signal
import tempfile
import warnings
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import IO, Generic, TypeVar

Value = TypeVar("Value")

CAN_FORK = hasattr(os, "fork")
_PARALLELISM = "TOKENIZERS_PARALLELISM"
_FIRST_PROCESS = os.getpid()


def fork() -> int:
    """Fork a child that may call `tokenizers`, and that must use no thread of ours. Return its id, or 0 in it."""
    # The thread pool of `tokenizers` does not survive a fork. Kept out of `os.environ`, this reaches no runtime.
    os.putenv(_PARALLELISM, "false")
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
    finally:
        if os.getpid() == _FIRST_PROCESS:  # A parent that is itself a fork must stay without the pool.
            _restore_parallelism()
    if not pid:
        gc.freeze()  # The collector would copy every page of the parent's that holds a list.
    return pid


def _restore_parallelism() -> None:
    if _PARALLELISM in os.environ:
        os.putenv(_PARALLELISM, os.environ[_PARALLELISM])
    else:
        os.unsetenv(_PARALLELISM)


def _wait_for(child: int) -> None:
    with suppress(ChildProcessError):  # In a program that ignores SIGCHLD, the system has reaped it.
        os.waitpid(child, 0)


def _dismiss(parent: int, child: int, file: IO[bytes]) -> None:
    """End a child whose value nobody has asked for."""
    if os.getpid() == parent:
        with suppress(ChildProcessError):
            if os.waitpid(child, os.WNOHANG) == (0, 0):
                os.kill(child, signal.SIGKILL)
                _wait_for(child)
    file.close()


class Aside(Generic[Value]):
    """A value that is being worked out. `work` must have no side effect, and its result must pickle.

    It pays for work that touches few of this process's objects, since the child copies each page that it touches.
    """

    def __init__(self, work: Callable[[], Value]) -> None:
        self._work = work
        self._parent = os.getpid()
        self._child: int | None = None
        if not CAN_FORK:
            return
        try:
            with ExitStack() as on_error:
                self._file = on_error.enter_context(tempfile.TemporaryFile())
                self._child = fork()
                on_error.pop_all()
        except OSError:  # There is no room for a process or a file, so `value` does the work.
            return
        if not self._child:
            try:
                pickle.dump(work(), self._file)
                self._file.flush()
            finally:
                os._exit(0)
        self._dismissal = weakref.finalize(self, _dismiss, self._parent, self._child, self._file)

    @cached_property
    def value(self) -> Value:
        """Wait for the child. If there is none or it fails, do the work here, so that an error is raised as usual."""
        if self._child and os.getpid() == self._parent and self._dismissal.detach():
            with self._file as file, suppress(EOFError, pickle.UnpicklingError):
                _wait_for(self._child)
                file.seek(0)
                value: Value = pickle.load(file)
                return value
        return self._work()
