"""Long inputs are cut off, or worked on in windows."""

from dataclasses import dataclass, replace

from tokparity.twin.design import Design
from tokparity.twin.deviation import Deviation
from tokparity.twin.sizes import WAYS


@dataclass(frozen=True)
class Size(Deviation):
    kind = "size"

    way: str
    size: int
    unit: str
    """`tokens`, `characters`, `bytes` or `UTF-16 units`."""

    def edit(self, design: Design) -> Design:
        return replace(design, sizes=(*design.sizes, (self.way, self.size, self.unit)))

    def sentence(self) -> str:
        return WAYS[self.way].format(size=self.size, unit=self.unit)
