"""Pieces are written otherwise when they are streamed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.diagnose.twin.clue import Clue
from tokparity.diagnose.twin.decoders import STREAMING_WAYS
from tokparity.diagnose.twin.design import Design
from tokparity.diagnose.twin.deviation import Deviation


@dataclass(frozen=True)
class Streaming(Deviation):
    kind = "streaming"

    way: str

    def edit(self, design: Design) -> Design:
        return replace(design, streaming=design.streaming | {self.way})

    def sentence(self) -> str:
        return STREAMING_WAYS[self.way]

    @property
    def operations(self) -> tuple[str, ...]:
        return ("stream",)


def suggest(clue: Clue) -> Iterator[Streaming]:
    return map(Streaming, STREAMING_WAYS)
