"""A step of the normalizer, the split or the decoder is dropped, added or set otherwise."""

from dataclasses import dataclass, replace

from tokparity.twin.design import Design
from tokparity.twin.deviation import Deviation
from tokparity.twin.step_names import describe_step
from tokparity.vocab.steps import BYTES, Step


@dataclass(frozen=True)
class StepChange(Deviation):
    kind = "step"

    stage: str
    """`normalizer`, `split` or `decoder`."""
    old: Step = ()
    """Empty if a step is added."""
    new: Step = ()
    """Empty if one is dropped."""
    last: bool = False
    """Whether an added step goes after the others."""

    def edit(self, design: Design) -> Design:
        steps = list(getattr(design, self.stage))
        if self.old in steps:
            at = steps.index(self.old)
            steps[at : at + 1] = [self.new] if self.new else []
        elif not self.old and self.new not in steps:
            end = steps.index(BYTES) if BYTES in steps else len(steps)
            steps.insert(end if self.last else 0, self.new)
        return replace(design, **{self.stage: tuple(steps)})  # type: ignore[arg-type]

    def sentence(self) -> str:
        old, new = (describe_step(self.stage, step) if step else "" for step in (self.old, self.new))
        if not self.new:
            return f"it does not {old}, as the model's tokenizer does"
        if not self.old:
            return f"it has one more step than the model's tokenizer, which is to {new}"
        return f"where the model's tokenizer would {old}, its way is to {new}"
