"""The runtimes, a row each: from the SPEC of `--impl` to the process that answers for it."""

import pkgutil
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tokparity.core.errors import TokparityError
from tokparity.runtimes.installs.folder import Found, Say
from tokparity.runtimes.workers import Launch


class Row(NamedTuple):
    kind: str
    """Known differences serve every SPEC of one kind."""
    form: str
    """As the help shows it."""
    pattern: str
    """Of the whole SPEC. Its group, if it has one, is the adapter's argument."""
    adapter: str | None
    """`module:factory`, which a worker calls with the GGUF and the argument. None if the argument is a command."""
    prepare: str | None = None
    """`module:function`, which finds or installs what the argument names. It is also given a folder, and a `Say`."""
    real: bool = True
    """Whether people ship it, unlike our own models of a runtime."""
    takes_files: bool = True
    """Whether it can be given another GGUF than the one under test."""
    is_slow: bool = False
    """Whether it takes too few inputs a second for the default suite."""


def _ours(name: str) -> str:
    return f"tokparity.runtimes.{name}"


def _packaged(name: str, module: str, adapter: str) -> Row:
    pattern = rf"{name}@v?(latest|[0-9]+(?:\.[0-9]+)*)"
    return Row(name, f"{name}@VERSION", pattern, _ours(f"{module}:{adapter}"), _ours(f"{module}:install"))


_BUILTIN, _LIBLLAMA = _ours("builtin:Builtin"), _ours("libllama:LibLlama")
_BUILD = r"llama\.cpp@(latest|b?[0-9]+|v[0-9]+\.[0-9]+\.[0-9]+)"
ROWS = (
    Row("builtin", "builtin", "builtin", _BUILTIN, real=False),
    Row("builtin:standard", "builtin:standard", "builtin:(standard)", _BUILTIN, real=False),
    Row("llama.cpp", "llama.cpp@BUILD", _BUILD, _LIBLLAMA, _ours("llama_builds:install")),
    Row("llama.cpp", "llama.cpp:PATH", r"llama\.cpp(?::(.*))?", _LIBLLAMA, _ours("find_libllama:library_at")),
    _packaged("node-llama-cpp", "node_llama_cpp", "NodeLlamaCpp"),
    _packaged("mistralrs", "mistral_rs", "MistralRs"),
    _packaged("openvino", "open_vino", "OpenVino"),
    _packaged("ollama", "ollama", "started")._replace(is_slow=True),
    Row("ollama", "ollama:URL", "ollama:(https?://.*)", _ours("ollama:running"), takes_files=False, is_slow=True),
    Row("server", "server:URL", "server:(https?://.*)", _ours("server:Server"), takes_files=False),
    Row("command", "command:CMD", r"command:(\s*\S.*)", None),
    Row("python", "python:MODULE:FACTORY", "python:(.+:[^:]+)", _ours("serve:users_adapter")),
    Row("transformers", "transformers", "transformers", _ours("gguf_loader:GgufLoader")),
    Row("ggml", "ggml", "ggml", _ours("ggml:Greedy"), real=False),
)
FORMS = f"{', '.join(row.form for row in ROWS[:-1])} or {ROWS[-1].form}"


@dataclass(frozen=True)
class Runtime:
    spec: str
    launch: Launch
    note: str = ""
    """What `@latest` stood for."""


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


def is_slow(spec: str) -> bool:
    return _parsed(spec)[0].is_slow


def waits_for_server(spec: str) -> bool:
    """Whether the adapter's load waits until a server has loaded its model."""
    return kind_of(spec) in ("server", "ollama")


def has_listed_limits(spec: str) -> bool:
    """Whether the adapter is one of ours, which leave an input unasked only for a reason in docs/runtimes.md."""
    return kind_of(spec) not in ("command", "python")


def resolve(
    spec: str, say: Say = lambda _: None, cwd: Path | None = None, env: dict[str, str] | None = None
) -> Runtime:
    """Installs the runtime if it must. Relative paths in `spec` start at `cwd`."""
    row, argument = _parsed(spec)
    if row.adapter is None:
        return Runtime(spec, Launch(argument, cwd, env))
    found: Found = pkgutil.resolve_name(row.prepare)(argument, cwd or Path(), say) if row.prepare else Found(argument)
    if found.note:
        say(found.note)
    # -P keeps the user's folder off the path, where a file could shadow a module of ours.
    command = (sys.executable, "-P", "-m", "tokparity.runtimes.serve", spec, found.argument)
    return Runtime(spec, Launch(command, cwd, env), found.note)
