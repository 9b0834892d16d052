"""Stream the records of JSON Lines and of JSON."""

import json
import re
from contextlib import suppress
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import orjson

from tokparity.core.errors import TokparityError
from tokparity.core.textfile import BLOCK_CHARACTERS, line_blocks, open_text
from tokparity.inputs.stored.records import MAX_RECORD, MAX_TEXT, Records, Strings

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_LONGEST_TOKEN = 16
"""An error this near the end of what has been read may only mean that more is to come."""


class NotJsonError(TokparityError):
    """A file that is read as JSON is not valid JSON."""


def json_lines(path: Path) -> Records:
    first = 1
    for lines in line_blocks(path, MAX_RECORD):
        if texts := _as_strings(lines):
            yield first, texts
        else:
            yield from _one_by_one(lines, path, first)
        first += len(lines)


def _as_strings(lines: list[str]) -> Strings | None:
    """Parse a block of lines in one call, if each is a JSON string. orjson refuses a lone surrogate."""
    if lines and lines[0].startswith('"') and max(map(len, lines)) <= MAX_TEXT:
        with suppress(ValueError):
            values = Strings(orjson.loads(f"[{','.join(lines)}]"))
            return values if len(values) == len(lines) and set(map(type, values)) == {str} else None
    return None


def _one_by_one(lines: list[str], path: Path, first: int) -> Records:
    for number, line in enumerate(lines, first):
        try:
            yield number, orjson.loads(line)
        except ValueError:
            if line.strip():
                yield number, _slowly(line, f"{path}, line {number}")


def _slowly(line: str, where: str) -> Any:
    """Parse a line with the standard decoder, which takes Python's NaN and tells what is wrong."""
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise NotJsonError(
            f"{where} is not JSON ({getattr(error, 'msg', error)}). Put one whole value on each line, "
            "or pass --corpus-format json."
        ) from error


def json_values(path: Path) -> Records:
    """Yield the items of an array, or any other values that follow each other."""
    with open_text(path) as text:
        window = _Window(text, path)
        while window.peek():
            if not window.take("["):
                yield window.value()
            elif not window.take("]"):
                yield window.value()
                while window.take(","):
                    yield window.value()
                if not window.take("]"):
                    raise window.error("Expecting ',' or ']'")


class _Window:
    """This runs the standard JSON decoder on a stretch of the file at a time.

    ijson will not do: its fast backend turns a lone surrogate into "?", and its exact one keeps the file in memory.
    """

    def __init__(self, text: TextIOWrapper, path: Path) -> None:
        self._text, self._path, self._decode = text, path, json.JSONDecoder().raw_decode
        self._held, self._at, self._line = "", 0, 1

    def _move(self, to: int) -> None:
        self._line += self._held.count("\n", self._at, to)
        self._at = to

    def _more(self) -> bool:
        rest = self._held[self._at :]
        if len(rest) > MAX_RECORD:
            raise TokparityError(
                f"{self._path}, line {self._line} starts a value of over {MAX_RECORD:,} characters, which is the "
                "limit. Store the records as an array, or one to a line."
            )
        block = self._text.read(max(BLOCK_CHARACTERS, len(rest)))
        self._held, self._at = rest + block, 0
        return bool(block)

    def peek(self) -> str:
        """Return the next character that is not white space, or nothing at the end."""
        while not (found := _NOT_SPACE.search(self._held, self._at)):
            self._move(len(self._held))
            if not self._more():
                return ""
        self._move(found.start())
        return found[0]

    def take(self, char: str) -> bool:
        if found := self.peek() == char:
            self._at += 1
        return found

    def value(self) -> tuple[int, Any]:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._held, self._at)
            except json.JSONDecodeError as error:
                unfinished = error.msg.startswith("Unterminated") or error.pos + _LONGEST_TOKEN > len(self._held)
                passed = error.pos - self._at
                if not (unfinished and self._more()):
                    self._move(self._at + passed)
                    raise self.error(error.msg) from error
            except (ValueError, RecursionError) as error:
                raise self.error(str(error)) from error
            else:
                line = self._line
                self._move(end)
                return line, value

    def error(self, reason: str) -> NotJsonError:
        return NotJsonError(
            f"{self._path}, line {self._line} is not JSON ({reason}). Correct that place; "
            "--corpus-format text reads the file as plain lines."
        )
