"""A conversation is rendered otherwise, or its prompt gets other special tokens."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.diagnose.twin.clue import Clue
from tokparity.diagnose.twin.design import Design
from tokparity.diagnose.twin.deviation import Deviation
from tokparity.diagnose.twin.engines import WAYS


@dataclass(frozen=True)
class Rendering(Deviation):
    kind = "rendering"

    way: str

    def edit(self, design: Design) -> Design:
        return replace(design, rendering=design.rendering | {self.way})

    def sentence(self) -> str:
        return WAYS[self.way]

    @property
    def operations(self) -> tuple[str, ...]:
        return ("chat",)


def suggest(clue: Clue) -> Iterator[Rendering]:
    return map(Rendering, WAYS)
