"""The ways in which a twin's decoding and streaming can differ from the model's, and the decoder that has them."""

from collections.abc import Sequence

from tokparity.diagnose.twin.design import Design
from tokparity.diagnose.twin.parts import Parts
from tokparity.tokenizer.builtin.decoder import CLEAN_TEXT, Decoder
from tokparity.vocab import ADDED_TYPES, SPECIAL_TYPES
from tokparity.vocab.pieces import from_byte_chars

_STRIPS = {
    "start stripped": (str.lstrip, "the start"),
    "end stripped": (str.rstrip, "the end"),
    "ends stripped": (str.strip, "both ends"),
}
WAYS = {
    "space at the start": "decoded text keeps the space that marks the start of its first word",
    "no marker at the start": "when the first token continues a word, its ## is left out of the decoded text",
    "no space before added": "decoded text has no space before an added token",
    "one space at the start": "only one space is taken from the first token, where the model's decoder takes all",
    "no space after special": "decoded text loses the space that follows a special token",
    "spaces around added": "decoded text gets a space before and after each added token",
    "special hidden": "special tokens are left out of decoded text",
    "added as stored": "an added token is decoded as it is stored, and not through the decoder",
    "added as bytes": "an added token is decoded as an ordinary token is, which garbles what is not ASCII",
    "each alone": "each token is decoded on its own, so a character that takes several is lost",
    "first each time": "each token is decoded as if it were the first, so the spaces between words are lost",
    "invalid dropped": "bytes that make no whole character are dropped from decoded text",
    **{way: f"white space is taken from {ends} of decoded text" for way, (_, ends) in _STRIPS.items()},
    "one space stripped": "a space is taken from the start of decoded text",
    "space added": "a space is put at the start of decoded text",
    "no byte order mark": "a byte order mark is dropped from the start of decoded text",
    "ends at NUL": "decoded text stops at its first NUL",
}

_OF_PIECES = {
    *("space at the start", "no marker at the start", "one space at the start", "each alone", "special hidden"),
    *("no space before added", "spaces around added", "added as stored", "added as bytes"),
}
"""These ways change only how each piece is written, so many lists of ids can still be decoded at once."""

STREAMING_WAYS = {
    "first space": "a stream loses the space that its first token starts with",
    "every space": "each streamed token loses the space that it starts with",
    "each as the first": "each token is streamed as if it began a text, so the spaces between words are lost",
    "each alone": "each token is streamed as text on its own, so a character that takes several is garbled",
    "invalid dropped": "a streamed token loses bytes that make no whole character, so one of several tokens is lost",
    "special shown": "special tokens are streamed even where they are to be hidden",
    "special hidden": "special tokens are left out of a stream even where they are to be shown",
    "added hidden": "added tokens that are not special vanish from a stream along with the special ones",
    "cleaned": "a stream loses the spaces before punctuation and in contractions",
}


class TwinDecoder(Decoder):
    def __init__(self, design: Design, parts: Parts) -> None:
        ways = self._ways = design.decoding
        steps, self._written = design.decoder, dict(design.written)
        if "space at the start" in ways:
            steps = tuple(step for step in steps if step[:3] != ("strip", " ", 1))
        super().__init__(steps, parts.pieces, parts.vocab.types, design.cleaning)
        self._plain = parts.decoder(steps)
        """All twins with these steps share it, and so the text of each piece."""
        if not ways and not self._written:
            self._first, self._later = self._plain._first, self._plain._later
        self._streaming, self._retyped = design.streaming, dict(design.retyped)

    def _is_hidden(self, token_id: int) -> bool:
        kind, retyped = self._types[token_id], self._retyped.get(self._pieces[token_id], "ordinary")
        if retyped != "ordinary":
            return retyped == "special"
        return kind in (ADDED_TYPES if "added hidden" in self._streaming else SPECIAL_TYPES)

    def stream(self, ids: Sequence[int], show_special: bool) -> bytes:
        ways, whole = self._streaming, super().stream
        if "special hidden" in ways or not (show_special or "special shown" in ways):
            ids = [token_id for token_id in ids if not self._is_hidden(token_id)]
        if ways.isdisjoint(("every space", "each as the first", "each alone", "invalid dropped")):
            raw = whole(ids, True)
        else:
            pieces = [self([i]) if "each as the first" in ways else whole([i], True) for i in ids]
            if ways & {"each alone", "invalid dropped"}:
                pieces = [p.decode(errors="replace" if "each alone" in ways else "ignore").encode() for p in pieces]
            raw = b"".join(piece.removeprefix(b" ") if "every space" in ways else piece for piece in pieces)
        for old, new in CLEAN_TEXT if "cleaned" in ways else ():
            raw = raw.replace(old.encode(), new.encode())
        return raw.removeprefix(b" ") if "first space" in ways else raw

    def _piece_text(self, token_id: int, first: bool = False) -> str:
        later, ways = self._plain._later[token_id], self._ways
        text = self._plain._first[token_id] if first else later
        if self._pieces[token_id] in self._written:
            return self._written[self._pieces[token_id]]
        if not ways:
            return text
        if "each alone" in ways:
            return text.encode("utf-8", "surrogateescape").decode(errors="replace")
        piece, kind = self._pieces[token_id], self._types[token_id]
        if kind in SPECIAL_TYPES and "special hidden" in ways:
            return ""
        if kind in ADDED_TYPES:
            if "added as bytes" in ways:
                text = from_byte_chars(piece).decode("utf-8", "surrogateescape")
            if ways & {"added as stored", "no space before added"}:
                text = piece if "added as stored" in ways or text == " " + piece else text
            return f" {text} " if "spaces around added" in ways else text
        if first and piece.startswith("##") and later == piece[2:]:
            return later if "no marker at the start" in ways else text
        if first and "space at the start" in ways:
            return later
        return later.removeprefix(" ") if text != later and "one space at the start" in ways else text

    def inner_text(self, token_id: int) -> str:
        """Return the text that a token adds when it is not the first."""
        return self._later[token_id]

    def texts_of(self, token_id: int) -> tuple[str, str]:
        """Return the text that a token adds as the first, and later."""
        return self._first[token_id], self._later[token_id]

    def each(self, ids: Sequence[int], lengths: Sequence[int]) -> list[str] | None:
        return super().each(ids, lengths) if self._ways <= _OF_PIECES else None

    def __call__(self, ids: Sequence[int]) -> bytes:
        ways, whole = self._ways, super().__call__
        if "first each time" in ways:
            raw = b"".join(whole([token_id]) for token_id in ids)
        elif "no space after special" in ways:
            starts = [0, *(at + 1 for at, token_id in enumerate(ids) if self._types[token_id] in SPECIAL_TYPES)]
            raw = b"".join(whole(ids[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True))
        else:
            raw = whole(ids)
        if "ends at NUL" in ways:
            raw = raw.partition(b"\0")[0]
        if "no byte order mark" in ways:
            raw = raw.removeprefix("\ufeff".encode())
        if "invalid dropped" in ways:
            raw = raw.decode(errors="ignore").encode()
        for strip, _ in map(_STRIPS.__getitem__, ways & _STRIPS.keys()):
            raw = strip(raw.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")
        if "one space stripped" in ways:
            raw = raw.removeprefix(b" ")
        return b" " + raw if "space added" in ways else raw
