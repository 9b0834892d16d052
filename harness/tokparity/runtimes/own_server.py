"""The llama-server of the build under test, started on a stand-in model to build prompts."""

import os
import re
import secrets
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

from tokparity.core.answers import Ids
from tokparity.core.errors import UnavailableError, UnstartedError
from tokparity.runtimes.interface import chat_seconds, given_timeout, scratch_folder
from tokparity.runtimes.loopback import free_port
from tokparity.runtimes.server_api import Api
from tokparity.vocab import Vocab, keys
from tokparity.vocab.header import read_header
from tokparity.vocab.stand_in import write_stand_in

_START_SHARE = 0.4
"""The share of a chat request's time for one start of the server. A start that fails is followed by a second."""
_TRIES = 3
_FLAGS = ("--host", "127.0.0.1", "--no-warmup", "-t", "1", "-ngl", "0")
_CHAT_FLAGS = ("--jinja", "-c", "256", "-b", "64")
# /infill cuts its texts to fit -b. With -ub below 32, no matrix goes to the BLAS that our installs leave out.
_INFILL_FLAGS = ("-c", "1024", "-b", "512", "-ub", "16", "-np", "1", "--slot-save-path")
# A build that does not know a variable ignores it, where it would refuse the flag.
_SETTINGS = {
    "LLAMA_ARG_PREFILL_ASSISTANT": "0",
    "LLAMA_ARG_NO_PREFILL_ASSISTANT": "1",
    "LLAMA_ARG_FIT": "off",
    "LLAMA_OFFLINE": "1",
}
_TOO_OLD = re.compile(r"(invalid|unknown) argument: --jinja")
_CLOCK_CALL = re.compile(r"""strftime_now\s*\(\s*(?:(['"])([^'"\\]*)\1\s*\))?""")


def _at(now: str, template: str) -> str:
    """Replace each `strftime_now` in a template by its result at `now`, since a server's clock cannot be set."""

    def result(call: re.Match[str]) -> str:
        if not call[1]:
            raise NotImplementedError("the template works out the format of its date, so its clock cannot be fixed")
        return f"({call[1]}{datetime.fromisoformat(now).strftime(call[2])}{call[1]})"

    return _CLOCK_CALL.sub(result, template)


class _Running:
    """A llama-server on a stand-in model that has no name on disk. It ends with the worker's process group."""

    def __init__(self, program: Path, vocab: Vocab, name: Any, flags: Sequence[str] = _CHAT_FLAGS) -> None:
        """Raises `ValueError` if the server does not come up, and `NotImplementedError` if it is too old."""
        for _ in range(_TRIES):
            with tempfile.TemporaryFile() as model, tempfile.TemporaryFile() as log:
                write_stand_in(vocab, name, model)
                model.seek(0)
                if self._came_up(program, model.fileno(), log.fileno(), flags):
                    return
                log.seek(0)
                lines = log.read().decode(errors="replace").splitlines()
            if not any("bind" in line for line in lines):  # Else another program took the port first.
                break
        said = next((line for line in lines if "error" in line.lower()), "".join(lines[-1:]))
        if _TOO_OLD.search(said):
            raise NotImplementedError("this llama-server is too old: it has no --jinja")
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

    def ask(self, call: Callable[..., Ids | Exception], *given: Any) -> Ids | Exception:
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


class OwnServer:
    def __init__(self, program: Path, gguf: Path) -> None:
        header = read_header(gguf, unread=(keys.TOKENS, keys.MERGES))
        self._program, self._vocab = program, Vocab.from_header(header, str(gguf))
        self._name = header.get("general.name")
        self._servers: dict[str | None, _Running | Exception] = {}
        """There is one server for each named template, since a server has only one beside `tool_use`."""

    def chat(self, chat: Mapping[str, Any]) -> Ids | Exception:
        if chat["template"] not in self._servers:
            self._servers[chat["template"]] = self._start(chat["template"], chat["now"])
        server = self._servers[chat["template"]]
        if isinstance(server, UnavailableError):
            raise server
        return server if isinstance(server, Exception) else server.ask(Api.chat, chat)

    @cached_property
    def _for_infill(self) -> tuple[_Running, Path]:
        bare = self._vocab.with_values({key: None for key in self._vocab.fields if keys.is_template(key)})
        folder = scratch_folder()
        try:
            return _Running(self._program, bare, self._name, (*_INFILL_FLAGS, f"{folder}{os.sep}")), folder / "slot"
        except (ValueError, OSError) as error:
            raise UnavailableError(
                f"{self._program} does not start on a stand-in model ({error}). "
                "Repair or reinstall that build, or leave infill out of --checks."
            ) from error

    def infill(self, gap: Mapping[str, str]) -> Ids | Exception:
        server, saved = self._for_infill
        return server.ask(Api.infill, gap, saved)

    def _start(self, template: str | None, now: str) -> _Running | Exception:
        stored = {key: self._vocab.get(key) for key in self._vocab.fields if keys.is_template(key)}
        bare = self._vocab.with_values(dict.fromkeys(stored))
        if template:
            if keys.template_key(template) not in stored:
                return ValueError(f"the file has no {keys.template_key(template)}")
            stored = {keys.CHAT_TEMPLATE: stored[keys.template_key(template)]}
        try:
            return _Running(self._program, bare.with_values({k: _at(now, t) for k, t in stored.items()}), self._name)
        except NotImplementedError as error:
            return error
        except (ValueError, OSError) as failure:
            try:
                _Running(self._program, bare, self._name).close()
            except (ValueError, OSError) as error:
                return UnavailableError(
                    f"{self._program} does not start, even on a stand-in model without a chat template ({error}). "
                    "Repair or reinstall that build, or leave chat out of --checks."
                )
            return UnstartedError(f"llama-server does not start with this template: {failure}")
