"""What a command may write over. Each command asks before it starts its work."""

import itertools
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tokparity.core.errors import TokparityError
from tokparity.sources import ollama_store
from tokparity.sources.address import exists, gguf_address, model_address
from tokparity.sources.client import storage
from tokparity.sources.ggufs import is_gguf, later_shards
from tokparity.sources.hub import ModelFiles
from tokparity.sources.names import SHARD, first_shard
from tokparity.vocab import keys
from tokparity.vocab.header import read_header

MODELFILE = ".Modelfile"
_START_BYTES = 2**16


class FileKind(NamedTuple):
    """A kind of file that a command writes, and the test of whether an existing file is one."""

    name: str
    matches: Callable[[Path], bool]


def starting_with(name: str, pattern: bytes) -> FileKind:
    """Make the kind of file whose start matches a regular expression."""

    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern, file.read(_START_BYTES), re.DOTALL))

    return FileKind(name, matches)


def _is_a_vocabulary(path: Path) -> bool:
    with suppress(TokparityError):
        header = read_header(path)
        return keys.TOKENS in header.fields and not header.tensor_count and "split.count" not in header.fields
    return False


VOCABULARY = FileKind("a GGUF without weights", _is_a_vocabulary)


def require_writable(path: Path, kind: FileKind, inputs: Iterable[Path] = (), force: bool = False) -> None:
    """Raise unless `path` is free, empty, or an earlier file of this kind. `force` allows any file but an input."""
    if not exists(path):
        return
    if not path.is_file():
        raise TokparityError(f"cannot write {path}: it is a folder or a device. Choose another path.")
    for given in inputs:
        if exists(given) and path.samefile(given):
            alias = "" if path == given else f" ({given})"
            raise TokparityError(f"{path} is an input of this run{alias}, and is never replaced. Choose another path.")
    if not force and path.stat().st_size and not kind.matches(path):
        raise TokparityError(
            f"{path} exists, and is not {kind.name}, so writing there would destroy it. "
            "Choose another path, or replace it with --force."
        )


def local_ggufs(source: str) -> list[Path]:
    """List the files on this machine that a GGUF source stands for, with all their shards."""
    if source.startswith(ollama_store.SCHEME):
        with suppress(TokparityError):  # The run itself says what is wrong with the name.
            return [ollama_store.find(source).file]
    path = Path(source)
    if not exists(path):
        with suppress(TokparityError):
            if address := gguf_address(source):
                return list(storage(address).glob("snapshots/**/*"))
        return []
    if path.is_dir():
        return [file for file in path.rglob("*") if file.is_file() and is_gguf(file)]
    first = path.with_name(first_shard(path.name))
    return [path, first, *later_shards(first)]


def local_model_files(source: str) -> list[Path]:
    """List the files on this machine that a MODEL argument stands for: in its folder, or in the hub's cache."""
    path = Path(source).expanduser()
    if exists(path):
        folder = path.parent if path.name == "tokenizer.json" else path
        return [*ModelFiles(source, folder).files(), *folder.glob("*.safetensors")]
    with suppress(TokparityError):
        if address := model_address(source):
            return list(storage(address).glob("snapshots/**/*"))
    return local_ggufs(source)


class FreeNames:
    """Chooses the outputs of advised commands: in the working folder, after the input, and never one name twice."""

    def __init__(self) -> None:
        self._chosen: dict[str, str] = {}

    def after(self, source: str, is_folder: bool = False, name: str = "") -> str:
        """Choose the output for a source, which its store may call by another `name`."""
        if source not in self._chosen:
            stem, suffix = _stem_of(name or source), "" if is_folder else ".gguf"
            numbered = (f"{stem}-fixed-{number}{suffix}" for number in itertools.count(2))
            names = itertools.chain([f"{stem}-fixed{suffix}"], numbered)
            taken = set(self._chosen.values())
            self._chosen[source] = next(name for name in names if name not in taken and _is_free(name))
        return self._chosen[source]


def _is_free(name: str) -> bool:
    """Tell whether nothing has this name, nor that of a Modelfile which is advised in its place."""
    return not os.path.lexists(name) and not os.path.lexists(name.removesuffix(".gguf") + MODELFILE)


def _stem_of(source: str) -> str:
    name = PurePosixPath(source.partition("?")[0]).name if "://" in source else Path(source).absolute().name
    name = SHARD.sub("", name).removesuffix(".gguf")
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:200] or "model"
