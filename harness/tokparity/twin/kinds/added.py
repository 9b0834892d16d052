"""Added tokens are matched otherwise."""

from dataclasses import dataclass, replace

from tokparity.twin.design import Design
from tokparity.twin.deviation import Deviation
from tokparity.twin.matching import WAYS


@dataclass(frozen=True)
class Matching(Deviation):
    kind = "added tokens"

    way: str

    def edit(self, design: Design) -> Design:
        return replace(design, matching=design.matching | {self.way})

    def sentence(self) -> str:
        return WAYS[self.way]
