"""Reading users' text files: corpora, golden files, TOML and reports."""

import io
import itertools
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tokparity.core.errors import TokparityError

BLOCK_CHARACTERS = 2**16
_DAMAGED = ("error", "IsalError", "LZMAError", "ZstdError")
"""What decompressors raise. By name, because `xopen` chooses among them."""
_SURROGATE = re.compile("[\ud800-\udfff]")


def require_unicode(text: str, where: str) -> str:
    """Return `text`, unless it holds a lone surrogate, which no tokenizer can be given."""
    if found := _SURROGATE.search(text):
        raise _lone_surrogate(found[0], where)
    return text


def _lone_surrogate(char: str, where: str) -> TokparityError:
    return TokparityError(
        f"{where} is not valid Unicode: it holds the lone surrogate U+{ord(char):04X}. "
        "Remove it, or save the text as UTF-8."
    )


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """gzip, bzip2, xz and zstd are undone. Opened by its descriptor, a file is told by its content and not its name."""
    from xopen import xopen  # Not above, where each worker of a runtime would wait for it.

    try:
        with os.fdopen(os.open(path, os.O_RDONLY), "rb") as raw, xopen(raw, "rb", threads=0) as stream:
            yield io.BufferedReader(stream, BLOCK_CHARACTERS)  # type: ignore[arg-type]
    except Exception as error:
        if not isinstance(error, OSError | EOFError | UnicodeError) and type(error).__name__ not in _DAMAGED:
            raise
        reason = getattr(error, "strerror", None) or error
        raise TokparityError(f"cannot read {path}: {reason}. Check the path and the file.") from error


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """UTF-8, unless a byte order mark says otherwise. What is not text comes as lone surrogates, to be refused."""
    from charset_normalizer.utils import identify_sig_or_bom

    with open_bytes(path) as stream:
        marked, _ = identify_sig_or_bom(stream.peek(4))
        if marked in ("utf_16", "utf_32"):
            yield io.TextIOWrapper(stream, marked, "surrogatepass", newline="\n")
        else:
            yield io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="\n")


def undecoded(block: str, text: io.TextIOWrapper, path: Path, line: int) -> tuple[int, TokparityError] | None:
    """If a block that starts on `line` holds what is not text: how many of its lines are sound, and the error."""
    if block.isascii() or not (bad := _SURROGATE.search(block)):
        return None
    sound = block.count("\n", 0, bad.start())
    where = f"{path}, line {line + sound}"
    if text.errors == "surrogatepass":
        return sound, _lone_surrogate(bad[0], where)
    return sound, TokparityError(
        f"{where}: byte 0x{ord(bad[0]) & 0xFF:02X} is not UTF-8. "
        "Save the file as UTF-8, for example with `iconv -f ENCODING -t UTF-8`."
    )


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
            if fault := undecoded(whole, text, path, number + 1):
                yield lines[: fault[0]]
                raise fault[1]
            number += len(lines)
            yield lines


def read_text(path: Path) -> str:
    with open_text(path) as text:
        whole = text.read()
        if fault := undecoded(whole, text, path, 1):
            raise fault[1]
    return whole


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
