"""What a model does with a character that it has no piece for."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Unknown:
    byte_pieces: Mapping[int, str]
    """`<0x41>` and its like, for byte fallback."""
    piece: str | None
    """Stands in where bytes cannot; without it the character is dropped."""
    fuse: bool
    """Whether one piece stands for a whole run."""

    def as_bytes(self, text: str) -> list[str]:
        """Empty unless every byte has a piece."""
        pieces = [self.byte_pieces.get(byte, "") for byte in text.encode()]
        return pieces if all(pieces) else []
