"""Start the llama-server of the build under test on a stand-in model."""

import os
import re
import secrets
import signal
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from tokparity.core.errors import UnavailableError
from tokparity.runtimes.interface import chat_seconds, given_timeout, scratch_folder
from tokparity.runtimes.local_server import LocalServer, free_port
from tokparity.runtimes.server_api import Api
from tokparity.runtimes.spec import Launch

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
    """A llama-server on a stand-in model that has no name on disk. It ends with the worker."""

    def __init__(self, program: Path, write: Callable[[IO[bytes]], None], flags: Sequence[str]) -> None:
        """Raises `ValueError` if the server does not come up, and `NotImplementedError` if it is too old."""
        for _ in range(_TRIES):
            with tempfile.TemporaryFile() as model:
                write(model)
                model.seek(0)
                if self._came_up(program, model.fileno(), flags):
                    return
            code = self._server.stop()
            lines = self._server.said().splitlines()
            if not any("bind" in line for line in lines):  # Else another program took the port first.
                break
        said = next((line for line in lines if "error" in line.lower()), "".join(lines[-1:]))
        if lacking := _TOO_OLD.search(said):
            raise NotImplementedError(f"this llama-server is too old: it has no {lacking[1]}")
        if code and code < 0:
            raise ValueError("it hangs or dies")
        raise ValueError(re.sub(r"^[\d.]+ \w ", "", said)[:300] or f"exit code {code}")

    def _came_up(self, program: Path, model: int, flags: Sequence[str]) -> bool:
        port, key, path = free_port(), secrets.token_hex(), f"/dev/fd/{model}"
        # It would read the user's config.ini, and load any libggml in its working folder.
        empty, log = scratch_folder(), scratch_folder() / "log"
        env = {**_SETTINGS, "LLAMA_API_KEY": key, "XDG_CONFIG_HOME": str(empty)}
        command = (str(program), "-m", path, "--port", str(port), *_FLAGS, *flags)
        self._server = LocalServer(Launch(command, empty, env, inherited=(model,), without=("LLAMA_",)), log)
        self.api = Api(f"http://127.0.0.1:{port}", key, is_ours=True)
        seconds = _START_SHARE * chat_seconds(given_timeout())
        return self._server.wait(lambda: self.api.send("/props").json().get("model_path") == path, seconds)

    def close(self) -> None:
        self._server.stop()

    def ask(self, call: Callable[..., Result], *given: Any) -> Result:
        try:
            return call(self.api, *given)
        except UnavailableError:
            # Its death is the runtime's, so the worker dies in the same way.
            if (code := self._server.stop(grace=2) or 1) < 0:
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
