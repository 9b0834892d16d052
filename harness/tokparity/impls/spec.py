"""From the SPEC of `--impl` to the process that answers for it."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tokparity.errors import TokparityError
from tokparity.impls.conda import install_build
from tokparity.impls.find_libllama import find_libllama
from tokparity.impls.workers import Launch

_FORMS = (
    "builtin, builtin:standard, llama.cpp@BUILD, llama.cpp:PATH, server:URL, "
    "command:CMD, python:MODULE:FACTORY, transformers or ggml"
)


@dataclass(frozen=True)
class Runtime:
    spec: str
    launch: Launch


def kind_of(spec: str) -> str:
    """`llama.cpp` for every build and path of it, and so on. A malformed SPEC is refused."""
    kind, _, argument = spec.replace("llama.cpp@", "llama.cpp:", 1).partition(":")
    build = argument.removeprefix("b")
    valid = {
        "builtin": spec in ("builtin", "builtin:standard"),
        "ggml": spec == kind,
        "transformers": spec == kind,
        "llama.cpp": not spec.startswith("llama.cpp@") or argument == "latest" or (build.isascii() and build.isdigit()),
        "server": argument.startswith(("http://", "https://")),
        "command": bool(argument.strip()),
        "python": all(argument.rpartition(":")),
    }
    if not valid.get(kind):
        raise TokparityError(f"--impl {spec!r} is none of {_FORMS}.")
    return spec if kind == "builtin" else kind


def is_real(spec: str) -> bool:
    """Whether it is a runtime that people ship, not one of our models of one."""
    return kind_of(spec) not in ("builtin", "builtin:standard", "ggml")


def resolve(
    spec: str, say: Callable[[str], None] = lambda _: None, cwd: Path | None = None, env: dict[str, str] | None = None
) -> Runtime:
    """Installs a conda-forge build if it must. Relative paths in `spec` start at `cwd`."""
    kind, argument, served = kind_of(spec), spec.partition(":")[2], spec
    if kind == "command":
        return Runtime(spec, Launch(argument, cwd, env))
    if spec.startswith("llama.cpp@"):
        served = f"llama.cpp:{find_libllama(install_build(spec.partition('@')[2].removeprefix('b'), say))}"
    elif kind == "llama.cpp":
        served = f"llama.cpp:{find_libllama((cwd or Path()) / Path(argument).expanduser() if argument else None)}"
    # -P keeps the user's folder off the path, where a file could shadow a module of ours.
    # -B is for bisects: bytecode is trusted if its source has the same size and second.
    flags = ("-P", "-B") if kind == "python" else ("-P",)
    return Runtime(spec, Launch((sys.executable, *flags, "-m", "tokparity.impls.serve", served), cwd, env))
