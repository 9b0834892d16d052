"""Punctuation by newer Unicode tables than those of BERT's split, which both add marks and take some away."""

from functools import cache
from typing import NamedTuple

from tokparity.diagnose.twin.character_sets import PLANES, CharacterSet, values_met
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.charclass import Ranges


class Revision(NamedTuple):
    """The characters that have become punctuation, and those that no longer are."""

    gained: Ranges
    lost: Ranges


@cache
def revision(terms: tuple[str, ...]) -> Revision:
    """Compare the set with BERT's punctuation beyond ASCII. Within ASCII, BERT counts symbols too by a fixed rule."""
    old, new = charclass.named("BertPunctuation"), CharacterSet(terms).ranges
    lost = charclass.intersection(old, charclass.complement(charclass.union([new, [PLANES["ASCII"]]])))
    return Revision(charclass.intersection(new, charclass.complement(old)), lost)


@cache
def newer_punctuation() -> list[tuple[str, ...]]:
    """List the terms of Unicode's punctuation as of each version that added to BERT's, the oldest first."""
    gained, lost = revision(("category=P",))
    every = [("category=P", f"until={age}") for age in values_met("age", gained)]
    # A mark that has changed its category may be older than some that BERT's list has.
    return [terms for terms in every if revision(terms).lost == lost]
