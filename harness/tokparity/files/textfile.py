"""Reading users' text files: corpora, golden files, TOML and reports."""

import codecs
import gzip
import io
import itertools
import re
import sys
import tomllib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokparity.errors import TokparityError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BLOCK_CHARACTERS = 2**16
_LINE = re.compile(".*\n|.+")
_SURROGATE = re.compile("[\ud800-\udfff]")


def require_unicode(text: str, where: str) -> str:
    """Return `text`, unless it holds a lone surrogate, which no tokenizer can be given."""
    if found := _SURROGATE.search(text):
        raise TokparityError(
            f"{where} is not valid Unicode: it holds the lone surrogate U+{ord(found[0]):04X}. "
            "Remove it, or save the text as UTF-8."
        )
    return text


def _is_unmarked_utf16(start: bytes) -> bool:
    """Read as UTF-8, its ASCII would pass for text with a NUL after every letter."""
    marked = any(start.startswith(bom) for bom, _ in _BOMS)
    return len(start) >= 8 and not marked and any(not any(start[n::2]) and all(start[1 - n :: 2]) for n in (0, 1))


def _refuse(surrogate: str, where: str, stands_for_byte: bool) -> None:
    if not stands_for_byte:
        require_unicode(surrogate, where)
    raise TokparityError(
        f"{where}: byte 0x{ord(surrogate) & 0xFF:02X} is not UTF-8. "
        "Save the file as UTF-8, for example with `iconv -f ENCODING -t UTF-8`."
    )


def read_lines(path: Path, longest: int = sys.maxsize) -> Iterator[str]:
    """Stream a file's lines with their endings. Only LF ends a line. gzip and a BOM are undone."""
    return itertools.chain.from_iterable(read_blocks(path, longest))


def read_blocks(path: Path, longest: int = sys.maxsize) -> Iterator[list[str]]:
    """The same lines, many at a time. One of over `longest` characters is refused before more of it is read."""
    number = 0
    try:
        with io.BufferedReader(io.FileIO(path), 2**20) as raw:
            packed = raw.peek(2)[:2] == b"\x1f\x8b"
            stream = gzip.GzipFile(fileobj=raw) if packed else raw
            start = stream.peek(4)
            if _is_unmarked_utf16(stream.peek(64)[:64]):
                raise TokparityError(f"{path} looks like UTF-16 without a byte order mark. Save it as UTF-8.")
            encoding = next((name for bom, name in _BOMS if start.startswith(bom)), "utf-8-sig")
            errors = "surrogateescape" if encoding == "utf-8-sig" else "surrogatepass"
            text = io.TextIOWrapper(stream, encoding, errors, newline="\n")
            while whole := text.read(_BLOCK_CHARACTERS):
                whole += text.readline(min(longest + 2, sys.maxsize))
                lines = _LINE.findall(whole)
                if len(lines[-1]) > longest and len(lines[-1].rstrip("\r\n")) > longest:
                    raise TokparityError(
                        f"{path}, line {number + len(lines)} has over {longest:,} characters, which is the limit. "
                        "Cut it into shorter lines."
                    )
                if not whole.isascii() and (bad := _SURROGATE.search(whole)):
                    sound = whole.count("\n", 0, bad.start())
                    yield lines[:sound]
                    _refuse(bad[0], f"{path}, line {number + sound + 1}", stands_for_byte=errors == "surrogateescape")
                number += len(lines)
                yield lines
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        where = f"{path} past line {number}" if number else path
        reason = getattr(error, "strerror", None) or error
        raise TokparityError(f"cannot read {where}: {reason}. Check the path and the file.") from error


def read_text(path: Path) -> str:
    return "".join(read_lines(path))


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
