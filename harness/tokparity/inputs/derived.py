"""Texts made from the tokenizer at hand, on which losing a part of a step changes ids with *this* vocabulary.

A wrong cut shows only where a piece could lie across it. So the pieces are sorted by which classes
of the split they join, and a few of each kind are set beside every class, literal and count.
"""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tokparity.core.errors import UnsupportedError
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.charclass import Ranges
from tokparity.tokenizer.builtin.memo import Memo
from tokparity.tokenizer.builtin.pattern import Pattern
from tokparity.tokenizer.builtin.unicode_forms import decompose

_PIECES_OF_A_KIND = 2
_SHORT_PIECE = 6
_MAX_CLASSES = 32
_MAX_COUNT = 1100
_RESPELLED_WORDS = 60
_ALWAYS_TOLD_APART = (r"\p{L}", r"\p{Lu}", r"\p{N}", r"\s", " ", r"\n", r"\p{M}", r"\p{P}", r"[\x00-\x7f]")
_FULL_WIDTH = {point: point + 0xFEE0 for point in range(0x21, 0x7F)}


def spread(items: Sequence[str], count: int) -> Sequence[str]:
    """Pick up to `count` items, at even steps."""
    return items[:: len(items) // count + 1]


def split_texts(patterns: Sequence[str], words: Sequence[str]) -> Iterator[str]:
    """Set the vocabulary's `words` beside each class, literal and count of the split's and normalizer's `patterns`."""
    compiled = []
    for source in (*_ALWAYS_TOLD_APART, *patterns):
        with suppress(UnsupportedError):  # The usual classes are still tried.
            compiled.append(Pattern(source))
    # A letter that a pattern spells is dealt with as part of its literal.
    classes = sorted({ranges for pattern in compiled for ranges in pattern.classes if not _is_one_letter(ranges)})
    short = [word for word in words if 1 < len(word) <= _SHORT_PIECE and "\ufffd" not in word]
    pieces = _joining_pieces(classes, short)
    # A character of each class, and one that the vocabulary joins to others where there is one.
    neighbours = charclass.representatives(classes, "".join(pieces))[:_MAX_CLASSES]
    counts = {int(count) for source in patterns for count in re.findall(r"(?<=[{,])\d{1,4}(?=[,}])", source)}
    lengths = sorted({length for count in counts if count < _MAX_COUNT for length in range(count - 1, count + 3)} | {2})
    for piece in pieces:
        for char in neighbours:
            yield from (char + piece, piece + char, f"a{piece}{char}a")
        yield from (f"a{piece}a", f" {piece} ", f"{piece}{piece}a")
        for length in lengths:
            yield from (piece[0] * length + piece, piece + piece[-1] * length, "a" + piece[0] * length + piece + "a")
    literals = sorted({literal for pattern in compiled for literal in pattern.literals()})
    yield from _around_literals(literals, short, neighbours)


def _is_one_letter(ranges: Ranges) -> bool:
    return sum(high - low + 1 for low, high in ranges) <= 3 and chr(ranges[0][0] if ranges else 0).isalpha()


def _joining_pieces(classes: Sequence[Ranges], words: Sequence[str]) -> list[str]:
    """Find, for each two character classes, the shortest words in which one follows the other."""
    kinds: dict[tuple[bool, ...], str] = {}

    def kind_of(point: int) -> str:
        return kinds.setdefault(charclass.membership(classes, chr(point)), chr(point))

    table, by_shape = Memo(kind_of), dict[str, list[str]]()
    for word in words:
        by_shape.setdefault(word.translate(table), []).append(word)
    joining: dict[tuple[str, str], list[str]] = {}
    for shape in sorted(by_shape, key=len):
        for pair in dict.fromkeys(itertools.pairwise(shape)):
            found = joining.setdefault(pair, [])
            found += by_shape[shape][: _PIECES_OF_A_KIND - len(found)]
    return list(dict.fromkeys(itertools.chain.from_iterable(joining.values())))


def _starting_with(ordered: Sequence[str], start: str) -> list[str]:
    first, last = (bisect.bisect_right(ordered, bound) for bound in (start, start + "\U0010ffff"))
    return sorted(ordered[first:last], key=len)[: 3 * _PIECES_OF_A_KIND]


def _around_literals(literals: Sequence[str], words: Sequence[str], neighbours: Sequence[str]) -> Iterator[str]:
    """Yield each literal in each case, running into pieces that overlap its end or its start."""
    forwards, backwards = (sorted(words), sorted(word[::-1] for word in words)) if literals else ([], [])
    for literal in dict.fromkeys(form for text in literals for form in (text, text.upper(), text.title())):
        texts = [literal, literal * 2]
        for at in range(max(len(literal) - _SHORT_PIECE, 0), len(literal)):
            texts += [literal[:at] + word for word in _starting_with(forwards, literal[at:])]
        for at in range(1, min(len(literal), _SHORT_PIECE) + 1):
            texts += [word[::-1] + literal[at:] for word in _starting_with(backwards, literal[:at][::-1])]
        yield from (before + text for text in texts for before in ("", "a", "A", " ", "'"))
        yield from (text for char in neighbours for text in (char + literal, literal + char, f"a{char}{literal}a"))


def respelled_words(words: Sequence[str]) -> Iterator[str]:
    """Yield the vocabulary's words, written in each way that a normalizer may undo or must leave alone."""
    letters = [word.strip() for word in words if word.strip().isalpha()]
    cased = [word for word in letters if not word.isascii() and word.upper() != word.lower()]
    for group in (letters, cased):
        for word in spread(group, _RESPELLED_WORDS):
            head, tail = word[:1], word[1:]
            yield from (word.upper(), word.lower(), word.title(), decompose(word), word.translate(_FULL_WIDTH))
            yield from (head + inserted + tail for inserted in "\u0301\u0903\x01\u200b\xa0中")
            yield from (f"  {word}", f"{word}  ", f"\n{word}\t")


def words_at_the_limit(limit: int, words: Sequence[str]) -> Iterator[str]:
    """Yield words of about `limit` characters, past which WordPiece gives up. Characters are not bytes."""
    endings = [word[1:] for word in words if len(word) == 2 and word.isalpha()]
    plain, wide = ([char for char in endings if char.isascii() == wanted][:3] for wanted in (True, False))
    for char, length in itertools.product(plain + wide, (limit // 2 + 1, limit - 1, limit, limit + 1, 2 * limit)):
        yield "a" + char * (length - 1)
