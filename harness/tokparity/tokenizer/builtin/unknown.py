"""What a model does with a character that it has no piece for."""

from collections.abc import Mapping
from typing import NamedTuple


class Unknown(NamedTuple):
    byte_pieces: Mapping[int, str]
    """These are the pieces for byte fallback, such as `<0x41>`."""
    piece: str | None
    """This piece stands in where bytes cannot. Without it, the character is dropped."""
    fuse: bool
    """Whether one piece stands for a whole run."""

    def as_bytes(self, text: str) -> list[str]:
        """Spell a text in byte pieces, or return nothing if a byte has no piece."""
        pieces = [self.byte_pieces.get(byte, "") for byte in text.encode()]
        return pieces if all(pieces) else []
