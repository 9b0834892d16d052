"""Long texts, which show a runtime that cuts, works in windows or reads in blocks.

A cut shows only where it changes ids. Small sizes meet so many cuts that one does. Large ones meet
few, so most lines and words are followed by a gap that is unsafe to cut in, and a *seam*, which is
a word that any cut breaks, lies across every round size in bytes, characters and UTF-16 units.
"""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tokparity.inputs.derived import spread
from tokparity.inputs.passages import CODE, PROSE

LARGEST = 2**20 + 2**12  # In bytes.

_SIZES = tuple(2**power + 2 ** (power - 3) for power in range(10, 17))
_ROUND = sorted(
    {2**power for power in range(8, 21)} | {n * 10**power for n in (10, 20, 25, 50) for power in range(2, 6)}
)
_ENDINGS = ("\n\n", "\n\n", "\n\n", "\n\n", " \n\n", "\n\n\n", "\n", "\r\n\r\n", "\n\n    ", "  \n \n", "   ")
_WIDE = "é中🙂ж한𠮷€ß"
_WIDTHS = {"utf-8": 1, "utf-16-le": 2, "utf-32-le": 4}


class _Seam(NamedTuple):
    before: str
    after: str
    """The cut falls inside the first character of this part, or just before it if that takes one unit."""


def _length(text: str, encoding: str) -> int:
    return len(text.encode(encoding)) // _WIDTHS[encoding]


def _seams(words: Sequence[str]) -> dict[str, _Seam]:
    """Pick for each encoding a one-token word that any cut breaks, if possible inside a character."""
    whole = [word for word in map(str.strip, words) if 1 < len(word) < 20 and word.isalpha()]
    word = max((word for word in whole if word.isascii()), key=len, default="the")
    wide = max((word for word in whole if not word[1:].isascii()), key=len, default=word[:-1] + "é")
    at = next(at for at in range(1, len(wide)) if not wide[at].isascii())
    half = len(word) // 2
    return {
        "utf-8": _Seam(" " + wide[:at], wide[at:]),
        "utf-16-le": _Seam(" " + word, "🙂"),
        "utf-32-le": _Seam(" " + word[:half], word[half:]),
    }


def _blocks(rng: random.Random, words: Sequence[str]) -> list[str]:
    blocks = [*PROSE, *PROSE[:5] * 6, *CODE]
    blocks += ["".join(rng.choices(_WIDE, k=24)) for _ in range(3)]
    blocks += ["".join(word + " " * rng.choice((2, 3, 5, 9)) for word in line.split()) for line in PROSE[:3]]
    blocks += ["\n" * 40, " " * 70 + "1234567890" * 4, "-" * 64]
    long = [word for word in map(str.strip, spread(words, 2000)) if len(word) > 3 and word.isalpha()]
    return blocks + ["  ".join(rng.choices(long, k=14)) for _ in range(30 if long else 0)]


def _document(size: int, rng: random.Random, blocks: Sequence[str], seams: dict[str, _Seam]) -> str:
    # Smaller documents have the smaller sizes. The large ones recur, as a window does.
    recurring = (mark for step in (10**5, 2**17, 250_000) for mark in range(step, size, step))
    ahead = {*recurring, *(mark for mark in _ROUND if mark > size // 5)}
    marks = {encoding: sorted(ahead, reverse=True) for encoding in _WIDTHS}
    parts, length = list[str](), dict.fromkeys(_WIDTHS, 0)
    while length["utf-8"] < size:
        part = rng.choice(blocks) + rng.choice(_ENDINGS)
        gaps = {encoding: marks[encoding][-1] - length[encoding] for encoding in _WIDTHS}
        encoding = min(gaps, key=gaps.__getitem__)
        before, after = seams[encoding]
        if gaps[encoding] < _length(part, "utf-8") + 60:
            marks[encoding].pop()
            # A runtime that looks for the nearest line end or space finds an unsafe one on either side.
            opening = f".\n\nIt  {before}"
            room = gaps[encoding] - _length(opening, encoding) - (_length(after[0], encoding) > 1)
            part = ("so it is " * room)[:room] + opening + after + "   so.\n\n" if room >= 0 else ""
        parts.append(part)
        for encoding in _WIDTHS:
            length[encoding] += _length(part, encoding)
    return "".join(parts)


def document(size: int, words: Sequence[str]) -> str:
    rng = random.Random("documents")
    return _document(size, rng, _blocks(rng, words), _seams(words))


def documents(words: Sequence[str], full: bool) -> Iterator[str]:
    """Yield long documents and very long words. `words` are the vocabulary's tokens, as text."""
    rng = random.Random("documents")
    blocks, seams = _blocks(rng, words), _seams(words)
    for size in (*_SIZES, LARGEST) * (4 if full else 1):
        yield _document(size, rng, blocks, seams)
    yield "".join(rng.choices(_WIDE, k=6000))
    # So much white space that most cuts fall inside it.
    yield "".join(c + rng.choice((" ", "\n", " \n", "\t")) * rng.randint(2, 30) for c in rng.choices("a.1", k=900))
    yield " ".join(rng.choices(PROSE, k=150))  # One line.
    stems = [word for word in map(str.strip, spread(words, 500)) if word.isalpha()] or ["a", "the"]
    plain = [stem.lower() for stem in stems if stem.isascii()] or stems
    for count in (100, 400, 3000):  # Words of hundreds and of thousands of letters, and numbers as long.
        yield from ("".join(rng.choices(alphabet, k=count)) for alphabet in (plain, stems, "0123456789"))


def crowded_texts(added: Sequence[str]) -> Iterator[str]:
    """Yield texts with hundreds of added tokens: in the turns of a conversation, and side by side."""
    tokens = itertools.cycle(added or ["###"])
    turns = zip(range(300), tokens, itertools.cycle(("user", "assistant")), itertools.cycle(PROSE), strict=False)
    yield "".join(f"{token}{role}\n{turn}: {said[:24]}{next(tokens)}\n" for turn, token, role, said in turns)
    if added:
        yield "".join(itertools.islice(itertools.cycle(added), 1100))
        yield f"{added[0]} a " * 520
        yield " b".join(spread(added, 400))
