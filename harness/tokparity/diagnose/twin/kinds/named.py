"""Deviations that switch on one named behaviour of a stage, out of a list that is written by hand."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from tokparity.diagnose.twin import Clue, Design, Deviation, decoders, engines, matching


@dataclass(frozen=True)
class NamedWay(Deviation):
    """A subclass names the field of `Design` that takes the way, and the sentence for each way that there is."""

    may_be_stored = False
    stage: ClassVar[str]
    ways: ClassVar[Mapping[str, str]]

    way: str

    def edit(self, design: Design) -> Design:
        return replace(design, **{self.stage: getattr(design, self.stage) | {self.way}})

    def sentence(self) -> str:
        return self.ways[self.way]

    @classmethod
    def suggest(cls, clue: Clue) -> Iterator[Deviation]:
        return map(cls, cls.ways)


class Matching(NamedWay):
    """The runtime finds added tokens in a text by other rules than the model's tokenizer."""

    kind, stage, ways = "added tokens", "matching", matching.WAYS


class Decoding(NamedWay):
    kind = stage = "decoding"
    ways, operations = decoders.WAYS, ("decode",)


class Streaming(NamedWay):
    kind = stage = "streaming"
    ways, operations = decoders.STREAMING_WAYS, ("stream",)


class Rendering(NamedWay):
    kind = stage = "rendering"
    ways, operations = engines.WAYS, ("chat",)
