"""How GGUF and Hugging Face spell pieces."""

import codecs
import re
from functools import lru_cache
from itertools import compress

from tokparity.vocab.data import ADDED_TYPES, TokenType, Vocab

SPACE = "▁"
BYTE_PIECE = re.compile("<0x([0-9A-Fa-f]{2})>")

_BRACKETED = re.compile(r"▁?[<\[].*[>\]\[]")
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_SHIFTED = [byte for byte in range(256) if byte not in _PRINTABLE]
BYTE_CHARS = "".join(chr(byte if byte in _PRINTABLE else 0x100 + _SHIFTED.index(byte)) for byte in range(256))
"""Byte-level BPE's character for each byte."""

_CHAR_BYTES = codecs.charmap_build(BYTE_CHARS)


def to_byte_chars(text: str) -> str:
    return codecs.charmap_decode(text.encode(), "strict", BYTE_CHARS)[0]


def from_byte_chars(piece: str) -> bytes:
    """Return the bytes of a byte-level piece. One with a character outside the alphabet stands for itself."""
    try:
        return codecs.charmap_encode(piece, "strict", _CHAR_BYTES)[0]
    except UnicodeEncodeError:
        return piece.encode("utf-8", "surrogateescape")


def store_wordpiece(piece: str, token_type: int) -> str:
    """Respell a WordPiece token for GGUF, which marks the pieces that start a word and not those that continue one."""
    if token_type in ADDED_TYPES:
        return piece
    return piece[2:] if piece.startswith("##") and piece != "##" else SPACE + piece


def restore_wordpiece(stored: str, token_type: int) -> str:
    # Converters until 2025 left every `[unused0]` unmarked, whatever its type.
    if token_type in ADDED_TYPES or (stored.startswith("[") and stored.endswith("]")):
        return stored
    return stored[1:] if stored.startswith(SPACE) and stored != SPACE else "##" + stored


def piece_bytes(family: str, piece: str, token_type: int) -> bytes:
    """Return the bytes that a stored piece stands for, with no decoder's adjustments."""
    if token_type == TokenType.BYTE and (found := BYTE_PIECE.fullmatch(piece)):
        return bytes.fromhex(found[1])
    if token_type not in ADDED_TYPES and family == "gpt2":
        return from_byte_chars(piece)
    return (piece if token_type in ADDED_TYPES else piece.replace(SPACE, " ")).encode("utf-8", "surrogateescape")


def piece_text(family: str, piece: str, token_type: int) -> str:
    """Return the text that a piece stands for. A byte that is only part of a character is written as `<0xE0>`."""
    text = piece_bytes(family, piece, token_type).decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda byte: f"<0x{ord(byte[0]) - 0xDC00:02X}>", text)


def padding(token_id: int) -> str:
    return f"[PAD{token_id}]"


def is_bracketed(piece: str) -> bool:
    return bool(_BRACKETED.fullmatch(piece))


def ordinary_tokens(vocab: Vocab) -> tuple[str, ...]:
    """List the ordinary tokens. Old converters give that type to markers and fillers too, which are left out."""
    return _ordinary(tuple(vocab.tokens), tuple(vocab.types))


@lru_cache(maxsize=2)
def _ordinary(tokens: tuple[str, ...], types: tuple[int, ...]) -> tuple[str, ...]:
    typed = compress(tokens, map(TokenType.NORMAL.value.__eq__, types))
    return tuple(piece for piece in typed if piece[-1:] not in ">]" or not is_bracketed(piece))
