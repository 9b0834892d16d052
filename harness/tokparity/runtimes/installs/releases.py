"""llama.cpp's own releases on GitHub, as its release workflow names and packs them."""

import os
import re
import sys
from pathlib import Path
from typing import Any

import requests

from tokparity.core.errors import UnavailableError, UnreachableError
from tokparity.runtimes.installs.archives import TIMEOUT_SECONDS, unpack
from tokparity.runtimes.installs.folder import machine

_API = "https://api.github.com"
_SYSTEMS = {"linux": "ubuntu", "darwin": "macos", "win32": "win-cpu"}
_POINTER = "nightly-tag.txt"
"""A `vX.Y.Z` release holds only this file, which has the tag of its build."""
_WAY_OUT = "Build or download it yourself, and pass llama.cpp:PATH."


def _get(url: str, headers: dict[str, str]) -> requests.Response | None:
    try:
        response = requests.get(url, headers=headers, timeout=TIMEOUT_SECONDS)
        if response.status_code == requests.codes.not_found:
            return None
        is_used_up = response.headers.get("X-RateLimit-Remaining") == "0" or "Retry-After" in response.headers
        if response.status_code == 429 or (response.status_code == 403 and is_used_up):
            raise UnreachableError("GitHub's limit on requests is used up. Set GITHUB_TOKEN, or try in an hour.")
        response.raise_for_status()
    except requests.RequestException as error:
        raise UnreachableError(
            f"cannot reach llama.cpp's releases on GitHub ({type(error).__name__}). Check the network."
        ) from error
    return response


def _ask(path: str) -> Any:
    api = os.environ.get("TOKPARITY_GITHUB_API", _API).rstrip("/")
    token = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")
    headers = {"Accept": "application/vnd.github+json"}
    if token and api == _API:
        headers["Authorization"] = f"Bearer {token}"
    response = _get(f"{api}/repos/ggml-org/llama.cpp/{path}", headers)
    try:
        return response and response.json()
    except ValueError as error:
        raise UnreachableError(f"{api} does not answer as GitHub's API does. Check any proxy or mirror.") from error


def _assets(tag: str) -> dict[str, dict[str, Any]]:
    if not (release := _ask(f"releases/tags/{tag}")):
        raise UnavailableError(f"llama.cpp has no release {tag}.")
    return {asset["name"]: asset for asset in release["assets"]}


def builds() -> list[int]:
    tags = (re.fullmatch(r"refs/tags/b(\d+)", ref["ref"]) for ref in _ask("git/matching-refs/tags/b") or ())
    return sorted(int(tag[1]) for tag in tags if tag)


def build_of(version: str) -> str:
    """Return the number of the build that was released as `vX.Y.Z`."""
    pointer = _assets(version).get(_POINTER)
    response = _get(pointer["browser_download_url"], {}) if pointer else None
    if not (tag := re.fullmatch(r"b(\d+)", response.text.strip() if response else "")):
        raise UnavailableError(f"llama.cpp's release {version} does not name its build. Pass llama.cpp@bNNNN.")
    return tag[1]


def fetch(build: str, folder: Path) -> None:
    stem = f"llama-b{build}-bin-{_SYSTEMS.get(sys.platform, sys.platform)}-{machine()}"
    assets = _assets(f"b{build}")
    asset = assets.get(f"{stem}.tar.gz") or assets.get(f"{stem}.zip")
    if asset is None:
        raise UnavailableError(f"llama.cpp's release b{build} has no {stem} archive. {_WAY_OUT}")
    # GitHub states no digest for an asset from before June 2025, which then has only TLS and its own checksums.
    algorithm, _, digest = (asset.get("digest") or "").partition(":")
    unpack(asset["browser_download_url"], algorithm or None, digest, folder)
    for program in folder.rglob("llama-*"):
        program.chmod(0o755)  # Python unpacks a zip file without its modes.
