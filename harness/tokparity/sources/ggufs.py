"""The GGUFs that `--gguf` names: files, folders, URLs and hub repositories. Only headers are read."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

from tokparity.errors import TokparityError
from tokparity.sources.hub import list_ggufs
from tokparity.vocab import Vocab, keys
from tokparity.vocab.fields import Field
from tokparity.vocab.header import Header, file_fetch, read_header
from tokparity.vocab.length import why_cut_off
from tokparity.vocab.write import write_copy

_SHARD = re.compile(r"-(\d{5})(-of-\d{5}\.gguf(?:\?.*)?)$", re.IGNORECASE)
_HUB = re.compile(r"hf://(?P<repo>[^/@]+/[^/@]+)(?:@(?P<revision>[^/]+))?(?:/(?P<file>.*))?")
_HUB_PAGE = re.compile(r"https?://(?:www\.)?(?:huggingface\.co|hf\.co)/([\w.-]+/[\w.-]+)")
_SHARDS_NAMED = 3
_ORIGINS = (
    "general.source.huggingface.repository",
    "general.source.repo_url",
    "general.source.url",
    "general.base_model.0.repo_url",
    "general.base_model.0.url",
)


@dataclass(frozen=True)
class GgufFile:
    label: str
    """As the user gave it."""
    header: Header
    path: Path | None
    """Of the file with the metadata, if it is on this machine."""
    cut_off: str | None = None
    """Why that file is too short for its tensors, if it is."""
    source: str = ""
    """Where that file is. For a later shard, this is not the label."""

    @cached_property
    def vocab(self) -> Vocab:
        return Vocab.from_header(self.header, self.label)

    def origin(self) -> tuple[str, str] | None:
        """The hub id of the model that it says it came from, and the key that says so."""
        for key in _ORIGINS:
            if isinstance(value := self.header.get(key), str):
                page = _HUB_PAGE.match(value)
                if page or (key == _ORIGINS[0] and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", value)):
                    return (page[1] if page else value), key
        return None

    def identity(self, in_a_runtime: bool) -> tuple[str, ...]:
        """Equal for files that tokenize alike. llama.cpp treats some tokens by a model's name and architecture."""
        names = ("general.name", "general.architecture") if in_a_runtime else ()
        return (self.vocab.hash, *(ascii(self.header.get(key)) for key in names))

    def loadable(self, scratch: Path, vocab: Vocab | None = None) -> Path:
        """A file that any runtime can load: this one if it is a plain vocabulary, else its metadata alone.

        With `vocab`, those tokenizer keys replace the file's.
        """
        header = self.header
        plain = header.byte_order == "<" and not header.tensor_count and "split.count" not in header.fields
        if self.path and plain and vocab is None:
            return self.path
        vocab = vocab or self.vocab
        left_out = ("split.", "tokenizer.", "general.alignment")
        others: dict[str, Field] = {key: field for key, field in header.fields.items() if not key.startswith(left_out)}
        # It keeps its name, by which a server in router mode is asked for it.
        name = PurePath(self.source.partition("?")[0] if "://" in self.source else self.source or self.label).name
        path = scratch / hashlib.sha256((vocab.hash + ascii(others)).encode()).hexdigest()[:16] / (name or "file.gguf")
        if not path.exists():
            write_copy(path, {**others, **vocab.fields})
        return path


def expand(source: str) -> list[str]:
    """A folder or a repository stands for its GGUFs, and a split model in it for its first shard."""
    hub = _HUB.fullmatch(source)
    if hub and not (hub["file"] or "").lower().endswith(".gguf"):
        folder = (hub["file"] or "").strip("/")
        base = source[: hub.start("file") - 1] if hub["file"] is not None else source
        names = [
            f"{base}/{name}"
            for name in list_ggufs(hub["repo"], hub["revision"])
            if not folder or name.startswith(folder + "/")
        ]
    elif "://" not in source and Path(source).is_dir():
        names = [str(path) for path in sorted(Path(source).rglob("*")) if path.is_file() and _is_gguf(path)]
    else:
        return [source]
    if not names:
        raise TokparityError(f"{source} holds no GGUF. Check the path.")
    return list(dict.fromkeys(map(_first_shard, names)))


def _is_gguf(path: Path) -> bool:
    if path.suffix.lower() == ".gguf" or path.name.startswith("."):
        return path.suffix.lower() == ".gguf"
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"


def _first_shard(name: str) -> str:
    return _SHARD.sub(r"-00001\2", name)


def later_shards(first: Path) -> list[Path]:
    """Those that lie beside the first shard of a split model."""
    beside = sorted(first.parent.iterdir()) if _SHARD.search(first.name) else []
    return [path for path in beside if path != first and _first_shard(path.name) == first.name]


def is_accessory(header: Header) -> bool:
    """A projector, an adapter or an importance matrix, which publishers keep beside their models."""
    kinds = (header.get("general.type"), header.get("general.architecture"))
    return keys.TOKENS not in header.fields and any(
        kind in ("mmproj", "clip-vision", "clip", "adapter", "imatrix") for kind in kinds
    )


def open_gguf(source: str) -> GgufFile:
    file = _open_one(source, source)
    if keys.TOKENS not in file.header.fields and file.header.get("split.no"):
        if _first_shard(source) == source:
            raise TokparityError(
                f"{source} is a later shard of a split model, without the tokenizer. Pass the first shard."
            )
        return _open_one(_first_shard(source), source)
    return file


def wholeness_warnings(file: GgufFile) -> list[str]:
    """The tokenizer of a model that no runtime will load may still be right, so these fail nothing."""
    faults = [f"{file.source} is cut off: {file.cut_off}"] if file.cut_off else []
    count = file.header.get("split.count")
    if isinstance(count, int) and 1 < count < 100_000:
        faults += _shard_faults(file.source, count)
    more = f", and {len(faults) - _SHARDS_NAMED} more like it" if len(faults) > _SHARDS_NAMED else ""
    way = "Its tokenizer was checked, but the model will not load. Download or copy it again"
    return [f"{'; '.join(faults[:_SHARDS_NAMED])}{more}. {way}"] if faults else []


def _shard_faults(first: str, count: int) -> Iterator[str]:
    if not _SHARD.search(first):
        yield f"{first} is one of {count} shards, and its name does not lead to the others"
        return
    for number in range(2, count + 1):
        name = _SHARD.sub(rf"-{number:05}\2", first)
        if "://" not in name and not Path(name).exists():
            yield f"the shard {name} is missing"
            continue
        try:
            if why := _open_one(name, name).cut_off:
                yield f"the shard {name} is cut off: {why}"
        except TokparityError as error:
            yield f"the shard {name} is missing or damaged ({str(error).rstrip('.')})"
            if "://" in name:
                return  # A server that is down would cost a wait for each.


def _open_one(source: str, label: str) -> GgufFile:
    if "://" not in source:
        path = Path(source)
        header = read_header(path)
        with path.open("rb") as file:
            return GgufFile(label, header, path, why_cut_off(file_fetch(file), path.stat().st_size, header), source)
    from tokparity.sources.remote import read_remote

    url = source
    if hub := _HUB.fullmatch(source):
        from huggingface_hub import hf_hub_url

        try:
            url = hf_hub_url(hub["repo"], hub["file"] or "", revision=hub["revision"])
        except ValueError as error:
            raise TokparityError(f"{source} is not a hub address ({error}). Write hf://org/repo/file.gguf.") from error
    elif not source.startswith(("http://", "https://")):
        raise TokparityError(f"{source} cannot be fetched. Pass a path, an http(s) URL or hf://org/repo/file.gguf.")
    header, cut_off = read_remote(url, source)
    return GgufFile(label, header, None, cut_off, source)
