"""A twin's normalizer: the built-in steps, and some that only other tokenizers have."""

import re
from functools import cache, lru_cache

from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.charclass import Ranges
from tokparity.tokenizer.builtin.charsmap import Charsmap
from tokparity.tokenizer.builtin.memo import Memo
from tokparity.tokenizer.builtin.normalizer import Normalize, beyond_ascii, build_normalizer, in_turn
from tokparity.tokenizer.builtin.unicode_forms import decompose
from tokparity.vocab.steps import Step, Steps

MAPPINGS: dict[str, tuple[Normalize, str]] = {
    "nothing": (lambda char: "", "dropped"),
    "space": (lambda char: " ", "read as a space"),
    "isolated": (lambda char: f" {char} ", "set apart as a word"),
    "lowercase": (lambda char: str(charclass.tables()["lowercase"].get(char, char)), "lowercased"),
    "first of NFD": (lambda char: decompose(char)[0], "read as the first part of their decomposition"),
    "casefold": (str.casefold, "case-folded"),
    **{form: (build_normalizer(((form.lower(),),)), f"normalized to {form}") for form in ("NFC", "NFD", "NFKC")},
    "U+FFFD": (lambda char: "\ufffd", "read as the replacement character U+FFFD"),
    "U+FFFD twice": (lambda char: "\ufffd\ufffd", "read as two replacement characters U+FFFD"),
    "question mark": (lambda char: "?", "read as a question mark"),
    "Latin-1": (lambda char: char.encode().decode("latin-1"), "read as if their bytes were Latin-1"),
    "16 bits": (
        lambda char: chr(ord(char) & 0xFFFF).encode(errors="replace").decode(),
        "read as the character with the same last 16 bits",
    ),
}
"""Each thing that a runtime can make of a character: the function, and the words that complete "it is ..."."""
END = "the end"
"""The name of one more mapping, under which the text stops at the character."""
FIRST_ONLY = ("prepend_first", "prepend_first_unless_spaced")
"""These steps are left out on the text that follows an added token."""
_PREPENDING = (*FIRST_ONLY, "prepend_unless_spaced", "prepend_unless_blank")
_OWN = ("map", "first_of_nfd", "composed_accents", "nfkd_accents", "charsmap_longest")
_BY_PYTHON: dict[str, Normalize] = {"lowercase_by_word": str.lower, "casefold": str.casefold}


def _mapped(ranges: Ranges, to: str) -> Normalize:
    if to == END:
        ending = re.compile(charclass.to_re(ranges))
        return lambda text: ending.split(text, maxsplit=1)[0]
    mapping, _ = MAPPINGS[to]
    table = Memo[int, str](lambda point: mapping(chr(point)) if charclass.contains(ranges, chr(point)) else chr(point))
    if any(table[point] != chr(point) for point in range(0x80)):
        return lambda text: text.translate(table)
    return lambda text: text if text.isascii() else beyond_ascii(text, table)


def _composed_accents() -> Normalize:
    """Build the step that strips the accents within each character, and keeps those that are characters themselves."""
    strip = build_normalizer((("bert_accents",),))
    table = Memo[int, str](lambda point: strip(chr(point)) or chr(point))
    return lambda text: text if text.isascii() else beyond_ascii(text, table)


_charsmap = cache(Charsmap)


@lru_cache(maxsize=512)
def _step(step: Step, charsmap: bytes) -> Normalize:
    if step[0] == "map":
        return _mapped(*step[1:])
    if step == ("first_of_nfd",):
        return _mapped(charclass.complement(()), "first of NFD")
    if step == ("composed_accents",):
        return _composed_accents()
    if step[0] in _BY_PYTHON:
        return _BY_PYTHON[step[0]]
    if step[0] == "prepend_unless_blank":
        return lambda text: step[1] + text if text.strip(" ") else text
    if step[0] in _PREPENDING:
        spaced = (" ", step[1]) if step[0].endswith("unless_spaced") else ()
        return lambda text: step[1] + text if text and not text.startswith(spaced) else text
    if step == ("nfkd_accents",):
        return build_normalizer((("nfkd",), ("bert_accents",)))
    if step == ("charsmap_longest",):
        return _charsmap(charsmap).by_longest_match
    return _charsmap(charsmap) if step == ("charsmap",) else build_normalizer((step,))


def is_builtin(step: Step) -> bool:
    return step[0] not in (*_OWN, *_BY_PYTHON, *_PREPENDING)


def _skipping(function: Normalize, ranges: Ranges) -> Normalize:
    if not ranges:
        return function
    runs = re.compile(f"({charclass.to_re(ranges)}+)")
    return lambda text: "".join(run if at % 2 else function(run) for at, run in enumerate(runs.split(text)))


def normalizer_of(steps: Steps, skipped: tuple[tuple[str, Ranges], ...], charsmap: bytes) -> Normalize:
    spared = (charclass.union(ranges for name, ranges in skipped if name == step[0]) for step in steps)
    return in_turn([_skipping(_step(step, charsmap), ranges) for step, ranges in zip(steps, spared, strict=True)])
