"""What a bisect walks along: llama.cpp's builds, or the commits of a git repository."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from tokparity.core.cache import cache_dir
from tokparity.core.errors import TokparityError, UnavailableError
from tokparity.run import Options
from tokparity.runtimes.installs import releases
from tokparity.runtimes.llama_builds import available_builds, install_build
from tokparity.runtimes.spec import Launch
from tokparity.sources.ggufs import expand
from tokparity.tasks.bisect.llama_build import build_libllama, llama_source
from tokparity.tasks.bisect.shell import git, run_logged


class Timeline(Protocol):
    steps: list[str]
    """From the old end to the new one."""
    identity: str
    """Everything that, besides the options, decides what a step does."""
    converts: bool
    """Whether each step makes its own GGUF."""

    def prepare(self, step: str, options: Options, model: Path, say: Callable[[str], None]) -> Options:
        """The options that check this step. `UnavailableError` if it cannot be built."""

    def subject(self, step: str) -> str:
        """A few words for people."""


def _build_number(end: str, packaged: list[str]) -> str:
    if re.fullmatch(r"v\d+\.\d+\.\d+", end):
        return releases.build_of(end)
    if not re.fullmatch(r"b?\d+", number := packaged[-1] if end == "latest" and packaged else end):
        raise TokparityError(f"{end!r} is no build of llama.cpp, such as 9222 or v0.9.0. For commits, pass --repo.")
    return number.removeprefix("b")


class Builds:
    """conda-forge's, if it has both ends. Else, or if `upstream`, every release of llama.cpp."""

    identity = "conda-forge"
    converts = False

    def __init__(self, old: str, new: str, upstream: bool = False) -> None:
        packaged = builds = list(map(str, available_builds()))
        ends = [_build_number(end, packaged) for end in (old, new)]
        missing = next((end for end in ends if end not in packaged), None)
        if missing or upstream:
            try:
                builds = sorted({*map(str, releases.builds()), *packaged}, key=int)
            except UnavailableError as error:
                lacking = f" conda-forge has no llama.cpp build {missing}. It has {', '.join(packaged)}."
                raise UnavailableError(f"{error}{lacking if missing else ''}") from error
        if missing := next((end for end in ends if end not in builds), None):
            raise TokparityError(f"llama.cpp has no build {missing}. For commits, pass --repo.")
        self.steps = builds[builds.index(ends[0]) : builds.index(ends[1]) + 1]
        if len(self.steps) < 2:
            raise TokparityError(
                f"--old {old} is not older than --new {new}. Give the older build as --old, good or not."
            )

    def prepare(self, step: str, options: Options, model: Path, say: Callable[[str], None]) -> Options:
        install_build(step, say)
        return replace(options, impls=(f"llama.cpp@{step}",))

    def subject(self, step: str) -> str:
        return f"build {step}"


class Commits:
    """Works in a clone that borrows the repository's objects, so nothing is written to the user's."""

    def __init__(self, repo: Path, old: str, new: str, build: str | None, convert: str | None, own_impl: bool) -> None:
        self._repo, self._build, self._convert, self._own_impl = repo.resolve(), build, convert, own_impl
        first, last = (self._commit(name) for name in (old, new))
        if first == last or git(repo, "merge-base", first, last, check=False) != first:
            raise TokparityError(
                f"--old {old} is not an ancestor of --new {new}. Give the older commit as --old, good or not."
            )
        self.steps = [first, *self._path(first, last)]
        self.converts = convert is not None
        self.identity = repr((str(self._repo), build, convert, own_impl))
        self.folder = cache_dir() / "bisect" / hashlib.sha256(os.fsencode(self._repo)).hexdigest()[:12]

    def _commit(self, name: str) -> str:
        git(self._repo, "rev-parse", "--git-dir")
        found = git(
            self._repo, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}", check=False
        )
        if not found:
            raise TokparityError(f"{self._repo} has no commit {name!r}. Check the name, or fetch it.")
        return found

    def _path(self, first: str, last: str) -> list[str]:
        """One chain of parents from `last` back to `first`, by the first parent wherever that leads there."""
        lines = git(self._repo, "rev-list", "--ancestry-path", "--parents", f"{first}..{last}").splitlines()
        parents = {line.split()[0]: line.split()[1:] for line in lines}
        path = [last]
        while path[-1] != first:
            path.append(next(parent for parent in parents[path[-1]] if parent in parents or parent == first))
        return path[-2::-1]

    def subject(self, step: str) -> str:
        return git(self._repo, "log", "-1", "--format=%h %s", step)

    def prepare(self, step: str, options: Options, model: Path, say: Callable[[str], None]) -> Options:
        worktree, log = self.folder / "worktree", self.folder / "build.log"
        if not (worktree / ".git").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            git(self.folder, "clone", "--quiet", "--shared", "--no-checkout", str(self._repo), str(worktree))
        if not git(worktree, "cat-file", "-t", step, check=False):
            git(worktree, "fetch", "--quiet", "--update-shallow", "origin", step)
        git(worktree, "checkout", "--quiet", "--force", "--detach", step)
        converted = [str(self.folder / "converted.gguf")] * self.converts
        ggufs = converted or [expand(source)[0] for source in options.ggufs[:1]]  # A library has none.
        env = {
            "TOKPARITY_WORKTREE": str(worktree),
            "TOKPARITY_MODEL": str(model),
            # Python trusts bytecode whose source has the same size and second, as two checkouts easily do.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        if ggufs:
            env["TOKPARITY_GGUF"] = ggufs[0] if "://" in ggufs[0] else str(Path(ggufs[0]).absolute())
        impls = options.impls
        if self._build:
            say(f"building {self.subject(step)}")
            run_logged(Launch(self._build, worktree, env), log)
        if not self._own_impl and (source := llama_source(worktree)):
            say(f"building libllama at {self.subject(step)}")
            built = worktree if self._build else build_libllama(source, self.folder / "build", options.jobs, log)
            impls = (f"llama.cpp:{built}",)
        elif not self._own_impl and not self._convert:
            raise UnavailableError(
                "it is not llama.cpp, so say what to test with --impl, and how to build it with --build"
            )
        if self._convert:
            Path(ggufs[0]).unlink(missing_ok=True)
            run_logged(Launch(self._convert, worktree, env), log)
            if not Path(ggufs[0]).is_file():
                raise UnavailableError("--convert did not write $TOKPARITY_GGUF")
        return replace(options, impls=impls, ggufs=tuple(ggufs), cwd=worktree, env=env)
