"""A package of the npm registry, without Node.js. None of its scripts runs."""

import base64
import os
from datetime import datetime
from pathlib import Path
from typing import Any

import requests

from tokparity.core.errors import UnavailableError, UnreachableError
from tokparity.core.notation import listing
from tokparity.runtimes.installs.archives import TIMEOUT_SECONDS, unpack
from tokparity.runtimes.installs.folder import numbers_of


def _described(package: str) -> dict[str, Any]:
    chosen = os.environ.get("npm_config_registry") or os.environ.get("NPM_CONFIG_REGISTRY")  # noqa: SIM112
    url = f"{(chosen or 'https://registry.npmjs.org').rstrip('/')}/{package.replace('/', '%2f')}"
    try:
        response = requests.get(url, timeout=TIMEOUT_SECONDS)
        if response.status_code == requests.codes.not_found:
            raise UnavailableError(f"npm has no {package}, so there is no build for this machine. Use another --impl.")
        response.raise_for_status()
        return dict(response.json())
    except requests.RequestException as error:
        raise UnreachableError(f"cannot ask npm for {package} ({error}). Check the network.") from error


def versions(package: str) -> list[str]:
    return list(_described(package)["versions"])


def newest(package: str) -> tuple[str, datetime | None]:
    described = _described(package)
    version = described["dist-tags"]["latest"]
    published = described.get("time", {}).get(version)
    return version, datetime.fromisoformat(published) if published else None


def fetch(package: str, version: str, folder: Path) -> None:
    published = _described(package)["versions"]
    if version not in published:
        last = sorted(published, key=numbers_of)[-4:]
        raise UnavailableError(f"npm has no {package} {version}. The newest are {listing(last)}.")
    archive = published[version]["dist"]
    algorithm, _, digest = archive["integrity"].split()[0].partition("-")
    unpack(archive["tarball"], algorithm, base64.b64decode(digest).hex(), folder)
