"""Run a stranger's chat template in a child process, which ends if it takes too much time or memory.

A signal handler cannot interrupt a long call into C, and nothing survives a segfault. So the limits kill the child,
and the next call starts another. Where the system can fork, the child is a fork, and has nothing to import.
"""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, NamedTuple, TypeVar

import psutil

from tokparity.core.aside import CAN_FORK, fork
from tokparity.core.errors import TokparityError

Result = TypeVar("Result")

_MEGABYTES = 512
_MAX_MESSAGE = 200
_WALL_CLOCK_FACTOR = 5
"""The limit is on CPU time, which a busy machine does not stretch. Windows has no such timer, and allows this many
times as long by the clock.
"""
_WALL_CLOCK_EXIT = 1
"""faulthandler ends the process with this code."""


class OverrunError(Exception):
    """The function took more time or memory than it may, or crashed its process."""


class RaisedError(Exception):
    """The function raised an exception, whose class has the name `kind`. The message is cut short."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class _Child(NamedTuple):
    pid: int
    requests: IO[bytes]
    replies: IO[bytes]
    wait: Callable[[], int]


_child: _Child | None = None
_lock = threading.Lock()


def call(seconds: float, function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(*arguments)` as the child computes it within `seconds`. All of these must pickle."""
    global _child
    request = pickle.dumps((seconds, function, arguments))
    with _lock:
        _child = _child or (_fork() if CAN_FORK else _spawn())
        try:
            _send(_child.requests, request)
            reply = _receive(_child.replies)
        except (OSError, EOFError):
            is_late = _end() in (_WALL_CLOCK_EXIT, -getattr(signal, "SIGPROF", 0))
            raise OverrunError("it takes too long" if is_late else "it crashes the template engine") from None
        except BaseException:
            _end()
            raise
    result: Result
    result, kind, message = pickle.loads(reply)
    if kind == "MemoryError":
        raise OverrunError(f"it takes over {_MEGABYTES} MB of memory")
    if kind == OverrunError.__name__:
        raise OverrunError(message)
    if kind:
        raise RaisedError(kind, message)
    return result


def start() -> None:
    """Start the child now, if it is a fork. A later one would share, and hold on to, all that is loaded till then."""
    global _child
    with _lock:
        if CAN_FORK and not _child:
            _child = _fork()


def _end() -> int:
    """Kill the child, and return its exit code."""
    global _child
    assert _child is not None
    child, _child = _child, None
    with suppress(psutil.Error):
        psutil.Process(child.pid).kill()
    for pipe in (child.requests, child.replies):
        with suppress(OSError):
            pipe.close()
    return child.wait()


def _send(pipe: IO[bytes], data: bytes) -> None:
    pipe.write(len(data).to_bytes(8) + data)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    size = int.from_bytes(pipe.read(8))
    data = pipe.read(size)
    if not size or len(data) < size:
        raise EOFError
    return data


def _spawn() -> _Child:
    command = [sys.executable, "-P", "-m", __name__]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdin and process.stdout
    if not process.stdout.read(1):  # Else a Python that does not start would pass for a template that hangs.
        raise TokparityError(f"the process that renders chat templates does not start. Try {' '.join(command)}")
    return _Child(process.pid, process.stdin, process.stdout, process.wait)


def _fork() -> _Child:
    (requests, to_child), (from_child, replies) = os.pipe(), os.pipe()
    pid = fork()
    if not pid:
        try:
            _keep_only(requests, replies)
            _serve(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"))
        finally:
            os._exit(0)
    os.close(requests)
    os.close(replies)

    def wait() -> int:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    return _Child(pid, os.fdopen(to_child, "wb"), os.fdopen(from_child, "rb"), wait)


def _keep_only(*kept: int) -> None:
    """Let go of the parent's other files, so that whoever waits for one of its pipes to close is not held up."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
        if descriptor not in (*kept, nowhere):
            os.dup2(nowhere, descriptor)


def _forget_the_parents_child() -> None:
    """In any fork, drop the pipes that belong to the parent. Closing them would flush a request that is half sent."""
    global _child, _lock
    if _child:
        with open(os.devnull, "r+b") as nowhere:  # noqa: PTH123
            for pipe in (_child.requests, _child.replies):
                os.dup2(nowhere.fileno(), pipe.fileno())
        _inherited.append(_child)
    _child, _lock = None, threading.Lock()


_inherited: list[_Child] = []
if CAN_FORK:
    os.register_at_fork(after_in_child=_forget_the_parents_child)


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    """Answer calls until the parent closes the pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which kills this process.
    for name in ("SIGPROF", "SIGTERM", "SIGHUP", "SIGQUIT"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    faulthandler.disable()
    _limit_memory()
    with suppress(EOFError):
        while True:
            seconds, function, arguments = pickle.loads(_receive(requests))  # Its imports are not on the clock.
            _die_after(seconds)
            try:
                reply = pickle.dumps((function(*arguments), "", ""))
            except Exception as error:  # A template can fail in any way.
                message = str(error)
                message = message if len(message) <= _MAX_MESSAGE else f"{message[:_MAX_MESSAGE]}..."
                reply = pickle.dumps((None, type(error).__name__, message))
            _die_after(0)
            _send(replies, reply)


def _die_after(seconds: float) -> None:
    """Have this process die after `seconds`, whatever it is doing then, or with 0 lift the limit."""
    if sys.platform == "win32":
        if seconds:
            faulthandler.dump_traceback_later(seconds * _WALL_CLOCK_FACTOR, exit=True)
        else:
            faulthandler.cancel_dump_traceback_later()
        return
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _limit_memory() -> None:
    """Let this process grow by only so much, and leave no core file. Only Linux enforces such a limit."""
    if sys.platform == "linux":
        import resource

        wanted = psutil.Process().memory_info().vms + _MEGABYTES * 2**20
        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (wanted if hard < 0 else min(wanted, hard), hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    sys.stdout.buffer.write(b"\n")
    sys.stdout.buffer.flush()
    _serve(sys.stdin.buffer, sys.stdout.buffer)
