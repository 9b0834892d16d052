"""Find the GGUFs in the stores of this machine, under some paths, or among a publisher's uploads. It only reads."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tokparity.core.errors import DamagedError, NoModelError, TokparityError
from tokparity.sources import docker_store, ollama_store, stores
from tokparity.sources.address import exists, gguf_address
from tokparity.sources.client import repositories_of
from tokparity.sources.ggufs import expand, is_gguf
from tokparity.sources.names import first_shard
from tokparity.sources.stores import Store
from tokparity.sources.waiting import RateLimitedError

_IN_PROGRESS = re.compile(
    r"^(incomplete-|downloading_)|\.(part|partial|incomplete|tmp|download|crdownload|downloadInProgress|aria2)$"
    r"|(?<=[0-9a-f]{8})-partial(-\d+)?$"
)
_PIECE = re.compile(r"(?<=\.gguf)(\.part\d+of\d+|-split-[a-z]+)$", re.IGNORECASE)
"""Some large uploads are cut into pieces at any byte, to be joined after the download."""
_PUBLISHER = re.compile(r"hf://([\w.-]+)/?")
_PATH, _HUB = "path", "hub"
_WITH_BLOBS = (stores.OLLAMA, stores.HUB_CACHE)


class Found(NamedTuple):
    name: str
    store: str
    path: str
    source: str
    """This is how `--gguf` would name it."""
    error: TokparityError | None = None
    """This says why it cannot be opened, if that is known already."""
    in_ollama: str | None = None
    """It is only a link to this file of Ollama's store, which Ollama may read otherwise than other programs do."""
    shards: Sequence[str] = ()
    """Its later shards, where only a store's manifest names them."""
    repo: str | None = None
    """The repository on the hub that its store says it was pulled from."""
    was_named: bool = False
    """The user named this very file."""


def _arrived(names: Sequence[str]) -> dict[str, bool]:
    """Tell of each of a folder's files, but for those of a downloader, whether all of its model has arrived."""
    coming = {_IN_PROGRESS.sub("", name) for name in names if _IN_PROGRESS.search(name)}
    # aria2 writes under the final name. Beside any other tool's download, a file of that name is an older, whole one.
    waiting = {first_shard(name) for name in coming if name not in names or f"{name}.aria2" in names}
    left = (name for name in names if not _IN_PROGRESS.search(name) and not name.startswith("._"))
    return {name: first_shard(name) not in waiting for name in left}


def _inode(path: Path) -> tuple[int, int]:
    """Identify a file by whatever link. Where a file system has no inodes, its resolved path stands in."""
    status = path.stat()
    return status.st_dev, status.st_ino or hash(path.resolve())


@dataclass
class Discovery:
    files: list[Found] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Each names a place that could not be searched."""
    searched: list[Path] = field(default_factory=list)
    _seen: set[tuple[int, int]] = field(default_factory=set)
    _blobs: dict[tuple[int, int], str] = field(default_factory=dict)
    """The files of Ollama's models, by device and inode."""
    _unopenable: set[str] = field(default_factory=set)

    def _is_new(self, path: Path) -> bool:
        """Tell whether a file or folder is met for the first time, by whatever link."""
        inode = _inode(path)
        is_new = inode not in self._seen
        self._seen.add(inode)
        return is_new

    def _unreadable(self, error: OSError) -> None:
        self.problems.append(f"cannot read {error.filename}: {error.strerror}. Check the path and its permissions.")

    def _walk(self, folder: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
        for parent, folders, names in os.walk(folder, onerror=self._unreadable, followlinks=True):
            if self._is_new(Path(parent)):
                folders.sort()
                yield Path(parent), folders, sorted(names)
            else:
                folders.clear()

    def search(self, store: Store) -> None:
        self.searched.append(store.folder)
        try:
            store.folder.stat()
        except OSError as error:
            if store.kind == _PATH or not isinstance(error, FileNotFoundError | NotADirectoryError):
                self._unreadable(error)
            return
        for parent, folders, names in self._walk(store.folder):
            if docker_store.INDEX in names and docker_store.is_store(parent):
                self._search_docker(parent)
                folders.clear()
                continue
            if not set(folders).isdisjoint(ollama_store.LAYOUTS) and (
                "blobs" in folders or store.kind == stores.OLLAMA
            ):
                self._search_ollama(parent, [parent / name for name in ollama_store.LAYOUTS if name in folders])
                folders[:] = [name for name in folders if name not in ("blobs", *ollama_store.LAYOUTS)]
            # Blobs get their names from links elsewhere, and those with none are being downloaded.
            has_blobs = store.kind in _WITH_BLOBS or any(
                name.startswith("models--") for name in (parent.name, *folders)
            )
            has_blobs = has_blobs or {"refs", "snapshots"} <= set(folders)
            folders[:] = [name for name in folders if name != ".git" and not (has_blobs and name == "blobs")]
            for name, is_whole in _arrived(names).items():
                try:
                    self._consider(store, parent / name, is_whole)
                except OSError as error:
                    self._unreadable(error)
                except TokparityError as error:
                    self.problems.append(str(error))

    def _consider(self, store: Store, path: Path, is_whole: bool) -> None:
        name = str(path) if store.kind == _PATH and "snapshots" not in path.parts else stores.name_in(store, path)
        if store.kind == stores.JAN and path.name == "model.yml":
            if imported := stores.imported_into_jan(path):
                self.add(imported, name, store.kind)
        elif _PIECE.search(path.name):
            joined, why = _PIECE.sub("", str(path)), "it comes in pieces, which must first be joined into one file"
            if not exists(Path(joined)):
                self._add_once(Found(_PIECE.sub("", name), store.kind, joined, joined, TokparityError(why)))
        elif not is_whole and path.suffix.lower() == ".gguf":
            first, why = first_shard(str(path)), "a downloader's file lies beside it, so it may not be whole yet"
            self._add_once(Found(first_shard(name), store.kind, first, first, TokparityError(why)))
        elif path.suffix.lower() == ".gguf" or (path.is_file() and is_gguf(path)):
            self.add(path.with_name(first_shard(path.name)), first_shard(name), store.kind)

    def add(self, path: Path, name: str, store: str, **more: Any) -> None:
        found = Found(name, store, str(path), str(path), **more)
        try:
            path.stat()
        except FileNotFoundError:
            why = f"{path} is missing, though another shard, a link or a list names it"
            self._add_once(found._replace(error=DamagedError(why)))
        except OSError as error:
            self._add_once(found._replace(error=TokparityError(f"cannot read {path}: {error.strerror}")))
        else:
            if path.is_file() and self._is_new(path):
                self.files.append(found._replace(in_ollama=self._blobs.get(_inode(path))))

    def _add_once(self, found: Found) -> None:
        if found.path not in self._unopenable:
            self._unopenable.add(found.path)
            self.files.append(found)

    def _search_docker(self, folder: Path) -> None:
        for model in docker_store.models_in(folder):
            if isinstance(model, TokparityError):
                self.problems.append(str(model))
            else:
                first, *later = model.shards
                self.add(first, model.name, stores.DOCKER, shards=list(map(str, later)), repo=model.repo)

    def _search_ollama(self, folder: Path, layouts: Sequence[Path]) -> None:
        names = set[str]()
        for layout in layouts:
            for manifest in (parent / name for parent, _, listed in self._walk(layout) for name in listed):
                name = ollama_store.name_of(manifest, layout)
                if name is None or name in names or not exists(manifest):
                    continue
                names.add(name)
                found = Found(name, stores.OLLAMA, str(manifest), ollama_store.source_of(name, folder))
                try:
                    file = ollama_store.read(manifest, folder, name).file
                    self._blobs[_inode(file)] = str(file)
                    self.files.append(found._replace(path=str(file)))
                except NoModelError:
                    continue
                except TokparityError as error:
                    self.files.append(found._replace(error=error))

    def search_remote(self, source: str) -> None:
        publisher = _PUBLISHER.fullmatch(source)
        for place in [f"hf://{repo}" for repo in repositories_of(publisher[1])] if publisher else [source]:
            try:
                for name in expand(place):
                    self.files.append(Found(name.removeprefix("hf://"), _HUB, name, name, was_named=name == source))
            except RateLimitedError:
                raise
            except TokparityError as error:
                self.problems.append(str(error))


def discover(places: Sequence[str]) -> Discovery:
    """Search these files, folders and addresses, or with none every store."""
    found = Discovery()
    if not places:
        known, found.problems = stores.stores()
        for store in known:
            found.search(store)
    for place in dict.fromkeys(places):
        path = Path(place).expanduser()
        try:
            if place.startswith(ollama_store.SCHEME):
                model = ollama_store.find(place)
                found.files.append(Found(model.name, stores.OLLAMA, str(model.file), place, was_named=True))
            elif "://" in place or (gguf_address(place) and ":" in place):
                found.search_remote(place)
            elif os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a closed folder.
                found.add(path.with_name(first_shard(path.name)), first_shard(place), _PATH, was_named=True)
            else:
                found.search(Store(_PATH, path))
        except TokparityError as error:
            found.problems.append(str(error))
    return found
