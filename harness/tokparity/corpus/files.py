"""Users' corpora. A text is never trimmed or normalised; only the line ending that closes it is taken off."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import orjson

from tokparity.errors import TokparityError
from tokparity.textfile import read_lines, require_unicode

UNITS = ("line", "paragraph", "file")


def corpus_files(path: Path) -> list[Path]:
    """`path` itself, or all the files below it but hidden ones."""
    if not path.is_dir():
        if not path.exists():
            raise TokparityError(f"the corpus {path} does not exist. Check the path.")
        return [path]
    found = [
        file for file in sorted(path.rglob("*")) if not any(part[0] == "." for part in file.relative_to(path).parts)
    ]
    return [file for file in found if not file.is_dir()]


def read_corpus(path: Path, unit: str = "line") -> Iterator[str]:
    empty = True
    for file in corpus_files(path):
        for text in _read_file(file, unit):
            empty = False
            yield text
    if empty:
        raise TokparityError(f"the corpus {path} holds no text. Pass one that does, or leave it out.")


def _read_file(path: Path, unit: str) -> Iterator[str]:
    lines = read_lines(path)
    if path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
        return _json_texts(lines, path)
    if unit == "file":
        return iter(["".join(lines)])
    bare = (line[:-2] if line.endswith("\r\n") else line.removesuffix("\n") for line in lines)
    if unit == "paragraph":
        return ("\n".join(group) for filled, group in itertools.groupby(bare, bool) if filled)
    return filter(None, bare)


def _json_texts(lines: Iterator[str], path: Path) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        try:
            value = orjson.loads(line)
        except ValueError:
            value = None
        if isinstance(text := value.get("text") if isinstance(value, dict) else value, str):
            yield text
        elif line.strip():
            yield _json_text(line, f"{path}, line {number}")


def _json_text(line: str, where: str) -> str:
    """The slow way, which takes NaN in other fields and tells what is wrong."""
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise TokparityError(
            f"{where} is not JSON ({getattr(error, 'msg', error)}). Put one whole value on each line."
        ) from error
    text = value.get("text") if isinstance(value, dict) else value
    if not isinstance(text, str):
        raise TokparityError(f'{where} has no text. Each line must be a string, or an object with a "text" string.')
    return require_unicode(text, where)
