"""A CPU build from conda-forge, installed without conda."""

import asyncio
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from tokparity.core.cache import CONDA_INDEX, CONDA_PACKAGES, cache_dir
from tokparity.core.errors import UnavailableError
from tokparity.runtimes.installs.folder import Say, installed

_CHANNEL = "conda-forge"


def _gateway() -> Any:
    import rattler

    return rattler.Gateway(cache_dir() / CONDA_INDEX)


def _records(package: str) -> list[Any]:
    import rattler

    try:
        found = asyncio.run(_gateway().query([_CHANNEL], [rattler.Subdir.current()], [package], recursive=False))
    except Exception as error:  # rattler's errors share no base class.
        raise UnavailableError(f"cannot list {package} on conda-forge ({error}). Check the network.") from error
    return [record for records in found for record in records if str(record.build).startswith("cpu")]


def versions(package: str) -> dict[str, datetime]:
    """Map a package's versions, oldest first, to their dates. Build numbers precede the dotted versions."""
    ordered = sorted(_records(package), key=lambda one: ("." in str(one.version), one.version, one.timestamp))
    first: dict[str, datetime] = {}
    for record in ordered:
        first.setdefault(str(record.version), record.timestamp)
    return first


def fetch(package: str, version: str, prefix: Path) -> None:
    """Install the variant of a package that takes the least to download. Variants differ in their BLAS."""
    variants = {str(one.build).partition("_h")[0] for one in _records(package) if str(one.version) == version}
    solutions = [asyncio.run(_solve([f"{package}=={version}[build={variant}*]"])) for variant in sorted(variants)]
    records = min(solutions, key=lambda solution: sum(record.size or 0 for record in solution))
    mkl = next((record for record in records if record.name.normalized == "mkl"), None)
    if mkl is None or sys.platform != "linux":
        asyncio.run(_link(records, prefix, cache_dir() / CONDA_PACKAGES))
        return
    own = next(record for record in records if record.name.normalized == package)
    needed = asyncio.run(_solve([spec for spec in own.depends if spec.split()[0] != "mkl"]))
    asyncio.run(_link([own, *needed], prefix, cache_dir() / CONDA_PACKAGES))
    _lend(_mkl(str(mkl.version), "libmkl_rt.so.*", "", lambda _: None), prefix)


def complete(prefix: Path, say: Say) -> None:
    """Give an install the rest of MKL, if it has only the dispatcher, so that it can run a real model."""
    for dispatcher in (cache_dir() / "conda" / "blas").glob("mkl-*[0-9]/libmkl_rt.so.*"):
        if (own := prefix / "lib" / dispatcher.name).exists() and own.samefile(dispatcher):
            _lend(_mkl(dispatcher.parent.name.removeprefix("mkl-"), "libmkl_*.so.*", "-whole", say), prefix)


def _lend(libraries: Path, prefix: Path) -> None:
    for library in libraries.glob("libmkl*"):
        with suppress(FileExistsError):
            os.link(library, prefix / "lib" / library.name)


def _mkl(version: str, wanted: str, suffix: str, say: Say) -> Path:
    """Install some of MKL's libraries. Its dispatcher loads the other 700 MB only when a matrix is first multiplied."""

    def fill(folder: Path) -> None:
        folder.mkdir()
        (mkl,) = (one for one in asyncio.run(_solve([f"mkl=={version}"])) if one.name.normalized == "mkl")
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            asyncio.run(_link([mkl], Path(scratch, "prefix"), Path(scratch, "packages")))
            for library in Path(scratch, "prefix", "lib").glob(wanted):
                shutil.move(library.resolve(), folder / library.name)

    return installed(cache_dir() / "conda" / "blas" / f"mkl-{version}{suffix}", f"MKL {version} (700 MB)", fill, say)


async def _solve(specs: list[str]) -> list[Any]:
    import rattler

    return await rattler.solve([_CHANNEL], specs, gateway=_gateway(), virtual_packages=rattler.VirtualPackage.detect())


async def _link(records: list[Any], prefix: Path, packages: Path) -> None:
    """Install packages into `prefix` as hard links into `packages`, so that builds share their files."""
    import rattler

    await rattler.install(records, prefix, cache_dir=packages, show_progress=True)
