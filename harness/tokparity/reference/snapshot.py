"""Ties what is loaded from a model's files to the hash that its answers are stored under."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from tokparity.core.errors import TokparityError
from tokparity.sources.hub import ModelFiles


class _State(NamedTuple):
    digest: bytes
    stamps: list[tuple[int, int]]
    """Each file's inode and time of change, which also show an edit that was undone."""


class Snapshot:
    def __init__(self, files: ModelFiles) -> None:
        self._files = files

    @property
    def digest(self) -> bytes:
        """Of the files as they were when they were first looked at."""
        return self._first.digest

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Raises unless the files are still those when the block ends."""
        first = self._first
        yield
        if self._state() != first:
            raise TokparityError(
                f"the files of {self._files.label} changed while it was being checked. Run the command again."
            )

    @cached_property
    def _first(self) -> _State:
        return self._state()

    def _state(self) -> _State:
        digest, stamps = hashlib.sha256(), []
        for path in self._files.files():
            with path.open("rb") as file:
                status = os.fstat(file.fileno())
                stamps.append((status.st_ino, status.st_ctime_ns))
                digest.update(os.fsencode(path.name) + hashlib.file_digest(file, "sha256").digest())
        return _State(digest.digest(), stamps)
