"""Name a set of characters by its tightest true description, from members and non-members that were seen."""

import itertools
from collections.abc import Collection, Iterable, Iterator

from tokparity.diagnose.twin.character_sets import PLANES, CharacterSet, values_met
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.charclass import Ranges
from tokparity.tokenizer.builtin.properties import properties

_MAX_TERMS = 3
_MAX_VALUES = 2
_LISTED = 6
_BULK = 0.8


def ranges_of(points: Iterable[int]) -> Ranges:
    return charclass.union([[(point, point) for point in points]])


def listing(points: Iterable[int]) -> str:
    return spans_term(ranges_of(points))


def spans_term(ranges: Ranges) -> str:
    return "only=" + " ".join(f"{low:04X}" if low == high else f"{low:04X}-{high:04X}" for low, high in ranges)


def _covering_terms(members: Ranges) -> Iterator[str]:
    """Yield, for each Unicode property, the tightest terms that may hold all the members."""
    categories = values_met("category", members)
    for names in (categories, list(dict.fromkeys(name[0] for name in categories)), ["Space"]):
        if len(names) <= _MAX_VALUES:
            yield "category=" + " ".join(names)
    for name in ("script", "block"):
        if 0 < len(values := values_met(name, members)) <= _MAX_VALUES and "Common" not in values:
            yield f"{name}=" + ", ".join(values)
    yield from (f"plane={plane}" for plane in PLANES)
    versions = list(properties()["age"])
    if ages := values_met("age", members):
        if ages[0] != versions[0]:
            yield f"after={versions[versions.index(ages[0]) - 1]}"
        yield f"until={ages[-1]}"


def _name(inside: Ranges, outside: Ranges) -> CharacterSet | None:
    """Find the smallest named set that holds `inside` and avoids `outside`. Each further term must halve it."""
    terms = [t for t in _covering_terms(inside) if charclass.intersection(CharacterSet((t,)).ranges, inside) == inside]
    combined = (CharacterSet(some) for count in range(_MAX_TERMS) for some in itertools.combinations(terms, count + 1))
    named = sorted(combined, key=lambda chars: chars.size * 2 ** len(chars.terms))
    return next((chars for chars in named if not charclass.overlap(chars.ranges, outside)), None)


def _bulks(first: int, members: Collection[int]) -> Iterator[set[int]]:
    """Yield subsets with most of the members, without the few that may owe their answers to another fault."""
    ages = list(properties()["age"])
    kinds = [f"category={charclass.category(chr(first))[0]}", *(f"after={age}" for age in reversed(ages[:-1]))]
    for term in (*kinds, *(f"plane={plane}" for plane in PLANES)):
        ranges = CharacterSet((term,)).ranges
        bulk = {point for point in members if charclass.contains(ranges, chr(point))}
        if first in bulk and len(members) > len(bulk) >= max(_BULK * len(members), _LISTED + 1):
            yield bulk


def name_set(first: int, members: Collection[int], others: Collection[int]) -> tuple[str, ...]:
    """Return the terms of a `CharacterSet` that holds `first` and all or most members, and none of the others."""
    inside, outside = ranges_of(members), ranges_of(others)
    best = _name(inside, outside) if len(members) > 1 else None
    if best is None:
        bulks = sorted(set(map(frozenset, _bulks(first, members))), key=lambda bulk: (-len(bulk), sorted(bulk)))
        best = next(filter(None, (_name(ranges_of(bulk), outside) for bulk in bulks)), None)
    # A name that a few members happen to meet would be a guess.
    if best is None or (len(members) <= _LISTED and best.size > len(members)):
        return (spans_term(inside),)
    return best.terms
