"""The package behind each library's SPEC: how a release is installed, and which releases there are."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from tokparity.core.cache import cache_dir
from tokparity.core.errors import UnavailableError
from tokparity.runtimes.installs import npm, pypi
from tokparity.runtimes.installs.folder import Found, Say, age_note, installed, numbers_of

_JS = "tokenizers.js"
PACKAGES = {"tokenizers": "tokenizers", "autotokenizer": "transformers", _JS: "@huggingface/tokenizers"}


def releases(kind: str) -> list[str]:
    """List the final releases that can be installed here, the oldest first."""
    listed = (npm.versions if kind == _JS else pypi.versions)(PACKAGES[kind])
    return sorted((one for one in listed if re.fullmatch(r"[0-9]+(\.[0-9]+)*", one)), key=numbers_of)


def tokenizers(version: str, cwd: Path, say: Say) -> Found:
    """Install the package alone, since it needs others only to download a model."""
    return pypi.install("tokenizers", PACKAGES["tokenizers"], version, say, alone=True)


def autotokenizer(version: str, cwd: Path, say: Say) -> Found:
    return pypi.install("autotokenizer", PACKAGES["autotokenizer"], version, say)


def tokenizers_js(version: str, cwd: Path, say: Say) -> Found:
    """Install the package, and give the shell command that runs our adapter on it."""
    package, note = PACKAGES[_JS], ""
    if not (node := shutil.which("node")):
        raise UnavailableError(f"{_JS} runs in Node.js, and there is no `node` on the PATH. Install Node.js.")
    if version == "latest":
        version, published = npm.newest(package)
        note = age_note(f"{_JS}@latest", f"{package} {version}", published)
    folder, what = cache_dir() / "runtimes" / f"{_JS}-{version}", f"{package} {version} from npm"
    installed(folder, what, lambda empty: npm.fetch(package, version, empty), say)
    words = [node, str(Path(__file__).with_name("tokenizers_js.mjs")), str(folder / "package")]
    return Found(subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words), note)
