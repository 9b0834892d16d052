"""Workers that are forked from one which has loaded the file, so that a new worker costs no load.

The standard library's fork server can only import modules before it forks, and serves only the process that started it.
"""

import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

CAN_FORK = sys.platform == "linux"
"""Elsewhere, a process that has loaded the system's graphics libraries is not safe to fork."""
_NUMBER_BYTES = 16


def channel() -> tuple[socket.socket, socket.socket]:
    """Make a pair of sockets that keep messages apart, so that several processes can share one end."""
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


class Fork:
    """A fork that leads a process group. It is not our child, so it stands in for `subprocess.Popen`."""

    def __init__(self, origin: socket.socket, stderr: int, buffering: int) -> None:
        """Raise `OSError` if the worker at the other end of `origin` has gone."""
        (requests, our_requests), (our_replies, replies), (self._status, status) = os.pipe(), os.pipe(), channel()
        self.stdin, self.stdout = os.fdopen(our_requests, "wb", buffering), os.fdopen(our_replies, "rb", buffering)
        self._code: int | None = None
        self._lock = threading.Lock()
        with status, os.fdopen(requests, "rb"), os.fdopen(replies, "wb"), suppress(OSError):
            socket.send_fds(origin, [b"fork"], [requests, replies, stderr, status.fileno()])
        self.pid = int(self._status.recv(_NUMBER_BYTES) or 0)
        if not self.pid:
            for end in (self.stdin, self.stdout, self._status):
                end.close()
            raise OSError("there is no worker to fork")

    def poll(self) -> int | None:
        with self._lock, suppress(BlockingIOError):
            if self._code is None:
                self._code = int(self._status.recv(_NUMBER_BYTES, socket.MSG_DONTWAIT) or -signal.SIGKILL)
                self._status.close()
        return self._code

    def wait(self) -> int:
        while (code := self.poll()) is None:
            with suppress(OSError, ValueError):  # Another thread may have read the code, and closed the socket.
                waiting = select.poll()
                waiting.register(self._status, select.POLLIN)
                waiting.poll(100)
        return code


def serve_forks(origin: socket.socket, serve: Callable[[BinaryIO, BinaryIO], None]) -> None:
    """Fork a worker for each `Fork` that asks, and tell it that worker's exit code."""
    import multiprocessing.connection

    running: dict[int, tuple[multiprocessing.process.BaseProcess, socket.socket]] = {}

    def work(requests: int, replies: int, stderr: int, status: socket.socket) -> None:
        os.setsid()
        status.send(b"%d" % os.getpid())
        for inherited in (origin, status, *(other for _, other in running.values())):
            inherited.close()
        for stream in (1, 2):
            os.dup2(stderr, stream)
        serve(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"))

    while True:
        for ready in multiprocessing.connection.wait([origin, *running]):
            if isinstance(ready, int):
                ended, status = running.pop(ready)
                ended.join()
                with status, suppress(OSError):
                    status.send(b"%d" % (ended.exitcode or 0))
                continue
            if not (given := socket.recv_fds(origin, _NUMBER_BYTES, 4)[1]):
                return
            *streams, status = given[0], given[1], given[2], socket.socket(fileno=given[3])
            worker = multiprocessing.get_context("fork").Process(target=work, args=(*streams, status), daemon=True)
            worker.start()
            running[worker.sentinel] = worker, status
            for stream in streams:
                os.close(stream)
