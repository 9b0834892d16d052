"""The whole split is that of another `pre` name."""

from dataclasses import dataclass, replace

from tokparity.builtin.pre_names import PRE_NAMES
from tokparity.twin.design import Design
from tokparity.twin.deviation import Deviation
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
        return f"it cuts text into words as for tokenizer.ggml.pre = {self.pre}, which is not this model's way"
