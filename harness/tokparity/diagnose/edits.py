"""Describe a decode difference by its edits. One text can hold several, and each is a cause of its own."""

import itertools
import re
from collections import Counter
from functools import lru_cache

from tokparity.diagnose.probe import Edit, ids_of
from tokparity.reference import Facts
from tokparity.report.results import Difference, shared_start

_NOT_TEXT = re.compile("[\ufffd\udc80-\udcff]+")
_MARKER = re.compile(r"(▁)+|[!-/:-@\[-`{-~]{1,2}")
_SHORT = 100
_SHAPES = bytes(byte if byte in b" .,!?'nt" else ord("x") for byte in range(256))
"""Keeps only the characters that `_place` tells apart."""


def edits(difference: Difference, facts: Facts) -> tuple[Edit, ...]:
    """Sorted, and never empty."""
    expected, result, ids = difference.expected, difference.result, ids_of(difference)
    if (
        type(result) is str
        and difference.check in ("decode", "detokenize")
        and len(expected) <= _SHORT
        and expected.replace(" ", "") == result.replace(" ", "")
        and "\ufffd" not in expected
        and facts.added.keys().isdisjoint(ids)
    ):
        return _edits_of_shapes(expected.encode().translate(_SHAPES), result.encode().translate(_SHAPES))
    if difference.is_unanswered:
        return (Edit("error", "omits", "anywhere"),)
    if isinstance(result, dict):
        result = bytes.fromhex(result["hex"]).decode("utf-8", "surrogateescape")
    added = [text.replace(" ", "") for i in facts.added.keys() & ids if (text := facts.pieces[i])]
    # Broken characters are all alike here. If they are the only difference, that is the edit.
    return text_edits(_NOT_TEXT.sub("\ufffd", expected), _NOT_TEXT.sub("\ufffd", result), added)


@lru_cache(maxsize=20_000)
def _edits_of_shapes(expected: bytes, result: bytes) -> tuple[Edit, ...]:
    """A runtime that spaces wrongly does so in a great many short texts, which come in few shapes."""
    return text_edits(expected.decode(), result.decode(), [])


def text_edits(expected: str, result: str, added: list[str]) -> tuple[Edit, ...]:
    """`added` are the added tokens among the ids, without their spaces."""
    ours, theirs = expected.replace(" ", ""), result.replace(" ", "")
    found, our_gaps, their_gaps = set(), _gaps(expected), _gaps(result)
    if ours != theirs:
        start = shared_start(ours, theirs)
        end = shared_start(ours[start:][::-1], theirs[start:][::-1])
        found.add(_text_edit(ours, start, len(ours) - end, theirs[start : len(theirs) - end], added))
        shift = len(ours) - len(theirs)
        our_gaps = {at: n for at, n in our_gaps.items() if at < start or at > len(ours) - end}
        their_gaps = {
            at + shift * (at > start): n for at, n in their_gaps.items() if at < start or at > len(theirs) - end
        }
    for at in {at for at, _ in our_gaps.items() ^ their_gaps.items()}:
        action = "adds" if their_gaps.get(at, 0) > our_gaps.get(at, 0) else "omits"
        found.add(Edit("space", action, _place(ours, at, added, action)))
    return tuple(sorted(found)) or (Edit("text", "replaces", "broken characters"),)


def _gaps(text: str) -> dict[int, int]:
    """The number of spaces at each place in the text without its spaces."""
    words = text.split(" ")
    return Counter(itertools.accumulate(map(len, words[:-1])))


def _place(text: str, at: int, added: list[str], action: str) -> str:
    # Cleaning takes spaces away wherever punctuation stands, so that is asked before where in the text it is.
    if at or action == "omits":
        if text[at : at + 1] in (".", ",", "!", "?"):
            return "before punctuation"
        if "'" in text[max(at - 1, 0) : at + 1] or text.startswith("n't", at):
            return "beside an apostrophe"
    if at == 0:
        return "at the start"
    if any(text.startswith(token, at) for token in added):
        return "before an added token"
    return "at the end" if at == len(text) else "between pieces"


def _text_edit(text: str, start: int, end: int, inserted: str, added: list[str]) -> Edit:
    removed = text[start:end]
    action = "replaces" if removed and inserted else "omits" if removed else "adds"
    if action != "replaces" and (marker := _MARKER.fullmatch(removed or inserted)):
        return Edit("text", action, repr(marker[1] or marker[0]))
    in_added = any(token in text[max(start - len(token) + 1, 0) : end + len(token) - 1] for token in added if token)
    return Edit("text", action, "an added token" if in_added else "ordinary pieces")
