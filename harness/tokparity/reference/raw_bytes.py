"""The bytes that ids stand for, where Hugging Face can only show U+FFFD."""

from collections.abc import Sequence

from tokparity.reference.views import View
from tokparity.vocab.pieces import BYTE_PIECE, from_byte_chars


def raw_bytes(view: View, ids: Sequence[int], cleaned: bool) -> bytes | None:
    """Return the bytes of these ids if they are invalid UTF-8. Only then may they stand in for the text."""
    facts = view.facts
    decoders = [part["type"] for part in facts.parts("decoder")]
    pieces = [(i, piece) for i in ids if i < len(facts.pieces) and (piece := facts.pieces[i]) is not None]
    if decoders == ["ByteLevel"]:
        raw = b"".join(piece.encode() if i in facts.added else from_byte_chars(piece) for i, piece in pieces)
        text = raw.decode("utf-8", "surrogateescape")
    elif "ByteFallback" in decoders:
        # The real decoder does the work, on stand-ins for the bytes from a block that these pieces lack.
        taken = {ord(char) >> 8 for _, piece in pieces for char in piece}
        block = next(block for block in range(0x10FF, 0, -1) if block not in taken) << 8
        stand_ins = [chr(block + byte) if (byte := _byte_of(piece)) >= 0x80 else piece for _, piece in pieces]
        text = view.backend.decoder.decode(stand_ins).translate({block + b: 0xDC00 + b for b in range(0x80, 0x100)})
    else:
        return None
    raw = (view.clean(text) if cleaned else text).encode("utf-8", "surrogateescape")
    return raw if raw.decode(errors="ignore").encode() != raw else None


def _byte_of(piece: str) -> int:
    return int(found[1], 16) if (found := BYTE_PIECE.fullmatch(piece)) else -1
