"""Parse the ids, `hf://` addresses and URLs by which people name a place on the hub.

The client's `parse_hf_uri` is not used: older clients lack it, and it knows neither bare ids nor quantisation tags.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from huggingface_hub import constants

from tokparity.core.errors import TokparityError

COMMIT = re.compile(r"[0-9a-f]{40}")
_HOST = re.compile(r"(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)(?=/)", re.IGNORECASE)
_NAME = r"\w[\w.-]*"
_REPO = rf"(?P<repo>{_NAME}/{_NAME})"
_TAG = r"(?::(?P<tag>[^/:@]+))?"
_REVISION = r"(?P<revision>refs/pr/\d+|refs/convert/[\w.-]+|[^/:]+)"
_URI = re.compile(rf"{_REPO}(?:@{_REVISION})?{_TAG}(?:/(?P<path>.*))?", re.ASCII)
_PAGE = re.compile(rf"{_REPO}{_TAG}(?:/(?P<view>tree|blob|resolve|raw)/{_REVISION}(?:/(?P<path>.*))?)?", re.ASCII)
# Here the revision comes last, since a branch may have slashes in its name.
_ID = re.compile(rf"(?P<repo>{_NAME}(?:/{_NAME})?)(?:/(?P<path>[^@:]*))?(?:@(?P<revision>[^:]+))?{_TAG}", re.ASCII)
_NOT_MODELS = ("datasets/", "spaces/", "buckets/", "kernels/", "collections/", "papers/", "docs/", "api/")


@dataclass(frozen=True)
class Address:
    repo: str
    revision: str | None = None
    path: str = ""
    tag: str | None = None
    """A quantisation, such as Q4_K_M."""
    is_file: bool = False

    @property
    def uri(self) -> str:
        revision = self.revision or ""
        if not re.fullmatch(r"refs/pr/\d+", revision):
            revision = quote(revision, safe="")
        place = f"hf://{self.repo}@{revision}" if revision else f"hf://{self.repo}"
        return place + (f":{self.tag}" if self.tag else "") + (f"/{self.path}" if self.path else "")

    @property
    def hub_id(self) -> str:
        """The id is `org/repo` and any path, without the revision."""
        return f"{self.repo}/{quote(self.path)}" if self.path else self.repo

    @property
    def commit(self) -> str | None:
        """The revision is given here if it is a full commit hash, which cannot move."""
        return self.revision if COMMIT.fullmatch(self.revision or "") else None

    @property
    def prefix(self) -> str:
        return f"{self.path}/" if self.path else ""

    def file(self, name: str) -> "Address":
        return Address(self.repo, self.revision, (self.prefix + name).rstrip("/"), is_file=True)

    @property
    def names_a_gguf(self) -> bool:
        return bool(self.tag) or self.path.lower().endswith(".gguf")


def model_address(text: str) -> Address | None:
    """Parse a MODEL argument as a hub address, or return None if it looks like a local path."""
    if address := _parse_url(text):
        return address
    address = parse_id(text)
    return None if address and address.path and _is_a_mistyped_path(text, address) else address


def gguf_address(text: str) -> Address | None:
    """Parse a GGUF source as a hub address. Return None for a path, or a URL that is fetched as it stands."""
    if "://" not in text and exists(Path(text)):
        return None
    if address := _parse_url(text):
        as_it_stands = text.startswith(("http://", "https://")) and "/resolve/" in text and not _is_served(text)
        return None if as_it_stands else address
    address = parse_id(text)
    if address is None or "/" not in address.repo or _is_a_mistyped_path(text, address):
        return None
    return address if address.tag or not (address.path or text.lower().endswith(".gguf")) else None


def parse_id(text: str) -> Address | None:
    """Parse `org/repo[/folder][@revision][:tag]`."""
    found = _ID.fullmatch(text)
    return _address(text, found, unquote(found["path"] or "")) if found else None


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises for a name that is too long.


def _is_a_mistyped_path(text: str, address: Address) -> bool:
    return not (address.revision or address.tag) and exists(Path(text.partition("/")[0]))


def _is_served(url: str) -> bool:
    """Tell whether a URL is on the hub that the client talks to, which HF_ENDPOINT may change."""
    endpoint = constants.ENDPOINT.rstrip("/") + "/"
    return url.startswith(endpoint) or bool(_HOST.match(url) and _HOST.match(endpoint))


def _parse_url(text: str) -> Address | None:
    """Parse an `hf://` address or a URL of the hub."""
    if text.startswith("hf://"):
        rest = text.removeprefix("hf://").removeprefix("models/")
        if rest.startswith(_NOT_MODELS) or not (found := _URI.fullmatch(rest)):
            raise TokparityError(
                f"{text} is not the address of a model on the hub. "
                "Write hf://org/repo[@revision][/path] or hf://org/repo:Q4_K_M, or pass the URL of a GGUF."
            )
        return _address(text, found, found["path"] or "")
    if host := _HOST.match(text):
        rest = text[host.end() :]
    elif "://" in text and _is_served(text):
        rest = text.removeprefix(constants.ENDPOINT.rstrip("/"))
    else:
        return None
    rest = urlsplit("/" + rest.lstrip("/")).path.strip("/").removeprefix("models/")
    if rest.startswith(_NOT_MODELS) or not (found := _PAGE.fullmatch(rest)):
        return None
    return _address(text, found, unquote(found["path"] or ""), is_file=found["view"] not in (None, "tree"))


def _address(text: str, found: re.Match[str], path: str, is_file: bool = False) -> Address:
    revision, path = unquote(found["revision"] or ""), path.strip("/")
    # Both become paths in the hub's cache.
    if revision.startswith("/") or ".." in re.split(r"[/\\]", f"{revision}/{path}"):
        raise TokparityError(f"{text} leads out of its repository. Write it without '..' or a slash after the @.")
    is_file = bool(path) and (is_file or path.lower().endswith(".gguf"))
    return Address(found["repo"], revision or None, path, found["tag"], is_file)
