"""Added tokens are matched otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.diagnose.twin.clue import Clue
from tokparity.diagnose.twin.design import Design
from tokparity.diagnose.twin.deviation import Deviation
from tokparity.diagnose.twin.matching import WAYS


@dataclass(frozen=True)
class Matching(Deviation):
    kind = "added tokens"

    way: str

    def edit(self, design: Design) -> Design:
        return replace(design, matching=design.matching | {self.way})

    def sentence(self) -> str:
        return WAYS[self.way]


def suggest(clue: Clue) -> Iterator[Matching]:
    if clue.case.operation == "encode":
        yield from map(Matching, WAYS)
