"""The ways in which a twin can cut long inputs off, or work on them in windows."""

from collections.abc import Iterator

ENCODINGS = {"characters": "utf-32-le", "bytes": "utf-8", "UTF-16 units": "utf-16-le"}
_WIDTHS = {"characters": 4, "bytes": 1, "UTF-16 units": 2}
_BOUNDARIES = {"a space": " ", "a line end": "\n"}

WAYS = {
    "cut": "a text is cut off after {size:,} {unit}",
    "cut before special": "a text is cut off after {size:,} {unit}, not counting the special tokens around it",
    "cut keeping special": "a text is cut off at {size:,} {unit}, the special tokens around it included",
    "cut start": "a text loses its start, and keeps only its last {size:,} {unit}",
    "blocks": "a text is read in blocks of {size:,} {unit}, and a character that lies across two is destroyed",
    "blocks dropping": "a text is read in blocks of {size:,} {unit}, and a character that lies across two is lost",
    "windows": "a long text is tokenized in separate windows of {size:,} {unit}",
    **{
        f"windows {place}": f"a long text is tokenized in windows of up to {{size:,}} {{unit}}, cut {place}"
        for place in (f"{side} {boundary}" for boundary in _BOUNDARIES for side in ("before", "after"))
    },
    "part windows": "the text between added tokens is tokenized in separate windows of {size:,} {unit}",
    "word windows": "a long word is tokenized in separate windows of {size:,} {unit}",
    "added cut": "only the first {size:,} added {unit} in a text are matched",
    "decoding cut": "decoding stops after {size:,} {unit}",
    "decoding windows": "ids are decoded in separate windows of {size:,} {unit}",
}


def length_in(text: str, unit: str) -> int:
    return len(text.encode(ENCODINGS[unit])) // _WIDTHS[unit]


def start_of(text: str, size: int, unit: str) -> str:
    """Return the whole characters within the first `size` units of a text."""
    return text[:size].encode(ENCODINGS[unit])[: size * _WIDTHS[unit]].decode(ENCODINGS[unit], "ignore")


def in_blocks(text: str, size: int, unit: str, errors: str) -> str:
    raw, step = text.encode(ENCODINGS[unit]), size * _WIDTHS[unit]
    return "".join(raw[at : at + step].decode(ENCODINGS[unit], errors) for at in range(0, len(raw), step))


def windows(text: str, way: str, size: int, unit: str) -> Iterator[str]:
    boundary = next((char for name, char in _BOUNDARIES.items() if way.endswith(name)), None)
    at = 0
    while at < len(text):
        window = start_of(text[at : at + size], size, unit) or text[at]
        if boundary and at + len(window) < len(text) and (last := window.rfind(boundary)) > 0:
            window = window[: last + 1 if " after " in way else last]
        yield window
        at += len(window)
