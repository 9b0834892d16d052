"""Write files so that they are whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tokparity.core.errors import TokparityError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces it only if the block succeeds."""
    scratch = path.parent / f".tokparity-{os.getpid()}-{uuid.uuid4().hex}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise TokparityError(
            f"cannot write {path}: {error.strerror or error}. Choose another path, or free some space."
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(text.encode())


def remove_abandoned_scratch(folder: Path) -> None:
    """Delete the scratch files of processes that were killed. One may be as large as a model."""
    for scratch in folder.glob(".tokparity-*-*.part"):
        pid = scratch.name.split("-")[1]
        if pid.isdecimal() and not _is_running(int(pid)):
            with suppress(OSError):
                scratch.unlink()


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)
