"""git, and the commands that build a step."""

import os
import subprocess
from pathlib import Path

from tokparity.core.errors import TokparityError, UnavailableError
from tokparity.runtimes.spec import Launch
from tokparity.runtimes.workers import kill_tree, start

# In a git hook these name the user's repository, and would redirect a checkout there.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def git(folder: Path, *arguments: str, check: bool = True) -> str:
    env = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    try:
        done = subprocess.run(["git", "-C", str(folder), *arguments], capture_output=True, env=env, check=False)
    except OSError as error:
        raise TokparityError(f"cannot run git: {error.strerror}. Install it.") from error
    if check and done.returncode:
        raise TokparityError(f"git {arguments[0]} failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace").strip()


def run_logged(launch: Launch, log: Path) -> None:
    """`UnavailableError` if it fails. Nothing that it started outlives it."""
    with log.open("wb") as output:
        try:
            process = start(launch, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        except OSError as error:
            raise TokparityError(f"cannot run {launch.command[0]}: {error.strerror}. Install it.") from error
        try:
            code = process.wait()
        finally:
            kill_tree(process)
    if code:
        last = log.read_text(errors="replace").strip().splitlines()[-1:]
        raise UnavailableError(
            f"the command ended with code {code}: {''.join(last)[:200]} (all its output is in {log})"
        )
