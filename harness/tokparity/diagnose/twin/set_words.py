"""Put a set of characters into words: a few by their names, and more by a count and what they have in common."""

import unicodedata
from collections.abc import Iterator, Sequence

from tokparity.core.notation import listing, show
from tokparity.diagnose.twin.character_sets import CharacterSet, size_of, values_met
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.charclass import Ranges
from tokparity.tokenizer.builtin.properties import properties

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
NAMED = 3
"""A set of up to this many characters is given by their names."""
_MAX_KINDS = 3
_MAX_PLACES = {"script": 2, "block": 1}
_VAGUE = frozenset({"Common", "Inherited", "Basic Latin"})
_TELLING_PLANES = ("ASCII", "beyond U+FFFF")


def _character(point: int) -> str:
    if point < 0x80:
        return show(chr(point))
    name = unicodedata.name(chr(point), "").lower()
    return f"U+{point:04X} ({name})" if name else f"U+{point:04X}"


def _holds(term: str, members: Ranges) -> bool:
    return not charclass.overlap(members, charclass.complement(CharacterSet((term,)).ranges))


def _kinds(members: Ranges) -> list[str]:
    """List the members' categories, with the broader one wherever it stands for several or has the plainer name."""
    met = values_met("category", members)
    kinds = []
    for name in met:
        is_alone = name[0] == "C" or sum(other[0] == name[0] for other in met) == 1
        kinds.append(name if is_alone and name in _CATEGORIES else name[0])
    return list(dict.fromkeys(kinds))


def _places(members: Ranges) -> Iterator[str]:
    for name, most in _MAX_PLACES.items():
        values = values_met(name, members)
        is_telling = 0 < len(values) <= most and _VAGUE.isdisjoint(values)
        if is_telling and _holds(term := f"{name}=" + ", ".join(values), members):
            yield term


def _in_common(members: Ranges) -> Iterator[str]:
    """Yield a few terms that are true of every member, though they may be true of other characters too."""
    if len(kinds := _kinds(members)) <= _MAX_KINDS:
        yield "category=" + " ".join(kinds)
    if kinds == ["Cn"]:
        return
    if place := next(_places(members), None):
        yield place
    versions, ages = list(properties()["age"]), values_met("age", members)
    if not place and ages and ages[0] != versions[0] and _holds(until := f"until={ages[-1]}", members):
        yield from (f"after={versions[versions.index(ages[0]) - 1]}", until)
    else:
        yield from (term for plane in _TELLING_PLANES if _holds(term := f"plane={plane}", members))


def _age(after: str | None, until: str | None) -> str:
    versions = list(properties()["age"])
    if after and until:
        first = versions[versions.index(after) + 1]
        return f"added in Unicode {first}" + (f" to {until}" if until != first else "")
    return f"added after Unicode {after}" if after else f"that Unicode had by version {until}" if until else ""


def _name(terms: Sequence[str]) -> str:
    values = dict(term.split("=") for term in terms)
    kinds = [_CATEGORIES.get(name, f"characters of category {name}") for name in values.get("category", "").split()]
    if values.get("category") == "Cn":
        kinds = [f"code points that Unicode {list(properties()['age'])[-1]} leaves unassigned"]
    shapes = {"script": "of the {} script", "block": "in the block {}", "plane": "{}"}
    shapes |= {"plane": "in {}"} if values.get("plane") == "ASCII" else {}
    places = (shape.format(values[name].replace(", ", " or ")) for name, shape in shapes.items() if name in values)
    age = _age(values.get("after"), values.get("until"))
    return " ".join(filter(None, [listing(kinds) or "characters", *places, age]))


def in_words(members: Ranges, of: CharacterSet | None = None) -> str:
    """Describe `members`, which are all or some of the learned set `of`. Only a whole named set is called "all"."""
    size = size_of(members)
    if size <= NAMED:
        return listing([_character(point) for low, high in members for point in range(low, high + 1)])
    if of and not of.is_list and members == of.ranges:
        return f"all {size:,} {_name(of.terms)}"
    # A list holds only the characters that were tried.
    return f"{'at least ' if of and of.is_list else ''}{size:,} {_name(list(_in_common(members)))}"
