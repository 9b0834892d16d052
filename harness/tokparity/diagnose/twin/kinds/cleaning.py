"""Spaces are cleaned out of decoded text by other rules, such as that none stands before a full stop."""

import string
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from tokparity.core.cases import Case
from tokparity.core.notation import show
from tokparity.diagnose.twin import Clue, Design, Deviation, Twin
from tokparity.tokenizer.builtin.decoder import CLEAN_TEXT
from tokparity.vocab import TokenType

_USUAL = [old for old, _ in CLEAN_TEXT]
_PLACES = (*_USUAL, " 't", " 'd", " 'll", *(f" {mark}" for mark in string.punctuation if f" {mark}" not in _USUAL))
"""A runtime may take the spaces out of these stretches, in this order."""


@dataclass(frozen=True)
class Cleaning(Deviation):
    kind, operations = "cleaning", ("decode",)
    may_be_stored = False

    added: tuple[str, ...] = ()
    """These stretches lose their spaces, and should not."""
    lost: tuple[str, ...] = ()
    """These stretches keep their spaces, and should not."""

    def edit(self, design: Design) -> Design:
        places = {old for old, _ in design.cleaning}.union(self.added).difference(self.lost)
        return replace(design, cleaning=tuple((old, old.replace(" ", "")) for old in _PLACES if old in places))

    def sentence(self) -> str:
        added, lost = (", ".join(map(show, places)) for places in (self.added, self.lost))
        said = []
        if added:
            said.append(f"decoding takes the spaces out of {added}, where the model's tokenizer keeps them")
        if lost:
            said.append(f"decoding keeps the spaces in {lost}, where the model's tokenizer takes them out")
        return "; ".join(said)


@lru_cache(maxsize=2)
def _short_tokens(twin: Twin) -> dict[str, int]:
    types, pieces = twin.parts.vocab.types, twin.parts.pieces
    short = (i for i, piece in enumerate(pieces) if len(piece) <= 6 and types[i] in (TokenType.NORMAL, TokenType.BYTE))
    plain = (i for i in short if pieces[i].strip("Ġ▁#").isascii())
    return {twin.decoder.inner_text(i).replace("▁", " "): i for i in reversed(list(plain))}


def _spelled(text: str, tokens: dict[str, int]) -> tuple[int, ...] | None:
    if not text:
        return ()
    for end in range(1, len(text) + 1):
        if text[:end] in tokens and (rest := _spelled(text[end:], tokens)) is not None:
            return tokens[text[:end]], *rest
    return None


def suggest(clue: Clue) -> Iterator[Cleaning]:
    """Have the runtime decode ids that spell each stretch, and see which lose their spaces."""
    if not clue.is_answered:
        return
    tokens = _short_tokens(clue.twins.sound)
    spellings = {place: _spelled(f" a{place}a", tokens) or _spelled(f" a{place} a", tokens) for place in _PLACES}
    cases = {place: Case("decode", ids) for place, ids in spellings.items() if ids}
    added, lost = list[str](), list[str]()
    for (place, case), answer in zip(cases.items(), clue.ask(list(cases.values())), strict=True):
        predicted = clue.also(Cleaning(tuple(added), tuple(lost))).answer(case)
        if isinstance(answer, str) and isinstance(predicted, str):
            if place in predicted and "a" + place.replace(" ", "") in answer:
                added.append(place)
            elif place in answer and place not in predicted:
                lost.append(place)
    if lost and not added:
        yield Cleaning(lost=tuple(old for old, _ in clue.design.cleaning))
    if added or lost:
        yield Cleaning(tuple(added), tuple(lost))
    yield Cleaning(tuple(_USUAL))
