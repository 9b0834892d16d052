"""Find the GGUF of `ollama://NAME[:TAG]` in Ollama's local store, which is only read."""

import json
import os
import re
from pathlib import Path

from tokparity.core.errors import TokparityError
from tokparity.core.notation import listing

SCHEME = "ollama://"
_DEFAULTS = ("registry.ollama.ai", "library")
_OF_THE_LINUX_SERVICE = Path("/usr/share/ollama/.ollama/models")
_WEIGHTS = "application/vnd.ollama.image.model"
_LISTED = 10


def _stores() -> list[Path]:
    chosen = os.environ.get("OLLAMA_MODELS")
    return [Path(chosen)] if chosen else [Path.home() / ".ollama" / "models", _OF_THE_LINUX_SERVICE]


def _short(parts: tuple[str, ...]) -> str:
    """Spell a host, a namespace, a model and a tag as `ollama list` does."""
    start = 2 if parts[:2] == _DEFAULTS else 1 if parts[0] == _DEFAULTS[0] else 0
    return f"{'/'.join(parts[start:-1])}:{parts[-1]}"


def model_file(source: str) -> Path:
    *places, last = source.removeprefix(SCHEME).lower().split("/")
    name, _, tag = last.partition(":")
    wanted = (*_DEFAULTS[: max(2 - len(places), 0)], *places, name, tag or "latest")
    names = []
    for store in _stores():
        for manifest in sorted(store.glob("manifests/*/*/*/*")) if os.access(store, os.R_OK) else ():
            if tuple(part.lower() for part in manifest.parts[-4:]) == wanted:
                return _weights(manifest, store, source)
            names.append(_short(manifest.parts[-4:]))
    names.sort(key=lambda other: name not in other.lower())
    has = listing([*names[:_LISTED], *(["more"] if names[_LISTED:] else [])]) if names else "no model"
    raise TokparityError(
        f"{source} is not in Ollama's store, {_stores()[0]}, which has {has}. "
        "Run `ollama pull` for it, or set OLLAMA_MODELS to the store that has it."
    )


def _weights(manifest: Path, store: Path, source: str) -> Path:
    try:
        layers = json.loads(manifest.read_bytes())["layers"] or ()
        digests = [re.fullmatch(r"sha256[:-](\w+)", one["digest"]) for one in layers if one["mediaType"] == _WEIGHTS]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise TokparityError(f"the manifest {manifest} cannot be read ({error}). Run `ollama pull` again.") from error
    if not digests or not digests[0]:
        raise TokparityError(f"{source} has no GGUF: it is a cloud model, or in another format. Pass another model.")
    if not (path := store / "blobs" / f"sha256-{digests[0][1]}").is_file():
        raise TokparityError(f"{source} lacks its file {path}. Run `ollama pull` again.")
    return path
