"""Sets of characters that have a name: by category, script, block, plane and Unicode age, or one by one."""

from dataclasses import dataclass
from functools import cache, reduce

from tokparity.core.errors import UnsupportedError
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.charclass import Ranges
from tokparity.tokenizer.builtin.properties import properties

EVERYTHING = charclass.complement(())
PLANES = {
    "ASCII": (0, 0x7F),
    "beyond ASCII": (0x80, charclass.LAST),
    "beyond U+00FF": (0x100, charclass.LAST),
    "beyond U+FFFF": (0x10000, charclass.LAST),
}


def size_of(ranges: Ranges) -> int:
    return sum(high - low + 1 for low, high in ranges)


def values_met(name: str, members: Ranges) -> list[str]:
    """List the values of `category`, `script`, `block` or `age` that any of the members has."""
    categories = {one: charclass.named(one) for one in (*charclass.categories(), "Cn")}
    values = categories if name == "category" else properties()[name]
    return [value for value, ranges in values.items() if charclass.overlap(ranges, members)]


@cache
def _ranges_of(term: str) -> Ranges:
    name, _, value = term.partition("=")
    try:
        if name == "only":
            return charclass.parse_spans(value)
        if name == "category":
            return charclass.union(map(charclass.named, value.split()))
        if name == "plane":
            return (PLANES[value],)
        if name in ("after", "until"):
            ages = properties()["age"]
            place = list(ages).index(value) + 1
            until = charclass.union(list(ages.values())[:place])
            # `tokenizers` knows some digits that are newer than any age which we have.
            known = charclass.union([*ages.values(), charclass.named("Numeric")])
            return until if name == "until" else charclass.intersection(known, charclass.complement(until))
        return charclass.union(properties()[name][one] for one in value.split(", "))
    except (KeyError, ValueError) as error:
        raise UnsupportedError(f"{term!r} names no set of characters") from error


@cache
def _common(terms: tuple[str, ...]) -> Ranges:
    return reduce(charclass.intersection, map(_ranges_of, terms), EVERYTHING)


@dataclass(frozen=True)
class CharacterSet:
    terms: tuple[str, ...]
    """A member meets every term, such as `category=Lu`, `script=Thai`, `after=15.1` or `only=00E9 00FC`."""

    @property
    def ranges(self) -> Ranges:
        return _common(self.terms)

    @property
    def size(self) -> int:
        return size_of(self.ranges)

    @property
    def is_list(self) -> bool:
        return self.terms[0].startswith("only=")
