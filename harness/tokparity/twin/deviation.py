"""What every kind of deviation is."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from tokparity.twin.design import Design


@dataclass(frozen=True)
class Deviation(ABC):
    """Its fields are texts, numbers and tuples of those, and mean the same for every tokenizer."""

    kind: ClassVar[str]

    @abstractmethod
    def edit(self, design: Design) -> Design:
        """The same design where it does not apply."""

    @abstractmethod
    def sentence(self) -> str:
        """What a tokenizer that has it does, for someone who has not read our manual."""

    def to_plain(self) -> dict[str, Any]:
        return {"kind": self.kind, **dataclasses.asdict(self)}
