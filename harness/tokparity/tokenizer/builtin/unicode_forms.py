"""NFC, NFD, NFKC and NFKD, as old as the ones in `tokenizers`."""

import re
from functools import cache

from tokparity.tokenizer.builtin import charclass

_SYLLABLE, _LEAD, _VOWEL, _TAIL = 0xAC00, 0x1100, 0x1161, 0x11A7
_VOWELS, _TAILS, _SYLLABLES = 21, 28, 11172
_LONG = 2000
_BEYOND_ASCII = re.compile("[\0-\x7f]?[^\0-\x7f]+")


@cache
def _ranks() -> dict[str, int]:
    """Give each reordering mark's place among the combining classes, from 1."""
    return {
        chr(point): rank
        for rank, spans in enumerate(charclass.tables()["combining"], 1)
        for low, high in charclass.parse_spans(spans)
        for point in range(low, high + 1)
    }


@cache
def _pairs() -> dict[str, str]:
    pairs = dict(charclass.tables()["composed"])
    for index in range(_SYLLABLES):
        open_syllable, tail = divmod(index, _TAILS)
        lead, vowel = divmod(open_syllable, _VOWELS)
        first = chr(_SYLLABLE + index - tail) if tail else chr(_LEAD + lead)
        pairs[first + chr(_TAIL + tail if tail else _VOWEL + vowel)] = chr(_SYLLABLE + index)
    return pairs


@cache
def _decompositions(compatible: bool) -> dict[int, str]:
    table = {ord(char): parts for char, parts in charclass.tables()["canonical"].items()}
    for pair, whole in _pairs().items():
        table.setdefault(ord(whole), pair.translate(table))
    if compatible:
        table |= {ord(char): parts for char, parts in charclass.tables()["compatible"].items()}
    return table


@cache
def _mark_runs() -> re.Pattern[str]:
    return re.compile(charclass.to_re(charclass.of_chars("".join(_ranks()))) + "{2,}")


@cache
def _followers() -> frozenset[str]:
    """Give the characters that may change places, or join the one before them."""
    return frozenset(_ranks()).union(pair[1] for pair in _pairs())


@cache
def _composable() -> re.Pattern[str]:
    return re.compile(f"(?s).{charclass.to_re(charclass.of_chars(''.join(_followers())))}+")


@cache
def _unstable(compatible: bool) -> frozenset[str]:
    """Give the characters without which a text is composed already."""
    tables = charclass.tables()
    wholes = set(tables["composed"].values())
    changing = {char for char, parts in tables["canonical"].items() if char not in wholes or parts[0] in _followers()}
    return _followers().union(changing, tables["compatible"] if compatible else ())


def decompose(text: str, compatible: bool = False) -> str:
    if text.isascii():
        return text
    rank = _ranks().__getitem__
    return _mark_runs().sub(lambda run: "".join(sorted(run[0], key=rank)), text.translate(_decompositions(compatible)))


def compose(text: str, compatible: bool = False) -> str:
    if text.isascii():
        return text
    if len(text) > _LONG:  # Nothing reaches over an ASCII character to the next.
        return _BEYOND_ASCII.sub(lambda run: _composed(run[0], compatible), text)
    return _composed(text, compatible)


def _composed(text: str, compatible: bool) -> str:
    if _unstable(compatible).isdisjoint(text):
        return text
    return _composable().sub(_compose_run, decompose(text, compatible))


def _compose_run(run: re.Match[str]) -> str:
    ranks, pairs = _ranks(), _pairs()
    out: list[str] = []
    starter = -1
    for char in run[0]:
        rank = ranks.get(char, 0)
        reachable = starter >= 0 and (starter == len(out) - 1 or ranks[out[-1]] < rank)
        if reachable and (whole := pairs.get(out[starter] + char)):
            out[starter] = whole
            continue
        if not rank:
            starter = len(out)
        out.append(char)
    return "".join(out)
