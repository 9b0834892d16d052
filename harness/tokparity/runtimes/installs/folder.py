"""What every install shares: it happens once, and leaves a whole folder or none."""

import platform
import re
import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from tokparity.core.cache import INSTALLED, INSTALLING
from tokparity.core.errors import UnavailableError, UnreachableError

Say = Callable[[str], None]

_STALE_DAYS = 60


class Found(NamedTuple):
    argument: str
    """The adapter's argument, such as the path of what was installed."""
    note: str = ""


def machine() -> str:
    """Return this machine's architecture as npm and llama.cpp's releases spell it."""
    name = platform.machine().lower()
    return {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}.get(name, name)


def numbers_of(version: str) -> list[int]:
    """Give what sorts a version among those of its package."""
    return list(map(int, re.findall("[0-9]+", version)))


def is_installed(folder: Path) -> bool:
    return (folder / INSTALLED).exists()


def installed(folder: Path, what: str, fill: Callable[[Path], str | None], say: Say) -> Path:
    """Return `folder`, which `fill` makes if it is not there. `fill` may return a name for what it holds."""
    from filelock import FileLock

    if is_installed(folder):
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / ".tokparity-lock"):
            if not is_installed(folder):
                say(f"installing {what} into {folder}")
                _install(folder, fill)
    except UnavailableError:
        raise
    except Exception as error:  # The errors of rattler, requests and the archive readers share no base class.
        raise UnreachableError(f"cannot install {what} ({error}). Check the network and the disk.") from error
    return folder


def _install(folder: Path, fill: Callable[[Path], str | None]) -> None:
    marker = folder.with_name(folder.name + INSTALLING)
    if not marker.exists() and folder.is_dir() and any(folder.iterdir()):
        raise UnavailableError(
            f"{folder} is in the way, and is no install of tokparity's. Move it, or set TOKPARITY_CACHE elsewhere."
        )
    marker.touch()
    shutil.rmtree(folder, ignore_errors=True)
    try:
        name = fill(folder)
        (folder / INSTALLED).write_text(name or "")
    finally:
        if not is_installed(folder):
            shutil.rmtree(folder, ignore_errors=True)
        marker.unlink()


def name_of_install(path: Path) -> str | None:
    """Return the name recorded for the install that holds this file, if there is one."""
    return next((marker.read_text() for folder in path.parents if (marker := folder / INSTALLED).is_file()), None)


def age_note(spec: str, which: str, published: datetime | None, newer: str = "") -> str:
    """Say which version `@latest` stands for, and its age. `newer` says where to turn if it is old."""
    if published is None:
        return f"{spec} is {which}"
    days = (datetime.now(UTC) - published).days
    stale = f". That is stale: {newer}" if newer and days > _STALE_DAYS else ""
    return f"{spec} is {which}, published on {published:%Y-%m-%d}, {days:,} days ago{stale}"
