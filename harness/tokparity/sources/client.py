"""What is asked of the hub and of its cache, through `huggingface_hub`."""

import fnmatch
import glob
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tokparity.core.cache import write_text
from tokparity.core.errors import TokparityError
from tokparity.sources.address import Address
from tokparity.sources.waiting import RateLimitedError, patiently, response_of

_COMMIT = re.compile(r"[0-9a-f]{40}")
_TIMEOUT_SECONDS = 60
_NO_COPY = "Connect, or pass a folder: there is no cached copy."
_TRY_OFFLINE = "Connect, or set HF_HUB_OFFLINE=1 to check the GGUFs that are cached."


class Cached(NamedTuple):
    path: Path
    doubt: str | None = None
    """Why it may not be the file that the hub has now."""


def is_offline() -> bool:
    from huggingface_hub import constants

    return constants.HF_HUB_OFFLINE


def url_of(address: Address) -> str:
    from huggingface_hub import hf_hub_url

    with _explained(address):
        return hf_hub_url(address.repo, address.path, revision=address.revision)


def download(address: Address, patterns: Sequence[str], left_out: Sequence[str]) -> Path | None:
    """The cache's folder for the whole commit, or None if no file fits. The patterns start at the address's folder."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    start = glob.escape(address.path) + "/" if address.path else ""
    allowed, ignored = [start + one for one in patterns], [start + one for one in left_out]

    def snapshot(revision: str | None, cached: bool = False) -> Path:
        folder = snapshot_download(
            address.repo, revision=revision, allow_patterns=allowed, ignore_patterns=ignored, local_files_only=cached
        )
        return Path(folder)

    disable_progress_bars()
    with _explained(address):
        if is_offline() or _is_pinned(address):
            return patiently(lambda: snapshot(address.revision, cached=is_offline()), address.repo)
        try:
            # Left to find the commit itself, the client would answer a 429 with whatever it has cached.
            commit, names = _ask(address)
        except Exception as error:
            if not _is_missing_revision(error) and not isinstance(error, RateLimitedError):
                with suppress(OSError):
                    folder = snapshot(address.revision, cached=True)
                    said = f"the hub does not serve {address.repo} now, so the cached commit {folder.name} is used"
                    logging.getLogger("tokparity").warning(said)
                    return folder
            raise
        if names and not any(fnmatch.filter(names, pattern) for pattern in allowed):
            return None
        folder = patiently(lambda: snapshot(commit), address.repo)
    with suppress(TokparityError):  # As the client notes it, for use offline. The cache may be read-only.
        write_text(folder.parents[1] / "refs" / (address.revision or "main"), folder.name)
    return folder


def list_files(address: Address) -> list[str]:
    """All of the repository's. Offline, those that are cached."""
    from huggingface_hub import snapshot_download

    with _explained(address, _TRY_OFFLINE):
        if not is_offline():
            return sorted(_ask(address)[1])
        root = Path(
            snapshot_download(address.repo, revision=address.revision, ignore_patterns="*", local_files_only=True)
        )
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())


def cached_file(address: Address) -> Cached | None:
    """A branch or a tag may have moved, so its copy counts only if the hub vouches for it, or in offline mode."""
    from huggingface_hub import constants, get_hf_file_metadata
    from huggingface_hub.file_download import repo_folder_name

    with _explained(address):
        known = _in_cache(address, address.revision)
        storage = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=address.repo, repo_type="model"))
    if known and _is_pinned(address):
        return Cached(known)
    if is_offline():
        if known is None:
            raise TokparityError(_not_cached(address.uri))
        commit = known.relative_to(storage).parts[1]
        return Cached(
            known,
            f"HF_HUB_OFFLINE is set, so {address.uri} is the cached copy from commit {commit}. "
            "The hub may have a newer one, and GGUFs that are not cached",
        )
    if not storage.is_dir():
        return None
    try:
        now = patiently(lambda: get_hf_file_metadata(url_of(address)), address.uri)
    except RateLimitedError:
        raise
    except Exception:
        return None  # Reading the file itself will succeed, or tell why not.
    # A blob is named by its content, and so outlasts a commit that changed only other files.
    blob = storage / "blobs" / now.etag if now.etag and now.etag.isalnum() else None
    of_commit = _in_cache(address, now.commit_hash) if _COMMIT.fullmatch(now.commit_hash or "") else None
    whole = (path for path in (of_commit, blob) if path and path.is_file() and path.stat().st_size == now.size)
    return next(map(Cached, whole), None)


def _is_pinned(address: Address) -> bool:
    return bool(_COMMIT.fullmatch(address.revision or ""))


def _in_cache(address: Address, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(address.repo, address.path, revision=revision)
    return Path(found) if isinstance(found, str) else None


def _ask(address: Address) -> tuple[str | None, list[str]]:
    """The commit that the revision is at, and its files."""
    from huggingface_hub import HfApi

    repo, revision = address.repo, address.revision or "main"
    info = patiently(lambda: HfApi().model_info(repo, revision=revision, timeout=_TIMEOUT_SECONDS), repo)
    return info.sha, [file.rfilename for file in info.siblings or []]


def _is_missing_revision(error: Exception) -> bool:
    from huggingface_hub.errors import RevisionNotFoundError

    return isinstance(error, RevisionNotFoundError)


def _not_cached(name: str) -> str:
    return f"{name} is not in the hub's cache, and HF_HUB_OFFLINE is set. Unset it, or pass a local path."


@contextmanager
def _explained(address: Address, if_unreachable: str = _NO_COPY) -> Iterator[None]:
    try:
        yield
    except TokparityError:
        raise
    except Exception as error:  # The HTTP library, and so its errors, differ between versions of the client.
        raise TokparityError(_explain(address, error, if_unreachable)) from error


def _explain(address: Address, error: Exception, if_unreachable: str) -> str:
    from huggingface_hub import errors

    repo, revision = address.repo, address.revision
    chain = [cause for cause in (error, error.__cause__) if cause is not None]
    status = getattr(response_of(error), "status_code", None)
    if any(isinstance(cause, errors.GatedRepoError) for cause in chain):
        return f"{repo} is gated. Accept its terms on the hub, then set HF_TOKEN or run `hf auth login`."
    if _is_missing_revision(error):
        folder = ", and any subfolder before it" if "/" in (revision or "") else ""
        return f"{repo} has no revision {revision!r}. Give a branch, a tag or a commit after the @{folder}."
    if isinstance(error, errors.HFValidationError) or status in (401, 403, 404):
        return (
            f"{repo} is not a folder here, and the hub does not serve it. "
            "Check the spelling; for a private model, set HF_TOKEN."
        )
    if is_offline():
        return _not_cached(address.uri)
    reason = next(iter(str(chain[-1]).splitlines()), type(chain[-1]).__name__)
    return f"cannot reach the hub for {repo} ({reason}). {if_unreachable}"
