"""Where each program keeps its GGUFs, and what it calls them. docs/my-models.md lists the places."""

import configparser
import json
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import constants

from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_text
from tokparity.sources import ollama_store
from tokparity.sources.address import gguf_address
from tokparity.sources.ollama_places import moved_stores
from tokparity.sources.publishers import is_public_publisher

OLLAMA = "ollama"
LM_STUDIO = "lmstudio"
LLAMA_CPP = "llama.cpp"
JAN = "jan"
GPT4ALL = "gpt4all"
DOCKER = "docker"
RAMALAMA = "ramalama"
HUB_CACHE = "huggingface"
_DOCKER_ENGINE = Path("/var/lib/docker/volumes/docker-model-runner-models/_data")
_RAMALAMA_OF_ROOT, _RAMALAMA_SETTINGS = Path("/var/lib/ramalama"), Path("/etc/ramalama")
_IN_RAMALAMA = re.compile(
    r"(?:^|/)store/(huggingface|ollama|modelscope|oci|https?|file|rlcr)/(.+)/snapshots/[^/]+/(.+)"
)
_SNAPSHOT = re.compile(r"(?:^|/)models--([\w.-]+?)--([\w.-]+)/snapshots/[^/]+/(.+)")
_PULLED_FROM_THE_HUB = re.compile(rf"{ollama_store.SCHEME}(?:hf|huggingface)\.co/([\w.-]+/[\w.-]+)")


class Store(NamedTuple):
    kind: str
    folder: Path


def _system_folder(variable: str, linux: str, mac: str, windows: str) -> Path:
    """Give a folder as the system defines it. `windows` is a variable, and `variable` the one that Linux reads."""
    if sys.platform == "darwin":
        return Path.home() / mac
    if sys.platform == "win32":
        return Path(
            os.environ.get(windows) or Path.home() / "AppData" / ("Roaming" if windows == "APPDATA" else "Local")
        )
    return Path(os.environ.get(variable) or Path.home() / linux)


def _data_folder(windows: str) -> Path:
    return _system_folder("XDG_DATA_HOME", ".local/share", "Library/Application Support", windows)


def _text_of(path: Path) -> str:
    """Read a program's settings, which are absent if it is not installed."""
    return read_text(path) if os.path.isfile(path) else ""  # noqa: PTH113 - Path.is_file raises for a closed folder.


def _setting(path: Path, name: str) -> Iterator[Path]:
    try:
        if path.suffix == ".ini":
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_file(_text_of(path).splitlines())
            value = parser.get("General", name, fallback="").strip('"')
        elif path.suffix == ".conf":
            value = tomllib.loads(_text_of(path)).get("ramalama", {}).get(name)
        else:
            value = json.loads(_text_of(path) or "{}").get(name)
    except (ValueError, AttributeError, configparser.Error) as error:
        raise TokparityError(
            f"{path} cannot be read ({error}), so a folder that it names was not searched. Name it."
        ) from error
    if value and isinstance(value, str):
        yield Path(value).expanduser()


def _lm_studio() -> Iterator[Path]:
    homes = [Path.home() / ".lmstudio", Path.home() / ".cache/lm-studio"]
    homes += map(Path, filter(None, [_text_of(Path.home() / ".lmstudio-home-pointer").strip()]))
    yield from (home / "models" for home in homes)
    for home in homes:
        yield from _setting(home / "settings.json", "downloadsFolder")


def _llama_cpp() -> Iterator[Path]:
    yield from map(Path, filter(None, [os.environ.get("LLAMA_CACHE")]))
    yield _system_folder("XDG_CACHE_HOME", ".cache", "Library/Caches", "LOCALAPPDATA") / "llama.cpp"


def _jan() -> Iterator[Path]:
    def inside(data: Path) -> tuple[Path, Path]:
        return data / "llamacpp/models", data / "models"

    data = _data_folder("APPDATA")
    yield from (*inside(data / "Jan/data"), Path.home() / "jan/models")
    settings = _system_folder("XDG_CONFIG_HOME", ".config", "Library/Application Support", "APPDATA")
    for folder in (settings / "Jan", data / "Jan", data / "jan.ai.app"):
        for chosen in _setting(folder / "settings.json", "data_folder"):
            yield from inside(chosen)


def _gpt4all() -> Iterator[Path]:
    yield from (_data_folder("LOCALAPPDATA") / "nomic.ai/GPT4All", Path.home() / ".cache/gpt4all")
    settings = _system_folder("XDG_CONFIG_HOME", ".config", ".config", "APPDATA")
    yield from _setting(settings / "nomic.ai/GPT4All.ini", "modelPath")


def _ollama() -> Iterator[Path]:
    yield from ollama_store.usual_stores()
    yield from moved_stores()


def _docker() -> Iterator[Path]:
    yield Path(os.environ.get("MODELS_PATH") or Path.home() / ".docker/models")
    if os.access(_DOCKER_ENGINE, os.R_OK):  # Only root can look into Docker Engine's volumes.
        yield _DOCKER_ENGINE


def _ramalama() -> Iterator[Path]:
    homes = [Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "ramalama")]
    homes += map(Path, filter(None, [os.environ.get("RAMALAMA_STORE")]))
    if os.access(_RAMALAMA_OF_ROOT, os.R_OK):
        homes.append(_RAMALAMA_OF_ROOT)
    yield from (home / "store" for home in homes)
    own = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "ramalama")
    files = [Path(name) for name in filter(None, [os.environ.get("RAMALAMA_CONFIG")])]
    for folder in (_RAMALAMA_SETTINGS, own):
        files += [folder / "ramalama.conf", *sorted(folder.glob("ramalama.conf.d/*.conf"))]
    for path in files:
        yield from (home / "store" for home in _setting(path, "store"))


def stores() -> tuple[list[Store], list[str]]:
    """List every folder in which a program may keep models, and say which settings could not be read."""
    places = {
        OLLAMA: _ollama(),
        LM_STUDIO: _lm_studio(),
        LLAMA_CPP: _llama_cpp(),
        JAN: _jan(),
        GPT4ALL: _gpt4all(),
        DOCKER: _docker(),
        RAMALAMA: _ramalama(),
        HUB_CACHE: [Path(constants.HF_HUB_CACHE)],
    }
    found, problems = list[Store](), list[str]()
    for kind, folders in places.items():
        try:
            for folder in folders:
                found.append(Store(kind, folder))
        except TokparityError as error:
            problems.append(str(error))
    return list(dict.fromkeys(found)), problems


def imported_into_jan(settings: Path) -> Path | None:
    """Give the file that a `model.yml` points to, if that lies outside Jan's store."""
    import yaml

    try:
        values = yaml.safe_load(read_text(settings))
    except (yaml.YAMLError, RecursionError) as error:
        raise TokparityError(
            f"{settings} is not valid YAML, so a file that it names was not scanned. Name that file."
        ) from error
    path = values.get("model_path") if isinstance(values, dict) else None
    return Path(path) if isinstance(path, str) and Path(path).is_absolute() else None


def name_in(store: Store, path: Path) -> str:
    """Call a file what the program that keeps it calls it."""
    inside = path.relative_to(store.folder)
    if snapshot := _SNAPSHOT.search(path.as_posix()):
        return "/".join(snapshot.groups())
    if pulled := _IN_RAMALAMA.search(path.as_posix()):
        return f"{pulled[1]}://{pulled[2]}" + ("" if pulled[2].endswith(pulled[3]) else f"/{pulled[3]}")
    if store.kind == JAN and path.stem == "model" and inside.parent.name:
        return inside.parent.as_posix()
    return inside.as_posix()


def repository_of(source: str) -> str | None:
    """Name the hub's repository that a GGUF was downloaded from, if its address or its place in a store tells."""
    if pulled := _PULLED_FROM_THE_HUB.match(source):
        return pulled[1]
    if "://" in source:
        return address.repo if (address := gguf_address(source)) else None
    path = Path(source).absolute()
    if snapshot := _SNAPSHOT.search(path.as_posix()):
        return f"{snapshot[1]}/{snapshot[2]}"
    if (pulled := _IN_RAMALAMA.search(path.as_posix())) and pulled[1] == "huggingface" and "/" in pulled[2]:
        return "/".join(pulled[2].split("/")[:2])
    # llama.cpp's older cache joins the repository and the file's name with underscores, beside such a manifest.
    for manifest in sorted(path.parent.glob("manifest=*=*=*.json")):
        owner, name = manifest.name.split("=")[1:3]
        if path.name.startswith(f"{owner}_{name}_"):
            return f"{owner}/{name}"
    with suppress(TokparityError):
        for folder in _lm_studio():
            parts = path.relative_to(folder).parts if path.is_relative_to(folder) else ()
            # People file their own models there too, under names that the hub must not learn.
            if len(parts) > 2 and is_public_publisher(parts[0]):
                return "/".join(parts[:2])
    return None
