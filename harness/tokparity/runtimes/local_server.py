"""Start a server on a loopback port, wait for it and stop it. llama-server, Ollama and vLLM all run so."""

import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from tokparity.core.errors import UnavailableError
from tokparity.runtimes import workers
from tokparity.runtimes.spec import Launch

_POLL_SECONDS = 0.02
_LAST_WORDS = 300


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


class LocalServer:
    """A server that ends with `stop`, or with the process that started it. Other processes may read and wait."""

    def __init__(self, launch: Launch, log: Path) -> None:
        """Start it without waiting. If the program cannot be run, `pid` is None and the log says why."""
        self._log = log
        self._child: subprocess.Popen[bytes] | None = None
        self.pid: int | None = None
        with log.open("ab") as output:
            try:
                self._child = workers.start(launch, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
                self.pid = self._child.pid
            except OSError as error:
                output.write(f"Error: {error.strerror}".encode())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_child": None}

    def said(self) -> str:
        return self._log.read_text(errors="replace")

    def last_words(self) -> str:
        """Return the end of its log, as one line."""
        return " ".join(self.said().split())[-_LAST_WORDS:]

    def is_running(self) -> bool:
        # Only its parent could poll it. To other processes, a dead one is a zombie until then.
        with suppress(psutil.NoSuchProcess):
            return self.pid is not None and psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE
        return False

    def wait(self, is_ready: Callable[[], bool], seconds: float) -> bool:
        """Wait until it is ready, and return False as soon as it has died, or after `seconds`.

        `is_ready` must know this server from another program that took the port first. An error there means not yet.
        """
        end = time.monotonic() + seconds
        while self.is_running():
            with suppress(UnavailableError, ValueError):
                if is_ready():
                    return True
            if time.monotonic() > end:
                break
            time.sleep(_POLL_SECONDS)
        return False

    def stop(self, grace: float = 0) -> int | None:
        """End it and its children, unless it ends within `grace` seconds. Return its exit code, if it ever ran."""
        if self._child is None:
            return None
        if self._child.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(grace)
            workers.kill_tree(self._child)
        return self._child.returncode
