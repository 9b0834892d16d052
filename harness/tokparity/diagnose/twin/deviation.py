"""What every kind of deviation is."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from tokparity.core.cases import Case
from tokparity.diagnose.twin.design import Design
from tokparity.vocab import Vocab

_BUILT_ON = {"chat": "encode", "stream": "decode"}


@dataclass(frozen=True)
class Deviation(ABC):
    """Its fields are texts, numbers and tuples of those, and mean the same for every tokenizer."""

    kind: ClassVar[str]

    @abstractmethod
    def edit(self, design: Design) -> Design:
        """The same design where it does not apply."""

    @abstractmethod
    def sentence(self) -> str:
        """What a runtime that has it does, for someone who has not read our manual."""

    @property
    def operations(self) -> tuple[str, ...]:
        """Those whose answers it can change, and so those that are built on them."""
        return ("encode",)

    def bears_on(self, operation: str) -> bool:
        return operation in self.operations or _BUILT_ON.get(operation) in self.operations

    @property
    def is_narrow(self) -> bool:
        """Whether it only lists what was seen to differ. A broader cause is then still looked for."""
        return False

    def may_touch(self, case: Case, normalize: Callable[[str], str]) -> bool:
        """False only where it plainly cannot change the answer, which spares running a twin."""
        return True

    def widened(self, case: Case) -> "Deviation | None":
        """The same fault, made to hold for this case. If that fits, the two may have one cause."""
        return None

    def to_plain(self) -> dict[str, Any]:
        return {"kind": self.kind, **{name: _as_lists(value) for name, value in dataclasses.asdict(self).items()}}


@dataclass(frozen=True)
class KeyDeviation(Deviation):
    """It edits the keys that the design is made from."""

    keys: tuple[str, ...]

    @abstractmethod
    def rekey(self, ours: Vocab, theirs: Vocab) -> Vocab: ...

    def edit(self, design: Design) -> Design:
        return design

    @property
    def operations(self) -> tuple[str, ...]:
        return ("encode", "decode")


def _as_lists(value: Any) -> Any:
    return list(map(_as_lists, value)) if isinstance(value, tuple) else value
