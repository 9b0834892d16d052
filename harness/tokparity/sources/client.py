"""Look up files on the hub and in its cache, and explain the hub's errors."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub as hub  # It loads its parts on first use, so a run on local files does not wait for them.
from huggingface_hub import constants

from tokparity.core.errors import GatedError, TokparityError
from tokparity.sources.address import COMMIT, Address
from tokparity.sources.waiting import RateLimitedError, patiently, status_of

TIMEOUT_SECONDS = 60


class Cached(NamedTuple):
    path: Path
    doubt: str | None = None
    """Why this copy may not be the file that the hub has now."""


def is_offline() -> bool:
    return constants.HF_HUB_OFFLINE


def url_of(address: Address) -> str:
    with explained(address):
        return hub.hf_hub_url(address.repo, address.path, revision=address.revision)


def storage(address: Address) -> Path:
    """Return the repository's folder in the hub's cache."""
    return Path(constants.HF_HUB_CACHE, "--".join(["models", *address.repo.split("/")]))


def file_metadata(file: Address) -> Any:
    return patiently(lambda: hub.get_hf_file_metadata(url_of(file), timeout=TIMEOUT_SECONDS), file.repo)


def siblings(address: Address) -> list[str]:
    """Ask the hub for the paths of a repository's files, which it cuts short in a very large one."""
    info = hub.HfApi().model_info(address.repo, revision=address.revision or "main", timeout=TIMEOUT_SECONDS)
    return [file.rfilename for file in info.siblings or []]


def tree(folder: Address, recursive: bool = False) -> list[str]:
    """Ask the hub for every path in a folder, page by page. Some mirrors have no such listing."""
    entries = hub.HfApi().list_repo_tree(
        folder.repo, folder.path or None, revision=folder.revision, recursive=recursive
    )
    return [entry.path for entry in entries]


def list_files(address: Address) -> list[str]:
    """List the files of a repository, or in offline mode those that are cached."""
    with explained(address, "Connect, or set HF_HUB_OFFLINE=1 to check the GGUFs that are cached."):
        if not is_offline():
            paths = set(patiently(lambda: siblings(address), address.repo))
            try:
                paths.update(
                    patiently(lambda: tree(Address(address.repo, address.revision), recursive=True), address.repo)
                )
            except Exception as error:
                if status_of(error) != 404:
                    raise
            return sorted(paths)
        root = cached_snapshot(address)
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())


def repositories_of(publisher: str) -> list[str]:
    """List a publisher's repositories that hold GGUFs."""
    if is_offline():
        raise TokparityError(f"hf://{publisher} cannot be listed, because HF_HUB_OFFLINE is set. Unset it.")
    with explained(Address(publisher), "Connect, or pass a folder."):
        found = patiently(
            lambda: [one.id for one in hub.HfApi().list_models(author=publisher, filter="gguf")], publisher
        )
    if not found:
        raise TokparityError(f"the hub lists no repository of GGUFs for {publisher}. Check the spelling.")
    return found


def models_of(publisher: str) -> list[str]:
    """List the ids of a publisher's models."""
    if is_offline():
        raise TokparityError(f"hf://{publisher} cannot be listed, because HF_HUB_OFFLINE is set. Unset it.")
    with explained(Address(publisher)):
        return patiently(lambda: [one.id for one in hub.HfApi().list_models(author=publisher)], publisher)


def card_of(repo: str) -> dict[str, Any]:
    """Read the data at the head of a repository's card."""
    from huggingface_hub.repocard import metadata_load

    with explained(Address(repo)):
        if is_offline():
            return metadata_load(cached_snapshot(Address(repo)) / "README.md") or {}
        # Downloading the card would move the repository's branch in the cache to a commit without its GGUFs.
        card = patiently(lambda: hub.HfApi().model_info(repo, timeout=TIMEOUT_SECONDS), repo).card_data
        if card is None:  # A mirror may serve the card alone.
            with tempfile.TemporaryDirectory() as scratch:
                fetch = partial(hub.hf_hub_download, repo, "README.md", cache_dir=scratch)
                return metadata_load(patiently(fetch, repo)) or {}
        return dict(vars(card))


@contextmanager
def hub_settings(cache: Path | None, offline: bool) -> Iterator[None]:
    """Within the block, have the hub's client use this cache, if one is given, and be offline or not."""
    before = constants.HF_HUB_CACHE, constants.HF_HUB_OFFLINE
    constants.HF_HUB_CACHE, constants.HF_HUB_OFFLINE = str(cache or before[0]), offline
    try:
        yield
    finally:
        constants.HF_HUB_CACHE, constants.HF_HUB_OFFLINE = before


def cached_snapshot(address: Address, needed: list[str] | None = None) -> Path:
    """Return a revision's folder in the cache. Newer clients raise if they know that a `needed` file is missing."""
    wanted: dict[str, Any] = {"allow_patterns": needed} if needed else {"ignore_patterns": "*"}
    return Path(hub.snapshot_download(address.repo, revision=address.revision, local_files_only=True, **wanted))


def cached_file(address: Address) -> Cached | None:
    """Find a file in the cache. A branch may have moved, so online its copy counts only if the hub still has it."""
    known, folder = _in_cache(address, address.revision), storage(address)
    if known and address.commit:
        return Cached(known)
    if is_offline():
        if known is None:
            raise TokparityError(_not_cached(address))
        doubt = f"HF_HUB_OFFLINE is set, so {address.uri} is the cached copy from commit "
        commit = known.relative_to(folder).parts[1]
        return Cached(known, f"{doubt}{commit}. The hub may have a newer one, and GGUFs that are not cached")
    if not folder.is_dir():
        return None
    try:
        now = file_metadata(address)
    except RateLimitedError:
        raise
    except Exception:
        return None  # Reading the file itself will succeed, or tell why not.
    # A blob is named by its content, and so outlasts a commit that changed only other files.
    blob = folder / "blobs" / now.etag if now.etag and now.etag.isalnum() else None
    of_commit = _in_cache(address, now.commit_hash) if COMMIT.fullmatch(now.commit_hash or "") else None
    whole = (path for path in (of_commit, blob) if path and path.is_file() and path.stat().st_size == now.size)
    return next(map(Cached, whole), None)


def _in_cache(address: Address, revision: str | None) -> Path | None:
    with explained(address):
        found = hub.try_to_load_from_cache(address.repo, address.path, revision=revision)
    return Path(found) if isinstance(found, str) else None


def _not_cached(address: Address) -> str:
    return f"{address.uri} is not in the hub's cache, and HF_HUB_OFFLINE is set. Unset it, or pass a local path."


def reason_of(error: Exception) -> str:
    cause = error.__cause__ or error
    return next(iter(str(cause).splitlines()), type(cause).__name__)


@contextmanager
def explained(address: Address, way_out: str = "Connect, or pass a folder: there is no cached copy.") -> Iterator[None]:
    """Turn any error of the hub's client into one for the user. `way_out` is the advice if the hub is unreachable."""
    from huggingface_hub import errors

    repo, revision = address.repo, address.revision
    try:
        yield
    except TokparityError:
        raise
    except Exception as error:  # The HTTP library, and so its errors, differ between versions of the client.
        if any(isinstance(cause, errors.GatedRepoError) for cause in (error, error.__cause__)):
            raise GatedError(
                f"{repo} is gated. Accept its terms on the hub, at {constants.ENDPOINT}/{repo}, then set HF_TOKEN or "
                "run `hf auth login`."
            ) from error
        if isinstance(error, errors.RevisionNotFoundError):
            folder = ", and any subfolder before it" if "/" in (revision or "") else ""
            message = f"{repo} has no revision {revision!r}. Give a branch, a tag or a commit after the @{folder}."
        elif isinstance(error, errors.HFValidationError) or status_of(error) in (401, 403, 404):
            message = f"{repo} is not a folder here, and the hub does not serve it{f' at {revision}' * bool(revision)}."
            message += " Check the spelling; for a private model, set HF_TOKEN."
        elif is_offline():
            message = _not_cached(address)
        else:
            message = f"cannot reach the hub for {repo} ({reason_of(error)}). {way_out}"
        raise TokparityError(message) from error
