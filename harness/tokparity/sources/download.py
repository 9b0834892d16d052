"""Download a model's files into the hub's cache. As in transformers, each is asked for by name.

A mirror's listings may be stale, cut short or wrong, so they only suggest more names, and never give the commit.
"""

import glob
import hashlib
import json
import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from huggingface_hub import constants, errors, hf_hub_download
from huggingface_hub.utils.tqdm import disable_progress_bars

from tokparity.core.atomic import write_text
from tokparity.core.errors import TokparityError
from tokparity.sources import client
from tokparity.sources.address import COMMIT, Address
from tokparity.sources.waiting import RateLimitedError, patiently, status_of

_THREADS = 8
_REMEMBERED_SECONDS = 24 * 3600
"""A commit never changes, but a mirror may come to serve more of it."""
_warn = logging.getLogger("tokparity").warning


class Snapshot(NamedTuple):
    """The folder of one commit in the hub's cache."""

    path: Path
    may_be_stale: bool = False
    """The hub did not answer, so it may have a newer commit."""


def download(address: Address, usual: Sequence[str], patterns: Sequence[str]) -> Snapshot | None:
    """Fetch the files in a folder that have a usual name or fit a pattern. Return None if there are none."""
    disable_progress_bars()
    with client.explained(address):
        if client.is_offline():
            return Snapshot(_cached_snapshot(address, usual))
        try:
            commit = _find_commit(address, usual, patterns)
        except (errors.RevisionNotFoundError, RateLimitedError):
            raise
        except Exception:
            with suppress(OSError):
                snapshot = _cached_snapshot(address, usual)
                _warn(f"the hub does not serve {address.repo} now, so the cached commit {snapshot.name} is used")
                return Snapshot(snapshot, may_be_stale=not address.commit)
            raise
        return Snapshot(_fetch_all(address, commit, usual, patterns)) if commit else None


def _find_commit(address: Address, usual: Sequence[str], patterns: Sequence[str]) -> str | None:
    """Return the commit of the first file that the hub serves, or None if the folder has none."""
    if address.commit and _read_record(address, address.commit).get("until", 0) > time.time():
        return address.commit

    def first(names: Sequence[str]) -> str | None:
        return next(filter(None, (_commit_of(address.file(name)) for name in names)), None)

    if commit := first(usual) or first(_listed(address, patterns)[0]):
        return address.commit or commit
    # A mirror answers alike for an absent file and an absent repository. For the latter, this raises.
    patiently(partial(client.siblings, address), address.repo)
    return None


def _commit_of(file: Address) -> str | None:
    """Return the commit that the hub serves a file from. Only a 404 means that there is no such file."""
    try:
        commit: str | None = client.file_metadata(file).commit_hash
    except Exception as error:
        if status_of(error) != 404 or isinstance(error, errors.RepositoryNotFoundError | errors.RevisionNotFoundError):
            raise
        return None
    if not COMMIT.fullmatch(commit or ""):
        raise ValueError(f"its answer for {file.path} names no commit")
    return commit


def _listed(address: Address, patterns: Sequence[str]) -> tuple[list[str], bool]:
    """Return the names in the hub's listings that fit a pattern, and whether every listing could be read."""

    paths, complete = set[str](), True
    trees = (
        partial(client.tree, address.file(folder)) for folder in {pattern.rpartition("/")[0] for pattern in patterns}
    )
    for listing in (partial(client.siblings, address), *trees):
        try:
            paths.update(patiently(listing, address.repo))
        except RateLimitedError:
            raise
        except Exception as error:
            complete &= status_of(error) == 404
    names = (path.removeprefix(address.prefix) for path in sorted(paths) if path.startswith(address.prefix))
    return [name for name in names if any(PurePosixPath("/", name).match(f"/{one}") for one in patterns)], complete


def _fetch_all(address: Address, commit: str, usual: Sequence[str], patterns: Sequence[str]) -> Path:
    snapshot, record = client.storage(address) / "snapshots" / commit, _read_record(address, commit)
    question = [constants.ENDPOINT, *usual, *patterns]
    if record.get("question") != question or record["until"] < time.time():
        listed, complete = _listed(address, patterns)
        if not complete:
            _warn(f"the hub does not list {address.repo} now, so files with unusual names may be left out")
        served = dict.fromkeys(listed, False) | record.get("served", {})
        record = {"question": question, "until": time.time() + _REMEMBERED_SECONDS * complete, "served": served}
    else:
        usual = ()

    def is_served(name: str) -> bool:
        with _must_succeed(file := files[name]):
            return bool(record["served"].get(name) or (snapshot / file.path).is_file() or _commit_of(file))

    files = {name: address.file(name) for name in (*usual, *record["served"])}
    with ThreadPoolExecutor(_THREADS) as pool:
        found = [name for name, served in zip(files, pool.map(is_served, files), strict=True) if served]
        record["served"] |= dict.fromkeys(found, True)
        _try_to_write(_record_path(address, commit), json.dumps(record))
        list(pool.map(partial(_fetch, snapshot=snapshot), map(address.file, found)))
    if not address.commit:
        _try_to_write(client.storage(address) / "refs" / (address.revision or "main"), commit)
    return snapshot


def _fetch(file: Address, snapshot: Path) -> None:
    """Download a file that exists. Some mirrors serve only branches, and a branch may move, so both are tried."""
    with _must_succeed(file):
        for revision in (file.revision, snapshot.name):
            if not (snapshot / file.path).is_file():
                patiently(partial(hf_hub_download, file.repo, file.path, revision=revision), file.repo)
        (snapshot / file.path).stat()


@contextmanager
def _must_succeed(file: Address) -> Iterator[None]:
    try:
        yield
    except RateLimitedError:
        raise
    except Exception as error:
        raise TokparityError(f"{file.uri} could not be fetched ({client.reason_of(error)}). Try again.") from error


def _cached_snapshot(address: Address, usual: Sequence[str]) -> Path:
    """Return the revision's snapshot with no request, unless it lacks a file that is known to exist."""
    snapshot = client.cached_snapshot(address)
    if not (record := _read_record(address, snapshot.name)):
        client.cached_snapshot(address, [glob.escape(address.prefix + name) for name in usual])
    for name, served in record.get("served", {}).items():
        if served and not (snapshot / address.path / name).is_file():
            raise TokparityError(
                f"the cached copy of {address.uri} lacks {name}. Run again with the hub in reach and "
                "HF_HUB_OFFLINE unset, or pass a folder."
            )
    return snapshot


def _record_path(address: Address, commit: str) -> Path:
    """Return the file that notes which of a folder's files the hub serves, and until when that is believed."""
    return client.storage(address) / ".tokparity" / f"{commit}-{hashlib.sha256(address.path.encode()).hexdigest()[:16]}"


def _read_record(address: Address, commit: str) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return dict(json.loads(_record_path(address, commit).read_bytes()))
    return {}


def _try_to_write(path: Path, text: str) -> None:
    with suppress(TokparityError):  # The cache may be read-only.
        write_text(path, text)
