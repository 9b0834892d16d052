"""Find a model's tokenizer files: in a folder, or on the Hugging Face hub. Weights are never fetched."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from tokparity.core.errors import TokparityError
from tokparity.sources.address import Address, exists, model_address
from tokparity.sources.client import is_offline

_USUAL_NAMES = (
    *("tokenizer_config.json", "config.json", "tokenizer.json", "generation_config.json", "special_tokens_map.json"),
    *("added_tokens.json", "chat_template.jinja", "chat_template.json", "vocab.json", "vocab.txt", "merges.txt"),
    *("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "sentencepiece.model", "spm.model", "bpe.codes"),
    *("source.spm", "target.spm", "normalizer.json", "tekken.json", "tiktoken.model", "original/tokenizer.model"),
    *("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"),
)
_PATTERNS = (
    *("*tokenizer*.json", "*.model", "tokenizer.model.*", "*.spm", "*.tiktoken", "*vocab*.json", "*vocab*.txt"),
    *("tekken*.json", "chat_template.*", "additional_chat_templates/*.jinja"),
)
_BESIDE_RANKS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja")
_STAND_FOR_THEIR_FOLDER = ("tokenizer.json", "tokenizer_config.json", "config.json", "tekken.json")


@dataclass(frozen=True)
class ModelFiles:
    label: str
    """The MODEL argument, as the user gave it."""
    path: Path
    """A folder, or one file: a `tokenizer.json` under any name, or ranks."""
    repo: str | None = None
    revision: str | None = None
    subfolder: str = ""
    may_be_stale: bool = False
    """The hub did not answer, so `revision` is the commit that was cached."""

    @property
    def hub_id(self) -> str | None:
        """The id is the repository and any subfolder, as MODEL takes them."""
        return Address(self.repo, path=self.subfolder).hub_id if self.repo else None

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def files(self) -> list[Path]:
        if self.path.suffix == ".tiktoken" and self.path.is_file():
            beside = ModelFiles(self.label, self.folder).files()
            return [self.path, *(path for path in beside if path.name in _BESIDE_RANKS)]
        if not self.path.is_dir():
            return [self.path]
        found = {path for pattern in (*_USUAL_NAMES, *_PATTERNS) for path in self.path.glob(pattern)}
        return sorted(path for path in found if path.is_file())


def find_model(model: str, trust_remote_code: bool = False) -> ModelFiles:
    path = Path(model).expanduser()
    if model and exists(path):
        if path.is_file() and path.suffix.lower() not in (".json", ".tiktoken"):
            way = "Pass it with --gguf." if path.suffix.lower() == ".gguf" else "Pass the folder that holds it."
            raise TokparityError(f"{model} is not a model folder or a tokenizer.json. {way}")
        # The files beside a tokenizer.json belong to it: AutoTokenizer would read them.
        files = ModelFiles(model, (path.parent if path.name == "tokenizer.json" else path).absolute())
    elif address := model_address(model):
        files = _from_the_hub(model, _folder_at(model, address), trust_remote_code)
    elif "://" in model:
        raise TokparityError(
            f"{model} is not the page of a model on the hub, or of one of its folders. "
            "Pass org/name; the URL of a GGUF goes with --gguf."
        )
    else:
        raise TokparityError(f"{model!r} is neither a folder nor a hub id (org/name). Check the path.")
    for file in files.files():
        if file.stat().st_size < 1024 and file.read_bytes().startswith(b"version https://git-lfs"):
            raise TokparityError(f"{file} is a Git LFS pointer, not the tokenizer. Run `git lfs pull`.")
    return files


def _folder_at(model: str, address: Address) -> Address:
    if address.names_a_gguf:
        raise TokparityError(f"{model} is not a model folder or a tokenizer.json. Pass it with --gguf.")
    path = PurePosixPath(address.path)
    if not address.is_file and path.suffix not in (".json", ".model", ".txt"):
        return address
    folder = replace(address, path=address.path.rpartition("/")[0], is_file=False)
    if path.name not in _STAND_FOR_THEIR_FOLDER:
        raise TokparityError(
            f"{model} is not a model folder or a tokenizer.json. Pass the folder that holds it: {folder.uri}"
        )
    return folder


def _from_the_hub(model: str, address: Address, with_code: bool) -> ModelFiles:
    from tokparity.sources.download import download

    found = download(address, _USUAL_NAMES, (*_PATTERNS, "*.py") if with_code else _PATTERNS)
    files = found and ModelFiles(
        model, found.path / address.path, address.repo, found.path.name, address.path, found.may_be_stale
    )
    if not files or not files.path.is_dir() or not files.files():
        way = "Name the folder that has them, as in org/name/tokenizer; a repository of GGUFs goes with --gguf."
        if is_offline():
            way = "HF_HUB_OFFLINE is set, so only the cache was searched. Unset it, or pass a local path."
        raise TokparityError(f"{model} holds no tokenizer files. {way}")
    return files
