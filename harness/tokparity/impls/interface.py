"""What an adapter provides, and what the checks may ask of one."""

from collections.abc import Sequence
from typing import Protocol

from tokparity.report.results import EncodeOptions, Failure, Ids

PROTOCOL = 1
OPERATIONS = ("encode", "decode", "piece")


class Side(Protocol):
    """A tokenizer under test. One input can fail alone."""

    def allows(self, options: EncodeOptions) -> bool: ...

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids | Failure]: ...

    def decode(self, batch: Sequence[Ids]) -> list[str | bytes | Failure]:
        """Bytes only where they are not UTF-8."""
