"""Sets of characters that have a name: by category, script, block, plane and Unicode age, or one by one."""

from dataclasses import dataclass
from functools import cache, reduce

from tokparity.core.errors import UnsupportedError
from tokparity.core.notation import show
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
_CATEGORIES = {
    "L": "letters",
    "M": "combining marks",
    "N": "numerals",
    "P": "punctuation marks",
    "S": "symbols",
    "Z": "spaces and separators",
    "C": "control, format and unassigned characters",
    "Space": "white space characters",
    "Lu": "capital letters",
    "Ll": "small letters",
    "Nd": "digits",
    "Mn": "non-spacing marks",
    "Mc": "spacing marks",
    "Me": "enclosing marks",
    "Zs": "spaces",
    "Cc": "control characters",
    "Cf": "format characters",
    "Co": "private-use characters",
    "Cn": "unassigned code points",
}
_LISTED = 6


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
        return sum(high - low + 1 for low, high in self.ranges)

    def __str__(self) -> str:
        values = dict(term.split("=") for term in self.terms)
        if "only" in values:
            points = [point for low, high in self.ranges for point in range(low, min(high, low + _LISTED) + 1)]
            names = [f"{show(chr(p))} (U+{p:04X})" if p > 0x7F else show(chr(p)) for p in points[:_LISTED]]
            more = f" and {self.size - _LISTED:,} more characters" if self.size > _LISTED else ""
            return ", ".join(names) + more
        kinds = [_CATEGORIES.get(name, f"characters of category {name}") for name in values.get("category", "").split()]
        shapes = {
            "script": "of the {} script",
            "block": "in the block {}",
            "plane": "in {}" if values.get("plane") == "ASCII" else "{}",
            "after": "added to Unicode after version {}",
            "until": "up to version {}" if "after" in values else "that Unicode had by version {}",
        }
        described = (shape.format(values[name]) for name, shape in shapes.items() if name in values)
        return " ".join([" and ".join(kinds) or "characters", *described])
