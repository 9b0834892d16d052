"""Other special tokens are put around the text, or at other times."""

from dataclasses import dataclass, replace

from tokparity.twin.design import Design
from tokparity.twin.deviation import Deviation

WAYS = {
    "always": "special tokens are put around the text even with add_special off",
    "not to empty": "an empty text gets no special tokens around it",
    "not twice": "a special token is not added where the text itself has it in that place",
}


@dataclass(frozen=True)
class Around(Deviation):
    kind = "special tokens"

    way: str
    """One of `WAYS`, or `other` for the ids below."""
    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()

    def edit(self, design: Design) -> Design:
        if self.way == "other":
            return replace(design, around=(self.before, self.after))
        return replace(design, adding=design.adding | {self.way})

    def sentence(self) -> str:
        if self.way != "other":
            return WAYS[self.way]
        before, after = (str(list(ids)) if ids else "nothing" for ids in (self.before, self.after))
        return f"it puts {before} before a text and {after} after it, which are not the model's special tokens"
