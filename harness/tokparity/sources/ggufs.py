"""The GGUFs that `--gguf` names: files, folders, URLs, hub repositories and Ollama's models. Only headers are read."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePath

from tokparity.core.errors import AbsentError, DamagedError, TokparityError
from tokparity.sources import ollama_store
from tokparity.sources.address import Address, exists, gguf_address
from tokparity.sources.client import cached_file, is_offline, list_files, url_of
from tokparity.sources.names import SHARD, choose, first_shard
from tokparity.vocab import Vocab, keys
from tokparity.vocab.data import make_field
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import Header, file_fetch, read_header
from tokparity.vocab.length import EMBEDDINGS, Tensors, survey_tensors
from tokparity.vocab.stand_in import MODEL_TYPE
from tokparity.vocab.write import write_copy

_SHARDS_NAMED = 3
_NEED_NO_TOKENIZER = ("wavtokenizer-dec", "eagle3", "dflash")
_WILL_NOT_LOAD = "Its tokenizer was checked, but the model will not load. Download or copy it again"


@dataclass(frozen=True)
class GgufFile:
    """The header of a GGUF, which the user calls `label`. For a later shard, it is that of the first, at `source`."""

    label: str
    header: Header
    path: Path | None
    """This is None unless the file is on this machine."""
    tensors: Tensors = field(default_factory=Tensors)
    source: str = ""
    doubt: str | None = None
    """This says why it may not be the file that its address names now."""
    shards: Sequence[str] = ()
    """Its later shards, where a store keeps them under names that do not lead to each other."""

    @cached_property
    def vocab(self) -> Vocab:
        return Vocab.from_header(self.header, self.label)

    @property
    def cut_off(self) -> str | None:
        return self.tensors.cut_off

    @cached_property
    def _later_shards(self) -> list[Tensors]:
        count = self.header.get("split.count")
        return (
            list(_survey_shards(self.source, count, self.shards))
            if isinstance(count, int) and 1 < count < 100_000
            else []
        )

    @property
    def faults(self) -> list[str]:
        """List the ways in which the file or its other shards are not whole."""
        own = self.cut_off and f"{self.source} is cut off: {self.cut_off}"
        return list(filter(None, [own, *(shard.cut_off for shard in self._later_shards)]))

    @property
    def rows(self) -> int | None:
        """Give the rows of the table of embeddings, in whichever shard it is."""
        return self.tensors.rows or next((shard.rows for shard in self._later_shards if shard.rows), None)

    @property
    def head(self) -> frozenset[str] | None:
        """Name the tensors after the last layer, or give None unless the file is whole and has weights."""
        held = self.tensors.head.union(*(shard.head for shard in self._later_shards))
        return held if self.has_weights and self.will_load else None

    @property
    def misfit(self) -> str | None:
        """Say how the number of tokens differs from that of the embeddings, if it does."""
        rows = self.rows
        # This draft model's table is its target's, and llama.cpp takes it at any size.
        if not rows or self.header.get("general.architecture") == "eagle3" or rows == len(self.vocab.tokens):
            return None
        return f"{len(self.vocab.tokens):,} tokens, and {rows:,} rows in {EMBEDDINGS}"

    @property
    def has_weights(self) -> bool:
        return any(tensors.rows for tensors in (self.tensors, *self._later_shards))

    def lacking(self, head: Sequence[str]) -> list[str]:
        """List those of these tensors that a whole file with weights does not have."""
        return [] if self.head is None else [name for name in head if name not in self.head]

    @property
    def will_load(self) -> bool:
        return not (self.faults or self.misfit)

    @property
    def damage(self) -> str:
        more = f", and {len(self.faults) - _SHARDS_NAMED} more like it" if len(self.faults) > _SHARDS_NAMED else ""
        return "; ".join(self.faults[:_SHARDS_NAMED]) + more

    @property
    def warnings(self) -> list[str]:
        """List what is to be said of this very copy, and not of its tokenizer."""
        misfit = self.misfit and f"the file has {self.misfit}, so llama.cpp will not load it. Convert the model again"
        return list(filter(None, (self.damage and f"{self.damage}. {_WILL_NOT_LOAD}", misfit, self.doubt)))

    def identity(self, in_a_runtime: bool) -> tuple[str, ...]:
        """Give what is equal for files that tokenize alike. llama.cpp also acts on the name and architecture."""
        names = ("general.name", "general.architecture", MODEL_TYPE) if in_a_runtime else ()
        return (self.vocab.hash, *(ascii(self.header.get(key)) for key in (*names, ollama_store.ORIGIN)))

    def loadable(self, scratch: Path, vocab: Vocab | None = None) -> Path:
        """Give a file that any runtime can load: this one if it is a plain vocabulary, else its metadata alone.

        With `vocab`, those tokenizer keys replace the file's.
        """
        header = self.header
        plain = header.byte_order == "<" and not header.tensor_count and "split.count" not in header.fields
        # One from the hub's cache may lie there under the name of its hash.
        if self.path and plain and vocab is None and "://" not in self.source:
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
    """List the GGUFs of a folder or a repository, with only the first shard of a split model."""
    if address := gguf_address(source):
        if address.is_file:
            # Reports know a remote file by its scheme.
            return [source if "://" in source else address.uri]
        if address.tag:
            return [first_shard(_chosen(source, address).uri)]
        names = [_file_at(address, name).uri for name in _ggufs_at(source, address)]
    elif "://" not in source and Path(source).is_dir():
        names = [str(path) for path in sorted(Path(source).rglob("*")) if path.is_file() and is_gguf(path)]
    else:
        return [source]
    if not names:
        raise TokparityError(f"{source} holds no GGUF. Check the path.")
    return list(dict.fromkeys(map(first_shard, names)))


def _ggufs_at(source: str, address: Address) -> list[str]:
    start = f"{address.path}/" if address.path else ""
    names = [name for name in list_files(address) if name.startswith(start) and name.lower().endswith(".gguf")]
    if not names and is_offline():
        raise TokparityError(f"no GGUF of {source} is in the hub's cache, and HF_HUB_OFFLINE is set. Unset it.")
    if not names:
        raise TokparityError(f"{source} holds no GGUF. Check the path.")
    return names


def _file_at(address: Address, name: str) -> Address:
    return Address(address.repo, address.revision, name, is_file=True)


def _chosen(source: str, address: Address) -> Address:
    name = f"{source}, of which HF_HUB_OFFLINE shows only what is cached," if is_offline() else source
    return _file_at(address, choose(_ggufs_at(source, address), address.tag, name))


def names_a_gguf(source: str) -> bool:
    """Tell whether a source names one GGUF, wherever that is, and not a model."""
    if exists(path := Path(source)):
        return path.is_file() and is_gguf(path)
    address = gguf_address(source)
    by_name = source.startswith(ollama_store.SCHEME) or source.partition("?")[0].lower().endswith(".gguf")
    return by_name or bool(address and address.names_a_gguf)


def is_gguf(path: Path) -> bool:
    if path.suffix.lower() == ".gguf" or path.name.startswith("."):
        return path.suffix.lower() == ".gguf"
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"


def later_shards(first: Path) -> list[Path]:
    """List the shards that lie beside the first shard of a split model."""
    beside = sorted(first.parent.iterdir()) if SHARD.search(first.name) else []
    return [path for path in beside if path != first and first_shard(path.name) == first.name]


def is_accessory(header: Header) -> bool:
    """Tell whether this is a projector, an adapter or an importance matrix, which has no tokenizer."""
    kinds = (header.get("general.type"), header.get("general.architecture"))
    return keys.TOKENS not in header.fields and any(
        kind in ("mmproj", "clip-vision", "clip", "adapter", "imatrix") for kind in kinds
    )


def is_a_language_model(gguf: GgufFile) -> bool:
    """Tell whether a file needs a tokenizer of its own, as image, speech and draft models do not."""
    from gguf import MODEL_ARCH_NAMES

    header, architecture = gguf.header, gguf.header.get("general.architecture")
    if is_accessory(header) or header.get(keys.MODEL) in ("none", "no_vocab") or architecture in _NEED_NO_TOKENIZER:
        return False
    has_sizes = f"{architecture}.context_length" in header.fields
    is_llama_cpps = architecture in MODEL_ARCH_NAMES.values()
    return (is_llama_cpps and (has_sizes or gguf.has_weights)) or (has_sizes and gguf.has_weights)


def open_gguf(source: str) -> GgufFile:
    label = source
    if (address := gguf_address(source)) and (address.tag or not address.path):
        source = _chosen(source, address).uri
    elif address:
        source = address.uri
    file = _open_one(source, label)
    if keys.TOKENS not in file.header.fields and file.header.get("split.no"):
        if first_shard(source) == source:
            raise TokparityError(
                f"{source} is a later shard of a split model, without the tokenizer. Pass the first shard."
            )
        return _open_one(first_shard(source), label)
    return file


def _survey_shards(first: str, count: int, listed: Sequence[str]) -> Iterator[Tensors]:
    """Yield what each later shard holds. `cut_off` is a whole clause on what is wrong with it, if anything is."""
    if not SHARD.search(first) and len(listed) != count - 1:
        yield Tensors(f"{first} is one of {count} shards, and its name does not lead to the others")
        return
    for number in range(2, count + 1):
        name = listed[number - 2] if listed else SHARD.sub(rf"-{number:05}\2", first)
        if "://" not in name and not Path(name).exists():
            yield Tensors(f"the shard {name} is missing")
            continue
        try:
            held = _open_one(name, name).tensors
            yield held._replace(cut_off=held.cut_off and f"the shard {name} is cut off: {held.cut_off}")
        except (AbsentError, DamagedError) as error:  # A shard that cannot be reached is no fault of the file.
            yield Tensors(f"the shard {name} is missing or damaged ({str(error).rstrip('.')})")
            if "://" in name:
                return  # A header may claim thousands, and each costs a request.


def _open_one(source: str, label: str) -> GgufFile:
    url = source
    if source.startswith(ollama_store.SCHEME):
        path = ollama_store.find(source).file
        return _with_charsmap_decoded(replace(_open_local(path, label), source=str(path)))
    if address := gguf_address(source):
        if cached := cached_file(address):
            return replace(_open_local(cached.path, label), source=source, doubt=cached.doubt)
        url = url_of(address)
    elif "://" not in source:
        return replace(_open_local(Path(source), label), source=source)
    elif not source.startswith(("http://", "https://")):
        raise TokparityError(f"{source} cannot be fetched. Pass a path, a URL, hf://org/repo or ollama://NAME.")
    from tokparity.sources.remote import is_the_hub, read_remote

    if is_offline() and is_the_hub(url):
        raise TokparityError(f"{source} is not fetched, because HF_HUB_OFFLINE is set. Unset it, or pass a local path.")
    header, tensors = read_remote(url, source)
    return GgufFile(label, header, None, tensors, source)


def _open_local(path: Path, label: str) -> GgufFile:
    header = read_header(path)
    with path.open("rb") as file:
        return GgufFile(label, header, path, survey_tensors(file_fetch(file), path.stat().st_size, header))


def _with_charsmap_decoded(gguf: GgufFile) -> GgufFile:
    """Read a charsmap that is stored as the characters of its base64, as Ollama does. llama.cpp aborts on one."""
    stored = gguf.header.fields.get(keys.CHARSMAP)
    if stored is None or stored.item_kind is not Kind.STRING:
        return gguf
    try:
        decoded = make_field(keys.CHARSMAP, base64.b64decode("".join(stored.value), validate=True))
    except ValueError:
        return gguf
    return replace(gguf, header=replace(gguf.header, fields={**gguf.header.fields, keys.CHARSMAP: decoded}))
