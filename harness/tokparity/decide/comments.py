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
    return line.partition("=")[0].strip()


def comments_in(text: str, tables: Collection[str]) -> Iterator[Comment]:
    table, numbers, waiting = "", dict.fromkeys(("", *tables), -1), list[str]()
    for line in _STRING_OR_COMMENT.sub(lambda found: found[1] or '""', text).split("\n"):
        code, mark, said = line.strip().partition("#")
        if code.startswith("[[") and code.strip("[] \t") in tables:
            table = code.strip("[] \t")
            numbers[table] += 1
        if code:
            yield from (Comment(table, numbers[table], _key_of(code), above, False) for above in waiting)
            yield from [Comment(table, numbers[table], _key_of(code), mark + said, True)] if mark else ()
        waiting = [] if code else waiting + [mark + said] * bool(mark)
    yield from (Comment(END, 0, "", last, False) for last in waiting)


def with_comments(lines: Sequence[str], comments: Sequence[Comment]) -> str:
    """Join the lines of a block. A comment whose key is gone stands above the first."""
    keys, joined = list(map(_key_of, lines)), ""
    for at, line in enumerate(lines):
        its = [one for one in comments if one.key == keys[at] or (at == 0 and one.key not in keys)]
        beside = [one for one in its if one.is_beside and one.key == keys[at]]
        joined += "".join(f"{one.text}\n" for one in its if one not in beside)
        joined += line.removesuffix("\n") + "".join(f"  {one.text}" for one in beside) + "\n"
    return joined
