"""Docker Model Runner's store: models.json lists the models, and manifests/ and blobs/ hold them by digest."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tokparity.core.errors import TokparityError

INDEX = "models.json"
_GGUF_TYPES = ("application/vnd.docker.ai.gguf.v3", "application/vnd.cncf.model.weight.v1.gguf")
_ANY_WEIGHTS = "application/vnd.cncf.model.weight."
_DIGEST = re.compile(r"([a-z0-9]+):([0-9a-f]+)")
_FROM_THE_HUB = re.compile(r"(?:huggingface|hf)\.co/([\w.-]+/[\w.-]+)")


class DockerModel(NamedTuple):
    name: str
    shards: list[Path]
    repo: str | None
    """The repository on the hub that it was pulled from."""


def is_store(folder: Path) -> bool:
    return (folder / INDEX).is_file() and (folder / "manifests").is_dir()


def models_in(store: Path) -> Iterator[DockerModel | TokparityError]:
    """Yield each model that has a GGUF, or the reason why it cannot be read."""
    try:
        entries = [(entry["id"], entry.get("tags") or []) for entry in _read(store / INDEX).get("models") or ()]
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        yield TokparityError(f"{store / INDEX} cannot be read ({error}), so Docker's models were not scanned.")
        return
    for digest, tags in entries:
        name = next(iter(tags), digest).removeprefix("docker.io/")
        try:
            layers = _read(_path(store / "manifests", digest))["layers"]
            shards = [_path(store / "blobs", layer["digest"]) for layer in layers if _is_gguf(layer)]
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            yield TokparityError(f"the manifest of {name} in {store} cannot be read ({error}). Pull that model again.")
            continue
        pulled = next(filter(None, map(_FROM_THE_HUB.match, tags)), None)
        if shards:
            yield DockerModel(name, shards, pulled[1] if pulled else None)


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


def _path(folder: Path, digest: str) -> Path:
    if not (found := _DIGEST.fullmatch(digest)):
        raise ValueError(f"{digest!r} is no digest")
    return folder / found[1] / found[2]


def _is_gguf(layer: dict[str, str]) -> bool:
    """Tell whether a layer holds weights as a GGUF. One with no format in its type has its file's name."""
    names = json.dumps(layer.get("annotations")).lower()
    is_named_so = layer["mediaType"].startswith(_ANY_WEIGHTS) and '.gguf"' in names and "mmproj" not in names
    return layer["mediaType"] in _GGUF_TYPES or is_named_so
