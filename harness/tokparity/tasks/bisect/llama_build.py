"""The default build of a llama.cpp checkout: libllama alone, incrementally, in any layout since April 2024."""

import shutil
from pathlib import Path

from tokparity.core.errors import UnavailableError
from tokparity.runtimes.spec import Launch
from tokparity.tasks.bisect.shell import run_logged

# CMake only warns about the options that a commit does not have.
_OFF = (
    *(f"LLAMA_BUILD_{part}" for part in ("TESTS", "EXAMPLES", "SERVER", "TOOLS", "COMMON", "APP")),
    *(f"{project}_{part}" for project in ("LLAMA", "GGML") for part in ("METAL", "ACCELERATE", "OPENMP", "NATIVE")),
    *("LLAMA_CURL", "LLAMA_OPENSSL"),
)
# Only the tokenizer runs, so compile time matters more than the last of its speed.
_OPTIONS = ("-DBUILD_SHARED_LIBS=ON", "-DCMAKE_BUILD_TYPE=MinSizeRel", *(f"-D{option}=OFF" for option in _OFF))


def llama_source(worktree: Path) -> Path | None:
    for root in (worktree, worktree / "vendor" / "llama.cpp"):
        if (root / "CMakeLists.txt").exists() and any((root / at / "llama.h").exists() for at in (".", "include")):
            return root
    return None


def build_libllama(source: Path, build: Path, jobs: int, log: Path) -> Path:
    """The folder that holds the library."""
    try:
        _build(source, build, jobs, log)
    except UnavailableError:
        # What another layout left in CMake's cache can be all that is wrong.
        shutil.rmtree(build, ignore_errors=True)
        _build(source, build, jobs, log)
    return build


def _build(source: Path, build: Path, jobs: int, log: Path) -> None:
    # The library has moved between folders, and one left by another commit must never be tested in its place.
    for stale in [*build.rglob("libllama*.so*"), *build.rglob("libllama*.dylib"), *build.rglob("llama.dll")]:
        stale.unlink()
    run_logged(Launch(("cmake", "-S", str(source), "-B", str(build), *_OPTIONS)), log)
    run_logged(
        Launch(("cmake", "--build", str(build), "--target", "llama", "--config", "MinSizeRel", "-j", str(jobs))), log
    )
