"""The llama-server of the build under test, started on a stand-in model to build prompts."""

import os
import re
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from tokparity.core.answers import Ids
from tokparity.core.errors import UnavailableError, UnstartedError
from tokparity.runtimes.interface import scratch_folder
from tokparity.runtimes.server_api import Api
from tokparity.runtimes.server_process import Running, must_start
from tokparity.vocab import Vocab, keys
from tokparity.vocab.header import read_header
from tokparity.vocab.stand_in import without_templates, write_stand_in

_CHAT_FLAGS = ("--jinja", "-c", "256", "-b", "64")
# /infill cuts its texts to fit -b. With -ub below 32, no matrix goes to the BLAS that our installs leave out.
_INFILL_FLAGS = ("-c", "1024", "-b", "512", "-ub", "16", "-np", "1", "--slot-save-path")
_CLOCK_CALL = re.compile(r"""strftime_now\s*\(\s*(?:(['"])([^'"\\]*)\1\s*\))?""")


def _at(now: str, template: str) -> str:
    """Replace each `strftime_now` in a template by its result at `now`, since a server's clock cannot be set."""

    def result(call: re.Match[str]) -> str:
        if not call[1]:
            raise NotImplementedError("the template works out the format of its date, so its clock cannot be fixed")
        return f"({call[1]}{datetime.fromisoformat(now).strftime(call[2])}{call[1]})"

    return _CLOCK_CALL.sub(result, template)


class OwnServer:
    def __init__(self, program: Path, gguf: Path) -> None:
        header = read_header(gguf, unread=(keys.TOKENS, keys.MERGES))
        self._program, self._vocab = program, Vocab.from_header(header, str(gguf))
        self._name = header.get("general.name")
        self._servers: dict[str | None, Running | Exception] = {}
        """There is one server for each named template, since a server has only one beside `tool_use`."""

    def chat(self, chat: Mapping[str, Any]) -> Ids | Exception:
        if chat["template"] not in self._servers:
            self._servers[chat["template"]] = self._start(chat["template"], chat["now"])
        server = self._servers[chat["template"]]
        if isinstance(server, UnavailableError):
            raise server
        return server if isinstance(server, Exception) else server.ask(Api.chat, chat)

    @cached_property
    def _for_infill(self) -> tuple[Running, Path]:
        folder = scratch_folder()
        write = partial(write_stand_in, without_templates(self._vocab), self._name)
        return must_start(self._program, write, (*_INFILL_FLAGS, f"{folder}{os.sep}"), "infill"), folder / "slot"

    def infill(self, gap: Mapping[str, str]) -> Ids | Exception:
        server, saved = self._for_infill
        return server.ask(Api.infill, gap, saved)

    def _for_chats(self, vocab: Vocab) -> Running:
        return Running(self._program, partial(write_stand_in, vocab, self._name), _CHAT_FLAGS)

    def _start(self, template: str | None, now: str) -> Running | Exception:
        stored = {key: self._vocab.get(key) for key in self._vocab.fields if keys.is_template(key)}
        bare = without_templates(self._vocab)
        if template:
            if keys.template_key(template) not in stored:
                return ValueError(f"the file has no {keys.template_key(template)}")
            stored = {keys.CHAT_TEMPLATE: stored[keys.template_key(template)]}
        try:
            return self._for_chats(bare.with_values({key: _at(now, text) for key, text in stored.items()}))
        except NotImplementedError as error:
            return error
        except (ValueError, OSError) as failure:
            try:
                self._for_chats(bare).close()
            except (ValueError, OSError) as error:
                return UnavailableError(
                    f"{self._program} does not start, even on a stand-in model without a chat template ({error}). "
                    "Repair or reinstall that build, or leave chat out of --checks."
                )
            return UnstartedError(f"llama-server does not start with this template: {failure}")
