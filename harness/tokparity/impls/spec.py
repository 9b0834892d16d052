"""The runtimes, a row each: from the SPEC of `--impl` to the process that answers for it."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tokparity.errors import TokparityError
from tokparity.impls.workers import Launch

Say = Callable[[str], None]


class Row(NamedTuple):
    kind: str
    """Known differences serve every SPEC of one kind."""
    form: str
    """As the help shows it."""
    pattern: str
    """Of the whole SPEC. Its group, if it has one, is the adapter's argument."""
    adapter: str | None
    """`module:factory`, which a worker calls with the GGUF and the argument. None if the argument is a command."""
    prepare: Callable[[str, Path, Say], str] = lambda argument, cwd, say: argument
    """Finds or installs what the argument names."""
    real: bool = True
    """Whether people ship it, unlike our own models of a runtime."""
    takes_files: bool = True
    """Whether it can be given another GGUF than the one under test."""


def _library_of_build(build: str, cwd: Path, say: Say) -> str:
    from tokparity.impls.conda import install_build
    from tokparity.impls.find_libllama import find_libllama

    return str(find_libllama(install_build(build.removeprefix("b"), say)))


def _library_at(path: str, cwd: Path, say: Say) -> str:
    from tokparity.impls.find_libllama import find_libllama

    return str(find_libllama(cwd / Path(path).expanduser() if path else None))


_BUILTIN, _LIBLLAMA = "tokparity.impls.builtin:Builtin", "tokparity.impls.libllama:LibLlama"
ROWS = (
    Row("builtin", "builtin", "builtin", _BUILTIN, real=False),
    Row("builtin:standard", "builtin:standard", "builtin:(standard)", _BUILTIN, real=False),
    Row("llama.cpp", "llama.cpp@BUILD", r"llama\.cpp@(latest|b?[0-9]+)", _LIBLLAMA, _library_of_build),
    Row("llama.cpp", "llama.cpp:PATH", r"llama\.cpp(?::(.*))?", _LIBLLAMA, _library_at),
    Row("server", "server:URL", "server:(https?://.*)", "tokparity.impls.server:Server", takes_files=False),
    Row("command", "command:CMD", r"command:(\s*\S.*)", None),
    Row("python", "python:MODULE:FACTORY", "python:(.+:[^:]+)", "tokparity.impls.serve:users_adapter"),
    Row("transformers", "transformers", "transformers", "tokparity.impls.gguf_loader:GgufLoader"),
    Row("ggml", "ggml", "ggml", "tokparity.impls.ggml:Greedy", real=False),
)
FORMS = f"{', '.join(row.form for row in ROWS[:-1])} or {ROWS[-1].form}"


@dataclass(frozen=True)
class Runtime:
    spec: str
    launch: Launch


def _parsed(spec: str) -> tuple[Row, str]:
    for row in ROWS:
        if found := re.fullmatch(row.pattern, spec, re.DOTALL):
            return row, "".join(found.groups(""))
    raise TokparityError(f"--impl {spec!r} is none of {FORMS}.")


def kind_of(spec: str) -> str:
    """A malformed SPEC is refused."""
    return _parsed(spec)[0].kind


def adapter_of(spec: str) -> tuple[str, str]:
    """With its argument."""
    row, argument = _parsed(spec)
    return row.adapter or "", argument


def is_real(spec: str) -> bool:
    return _parsed(spec)[0].real


def takes_files(spec: str) -> bool:
    return _parsed(spec)[0].takes_files


def resolve(
    spec: str, say: Say = lambda _: None, cwd: Path | None = None, env: dict[str, str] | None = None
) -> Runtime:
    """Installs the runtime if it must. Relative paths in `spec` start at `cwd`."""
    row, argument = _parsed(spec)
    argument = row.prepare(argument, cwd or Path(), say)
    if row.adapter is None:
        return Runtime(spec, Launch(argument, cwd, env))
    # -P keeps the user's folder off the path, where a file could shadow a module of ours.
    command = (sys.executable, "-P", "-m", "tokparity.impls.serve", spec, argument)
    return Runtime(spec, Launch(command, cwd, env))
