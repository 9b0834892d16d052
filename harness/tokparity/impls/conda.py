"""`llama.cpp@BUILD`: conda-forge's builds, installed into the cache without conda."""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path

from tokparity.errors import UnavailableError
from tokparity.files.cache import cache_dir

_CHANNEL = "conda-forge"
_COMPLETE = ".tokparity-complete"


def _folder() -> Path:
    return cache_dir() / "llama.cpp"


def available_builds() -> list[int]:
    import rattler

    async def query() -> list[int]:
        gateway = rattler.Gateway(cache_dir() / "conda" / "repodata")
        found = await gateway.query([_CHANNEL], [rattler.Subdir.current()], ["llama.cpp[build=cpu*]"], recursive=False)
        return sorted(
            {int(str(record.version)) for records in found for record in records if str(record.version).isdigit()}
        )

    try:
        builds = asyncio.run(query())
    except Exception as error:  # rattler's errors share no base class.
        raise UnavailableError(
            f"cannot list llama.cpp's builds on conda-forge ({error}). Check the network."
        ) from error
    if not builds:
        raise UnavailableError("conda-forge has no CPU build of llama.cpp for this machine. Use llama.cpp:PATH.")
    return builds


def install_build(build: str, say: Callable[[str], None]) -> Path:
    """The folder of that build, or of the newest for `latest`."""
    from filelock import FileLock

    if build == "latest":
        build = str(available_builds()[-1])
    prefix = _folder() / build
    if (prefix / _COMPLETE).exists():
        return prefix
    builds = available_builds()
    if int(build) not in builds:
        near = sorted(sorted(builds, key=lambda other: abs(other - int(build)))[:4])
        raise UnavailableError(
            f"conda-forge has no llama.cpp build {build}. The nearest are {', '.join(map(str, near))}."
        )
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix.parent / "install.lock"):
            if not (prefix / _COMPLETE).exists():
                say(f"installing llama.cpp {build} from conda-forge into {prefix}")
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(build, prefix))
                (prefix / _COMPLETE).touch()
    except Exception as error:
        raise UnavailableError(
            f"cannot install llama.cpp {build} ({error}). Check the network and the disk."
        ) from error
    return prefix


async def _install(build: str, prefix: Path) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir() / "conda" / "repodata")
    specs = [f"llama.cpp=={build}[build=cpu*]"]
    records = await rattler.solve([_CHANNEL], specs, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect())
    # rattler draws its bars only on a terminal.
    await rattler.install(records, prefix, cache_dir=cache_dir() / "conda" / "packages", show_progress=True)
