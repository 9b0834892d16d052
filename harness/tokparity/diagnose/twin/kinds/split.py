"""The runtime cuts text into words by the split of another `tokenizer.ggml.pre` name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.diagnose.twin import Clue, Design, Deviation
from tokparity.tokenizer.builtin.pre_names import PRE_NAMES, USUAL
from tokparity.vocab.steps import BYTES, PREFIX_SPACE


@dataclass(frozen=True)
class OtherSplit(Deviation):
    kind = "split"

    pre: str

    def edit(self, design: Design) -> Design:
        if BYTES not in design.split:
            return design
        prefix = (PREFIX_SPACE,) if design.split[0] == PREFIX_SPACE else ()
        return replace(design, split=(*prefix, *PRE_NAMES[self.pre].split, BYTES))

    def sentence(self) -> str:
        return f"the runtime cuts text into words by the pattern of {self.pre}, which is not this model's way"


def suggest(clue: Clue) -> Iterator[OtherSplit]:
    if BYTES in clue.design.split:
        names = sorted((name for name, pre in PRE_NAMES.items() if pre.byte_level), key=lambda name: name not in USUAL)
        by_split = {PRE_NAMES[name].split: name for name in reversed(names)}
        yield from (OtherSplit(name) for name in names if name in by_split.values())
