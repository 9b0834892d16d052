"""Sets of code points, from the tables that `scripts/generate_tables.py` took from `tokenizers`.

Python's `unicodedata`, `str.lower` and `re`'s own classes follow the interpreter's Unicode
version, which is not Hugging Face's, so no result may depend on them.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from importlib import resources
from typing import Any

from tokparity.core.errors import UnsupportedError

LAST = 0x10FFFF
Ranges = tuple[tuple[int, int], ...]
"""A set of code points is a tuple of sorted, disjoint and inclusive ranges."""


@cache
def tables() -> dict[str, Any]:
    found: dict[str, Any] = json.loads(resources.files(__package__).joinpath("unicode_tables.json").read_bytes())
    return found


def parse_spans(spans: str) -> Ranges:
    ends = (span.split("-") for span in spans.split())
    return tuple((int(end[0], 16), int(end[-1], 16)) for end in ends)


def categories() -> list[str]:
    """The names of the general categories, unassigned (`Cn`) aside."""
    return [name for name in tables()["classes"] if len(name) == 2]


@cache
def named(name: str) -> Ranges:
    if name in tables()["classes"]:
        return parse_spans(tables()["classes"][name])
    if name == "Cn":
        return complement(union(map(named, categories())))
    if len(name) == 1 and name in "LMNPSZC":
        return union(named(category) for category in (*categories(), "Cn") if category[0] == name)
    raise UnsupportedError(f"the character class \\p{{{name}}} is not supported")


def of_chars(chars: str) -> Ranges:
    return union([[(ord(char), ord(char)) for char in chars]])


def union(parts: Iterable[Iterable[tuple[int, int]]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for low, high in sorted(span for part in parts for span in part):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return tuple(merged)


@lru_cache(256)
def complement(ranges: Ranges) -> Ranges:
    starts = [0, *(high + 1 for _, high in ranges)]
    ends = [*(low - 1 for low, _ in ranges), LAST]
    return tuple((low, high) for low, high in zip(starts, ends, strict=True) if low <= high)


@lru_cache(256)
def intersection(first: Ranges, second: Ranges) -> Ranges:
    return complement(union([complement(first), complement(second)]))


def contains(ranges: Ranges, char: str) -> bool:
    index = bisect_right(ranges, (ord(char), LAST))
    return index > 0 and ord(char) <= ranges[index - 1][1]


def overlap(first: Ranges, second: Ranges) -> bool:
    """Tell whether two sets have a member in common, without working out which."""
    few, many = sorted((first, second), key=len)
    return any((at := bisect_right(many, (high, LAST))) and many[at - 1][1] >= low for low, high in few)


def membership(classes: Sequence[Ranges], char: str) -> tuple[bool, ...]:
    """Tell which of the classes hold the character."""
    point, key = ord(char), (ord(char), LAST)
    return tuple([(at := bisect_right(ranges, key)) > 0 and point <= ranges[at - 1][1] for ranges in classes])


def representatives(classes: Sequence[Ranges], preferred: str = "") -> list[str]:
    """One character of each group that `classes` do not tell apart: its first in `preferred`, or else its first."""
    edges = sorted({0} | {edge for ranges in classes for low, high in ranges for edge in (low, high + 1)})
    found: dict[tuple[bool, ...], str] = {}
    for char in (*preferred, *(chr(edge) for edge in edges if edge <= LAST and not 0xD800 <= edge < 0xE000)):
        found.setdefault(membership(classes, char), char)
    return list(found.values())


@cache
def chars_of(name: str) -> str:
    return "".join(chr(point) for low, high in named(name) for point in range(low, high + 1))


@cache
def _category_starts() -> tuple[list[int], list[str]]:
    starts = sorted((low, name) for name in (*categories(), "Cn") for low, _ in named(name))
    return [low for low, _ in starts], [name for _, name in starts]


def category(char: str) -> str:
    starts, names = _category_starts()
    return names[bisect_right(starts, ord(char)) - 1]


@lru_cache(256)
def to_re(ranges: Ranges, last: int = LAST) -> str:
    """Write the set as a class for Python's `re`, which is exact on code points up to `last`."""
    # `re` takes time to compile each member below U+10000, and to search each range above it.
    is_most = sum(min(high, 0xFFFF) - low for low, high in ranges if low <= 0xFFFF) > 0x8000
    others = [span for span in complement(ranges) if span[0] <= last]
    negated = is_most and others and sum(high > 0xFFFF for _, high in others) <= 1
    spans = [(chr(low), chr(min(high, last))) for low, high in (others if negated else ranges) if low <= last]
    members = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in spans)
    return f"[{'^' if negated else ''}{members}]" if spans else "(?!)"
