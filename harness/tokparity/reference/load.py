"""Load a tokenizer with transformers, also from folders that `AutoTokenizer` cannot place."""

import hashlib
import json
import logging
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable
from functools import lru_cache, partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import orjson

from tokparity.core import sandbox
from tokparity.core.aside import Aside
from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_lines, read_text
from tokparity.reference.ranked.files import is_rank_file, is_tekken
from tokparity.sources.hub import ModelFiles

_OF_SENTENCES = ("modules.json", "_transformers.json")
_NOT_VOCABULARIES = ("config.json", "_map.json", "added_tokens.json", "chat_template.json", ".jinja", *_OF_SENTENCES)


def import_transformers() -> Any:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    import transformers

    return transformers


def read_json(path: Path, loads: Callable[[str], Any] = json.loads) -> dict[str, Any]:
    """Return the JSON object in a model's file, or an empty one if there is no such file."""
    try:
        data = loads(read_text(path)) if path.is_file() else {}
    except (ValueError, RecursionError) as error:
        raise TokparityError(f"{path} is not valid JSON: {error}. Download it again.") from error
    if not isinstance(data, dict):
        raise TokparityError(f"{path} does not hold a JSON object. Download it again.")
    return data


def stages_in(path: Path) -> dict[str, Any]:
    """Return a `tokenizer.json` with a digest in place of its model, which takes long to read."""
    return start_reading_stages(path).value


def start_reading_stages(path: Path) -> Aside[dict[str, Any]]:
    """Begin the work of `stages_in` on another core, unless it has been begun for the file as it is now."""
    status = path.stat()
    return _reading_of_stages(path, status.st_ino, status.st_ctime_ns)


@lru_cache(maxsize=1)
def _reading_of_stages(path: Path, *_stamp: int) -> Aside[dict[str, Any]]:
    return Aside(partial(_read_stages, path))


def _read_stages(path: Path) -> dict[str, Any]:
    whole = read_json(path, orjson.loads)  # It refuses NaN, as `tokenizers` does in this file.
    return whole | {"model": model_digest(whole["model"]) if isinstance(whole.get("model"), dict) else None}


def model_digest(model: dict[str, Any]) -> bytes:
    """Hash the `model` of a `tokenizer.json`. Two with one digest give the same ids."""
    # A setting that is off may be absent, null, false or empty, and a merge may be a pair or one string.
    stated = {key: value for key, value in model.items() if value is not None and value is not False and value != ""}
    if (merges := stated.get("merges")) and not isinstance(merges[0], str):
        stated["merges"] = list(map(" ".join, merges))
    digest = hashlib.sha256()
    for key in sorted(stated):
        digest.update(orjson.dumps([key, stated[key]]))
    return digest.digest()


def settings(files: ModelFiles, name: str) -> dict[str, Any]:
    return read_json(files.path / name) if files.path.is_dir() else {}


def has_own_code(tokenizer_config: dict[str, Any]) -> bool:
    auto_map = tokenizer_config.get("auto_map") or {}
    return isinstance(auto_map, list) or "AutoTokenizer" in auto_map


def tokenizer_json(files: ModelFiles) -> Path | None:
    path = files.path / "tokenizer.json" if files.path.is_dir() else files.path
    return path if path.is_file() and path.suffix.lower() == ".json" and not is_tekken(path) else None


def sentencepiece_model(files: ModelFiles) -> Path | None:
    found = [path for path in files.files() if ".model" in path.suffixes and path.parent == files.folder]
    found = [path for path in found if not is_rank_file(path)]
    return min(found, key=lambda path: (path.name != "tokenizer.model", path.name), default=None)


def load_tokenizer(files: ModelFiles, trust_remote_code: bool, **options: Any) -> tuple[Any, list[str]]:
    """Return the transformers tokenizer, and warnings: its own, and about anything that had to be assumed."""
    import_transformers()
    if _has_a_template(files):
        sandbox.start()
    logger, handler = logging.getLogger("transformers"), BufferingHandler(capacity=1000)
    level, handlers, propagate = logger.level, logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.WARNING)
    # What was said once of another model would not be said of this one.
    getattr(getattr(logger, "warning_once", None), "cache_clear", lambda: None)()
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            tokenizer, assumed = _load_with_a_vocabulary(files, {"trust_remote_code": trust_remote_code, **options})
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)
    said = [record.getMessage() for record in handler.buffer if "tokeniz" in record.name]
    said += [str(one.message) for one in caught if one.category is UserWarning and "tokeniz" in one.filename]
    said = [" ".join(message.replace(str(files.path), files.label).split()) for message in dict.fromkeys(said)]
    return tokenizer, [*assumed, *(f"transformers warns: {message}" for message in said)]


def _has_a_template(files: ModelFiles) -> bool:
    names = [*(path.name for path in files.files()), *settings(files, "tokenizer_config.json")]
    return any(name.startswith("chat_template") for name in names)


def _load_with_a_vocabulary(files: ModelFiles, options: dict[str, Any]) -> tuple[Any, list[str]]:
    if any(not path.name.endswith(_NOT_VOCABULARIES) for path in files.files()) or not files.path.is_dir():
        return _load(files, options)
    # A few classes, such as ByT5's, need no vocabulary. The others would make up one of five tokens.
    if "tokenizer_class" in settings(files, "tokenizer_config.json"):
        tokenizer, assumed = _load(files, options)
        if not isinstance(tokenizer, import_transformers().PreTrainedTokenizerFast):
            return tokenizer, assumed
    raise TokparityError(
        f"{files.label} has no tokenizer: no tokenizer.json, vocab.json, vocab.txt or SentencePiece model. "
        "Pass the original model, not a repository of GGUFs."
    )


def _load(files: ModelFiles, options: dict[str, Any]) -> tuple[Any, list[str]]:
    config, tokenizer_config = settings(files, "config.json"), settings(files, "tokenizer_config.json")
    transformers = import_transformers()
    own_class = hasattr(transformers, tokenizer_config.get("tokenizer_class") or "?")
    if has_own_code(tokenizer_config) and not (options["trust_remote_code"] or own_class):
        raise TokparityError(
            f"{files.label} defines its tokenizer in its own Python code. "
            "Read that code, then pass --trust-remote-code to run it."
        )
    try:
        if not files.path.is_dir():
            return transformers.PreTrainedTokenizerFast(tokenizer_file=str(files.path)), []
        if (files.path / "tekken.json").is_file() and tokenizer_json(files):
            # Else it matters whether mistral-common is installed.
            options = {"mistral_format": False, **options}
        if "model_type" in config or "tokenizer_class" in tokenizer_config:
            return transformers.AutoTokenizer.from_pretrained(files.path, **options), []
        return _load_bare(files, tokenizer_config, options)
    except TokparityError:
        raise
    except Exception as error:  # transformers raises every kind of error for a damaged file.
        if path := tokenizer_json(files):
            read_json(path)
        reason = " ".join(str(error).split())[:300]
        raise TokparityError(
            f"transformers cannot load the tokenizer of {files.label} ({type(error).__name__}: {reason}). "
            "Check that its tokenizer files are all there, and whole."
        ) from error


def _load_bare(files: ModelFiles, tokenizer_config: dict[str, Any], options: dict[str, Any]) -> tuple[Any, list[str]]:
    """Load a folder that names no tokenizer class, going by the files that are there."""
    transformers, folder = import_transformers(), files.path
    if tokenizer_json(files):
        return transformers.PreTrainedTokenizerFast.from_pretrained(folder, **options), []
    if model := sentencepiece_model(files):
        return _load_sentencepiece(files, model), []
    if (folder / "vocab.json").is_file() and (folder / "merges.txt").is_file():
        vocab = read_json(folder / "vocab.json")
        kind = "Roberta" if {"<s>", "</s>", "<unk>", "<pad>", "<mask>"} <= vocab.keys() else "GPT2"
        tokenizer = getattr(transformers, kind + "TokenizerFast").from_pretrained(folder)
        return tokenizer, [f"{files.label} names no tokenizer class, so it is read as a {kind}Tokenizer"]
    if (folder / "vocab.txt").is_file():
        pieces = read_lines(folder / "vocab.txt")
        cased = any(piece != piece.lower() and piece.isascii() and piece[0] not in "[<" for piece in pieces)
        lowercase = tokenizer_config.get("do_lower_case", not cased)
        tokenizer = transformers.BertTokenizerFast.from_pretrained(folder, do_lower_case=lowercase)
        return tokenizer, [
            f"{files.label} names no tokenizer class, so it is read as a BertTokenizer with do_lower_case={lowercase}"
        ]
    raise TokparityError(
        f"{files.label} has only part of a tokenizer. Add its tokenizer.json, or merges.txt beside vocab.json."
    )


def _load_sentencepiece(files: ModelFiles, model: Path) -> Any:
    transformers = import_transformers()
    with tempfile.TemporaryDirectory() as scratch:
        for path in files.files():
            if path.parent == files.path and ".model" not in path.suffixes:
                shutil.copy(path, scratch)
        # transformers 5 reads any SentencePiece model, but only under this name. Version 4 needs a class.
        shutil.copy(model, Path(scratch, "tokenizer.model"))
        if hasattr(transformers, "TokenizersBackend"):
            return transformers.AutoTokenizer.from_pretrained(scratch, trust_remote_code=False)
        proto = transformers.convert_slow_tokenizer.import_protobuf().ModelProto.FromString(model.read_bytes())
        if proto.trainer_spec.model_type == proto.trainer_spec.BPE:
            return transformers.LlamaTokenizerFast.from_pretrained(scratch)
        shutil.copy(model, Path(scratch, "spiece.model"))
        return transformers.T5TokenizerFast.from_pretrained(scratch, extra_ids=0)
