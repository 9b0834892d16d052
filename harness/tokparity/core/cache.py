"""Where the cache is, and writing files so that they are whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from tokparity.core.errors import TokparityError

FOLDERS = {
    "vocabs": "converted vocabularies",
    "answers": "Hugging Face's answers, and what was worked out from them",
    "hub": "the tokenizers that scans fetched",
    "llama.cpp": "installed builds",
    "conda": "the packages that builds come from",
    "bisect": "worktrees, builds and unfinished bisects",
    "runtimes": "other installed runtimes",
}


def cache_dir() -> Path:
    """`TOKPARITY_CACHE`, else the platform's user cache folder."""
    chosen = os.environ.get("TOKPARITY_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("tokparity")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces it only if the block succeeds."""
    scratch = path.parent / f".{uuid.uuid4().hex}.part"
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
