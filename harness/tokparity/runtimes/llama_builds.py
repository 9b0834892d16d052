"""`llama.cpp@BUILD`: conda-forge's build where it has that one, and else upstream's release archive."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from tokparity.core.cache import cache_dir
from tokparity.core.errors import UnavailableError
from tokparity.runtimes.find_libllama import find_libllama
from tokparity.runtimes.installs import conda, releases
from tokparity.runtimes.installs.folder import Found, Say, age_note, installed, is_installed, name_of_install
from tokparity.runtimes.spec import Runtime

_PACKAGE = "llama.cpp"
_NEWER = "llama.cpp@bNNNN takes any build from upstream, and node-llama-cpp@latest holds a recent one"


def available_builds() -> list[int]:
    """List the numbered builds of llama.cpp that conda-forge has."""
    return [int(version) for version in conda.versions(_PACKAGE) if version.isdigit()]


def install(build: str, cwd: Path, say: Say) -> Found:
    note = ""
    if build == "latest":
        if not (versions := conda.versions(_PACKAGE)):
            raise UnavailableError("conda-forge has no CPU build of llama.cpp for this machine. Use llama.cpp@bNNNN.")
        version, published = versions.popitem()
        build = version if version.isdigit() else f"v{version}"
        note = age_note("llama.cpp@latest", f"conda-forge's newest build, {build}", published, _NEWER)
    return Found(str(find_libllama(install_build(build.removeprefix("b"), say))), note)


def install_build(build: str, say: Say) -> Path:
    """Install a build, given as a number or as `vX.Y.Z`, unless it is there, and return its folder."""
    folder, version = cache_dir() / "llama.cpp" / build, build.removeprefix("v")
    if is_installed(folder):
        return folder
    packaged: list[str] = []
    with suppress(UnavailableError):  # GitHub may be in reach where conda-forge is not.
        packaged += conda.versions(_PACKAGE)
    if version in packaged:
        return installed(folder, f"llama.cpp {build} from conda-forge", partial(conda.fetch, _PACKAGE, version), say)
    try:
        return installed(folder, f"llama.cpp {build} from its releases on GitHub", partial(_release, build), say)
    except UnavailableError as error:
        numbers = [int(one) for one in packaged if one.isdigit()]
        near = sorted(sorted(numbers, key=lambda other: abs(other - int(build)) if build.isdigit() else -other)[:4])
        nearest = f" conda-forge has no llama.cpp build {build}. The nearest are {', '.join(map(str, near))}."
        raise type(error)(f"{error}{nearest if near else ''}") from error


def make_runnable(runtime: Runtime, say: Say) -> None:
    """Fetch what one of our installs lacks to run a real model. Any other runtime is left as it is."""
    prefix = Path(runtime.launch.command[-1]).parent.parent
    if is_installed(prefix):
        conda.complete(prefix, say)


def installed_specs() -> dict[str, tuple[int, ...]]:
    """Map the SPEC of each libllama in the cache to what sorts it by age, the oldest first."""
    folders = [*cache_dir().glob("llama.cpp/*"), *cache_dir().glob("runtimes/node-llama-cpp-*")]
    found = {}
    for folder in filter(is_installed, folders):
        spec = "@".join(folder.name.rsplit("-", 1)) if "-" in folder.name else f"llama.cpp@{folder.name}"
        found[spec] = age_of(name_of_install(folder / "lib") or folder.name)
    return dict(sorted(found.items(), key=lambda item: item[1]))


def age_of(version: str) -> tuple[int, ...]:
    """Give what sorts the last build that a version names, such as `b9222` or `v0.9.0`, among the others."""
    named = re.findall(r"(?<![\w.:])[bv]?(\d+(?:\.\d+)*)\b", version)
    numbers = tuple(map(int, named[-1].split("."))) if named else ()
    return len(numbers), *numbers


def _release(build: str, folder: Path) -> str:
    number = build if build.isdigit() else releases.build_of(build)
    releases.fetch(number, folder)
    find_libllama(folder)
    return build if build.isdigit() else f"{build} (b{number})"
