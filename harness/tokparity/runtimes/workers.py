"""A child process that answers JSON lines, and that may crash, hang or eat memory without harming ours."""

import atexit
import itertools
import json
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import orjson
import psutil

from tokparity.core.answers import Failure
from tokparity.core.errors import UnavailableError
from tokparity.runtimes import windows
from tokparity.runtimes.forks import Fork
from tokparity.runtimes.interface import DEFAULT_TIMEOUT, SCRATCH
from tokparity.runtimes.spec import Launch
from tokparity.runtimes.watchdog import Watchdog

_POLL_SECONDS = 0.1
_TAIL_BYTES = 2000
# After each read, a thread waits its turn for the interpreter's lock, so reads are few and large.
_BUFFER_BYTES = 2**20
_ON_WINDOWS = sys.platform == "win32"
Process: TypeAlias = "subprocess.Popen[bytes] | Fork"
_GUARDS: "dict[Process, windows.Job | Watchdog]" = {}
"""Each child process has a guard that ends it if this process dies first."""


@dataclass(frozen=True)
class Limits:
    """The time that a worker may take for one request, and the memory that it may take."""

    seconds: float = DEFAULT_TIMEOUT
    megabytes: int = 4096
    requests: int | None = None
    """The most that a command may send to an `openai:` server, if the user has said."""


class WorkerDiedError(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


def start(launch: Launch, **streams: Any) -> "subprocess.Popen[bytes]":
    """Start a process in a group or job of its own, which ends with `kill_tree` or with this process."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(launch.without)}
    process = subprocess.Popen(
        launch.command,
        shell=isinstance(launch.command, str),
        cwd=launch.cwd,
        env={**inherited, **(launch.env or {})},
        start_new_session=True,
        pass_fds=launch.inherited,
        creationflags=windows.CREATION_FLAGS if _ON_WINDOWS else 0,
        **streams,
    )
    if _ON_WINDOWS:
        with suppress(OSError):  # Without a job, `kill_tree` still finds the children of a living process.
            _GUARDS[process] = windows.Job(process.pid)
        psutil.Process(process.pid).resume()
    else:
        _GUARDS[process] = Watchdog(-process.pid, (launch.env or {}).get(SCRATCH, ""))
    return process


def _tree(pid: int, with_children: bool = True) -> list[psutil.Process]:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)] if with_children else [root]
    return []


def kill_tree(process: Process) -> None:
    guard = _GUARDS.pop(process, None)
    if sys.platform != "win32" and not _ON_WINDOWS:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    elif not guard and process.poll() is None:
        for member in _tree(process.pid):
            with suppress(psutil.Error):
                member.kill()
    if guard:
        guard.end()
    process.wait()


def _crash_name(code: int) -> str | None:
    if _ON_WINDOWS:
        return windows.crash_name(code)
    number = -code if code < 0 else code - 128  # A shell reports a signal as 128 plus its number.
    return next((known.name for known in signal.Signals if known == number), None)


def _widen_pipes(process: Process) -> None:
    """Enlarge the process's pipes where Linux allows it. Popen's `pipesize` would fail the start elsewhere."""
    if sys.platform == "linux":
        import fcntl

        for pipe in filter(None, (process.stdin, process.stdout)):
            with suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _BUFFER_BYTES)


class Worker:
    """One child process. One thread at a time may ask it, and any thread may kill it."""

    def __init__(self, launch: Launch, limits: Limits, origin: socket.socket | None = None) -> None:
        """Start the process, or have it forked by the worker that listens on `origin`."""
        self._limits, self._foreign = limits, isinstance(launch.command, str)
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (It lives as long as the process.)
        self._process: Process
        try:
            if origin:
                self._process = Fork(origin, self._stderr.fileno(), _BUFFER_BYTES)
                _GUARDS[self._process] = Watchdog(-self._process.pid)
            else:
                self._process = start(
                    launch, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr, bufsize=_BUFFER_BYTES
                )
        except OSError as error:
            self._stderr.close()
            raise UnavailableError(f"cannot start {launch.command}: {error.strerror or error}") from error
        _widen_pipes(self._process)
        self._waiting: tuple[float, float] | None = None
        self._verdict: Failure | None = None
        self._ended = threading.Event()
        atexit.register(self.kill)
        threading.Thread(target=self._watch, daemon=True).start()

    def ask(self, message: Mapping[str, Any], seconds: float, meanwhile: Callable[[], object] | None = None) -> Any:
        """Send a request and return the parsed reply, or its raw bytes if it is not JSON.

        The `seconds` for the reply start once `meanwhile` has returned.
        """
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin is not None and stdout is not None
        packed = orjson.dumps(message)
        if self._foreign and not packed.isascii():  # Some line readers would end a line at U+2028.
            packed = json.dumps(message).encode()
        self._waiting = (time.monotonic(), seconds)
        with suppress(OSError):  # One that has gone may still have left its answer.
            stdin.write(packed + b"\n")
            stdin.flush()
        if meanwhile:
            self._waiting = (time.monotonic(), math.inf)
            meanwhile()
            self._waiting = (time.monotonic(), seconds)
        line = stdout.readline()
        if not line.endswith(b"\n"):
            raise WorkerDiedError(self._cause_of_death())
        self._waiting = None
        try:
            return orjson.loads(line)
        except ValueError:
            return line

    def kill(self) -> None:
        if not self._ended.is_set():
            self._ended.set()
            kill_tree(self._process)

    def close(self) -> None:
        self.kill()
        atexit.unregister(self.kill)
        for stream in filter(None, (self._process.stdin, self._process.stdout, self._stderr)):
            with suppress(OSError):
                stream.close()

    def _watch(self) -> None:
        turns = itertools.cycle([*[False] * 4, True])  # Finding its children means reading every process's entry.
        while not self._ended.wait(_POLL_SECONDS):
            since, seconds = self._waiting or (math.inf, 0)
            if (waited := time.monotonic() - since) > seconds:
                self._verdict = Failure("timeout", f"no answer within {seconds:g} s")
            elif waited > _POLL_SECONDS and self._megabytes(next(turns)) > self._limits.megabytes:
                self._verdict = Failure("crash", f"it took over {self._limits.megabytes} MB of memory", "SIGKILL")
            # A child of a dead worker could hold the pipe open for ever.
            if self._verdict or self._process.poll() is not None:
                self.kill()

    def _megabytes(self, with_children: bool) -> float:
        total = 0
        for member in _tree(self._process.pid, with_children):
            with suppress(psutil.Error):
                total += member.memory_info().rss
        return total / 2**20

    def _cause_of_death(self) -> Failure:
        code = self._process.wait()  # The watcher ends one that only closed its output.
        self._stderr.seek(max(self._stderr.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        said = " | ".join(map(str.strip, self._stderr.read().decode(errors="replace").strip().splitlines()[-3:]))
        name = _crash_name(code)
        ending = "" if name else windows.NOT_STARTED.get(code, f"exit code {code}")
        return self._verdict or Failure("crash", ": ".join(filter(None, (ending, said))), name)
