"""Golden files: recorded ids that let an implementation be checked without Hugging Face."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tokparity.checks.encode import Encode
from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.atomic import atomic_path
from tokparity.core.differences import Difference
from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_text
from tokparity.reference import Reference
from tokparity.runtimes.client import Client
from tokparity.sources.outputs import FileKind, starting_with

_SEPARATOR = "\n__ggml_vocab_test__\n"
_ARROW = re.compile(r"(?s)(.*) => ?([0-9, ]*)")
PLAIN = EncodeOptions(add_special=False, parse_special=False)

GOLDEN_TEXTS = FileKind("an .inp file of golden texts", lambda path: _SEPARATOR.strip().encode() in path.read_bytes())
GOLDEN_IDS = starting_with("an .out file of golden ids", rb"[ 0-9\r\n]*\Z")


class Golden(NamedTuple):
    texts: list[str]
    ids: list[Ids]
    options: EncodeOptions


def pair_of(path: Path) -> tuple[Path, Path]:
    base = path.with_suffix("") if path.suffix.lower() in (".inp", ".out") else path
    suffixes = (".INP", ".OUT") if path.suffix in (".INP", ".OUT") else (".inp", ".out")
    return Path(f"{base}{suffixes[0]}"), Path(f"{base}{suffixes[1]}")


def is_pair(path: Path) -> bool:
    return path.suffix.lower() in (".inp", ".out", ".gguf")


def read_golden(path: Path) -> Golden:
    """Read llama.cpp's pair, named by either file or by the GGUF; or ggml's lines of `text => id,id`."""
    paired = is_pair(path)
    for file in pair_of(path) if paired else (path,):
        if not file.is_file() or not read_text(file).strip("" if paired else None):
            raise TokparityError(f"No test file found. {file} is missing or empty; `golden --write MODEL` makes one.")
    return _read_pair(*pair_of(path)) if paired else _read_arrows(path)


def read_texts(inp: Path) -> list[str]:
    """Read the texts of an `.inp`, which needs no `.out` beside it."""
    content = read_text(inp)
    if _SEPARATOR[:-1] not in content or not (texts := _texts(content)):
        raise TokparityError(
            f"{inp} is not an .inp file: no text in it is ended by a line {_SEPARATOR.strip()}. "
            "Pass one such as llama.cpp's models/ggml-vocab-gpt-2.gguf.inp."
        )
    return texts


def _texts(content: str) -> list[str]:
    if _SEPARATOR.replace("\n", "\r\n") in content:
        content = content.replace("\r\n", "\n")  # A checkout on Windows has changed every line ending.
    texts = (content + "\n" if content.endswith(_SEPARATOR[:-1]) else content).split(_SEPARATOR)
    return texts if texts[-1].strip("\n") else texts[:-1]


def _read_pair(inp: Path, out: Path) -> Golden:
    texts = _texts(read_text(inp))
    lines = read_text(out).removesuffix("\n").split("\n")
    if len(lines) < len(texts) or any(line.strip() for line in lines[len(texts) :]):
        raise TokparityError(
            f"{inp} has {len(texts)} texts, but {out} has {len(lines)} lines. Restore both, or write them anew."
        )
    if not texts:
        raise TokparityError(f"No test file found. {inp} holds no text.")
    return Golden(texts, [_ids(line.split(), out, number) for number, line in enumerate(lines[: len(texts)], 1)], PLAIN)


def _read_arrows(path: Path) -> Golden:
    golden = Golden([], [], EncodeOptions(add_special=False))
    for number, line in enumerate(re.split("\r?\n", read_text(path)), 1):
        if found := _ARROW.fullmatch(line):
            golden.texts.append(found[1])
            golden.ids.append(_ids(found[2].replace(",", " ").split(), path, number))
        elif line.strip():
            raise TokparityError(f"{path}, line {number} is not a test. Write it as `text => id,id`.")
    return golden


def _ids(words: Sequence[str], path: Path, number: int) -> Ids:
    if wrong := next((word for word in words if not re.fullmatch("[0-9]{1,10}", word)), None):
        raise TokparityError(
            f"{path}, line {number}: {wrong[:40]!r} is not a token id. Restore the file, or write it anew."
        )
    return list(map(int, words))


def failures(golden: Golden, client: Client) -> list[Difference]:
    if "encode" not in client.greeting.answers or not client.allows(golden.options):
        raise TokparityError(
            f"this implementation cannot encode with {golden.options}, as these tests do. Choose another --impl."
        )
    check, options = Encode(), golden.options
    rows = zip(golden.texts, golden.ids, client.encode(golden.texts, options), strict=True)
    return [check.difference(check.case(text, options), ids, answer) for text, ids, answer in rows if ids != answer]


def golden_of(reference: Reference, texts: Sequence[str]) -> Golden:
    return Golden(list(texts), reference.encode(texts, PLAIN), PLAIN)


def write_golden(path: Path, golden: Golden) -> tuple[Path, Path]:
    inp, out = pair_of(path)
    rows = list(zip(golden.texts, golden.ids, strict=True))
    if rows[0][0].startswith("\ufeff"):  # At the start of the file, this would be read as a byte order mark.
        rows.insert(0, ("", []))
    with atomic_path(inp) as texts, atomic_path(out) as ids:
        texts.write_bytes("".join(text + _SEPARATOR for text, _ in rows).encode())
        ids.write_bytes("".join("".join(f" {token_id}" for token_id in line) + "\n" for _, line in rows).encode())
    return inp, out
