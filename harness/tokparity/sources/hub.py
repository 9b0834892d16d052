"""Find a model's tokenizer files: in a folder, or on the Hugging Face hub. Weights are never fetched."""

import fnmatch
import re
from dataclasses import dataclass
from pathlib import Path

from tokparity.errors import TokparityError

_TOKENIZER_FILES = (
    "*tokenizer*.json",
    "*.model",
    "tokenizer.model.*",
    "*.spm",
    "*.tiktoken",
    "*vocab*.json",
    "*vocab*.txt",
    "merges.txt",
    "bpe.codes",
    "tekken.json",
    "added_tokens.json",
    "special_tokens_map.json",
    "normalizer.json",
    "chat_template.*",
    "additional_chat_templates/*.jinja",
    "config.json",
    "generation_config.json",
)
_HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*(?:/\w[\w.-]*)?)(?:@(?P<revision>.+))?", re.ASCII)


@dataclass(frozen=True)
class ModelFiles:
    label: str
    """As the user gave it."""
    path: Path
    """A folder, or one `tokenizer.json` under any name."""
    repo: str | None = None
    revision: str | None = None

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        found = {path for pattern in _TOKENIZER_FILES for path in self.path.glob(pattern)}
        return sorted(path for path in found if path.is_file())


def find_model(model: str, trust_remote_code: bool = False) -> ModelFiles:
    path = Path(model).expanduser()
    if model and _exists(path):
        if path.is_file() and path.suffix.lower() != ".json":
            way = "Pass it with --gguf." if path.suffix.lower() == ".gguf" else "Pass the folder that holds it."
            raise TokparityError(f"{model} is not a model folder or a tokenizer.json. {way}")
        # The files beside a tokenizer.json belong to it: AutoTokenizer would read them.
        files = ModelFiles(model, (path.parent if path.name == "tokenizer.json" else path).absolute())
    elif found := _HUB_ID.fullmatch(model):
        folder = _download(found["repo"], found["revision"], trust_remote_code)
        files = ModelFiles(model, folder, found["repo"], folder.name)
    else:
        raise TokparityError(f"{model!r} is neither a folder nor a hub id (org/name). Check the path.")
    for file in files.files():
        if file.stat().st_size < 1024 and file.read_bytes().startswith(b"version https://git-lfs"):
            raise TokparityError(f"{file} is a Git LFS pointer, not the tokenizer. Run `git lfs pull`.")
    return files


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False


def _download(repo: str, revision: str | None, with_code: bool) -> Path:
    import huggingface_hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    patterns = [*_TOKENIZER_FILES, *(["*.py"] if with_code else [])]
    # The hub's patterns let `*` cross folders, so the copies under onnx/ and the like are excluded by name.
    nested = ["[!a]*/*", "a[!d]*/*"]
    try:
        return Path(
            huggingface_hub.snapshot_download(repo, revision=revision, allow_patterns=patterns, ignore_patterns=nested)
        )
    except Exception as error:  # The HTTP library, and so its errors, differ between versions of the client.
        raise TokparityError(explain_hub_error(repo, revision, error)) from error


def list_ggufs(repo: str, revision: str | None) -> list[str]:
    import huggingface_hub

    try:
        names = huggingface_hub.model_info(repo, revision=revision).siblings or []
    except Exception as error:
        raise TokparityError(explain_hub_error(repo, revision, error)) from error
    return sorted(file.rfilename for file in names if fnmatch.fnmatch(file.rfilename.lower(), "*.gguf"))


def explain_hub_error(repo: str, revision: str | None, error: BaseException) -> str:
    from huggingface_hub import errors

    chain = [cause for cause in (error, error.__cause__) if cause is not None]
    statuses = [getattr(getattr(cause, "response", None), "status_code", None) for cause in chain]
    if any(isinstance(cause, errors.GatedRepoError) for cause in chain):
        return f"{repo} is gated. Accept its terms on the hub, then set HF_TOKEN or run `hf auth login`."
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{repo} has no revision {revision!r}. Give a branch, a tag or a commit after the @."
    if isinstance(error, errors.HFValidationError) or {401, 403, 404} & set(statuses):
        return (
            f"{repo} is not a folder here, and the hub does not serve it. "
            "Check the spelling; for a private model, set HF_TOKEN."
        )
    reason = next(iter(str(chain[-1]).splitlines()), type(chain[-1]).__name__)
    return f"cannot reach the hub for {repo}, and there is no cached copy ({reason}). Connect, or pass a folder."
