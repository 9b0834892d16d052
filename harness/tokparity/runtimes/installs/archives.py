"""Download an archive, check its digest, and unpack it."""

import hashlib
import shutil
import tarfile
import tempfile
from pathlib import Path

import requests

from tokparity.core.errors import UnreachableError

TIMEOUT_SECONDS = 60


def unpack(url: str, algorithm: str | None, digest: str, folder: Path) -> None:
    name = url.rpartition("/")[2]
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        archive = Path(scratch, "archive.zip" if name.endswith(".zip") else "archive.tar.gz")
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response, archive.open("w+b") as file:
            response.raise_for_status()
            file.writelines(response.iter_content(2**20))
            file.seek(0)
            if algorithm and hashlib.file_digest(file, algorithm).hexdigest() != digest.lower():
                raise UnreachableError(
                    f"{name} does not have the {algorithm} digest that its publisher states, so it was not installed. "
                    "Try again, and check any proxy or mirror."
                )
        if archive.suffix == ".zip" or not hasattr(tarfile, "data_filter"):  # Python has it from 3.11.4.
            shutil.unpack_archive(archive, folder)
        else:
            shutil.unpack_archive(archive, folder, filter="data")
