"""The texts of the `small` suite, for a runtime that takes few: each holds many of the default suite's."""

import random
import string
from collections.abc import Iterable, Iterator, Sequence

from tokparity.core.added_texts import added_token_texts
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.inputs import code_points, derived
from tokparity.inputs.derived import spread
from tokparity.inputs.documents import LARGEST, crowded_texts, document
from tokparity.tokenizer.builtin import charclass

# What is done only at the start or the end of a text does not show inside a longer one.
_ALONE = (
    *("a", "", " ", " a", "a ", "  a  ", "\n", "\ta\n", "\xa0a\xa0", "▁a▁", "\u0301a", "\ufeffa", "\0a\0", "A.", "1"),
    *("'s", "##a", "é", "中", "🙂", "a" * 100, "a" * 101, "é" * 100),
)
_NEARLY_EQUAL = (
    *("the", "The", "the ", "the\0a", "eht", "café", "cafe\u0301"),
    *("Aa", "BB", "中", "\u4f2d", "🙂", "\uf642"),
)
_JOINTS = (" ", "|", "\n")
_DERIVED_CHARACTERS = 24_000


def packed(texts: Iterable[str], size: int) -> Iterator[str]:
    """Join short texts into ones of about `size` characters."""
    whole = ""
    for number, text in enumerate(texts):
        whole += (_JOINTS[number % len(_JOINTS)] if whole else "") + text
        if len(whole) >= size:
            yield whole
            whole = ""
    yield from filter(None, [whole])


def edge_cases() -> Iterator[str]:
    yield from _ALONE
    yield from packed((text for text in EDGE_CASES if text not in _ALONE), 50)


def characters() -> Iterator[str]:
    """Return texts with all of ASCII, and a few old and new characters of each class that Hugging Face tells apart."""
    classes = (charclass.named(name) for name in (*charclass.tables()["classes"], "Cn"))
    ends = ([chr(high) for _, high in ranges if not 0xD800 <= high < 0xE000] for ranges in classes)
    chars = [*map(chr, range(128)), *(char for its in ends for char in (*spread(its, 5), *its[-1:]))]
    return packed(map(code_points.in_context, dict.fromkeys(chars)), 400)


def derived_texts(patterns: Sequence[str], words: Sequence[str], word_limit: int | None) -> Iterator[str]:
    texts = list(dict.fromkeys(derived.split_texts(patterns, words)))
    yield from packed(texts[:: sum(map(len, texts)) // _DERIVED_CHARACTERS + 1], 800)
    yield from packed(spread(list(derived.respelled_words(words)), 400), 600)
    yield from packed(spread(words, 1000), 800)
    yield from packed((char * count for char in " \n\t1a.-" for count in (3, 4, 5, 8, 17, 33, 70)), 400)
    yield from packed(derived.words_at_the_limit(word_limit, words) if word_limit and word_limit < 1000 else (), 2000)


def added_tokens(flagged: Sequence[str], added: Sequence[str]) -> Iterator[str]:
    for token in flagged[:4]:
        yield from (token, f" {token} ")
    yield from (f"{token}a{token}" for token in dict.fromkeys([*flagged[:4], *added[:5]]))
    yield from packed(added_token_texts(list(dict.fromkeys([*flagged, *added[:2], *added[-2:]])), True), 700)
    yield from packed(spread(added, 400), 4000)


def long_texts(words: Sequence[str], added: Sequence[str]) -> Iterator[str]:
    yield from (document(size, words) for size in (2**12 + 2**9, 2**15 + 2**12, LARGEST))
    yield next(crowded_texts(added))
    yield "".join(random.Random("small").choices(string.ascii_lowercase, k=3000))


def nearly_equal_texts() -> Iterator[str]:
    yield from _NEARLY_EQUAL
    for filler in ("another" * 6, "so it is " * 500):
        yield from (f"{start}{filler}{middle}{filler}{end}" for start, middle, end in ("aaa", "aa7", "a7a", "7aa"))
