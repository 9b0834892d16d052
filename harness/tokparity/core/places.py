"""Where a user's conversations are stored, as `FILE:LINE`. The third that starts on one line is `FILE:LINE#3`."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tokparity.core.notation import printable

_KEPT, _SHOWN = 1000, 10
_PLACE = re.compile(r"(?s)(.+):([0-9]{1,18})(?:#([0-9]{1,18}))?")


def place_at(file: str, line: int, nth: int = 1) -> str:
    return f"{file}:{line}#{nth}" if nth > 1 else f"{file}:{line}"


def parse_place(place: str) -> tuple[str, int, int]:
    """Give the file, the line, and the conversation's number on that line. Without a line, both are 0."""
    found = _PLACE.fullmatch(place)
    return (found[1], int(found[2]), int(found[3] or 1)) if found else (place, 0, 0)


def first_places(places: Iterable[str]) -> list[str]:
    """Keep as many places as a report lists, in order."""
    return sorted(places, key=parse_place)[:_KEPT]


def where(places: Sequence[str], count: int) -> str:
    """Write the first few of `count` places, as in `agent.jsonl, lines 2, 5, 7`."""
    said = []
    for file, its in itertools.groupby(places[:_SHOWN], lambda place: parse_place(place)[0]):
        lines = [place[len(file) + 1 :] for place in its]
        unit = ("row" if file.lower().endswith(".parquet") else "line") + "s" * (len(lines) > 1)
        said.append(f"{printable(file)}, {unit} {', '.join(lines)}")
    return "; ".join(said) + (f" and {count - _SHOWN:,} more" if count > _SHOWN else "")


def of_yours(count: int, total: int, places: Sequence[str]) -> str:
    """Write `3 of your 9 conversations (agent.jsonl, lines 2, 5, 7)`."""
    some = "your conversation" if total == 1 else f"{count:,} of your {total:,} conversations"
    return f"{some} ({where(places, count)})"


@dataclass(frozen=True)
class Places:
    """A count of conversations, and the places of the first."""

    count: int = 0
    first: Sequence[str] = ()

    @classmethod
    def of(cls, places: Sequence[str]) -> "Places":
        return cls(len(places), first_places(places))

    def __add__(self, other: "Places") -> "Places":
        return Places(self.count + other.count, first_places((*self.first, *other.first))) if other.count else self
