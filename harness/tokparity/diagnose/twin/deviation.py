"""The base classes of all deviations."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from tokparity.core.cases import Case
from tokparity.diagnose.twin.design import Design
from tokparity.vocab import Vocab

_BUILT_ON = {"chat": "encode", "stream": "decode"}


@dataclass(frozen=True)
class Deviation(ABC):
    """One way in which a runtime differs from the model's tokenizer. Its fields are stored in users' files."""

    kind: ClassVar[str]
    may_be_stored: ClassVar[bool] = True
    """Wrong tokens, merges or settings in a file could have the same effect."""

    @abstractmethod
    def edit(self, design: Design) -> Design:
        """Return the design with this deviation, or an equal one if the deviation does not apply to it."""

    @abstractmethod
    def sentence(self) -> str:
        """Say what a runtime with this deviation does, to someone who has not read our manual."""

    @property
    def operations(self) -> tuple[str, ...]:
        """The operations whose answers it can change. `chat` then changes with `encode`, and `stream` with `decode`."""
        return ("encode",)

    def bears_on(self, operation: str) -> bool:
        return operation in self.operations or _BUILT_ON.get(operation) in self.operations

    @property
    def is_narrow(self) -> bool:
        """Whether it only lists what was seen to differ, so that a broader cause is still to be looked for."""
        return False

    def widened(self, case: Case) -> "Deviation | None":
        """Return the same fault made to hold for this input too, to test if the two have one cause."""
        return None

    def to_plain(self) -> dict[str, Any]:
        return {"kind": self.kind, **{name: _as_lists(value) for name, value in dataclasses.asdict(self).items()}}


@dataclass(frozen=True)
class KeyDeviation(Deviation):
    """A deviation that edits the GGUF keys from which the design is made."""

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
