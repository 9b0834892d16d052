"""Line up two lists of ids, and write their tokens so that people can read them."""

import difflib
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from tokparity.core.answers import shared_start
from tokparity.report.results import Finding

_CONTEXT = 12
_MAX_TOKENS = 300


class Stretch(NamedTuple):
    same: bool
    expected: list[int]
    result: list[int]


def align(expected: Sequence[int], result: Sequence[int]) -> tuple[list[Stretch], bool]:
    """Give the stretches from just before the first difference, and whether any tokens were left out."""
    start = 0
    if max(len(expected), len(result)) > _MAX_TOKENS:
        start = max(shared_start(expected, result) - _CONTEXT, 0)
    ours, theirs = list(expected[start : start + _MAX_TOKENS]), list(result[start : start + _MAX_TOKENS])
    opcodes = difflib.SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    stretches = [Stretch(tag == "equal", ours[a:b], theirs[c:d]) for tag, a, b, c, d in opcodes]
    return stretches, len(ours) < len(expected) or len(theirs) < len(result)


def visible(text: str) -> str:
    """Make plain to see the spaces, the marks that would sit on a neighbour, and all that prints as nothing."""

    def shown(char: str) -> str:
        if char == " ":
            return "␣"
        is_blank = char in "\u115f\u1160\u2800\u3164\uffa0␣" or unicodedata.category(char) in ("Mn", "Me")
        return ascii(char)[1:-1] if is_blank or not char.isprintable() else char

    return "".join(map(shown, text))


def token_text(token_id: int, finding: Finding) -> str:
    """Write a token of a finding's example as text. A mark that starts it is put on a dotted circle."""
    key = str(token_id)
    text = finding.token_texts.get(key, finding.pieces.get(key, "?"))
    # Any other mark stays on its letter, which is how its script is read.
    shown = "".join(char if unicodedata.category(char).startswith("M") else visible(char) for char in text)
    return f"◌{shown}" if text and unicodedata.category(text[0]).startswith("M") else shown


def tokens_as_text(ids: Sequence[int], finding: Finding) -> str:
    """Write tokens in a line, as `[un][usual]`."""
    return "".join(f"[{token_text(token_id, finding)}]" for token_id in ids) or "nothing"
