"""Where the cache is, and which of the files in it are tokparity's. `TOKPARITY_CACHE` may name a shared folder."""

import os
from collections.abc import Iterator
from pathlib import Path

import platformdirs

INSTALLED, INSTALLING = ".tokparity-complete", ".tokparity-partial"
"""A finished install holds a file of the first name. Beside an unfinished one lies a file with the second suffix."""

HUB, CONDA_PACKAGES, CONDA_INDEX = "tokparity-hub", "conda/tokparity-packages", "conda/tokparity-repodata"

REMEMBERED = "tokparity-checked"

FOLDERS = {
    "vocabs": "converted vocabularies",
    "answers": "Hugging Face's answers, and what was worked out from them",
    HUB: "the tokenizers that scans fetched",
    REMEMBERED: "the models against which files have passed a check",
    "llama.cpp": "installed builds",
    "conda": "the packages that builds come from",
    "bisect": "worktrees, builds and unfinished bisects",
    "runtimes": "other installed runtimes",
}

_HEX = "[0-9a-f]"
_SCRATCH = ".tokparity-*.part"
_OWN_FILES = {
    "vocabs": [f"{_HEX * 12}/{name}" for name in ("ggml-vocab-*.gguf", "reference.gguf", _SCRATCH)],
    "answers": [_HEX * 40, _SCRATCH],
    HUB: ["*"],
    REMEMBERED: ["*"],
    "conda": ["tokparity-*"],
    "bisect": [_HEX * 12, f"{_HEX * 12}.lock", f"{_HEX * 16}.json", f"{_HEX * 16}.lock"],
}
_INSTALLS_IN = {"llama.cpp": "", "runtimes": "", "conda": "blas"}


def cache_dir() -> Path:
    """`TOKPARITY_CACHE`, else the platform's user cache folder."""
    chosen = os.environ.get("TOKPARITY_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("tokparity")


def own_entries(name: str) -> Iterator[Path]:
    """Yield the files and folders that tokparity wrote into one of `FOLDERS`. Nothing else there may be deleted."""
    folder = cache_dir() / name
    for pattern in _OWN_FILES.get(name, ()):
        yield from folder.glob(pattern)
    if name in _INSTALLS_IN:
        installs = folder / _INSTALLS_IN[name]
        yield from (marker.parent for marker in installs.glob(f"*/{INSTALLED}"))
        for marker in installs.glob(f"*{INSTALLING}"):
            yield from (marker.with_suffix(""), marker)
        yield from installs.glob(".tokparity-lock")
