"""Find the GGUF of `ollama://NAME[:TAG]` in Ollama's local store, which is only read."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from tokparity.core.errors import DamagedError, NoModelError, TokparityError
from tokparity.core.notation import listing
from tokparity.sources.address import exists
from tokparity.sources.ollama_places import moved_stores
from tokparity.sources.ollama_setup import LAYERS, MEDIA_TYPE, Setup

SCHEME = "ollama://"
ORIGIN = "general.tokparity.ollama"
"""In a header that is handed to a runtime, this holds as JSON the model's name and the values that were overridden."""
_DEFAULTS = ("registry.ollama.ai", "library")
_OWN_HOSTS = (_DEFAULTS[0], "ollama.com")
LAYOUTS = ("manifests-v2", "manifests")
_RUNNERS = ("llamacpp", "ggml")
_OF_THE_LINUX_SERVICE = Path("/usr/share/ollama/.ollama/models")
_WEIGHTS = f"{MEDIA_TYPE}model"
_LISTED = 10
_IN = "?store="


class StoredModel(NamedTuple):
    name: str
    file: Path
    setup: Setup

    @property
    def has_own_template(self) -> bool:
        """Tell whether the manifest gives it a Go template or one of Ollama's built-in renderers."""
        return bool(self.setup.template or self.setup.renderer)


def usual_stores() -> list[Path]:
    chosen = os.environ.get("OLLAMA_MODELS")
    return [Path(chosen)] if chosen else [Path.home() / ".ollama" / "models", _OF_THE_LINUX_SERVICE]


def stores() -> list[Path]:
    """List the stores in which a model is looked for. A scan says so if settings cannot be read."""
    found = usual_stores()
    with suppress(TokparityError):
        found.extend(moved_stores())
    return found


def _short(*parts: str) -> str:
    """Spell a host, a namespace, a model and a tag as `ollama list` does."""
    start = 0 if parts[0] not in _OWN_HOSTS else 2 if parts[1] == _DEFAULTS[1] else 1
    return f"{'/'.join(parts[start:-1])}:{parts[-1]}"


def name_of(manifest: Path, layout: Path) -> str | None:
    """Name the model of a file in one of a store's folders of manifests, or give None if it is no manifest."""
    parts = manifest.relative_to(layout).parts
    return _short(*map(unquote, parts)) if len(parts) == 4 and not parts[-1].startswith(".") else None


def source_of(name: str, store: Path) -> str:
    """Spell a model as `--gguf` takes it, with its store unless that is the first in which it is looked for."""
    first = next((one for one in usual_stores() if os.access(one, os.R_OK)), None)
    return SCHEME + name if first and first.resolve() == store.resolve() else f"{SCHEME}{name}{_IN}{store}"


def _paths_named(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield the paths below `folder` that have these parts, in any case. The exact one needs no folder listed."""
    if not names:
        yield folder
        return
    name, *rest = names
    if exists(folder / name):
        yield from _paths_named(folder / name, rest)
    for child in sorted(folder.iterdir()) if folder.is_dir() else ():
        if child.name != name and unquote(child.name).lower() == name.lower():
            yield from _paths_named(child, rest)


def find(source: str) -> StoredModel:
    named, _, chosen = source.removeprefix(SCHEME).partition(_IN)
    searched = [Path(chosen)] if chosen else stores()
    *places, last = named.split("/")
    name, _, tag = last.partition(":")
    parts = [*_DEFAULTS[: max(2 - len(places), 0)], *places, name, tag or "latest"]
    host, rest = parts[0], parts[1:]
    hosts = _OWN_HOSTS if host.lower() in _OWN_HOSTS else (host,)
    # The newer layout comes first. Its manifests are links, and one that leads nowhere does not count.
    layouts = [store / layout for store in searched if os.access(store, os.R_OK) for layout in LAYOUTS]
    for layout in layouts:
        for manifest in (path for one in hosts for path in _paths_named(layout, [one, *rest])):
            if manifest.is_file() and (found := name_of(manifest, layout)):
                return read(manifest, layout.parent, found)
    stored = (name_of(path, layout) for layout in layouts for path in sorted(layout.glob("*/*/*/*")) if path.is_file())
    names = sorted(dict.fromkeys(filter(None, stored)), key=lambda other: name.lower() not in other.lower())
    has = listing([*names[:_LISTED], *(["more"] if names[_LISTED:] else [])]) if names else "no model"
    raise TokparityError(
        f"{source} is not in Ollama's store, {searched[0]}, which has {has}. "
        "Run `ollama pull` for it, or set OLLAMA_MODELS to the store that has it."
    )


def read(path: Path, store: Path, name: str) -> StoredModel:
    def blob(layer: dict[str, str]) -> Path:
        return store / "blobs" / re.sub(r"\W", "-", layer["digest"])

    try:
        manifest = json.loads(path.read_bytes())
        # A list holds or names one manifest for each runner.
        listed = (one for runner in _RUNNERS for one in manifest.get("manifests", ()) if one.get("runner") == runner)
        if chosen := next(listed, None):
            manifest = chosen if chosen.get("layers") else json.loads(blob(chosen).read_bytes())
        layers = {layer["mediaType"]: blob(layer) for layer in reversed(manifest.get("layers") or ())}
        config = blob(manifest.get("config") or {"digest": ""})
        is_there = _WEIGHTS in layers and layers[_WEIGHTS].is_file()
        texts = {name: layers[MEDIA_TYPE + name].read_bytes() for name in LAYERS if MEDIA_TYPE + name in layers}
        setup = Setup(config.read_bytes() if config.is_file() else b"{}", texts)
        setup.validate()
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise TokparityError(f"the manifest {path} cannot be read ({error}). Run `ollama pull` again.") from error
    if _WEIGHTS not in layers:
        raise NoModelError(
            f"{SCHEME}{name} has no GGUF: it is a cloud model, or in another format. Pass another model."
        )
    if not is_there:
        raise DamagedError(f"{SCHEME}{name} lacks its file {layers[_WEIGHTS]}", "Run `ollama pull` again.")
    return StoredModel(name, layers[_WEIGHTS], setup)
