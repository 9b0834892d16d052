"""Which of a model's files hold ranks. They are told by their first bytes, since their names vary."""

import re
from pathlib import Path

from tokparity.core.errors import UnsupportedError
from tokparity.sources.hub import ModelFiles

_HEAD_BYTES = 4096
_RANK_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*[A-Za-z0-9+/]+=*[ \t]+\d+[ \t]*\r?\n")


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def is_tekken(path: Path) -> bool:
    is_json = path.suffix.lower() == ".json"
    return is_json and (path.name.startswith("tekken") or b'"default_num_special_tokens":' in _head(path))


def is_rank_file(path: Path) -> bool:
    return path.suffix == ".tiktoken" or (".model" in path.suffixes and bool(_RANK_LINE.match(_head(path))))


def tekken_file(files: ModelFiles) -> Path | None:
    return _only(list(filter(is_tekken, files.files())), "tekken.json", files)


def rank_file(files: ModelFiles) -> Path | None:
    return _only(list(filter(is_rank_file, files.files())), "tokenizer.model", files)


def _only(found: list[Path], usual: str, files: ModelFiles) -> Path | None:
    found = [path for path in found if path.name == usual][:1] or found
    if len(found) > 1:
        raise UnsupportedError(f"{files.label} holds both {found[0].name} and {found[1].name}. Pass the file to use.")
    return next(iter(found), None)
