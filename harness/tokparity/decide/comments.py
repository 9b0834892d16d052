"""Carry the comments of a known-difference file over to the text that replaces it.

TOML libraries either drop comments, or tie them to the table before, where people mean the entry after.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

_STRING_OR_COMMENT = re.compile(
    r'''(?s)"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|(#[^\n]*)'''
)
END = "the end of the file"


class Comment(NamedTuple):
    """A comment stands above the line of `key`, or beside it, in the `number`th block of a `table`."""

    table: str
    number: int
    key: str
    text: str
    is_beside: bool


def _key_of(line: str) -> str:
    """Return the part of a TOML line before `=`, or the whole of a table header."""
    return line.partition("=")[0].strip()


def comments_in(text: str, tables: Collection[str]) -> Iterator[Comment]:
    """Yield each comment of a TOML text with the block and key that it belongs to. `tables` names the blocks."""
    table = ""
    numbers = dict.fromkeys(("", *tables), -1)
    pending: list[str] = []
    for line in _STRING_OR_COMMENT.sub(lambda found: found[1] or '""', text).split("\n"):
        code, mark, said = line.strip().partition("#")
        if code.startswith("[[") and code.strip("[] \t") in tables:
            table = code.strip("[] \t")
            numbers[table] += 1
        if code:
            yield from (Comment(table, numbers[table], _key_of(code), above, False) for above in pending)
            if mark:
                yield Comment(table, numbers[table], _key_of(code), mark + said, True)
            pending = []
        elif mark:
            pending.append(mark + said)
    yield from (Comment(END, 0, "", last, False) for last in pending)


def with_comments(lines: Sequence[str], comments: Sequence[Comment]) -> str:
    """Return a block's lines joined, with its comments put back. One whose key is gone goes on top."""
    keys = list(map(_key_of, lines))
    joined = ""
    for at, line in enumerate(lines):
        own = [one for one in comments if one.key == keys[at] or (at == 0 and one.key not in keys)]
        beside = [one for one in own if one.is_beside and one.key == keys[at]]
        joined += "".join(f"{one.text}\n" for one in own if one not in beside)
        joined += line.removesuffix("\n") + "".join(f"  {one.text}" for one in beside) + "\n"
    return joined
