"""Code points in context. A bare one shows little: how it is classed decides only where its neighbours are cut."""

import random
from collections.abc import Iterable
from functools import cache

from tokparity.tokenizer.builtin import charclass

SCALAR_COUNT = 0x110000 - 0x800
_SPARSE_PLANES = frozenset({*range(4, 14), 15, 16})
"""These planes are empty or private, and hold most of all code points."""


def scalar(index: int) -> str:
    return chr(index if index < 0xD800 else index + 0x800)


def in_context(char: str) -> str:
    """Set a character first and before `'s`, inside a word, among digits, and last after a space."""
    if ord(char) >> 16 in _SPARSE_PLANES:
        return f"a{char}'s"
    return f"{char}'s a{char}b 1{char}2 {char}"


def char_in(text: str) -> str | None:
    """Give the character that `in_context` made this text of, if it did."""
    return next((char for char in text[:2] if in_context(char) == text), None)


@cache
def landmarks() -> str:
    """Return the first 768 code points, the ends of each range that Hugging Face tells apart, and all it rewrites."""
    tables = charclass.tables()
    points = set(range(0x300))
    for name in (*tables["classes"], "Cn"):
        points.update(end for span in charclass.named(name) for end in span)
    for name in ("canonical", "compatible", "lowercase", "nmt"):
        points.update(map(ord, tables[name]))
    points.update(map(ord, charclass.chars_of("CombiningMark") + charclass.chars_of("Cf")))
    return "".join(chr(point) for point in sorted(points) if not 0xD800 <= point < 0xE000)


def sampled(rng: random.Random, count: int) -> Iterable[str]:
    """Draw code points, half of them from the first two planes, where nearly all assigned characters are."""
    return (scalar(rng.randrange(SCALAR_COUNT if index % 2 else 0x1F800)) for index in range(count))
