"""Code points in context. A bare one shows little: how it is classed decides only where its neighbours are cut."""

import itertools
import random
from collections.abc import Iterable, Iterator
from functools import cache

from tokparity.builtin import charclass

SCALAR_COUNT = 0x110000 - 0x800


def scalar(index: int) -> str:
    return chr(index if index < 0xD800 else index + 0x800)


def in_context(char: str) -> str:
    """After a space and before `'s`, inside a word, and among digits."""
    return f" {char}'s a{char}b 1{char}2"


@cache
def landmarks() -> str:
    """The first 768 code points, both ends of every range that Hugging Face tells apart, and all that it rewrites."""
    tables = charclass.tables()
    points = set(range(0x300))
    for name in (*tables["classes"], "Cn"):
        points.update(end for span in charclass.named(name) for end in span)
    for name in ("canonical", "compatible", "lowercase", "nmt"):
        points.update(map(ord, tables[name]))
    points.update(map(ord, charclass.chars_of("CombiningMark") + charclass.chars_of("Cf")))
    return "".join(chr(point) for point in sorted(points) if not 0xD800 <= point < 0xE000)


def sampled(rng: random.Random, count: int) -> Iterable[str]:
    """Half from the first two planes, where nearly all assigned characters are."""
    return (scalar(rng.randrange(SCALAR_COUNT if index % 2 else 0x1F800)) for index in range(count))


def code_point_texts(chars: Iterable[str]) -> Iterator[str]:
    return itertools.chain.from_iterable((char, in_context(char)) for char in chars)
