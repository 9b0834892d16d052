"""Pieces are written otherwise when they are decoded."""

from dataclasses import dataclass, replace

from tokparity.twin.decoders import WAYS
from tokparity.twin.design import Design
from tokparity.twin.deviation import Deviation


@dataclass(frozen=True)
class Decoding(Deviation):
    kind = "decoding"

    way: str

    def edit(self, design: Design) -> Design:
        return replace(design, decoding=design.decoding | {self.way})

    def sentence(self) -> str:
        return WAYS[self.way]
