"""Answers are remembered under a key that leaves something out. No single input shows that, so it is never searched."""

from dataclasses import dataclass, replace

from tokparity.twin.design import Design
from tokparity.twin.deviation import Deviation


@dataclass(frozen=True)
class WrongCache(Deviation):
    kind = "cache"

    of: str
    """`texts`, `words` or `ids`."""
    key: str
    size: int = 0

    def edit(self, design: Design) -> Design:
        return replace(design, cache=(self.of, self.key, self.size))

    def sentence(self) -> str:
        return f"it remembers its answers for {self.of} under a key that is too coarse ({self.key})"
