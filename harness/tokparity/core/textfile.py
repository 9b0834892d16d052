"""Reading users' text files: corpora, golden files, TOML and reports."""

import codecs
import io
import itertools
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tokparity.core.errors import TokparityError

BLOCK_CHARACTERS = 2**16
SAVE_AS_UTF8 = "Save the file as UTF-8, for example with `iconv -f ENCODING -t UTF-8`."
_DAMAGED = ("error", "IsalError", "LZMAError", "ZstdError")
"""What decompressors raise. By name, because `xopen` chooses among them."""
_SURROGATE = re.compile("[\ud800-\udfff]")


def require_unicode(text: str, where: str) -> str:
    """Return `text`, unless it holds a lone surrogate, which no tokenizer can be given."""
    if found := _SURROGATE.search(text):
        raise TokparityError(
            f"{where} is not valid Unicode: it holds the lone surrogate U+{ord(found[0]):04X}. "
            "Remove it, or save the text as UTF-8."
        )
    return text


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """gzip, bzip2, xz and zstd are undone. Opened by its descriptor, a file is told by its content and not its name."""
    from xopen import xopen  # Not above, where each worker of a runtime would wait for it.

    try:
        with os.fdopen(os.open(path, os.O_RDONLY), "rb") as raw, xopen(raw, "rb", threads=0) as stream:
            yield io.BufferedReader(stream, BLOCK_CHARACTERS)  # type: ignore[arg-type]
    except Exception as error:
        if not isinstance(error, OSError | EOFError) and type(error).__name__ not in _DAMAGED:
            raise
        reason = getattr(error, "strerror", None) or error
        raise TokparityError(f"cannot read {path}: {reason}. Check the path and the file.") from error


def encoding_of(start: bytes) -> str:
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """Open UTF-8, or UTF-16 with a byte order mark. Reading anything else raises an error that names the line."""
    with open_bytes(path) as stream:
        encoding = encoding_of(stream.peek(2))
        try:
            yield io.TextIOWrapper(stream, encoding, newline="\n")
        except UnicodeDecodeError as error:
            raise TokparityError(
                f"{path}, line {_first_bad_line(path, encoding)}: byte 0x{error.object[error.start]:02X} is not "
                f"{encoding.removesuffix('-sig').upper()}. {SAVE_AS_UTF8}"
            ) from error


def _first_bad_line(path: Path, encoding: str) -> int:
    line = 1
    with open_bytes(path) as stream, suppress(UnicodeDecodeError):
        for text in codecs.iterdecode(stream, encoding):
            line += text.count("\n")
    return line


def read_lines(path: Path, longest: int = sys.maxsize) -> Iterator[str]:
    """Stream a file's lines with their endings. Only LF ends a line."""
    return itertools.chain.from_iterable(line_blocks(path, longest))


def line_blocks(path: Path, longest: int) -> Iterator[list[str]]:
    """The same, many at a time. A line of over `longest` characters is refused before more of it is read."""
    number = 0
    with open_text(path) as text:
        while whole := text.read(BLOCK_CHARACTERS):
            whole += text.readline(min(longest + 2, sys.maxsize))
            lines = io.StringIO(whole, newline="\n").readlines()
            if len(lines[-1]) > longest and len(lines[-1].rstrip("\r\n")) > longest:
                raise TokparityError(
                    f"{path}, line {number + len(lines)} has over {longest:,} characters, which is the limit. "
                    "Cut it into shorter lines."
                )
            number += len(lines)
            yield lines


def read_text(path: Path) -> str:
    with open_text(path) as text:
        return text.read()


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise TokparityError(f"{path} is not valid TOML: {error}. Correct that place.") from error


def require_number(version: object, path: Path) -> None:
    """For a format's version, which is easily typed as a string."""
    if isinstance(version, str) and (number := re.fullmatch(r"\s*v?([0-9]+)(\.0)?\s*", version)):
        raise TokparityError(
            f"{path} has its version in quotes, as {version!r}, which makes it text. Write the number {number[1]} "
            "without the quotes."
        )
