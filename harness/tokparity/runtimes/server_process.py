"""Start the llama-server of the build under test on a stand-in model."""

import os
import re
import secrets
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import IO, Any, TypeVar

from tokparity.core.errors import UnavailableError
from tokparity.runtimes.interface import chat_seconds, given_timeout, scratch_folder
from tokparity.runtimes.loopback import free_port
from tokparity.runtimes.server_api import Api

_START_SHARE = 0.4
"""The share of a chat request's time for one start of the server. A start that fails is followed by a second."""
_TRIES = 3
_FLAGS = ("--host", "127.0.0.1", "--no-warmup", "-t", "1", "-ngl", "0")
# A build that does not know a variable ignores it, where it would refuse the flag.
_SETTINGS = {
    "LLAMA_ARG_PREFILL_ASSISTANT": "0",
    "LLAMA_ARG_NO_PREFILL_ASSISTANT": "1",
    "LLAMA_ARG_FIT": "off",
    "LLAMA_ARG_FLASH_ATTN": "off",  # It rounds to 16 bits, which would blur a stand-in's score.
    "LLAMA_OFFLINE": "1",
}
_TOO_OLD = re.compile(r"(?:invalid|unknown) argument: (--jinja|--reranking)")
Result = TypeVar("Result")


class Running:
    """A llama-server on a stand-in model that has no name on disk. It ends with the worker's process group."""

    def __init__(self, program: Path, write: Callable[[IO[bytes]], None], flags: Sequence[str]) -> None:
        """Raises `ValueError` if the server does not come up, and `NotImplementedError` if it is too old."""
        for _ in range(_TRIES):
            with tempfile.TemporaryFile() as model, tempfile.TemporaryFile() as log:
                write(model)
                model.seek(0)
                if self._came_up(program, model.fileno(), log.fileno(), flags):
                    return
                log.seek(0)
                lines = log.read().decode(errors="replace").splitlines()
            if not any("bind" in line for line in lines):  # Else another program took the port first.
                break
        said = next((line for line in lines if "error" in line.lower()), "".join(lines[-1:]))
        if lacking := _TOO_OLD.search(said):
            raise NotImplementedError(f"this llama-server is too old: it has no {lacking[1]}")
        if (code := self.process.returncode) < 0:
            raise ValueError("it hangs or dies")
        raise ValueError(re.sub(r"^[\d.]+ \w ", "", said)[:300] or f"exit code {code}")

    def _came_up(self, program: Path, model: int, log: int, flags: Sequence[str]) -> bool:
        port, key = free_port(), secrets.token_hex()
        env = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
        # It would read the user's config.ini, and load any libggml in its working folder.
        empty = scratch_folder()
        env |= {**_SETTINGS, "LLAMA_API_KEY": key, "XDG_CONFIG_HOME": str(empty)}
        command = [str(program), "-m", f"/dev/fd/{model}", "--port", str(port), *_FLAGS, *flags]
        self.process = subprocess.Popen(
            command, cwd=empty, env=env, stdin=DEVNULL, stdout=log, stderr=log, pass_fds=[model]
        )
        self.api = Api(f"http://127.0.0.1:{port}", key)
        end = time.monotonic() + _START_SHARE * chat_seconds(given_timeout())
        self.api.session.trust_env = False  # No proxy leads to this machine.
        while self.process.poll() is None and time.monotonic() < end:
            with suppress(UnavailableError, ValueError):
                if self.api.send("/props").json().get("model_path") == f"/dev/fd/{model}":
                    return True
            time.sleep(0.02)
        self.close()
        return False

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def ask(self, call: Callable[..., Result], *given: Any) -> Result:
        try:
            return call(self.api, *given)
        except UnavailableError:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(2)
            # Its death is the runtime's, so the worker dies in the same way.
            if (code := self.process.returncode or 1) < 0:
                with suppress(OSError):
                    signal.signal(-code, signal.SIG_DFL)
                os.kill(os.getpid(), -code)
            os._exit(code)


def must_start(program: Path, write: Callable[[IO[bytes]], None], flags: Sequence[str], check: str) -> Running:
    """Start a server for a check in which no key of the file is known to keep one from starting."""
    try:
        return Running(program, write, flags)
    except (ValueError, OSError) as error:
        raise UnavailableError(
            f"{program} does not start on a stand-in model ({error}). "
            f"Repair or reinstall that build, or leave {check} out of --checks."
        ) from error
