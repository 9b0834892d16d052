"""Pieces are written otherwise when they are decoded."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.diagnose.twin.clue import Clue
from tokparity.diagnose.twin.decoders import WAYS
from tokparity.diagnose.twin.design import Design
from tokparity.diagnose.twin.deviation import Deviation


@dataclass(frozen=True)
class Decoding(Deviation):
    kind = "decoding"

    way: str

    def edit(self, design: Design) -> Design:
        return replace(design, decoding=design.decoding | {self.way})

    def sentence(self) -> str:
        return WAYS[self.way]

    @property
    def operations(self) -> tuple[str, ...]:
        return ("decode",)


def suggest(clue: Clue) -> Iterator[Decoding]:
    return map(Decoding, WAYS)
