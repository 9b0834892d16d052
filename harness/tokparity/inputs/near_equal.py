"""Texts that are nearly equal. Sent to one worker in a row, they show a cache whose key leaves something out."""

import itertools
from collections.abc import Iterator, Sequence

from tokparity.inputs.passages import PROSE

_SHORT = (
    *("the", "The", "THE", "the ", " the", "the\n", "the\0", "the\0a", "then", "the", "eht", "teh"),
    *("café", "cafe\u0301", "cafe", "cafè", "ﬁt", "fit", "Ａ", "A", "a b", "a  b", "a\tb", "ab", ""),
    *("Aa", "BB", "AaBB", "BBAa", "12", "21", "中", "丮", "\u4f2d", "🙂", "🙃", "\uf642", "?", "\ufffd"),
)
_LENGTHS = (9, 20, 40, 80, 150, 300, 1100, 4200, 17_000)
_WORD_LENGTHS = (5, 9, 17, 33, 65, 90)


def _relatives(text: str) -> Iterator[str]:
    """Yield a text, then it with one character changed, then longer, shorter, and as it was."""
    size = len(text)
    yield text
    for at in (size - 1, 0, size // 2, size // 3 | 1):
        yield text[:at] + ("7" if size > 100 else "e" if text[at] != "e" else "a") + text[at + 1 :]
    yield from (text + "s", text[:-1], text)


def near_equal_texts(added: Sequence[str]) -> Iterator[str]:
    yield from _SHORT
    prose = " ".join(itertools.islice(itertools.cycle(PROSE[:2]), 200))
    for length in _LENGTHS:
        yield from _relatives(prose[:length].rstrip() + " the")
    for length in _WORD_LENGTHS:
        yield from _relatives(("another" * length)[:length])
    # As a prompt grows while it is typed, each of its ends is tokenized anew.
    yield from (PROSE[0][:end] for end in range(1, 40))
    for token in added[:2]:
        yield from (f"a{token[:-1]}", f"a{token}", f"a{token}b", "b", f"{token}b", token)
