"""The runtimes, a row each: from the SPEC of `--impl` to the process that answers for it."""

import pkgutil
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tokparity.core.errors import TokparityError
from tokparity.runtimes.installs.folder import Found, Say
from tokparity.runtimes.interface import VERSION, own_version


class Row(NamedTuple):
    kind: str
    """The name under which known differences are recorded, whatever the runtime's version."""
    form: str
    pattern: str
    """A regular expression for the whole SPEC. Its group, if it has one, is the adapter's argument."""
    adapter: str | None
    """The `module:factory` that a worker calls with what it loads and the argument, or None for a shell command."""
    prepare: str | None = None
    """The `module:function` that finds or installs what the argument names, given it, a folder and a `Say`."""
    real: bool = True
    """Whether people ship this runtime, unlike our own models of one."""
    takes_files: bool = True
    """Whether the runtime can be given another GGUF than the one under test."""
    is_slow: bool = False
    """Whether the runtime takes too few inputs a second for the default suite."""
    runs_weights: bool = False
    """Whether it gives a text's ids only after the real model has read them all."""
    reads_model: bool = False
    """Whether it is a library, which reads the model's own files and is given no GGUF."""
    answers_little: bool = False
    """Whether its default checks are only those that it can answer, which differ from server to server."""


def _versioned(name: str, adapter: str | None, install: str) -> Row:
    return Row(name, f"{name}@VERSION", rf"{re.escape(name)}@v?(latest|[0-9]+(?:\.[0-9]+)*)", adapter, install)


def _packaged(name: str, module: str, adapter: str) -> Row:
    return _versioned(name, f"{module}:{adapter}", f"{module}:install")


def _library(row: Row) -> Row:
    return row._replace(takes_files=False, reads_model=True)


_LONG_COMMAND = 40
_BUILTIN, _LIBLLAMA = "builtin:Builtin", "libllama:LibLlama"
_FACTORY, _INSTALL = "serve:users_adapter", "libraries.packages"
_BUILD = r"llama\.cpp@(latest|b?[0-9]+|v[0-9]+\.[0-9]+\.[0-9]+)"
ROWS = (
    Row("builtin", "builtin", "builtin", _BUILTIN, real=False),
    Row("builtin:standard", "builtin:standard", "builtin:(standard)", _BUILTIN, real=False),
    Row("llama.cpp", "llama.cpp@BUILD", _BUILD, _LIBLLAMA, "llama_builds:install"),
    Row("llama.cpp", "llama.cpp:PATH", r"llama\.cpp(?::(.*))?", _LIBLLAMA, "find_libllama:library_at"),
    _packaged("node-llama-cpp", "node_llama_cpp", "NodeLlamaCpp"),
    _packaged("mistralrs", "mistral_rs", "MistralRs"),
    _packaged("openvino", "open_vino", "OpenVino"),
    _packaged("ollama", "ollama", "started")._replace(is_slow=True),
    Row(
        "ollama",
        "ollama:URL",
        "ollama:(https?://.*)",
        "ollama:running",
        takes_files=False,
        is_slow=True,
        runs_weights=True,
    ),
    Row("server", "server:URL", "server:(https?://.*)", "server:Server", takes_files=False),
    Row("command", "command:CMD", r"command:(\s*\S.*)", None),
    Row("python", "python:MODULE:FACTORY", "python:(.+:[^:]+)", _FACTORY),
    _library(_versioned("tokenizers", "libraries.rust_tokenizers:Tokenizers", f"{_INSTALL}:tokenizers")),
    _library(_versioned("autotokenizer", "libraries.auto_tokenizer:AutoTokenizer", f"{_INSTALL}:autotokenizer")),
    _library(_versioned("tokenizers.js", None, f"{_INSTALL}:tokenizers_js")),
    _library(Row("library", "library:python:MODULE:FACTORY", "library:python:(.+:[^:]+)", _FACTORY)),
    _library(Row("library", "library:CMD", r"library:(?!python:)(\s*\S.*)", None)),
    _library(_packaged("vllm", "vllm", "started"))._replace(answers_little=True),
    _library(
        Row(
            "openai",
            "openai:URL",
            "openai:(https?://[^@/]+(?:/.*)?)",
            "openai:running",
            is_slow=True,
            answers_little=True,
        )
    ),
    Row("transformers", "transformers", "transformers", "gguf_loader:GgufLoader"),
    Row("ggml", "ggml", "ggml", "ggml:Greedy", real=False),
)
FORMS = f"{', '.join(row.form for row in ROWS[:-1])} or {ROWS[-1].form}"


@dataclass(frozen=True)
class Launch:
    """How to start a process. A command that is a string goes through the shell, and `env` is added to ours."""

    command: str | tuple[str, ...]
    cwd: Path | None = None
    env: Mapping[str, str] | None = None
    inherited: tuple[int, ...] = ()
    """These file descriptors stay open in the process."""
    without: tuple[str, ...] = ()
    """Our variables whose names start so are not passed on."""


@dataclass(frozen=True)
class Runtime:
    spec: str
    launch: Launch
    note: str = ""
    """A sentence that says which version `@latest` stood for, if the SPEC asked for that."""
    model: Path | None = None
    """This folder has the model's tokenizer files, where there is one."""
    trust_remote_code: bool = False

    def with_model(self, model: Path, trust_remote_code: bool) -> "Runtime":
        return replace(self, model=model, trust_remote_code=trust_remote_code)

    def with_env(self, env: Mapping[str, str]) -> "Runtime":
        return replace(self, launch=replace(self.launch, env={**(self.launch.env or {}), **env}))


def parse_spec(spec: str) -> tuple[Row, str]:
    for row in ROWS:
        if found := re.fullmatch(row.pattern, spec, re.DOTALL):
            return row, "".join(found.groups(""))
    raise TokparityError(f"--impl {spec!r} is none of {FORMS}.")


def kind_of(spec: str) -> str:
    """Return the kind of runtime that a SPEC names, such as `llama.cpp`. A malformed SPEC is an error."""
    return parse_spec(spec)[0].kind


def is_real(spec: str) -> bool:
    return parse_spec(spec)[0].real


def takes_files(spec: str) -> bool:
    return parse_spec(spec)[0].takes_files


def is_slow(spec: str) -> bool:
    return parse_spec(spec)[0].is_slow


def runs_weights(spec: str) -> bool:
    return parse_spec(spec)[0].runs_weights


def reads_model(spec: str) -> bool:
    return parse_spec(spec)[0].reads_model


def answers_little(spec: str) -> bool:
    return parse_spec(spec)[0].answers_little


def what_it_loads(spec: str) -> str:
    return "the model" if reads_model(spec) else "the file"


def called(spec: str) -> str:
    """Give the words by which a sentence speaks of a library."""
    if answers_little(spec):
        return "the server"
    return "your tokenizer" if kind_of(spec) == "library" else "the library"


def short_spec(spec: str) -> str:
    """Cut a long command to its end, for a line that comes after the one which names it in full."""
    kind, _, command = spec.partition(":")
    is_long = kind in ("command", "library") and len(command) > _LONG_COMMAND
    return f"{kind}:...{command[-_LONG_COMMAND // 2 :]}" if is_long else spec


def is_llama_cpp(spec: str) -> bool:
    """Whether the runtime is llama.cpp's library or its server, which take ids and can run the real model."""
    return kind_of(spec) in ("llama.cpp", "node-llama-cpp", "server")


def waits_for_server(spec: str) -> bool:
    """Whether the adapter's load waits until a server has loaded its model."""
    return kind_of(spec) in ("server", "ollama", "openai", "vllm")


def has_listed_limits(spec: str) -> bool:
    """Whether the adapter is one of ours, which leave an input unasked only for a reason in docs/runtimes.md."""
    return kind_of(spec) not in ("command", "python", "library")


def resolve(
    spec: str, say: Say = lambda _: None, cwd: Path | None = None, env: dict[str, str] | None = None
) -> Runtime:
    """Work out how to start a runtime, and install it if need be. Relative paths in `spec` start at `cwd`."""
    row, argument = parse_spec(spec)
    found = Found(argument)
    if row.prepare:
        found = pkgutil.resolve_name(f"tokparity.runtimes.{row.prepare}")(argument, cwd or Path(), say)
    if found.note:
        say(found.note)
    if row.adapter is None:
        return Runtime(spec, Launch(found.argument, cwd, env), found.note)
    # -P keeps the user's folder off the path, where a file could shadow a module of ours.
    command = (sys.executable, "-P", "-m", "tokparity.runtimes.serve", spec, found.argument)
    return Runtime(spec, Launch(command, cwd, {**(env or {}), VERSION: own_version()}), found.note)
