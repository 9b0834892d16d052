"""Learn which characters a deviation holds for, by putting each in the place of one that it is known to hold for."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import TypeVar

from tokparity.core.cases import Case
from tokparity.diagnose.twin import Clue, Deviation
from tokparity.diagnose.twin.character_sets import CharacterSet
from tokparity.diagnose.twin.set_naming import listing, name_set, spans_term
from tokparity.inputs.code_points import in_context, landmarks
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.properties import properties

Made = TypeVar("Made", bound=Deviation)
Make = Callable[[tuple[str, ...]], Made]
"""A maker takes the terms of a `CharacterSet`, and gives the deviation that holds for that set."""

_ROUNDS = 12
_SAMPLED = 1500
_NEIGHBOURHOOD = 128
_MAX_SPANS = 200
_RIVALS = 2
_CLEARED_STEP = 16
_UNRELATED = 4
_DEAR_ROUNDS = 2
_DEAR_FIRST, _DEAR_LATER = 100, 30
"""A slow runtime is asked about this many characters at first, and in each later round."""


@cache
def _boundaries() -> list[int]:
    """Return both ends of every range of code points that the name of a set can be made of."""
    ends = (end for values in properties().values() for ranges in values.values() for span in ranges for end in span)
    return sorted({*map(ord, landmarks()), *ends})


class _Probe:
    def __init__(self, clue: Clue, char: str, make: Make[Deviation]) -> None:
        self._clue, self._char, self._make = clue, char, make
        self.members, self.others, self._tried = set[int](), set[int](), set[int]()

    def decide(self, points: Iterable[int], few: int = _DEAR_LATER) -> bool:
        """Sort code points into members and others where the answers tell. Return False if all were tried before."""
        new = [point for point in dict.fromkeys(points) if point not in self._tried and not 0xD800 <= point < 0xE000]
        if self._clue.is_dear:
            new = new[:: len(new) // (few + 1) + 1]
        self._tried.update(new)
        text = self._clue.case.given
        verdicts = self._in(new, lambda char: text.replace(self._char, char), set(text) - {self._char})
        doubtful = [point for point in new if verdicts.get(point, True)]
        second = self._in(doubtful, in_context, set(in_context(" ")))
        for point in new:
            told = {its[point] for its in (verdicts, second) if point in its}
            if False in told:
                self.others.add(point)
            elif told == {True} or (verdicts.get(point) and not self._has_plain_context):
                self.members.add(point)
        return bool(new)

    def is_cleared(self, char: str) -> bool:
        """Tell whether the run asked for the character in context, and its answer needs no further cause."""
        recorded = self._clue.in_context()
        if recorded.get(char) is None:
            return char in recorded
        return self._clue.twin.gives(Case(self._clue.case.operation, in_context(char)), recorded[char])

    @cached_property
    def _has_plain_context(self) -> bool:
        """Whether the runtime is right on the second context, which another fault may spoil whatever stands in it."""
        case = self._clue.case._replace(given=in_context("a"))
        return self._clue.twin.gives(case, self._clue.ask([case])[0])

    def _in(self, points: list[int], context: Callable[[str], str], fixed: set[str]) -> dict[int, bool | None]:
        """Tell for each code point whether the deviation holds in this context, or None if neither answer fits."""
        clue, (operation, _, options) = self._clue, self._clue.case
        point_of = {Case(operation, context(chr(point)), options): point for point in points}
        # One twin serves for all but the context's own characters.
        fixed |= {"▁"}
        wide = self._make((spans_term(charclass.complement(charclass.of_chars("".join(fixed)))),))
        telling = clue.contrast(wide, [case for case, point in point_of.items() if chr(point) not in fixed])
        for case, point in point_of.items():
            if chr(point) in fixed:
                telling += clue.contrast(self._make((listing([point]),)), [case])
        answers = zip(telling, clue.ask([case for case, _, _ in telling]), strict=True)
        return {
            point_of[case]: True if answer == having else False if answer == without else None
            for (case, without, having), answer in answers
        }


def _to_confirm(terms: tuple[str, ...], members: set[int]) -> Iterator[int]:
    """Yield code points that could refute a set: a list's neighbours, or a sample of a named set's members."""
    if terms[0].startswith("only="):
        for block in sorted({(point + step) // _NEIGHBOURHOOD for point in members for step in (-1, 1)}):
            yield from range(max(block * _NEIGHBOURHOOD, 0), min((block + 1) * _NEIGHBOURHOOD, charclass.LAST + 1))
        # A long run is followed in growing steps, or the rounds would end before it does.
        for low, high in CharacterSet(terms).ranges:
            reach = min(high - low, _SAMPLED)
            yield from range(max(low - reach, 0), min(high + reach, charclass.LAST) + 1)
        return
    chars = CharacterSet(terms)
    yield from (end for span in chars.ranges for end in span)
    every = itertools.chain.from_iterable(range(low, high + 1) for low, high in chars.ranges)
    yield from itertools.islice(every, 0, None, chars.size // _SAMPLED + 1)


def _learned(probe: _Probe, char: str, seen: Iterable[int], is_dear: bool) -> tuple[str, ...] | None:
    if is_dear:
        # The few that are asked must include those that are likely to be members, and each age of Unicode.
        probe.decide(map(ord, charclass.chars_of("Space" if char.isspace() else charclass.category(char))))
        letters = (charclass.intersection(ranges, charclass.named("L")) for ranges in properties()["age"].values())
        probe.decide(ranges[0][0] for ranges in letters if ranges)
    # Of the characters that the twin has right in context, a sample will do until a set is said to hold them.
    cleared = [point for point in _boundaries() if probe.is_cleared(chr(point))]
    probe.decide([*sorted({*_boundaries()}.difference(cleared)), *cleared[::_CLEARED_STEP], *seen], _DEAR_FIRST)
    for _ in range(_DEAR_ROUNDS if is_dear else _ROUNDS):
        terms = name_set(ord(char), probe.members, probe.others)
        if terms[0].count(" ") > _MAX_SPANS:
            return None
        ranges = CharacterSet(terms).ranges
        held = (point for point in cleared if charclass.contains(ranges, chr(point)))
        if not probe.decide([*_to_confirm(terms, probe.members), *held]):
            break
    if len(probe.members) <= _UNRELATED and terms[0].startswith("only="):
        # A tab and a letter that are both lost are two faults.
        return (listing(point for point in probe.members if _sort(chr(point)) == _sort(char)),)
    alike = {point for point in probe.members if _is_recent(chr(point)) == _is_recent(char)}
    if terms[0].startswith("only=") and alike != probe.members:
        # So are tables of another age, and a mistake about characters that all tables have.
        return name_set(ord(char), alike, probe.others)
    return terms


def _is_recent(char: str) -> bool:
    return not charclass.contains(CharacterSet(("until=9.0",)).ranges, char)


def _sort(char: str) -> str:
    return {"Z": "C", "S": "P"}.get(major := charclass.category(char)[0], major)


def learned_sets(clue: Clue, char: str, makers: Sequence[Make[Made]]) -> Iterator[Made]:
    """Learn the set of each deviation that fits the clue for `char`. Those that act alike on a sample share one."""
    seen = sorted({ord(other) for case in clue.others for other in case.given[:200]})[: 2 * _SAMPLED]
    few = [*range(max(ord(char) - 8, 0), min(ord(char) + 8, charclass.LAST)), *seen[::20], *_boundaries()[::100]]
    alike: dict[tuple[frozenset[int], frozenset[int]], list[tuple[_Probe, Make[Made]]]] = {}
    for make in makers:
        probe = _Probe(clue, char, make)
        probe.decide([ord(char), *few])
        if ord(char) in probe.members:
            alike.setdefault((frozenset(probe.members), frozenset(probe.others)), []).append((probe, make))
    for group in sorted(alike.values(), key=lambda group: -len(group[0][0].members))[:_RIVALS]:
        if terms := _learned(group[0][0], char, seen, clue.is_dear):
            yield from (make(terms) for _, make in group)
