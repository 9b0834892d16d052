"""For the servers that a worker starts."""

import ctypes
import signal
import socket
import sys
from typing import Any

_SET_PARENT_DEATH_SIGNAL = 1


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def die_with_the_worker() -> dict[str, Any]:
    """For `Popen`."""
    if sys.platform == "linux":
        return {"preexec_fn": lambda: ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)}
    return {}
