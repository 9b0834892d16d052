"""Users' corpora. A text is never trimmed or normalised; only the line ending that closes it is taken off."""

import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import orjson

from tokparity.errors import TokparityError
from tokparity.files.textfile import read_blocks, read_lines, require_unicode

UNITS = ("line", "paragraph", "file")
MAX_TEXT = 2**24
"""In characters: about four times a context of a million tokens. Each takes some 100 bytes to compare."""
_MAX_JSON_LINE = 8 * MAX_TEXT


def require_text(text: str, where: str) -> str:
    """Return `text`, if a tokenizer can be given it."""
    return require_unicode(_bounded([text], where), where)


def _bounded(parts: Iterable[str], where: object, joint: str = "") -> str:
    """The parts as one text. It is refused as soon as it is too long."""
    kept, size = [], -len(joint)
    for part in parts:
        size += len(joint) + len(part)
        if size > MAX_TEXT:
            raise TokparityError(
                f"{where} holds a text of over {MAX_TEXT:,} characters, which is the limit. Cut it into shorter ones."
            )
        kept.append(part)
    return joint.join(kept)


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
    texts = itertools.chain.from_iterable(_read_file(file, unit) for file in corpus_files(path))
    first = next(texts, None)
    if first is None:
        raise TokparityError(f"the corpus {path} holds no text. Pass one that does, or leave it out.")
    return itertools.chain([first], texts)


def _read_file(path: Path, unit: str) -> Iterator[str]:
    if path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
        return itertools.chain.from_iterable(_json_blocks(path))
    lines = read_lines(path, MAX_TEXT)
    if unit == "file":
        return iter([_bounded(lines, path)])
    bare = (line[:-2] if line.endswith("\r\n") else line.removesuffix("\n") for line in lines)
    if unit == "paragraph":
        return (_bounded(group, path, "\n") for filled, group in itertools.groupby(bare, bool) if filled)
    return filter(None, bare)


def _json_blocks(path: Path) -> Iterator[Iterable[str]]:
    first = 1
    for lines in read_blocks(path, _MAX_JSON_LINE):
        yield _plain_json_texts(lines) or (
            _json_text(line, f"{path}, line {number}") for number, line in enumerate(lines, first) if line.strip()
        )
        first += len(lines)


def _plain_json_texts(lines: list[str]) -> list[str] | None:
    """The quick way. None if any line needs a closer look."""
    try:
        values = list(map(orjson.loads, itertools.filterfalse(str.isspace, lines)))
    except ValueError:
        return None
    if (kinds := set(map(type, values))) == {dict}:
        values = [value.get("text") for value in values]
        kinds = set(map(type, values))
    return values if kinds == {str} and max(map(len, values)) <= MAX_TEXT else None


def _json_text(line: str, where: str) -> str:
    """The slow way, which takes NaN in other fields and tells what is wrong."""
    if plain := _plain_json_texts([line]):
        return plain[0]
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise TokparityError(
            f"{where} is not JSON ({getattr(error, 'msg', error)}). Put one whole value on each line."
        ) from error
    text = value.get("text") if isinstance(value, dict) else value
    if not isinstance(text, str):
        raise TokparityError(f'{where} has no text. Each line must be a string, or an object with a "text" string.')
    return require_text(text, where)
