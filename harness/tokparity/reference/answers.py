"""A cache of Hugging Face's answers and what follows from them, so that a repeat run need not import transformers.

An entry's name is a hash of everything that affects it, and its content starts with a hash of that
name and the rest. So an entry that is stale, cut, corrupt or misplaced is simply a miss.
Answers are kept with `marshal`, which holds only data and, unlike JSON, holds bytes and whole-number keys.
"""

import hashlib
import marshal
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from tokparity.core.atomic import atomic_path
from tokparity.core.cache import cache_dir, own_entries
from tokparity.core.errors import TokparityError
from tokparity.core.id_lists import plain_digest
from tokparity.sources.hub import ModelFiles

_MEGABYTES = "1000"
_LIBRARIES = ("transformers", "tokenizers", "sentencepiece", "protobuf", "jinja2")
_OPTIONAL_LIBRARIES = ("tiktoken", "mistral-common")
_MARSHAL_VERSION = 2  # Later ones look every object up to see if it is shared, which takes four times as long.
_DIGEST_BYTES = 32


@cache
def _software() -> bytes:
    """Hash the libraries' versions and our own source, since a checkout changes without a new version number."""
    versions = [sys.version, sys.byteorder, *map(metadata.version, _LIBRARIES)]
    for name in _OPTIONAL_LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    sources = sorted(path for path in Path(__file__).parents[1].rglob("*") if path.suffix in (".py", ".json", ".toml"))
    return hashlib.sha256(repr(versions).encode() + b"".join(path.read_bytes() for path in sources)).digest()


class Answers:
    def __init__(self, files: ModelFiles | None, enabled: bool = True) -> None:
        """Keep answers about the model of these `files`, or with None about no model."""
        self._files, self._folder = files, cache_dir() / "answers"
        megabytes = os.environ.get("TOKPARITY_CACHE_MB", _MEGABYTES) if enabled else "0"
        if not megabytes.isdecimal():
            raise TokparityError(f"TOKPARITY_CACHE_MB is {megabytes!r}. Give a whole number, or 0 to cache no answers.")
        self._limit, self._until_pruning = int(megabytes) * 10**6, 0

    def _snapshot(self) -> tuple[bytes, list[tuple[int, int]]]:
        """Return a digest of the model's files, and their inodes and times, which also show an edit that was undone."""
        digest, stamps = hashlib.sha256(), []
        for path in self._files.files() if self._files else ():
            with path.open("rb") as file:
                status = os.fstat(file.fileno())
                stamps.append((status.st_ino, status.st_ctime_ns))
                digest.update(os.fsencode(path.name) + hashlib.file_digest(file, "sha256").digest())
        return digest.digest(), stamps

    _first_snapshot = cached_property(_snapshot)

    @contextmanager
    def unchanged_files(self) -> Iterator[None]:
        """Raise at the end of the block unless the model's files are still those that its answers are stored under."""
        first = self._first_snapshot
        yield
        if self._files and self._snapshot() != first:
            raise TokparityError(
                f"the files of {self._files.label} changed while it was being checked. Run the command again."
            )

    @cached_property
    def _model(self) -> bytes:
        label = self._files and self._files.label
        return hashlib.sha256(_software() + ascii(label).encode() + self._first_snapshot[0]).digest()

    def get(
        self, question: tuple[Any, ...], compute: Callable[[], Any], holds: Callable[[Any], bool] | None = None
    ) -> Any:
        """Return the stored answer if it `holds`, or compute and store it. Only built-in types can be stored."""
        if not self._limit:
            return compute()
        key = hashlib.sha256(self._model + plain_digest(question)).digest()
        path = self._folder / key.hex()[:40]
        stored = b""
        with suppress(OSError):  # The cache may be read-only, or another run may have just pruned this.
            stored = path.read_bytes()
            os.utime(path)
        if stored[:_DIGEST_BYTES] == hashlib.sha256(key + stored[_DIGEST_BYTES:]).digest():
            answer = marshal.loads(stored[_DIGEST_BYTES:])
            if holds is None or holds(answer):
                return answer
        answer = compute()
        packed = marshal.dumps(answer, _MARSHAL_VERSION)
        # A cache that cannot be written only costs time.
        with suppress(TokparityError, OSError):
            with atomic_path(path) as scratch:
                scratch.write_bytes(hashlib.sha256(key + packed).digest() + packed)
            self._until_pruning -= len(packed)
            if self._until_pruning < 0:
                self._until_pruning = self._limit // 10
                self._prune()
        return answer

    def _prune(self) -> None:
        """Delete the least recently used entries until a tenth of the limit is free. Other runs may do so too."""
        entries = []
        for path in own_entries("answers"):  # Also what a killed run left half written.
            with suppress(OSError):
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        excess = sum(size for _, size, _ in entries) - self._limit * 0.9
        for _, size, path in sorted(entries):
            if excess <= 0:
                break
            excess -= size
            with suppress(OSError):
                path.unlink()
