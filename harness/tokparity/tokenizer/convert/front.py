"""Whether two ways from text to words behave alike, however they are written.

Equal patterns cannot be proved equal in general. They are tried on texts made from one character
of every class that either tells apart: all short ones, the literals that they spell, and runs.
"""

import itertools
import random
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from tokparity.inputs.edge_cases import EDGE_CASES
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.lead import build_lead
from tokparity.tokenizer.builtin.normalizer import build_normalizer
from tokparity.tokenizer.builtin.pattern import Pattern
from tokparity.tokenizer.builtin.pre_tokenizer import build_split
from tokparity.vocab.steps import Steps

_BY_PATTERN = ("replace", "prepend", "strip")
_RANDOM_TEXTS = 6000
_MAX_TRIPLES = 30_000


class Front(NamedTuple):
    """A front is the stages before the model, which turn a text into words."""

    normalizer: Steps
    split: Steps


def _parted(front: Front) -> tuple[Steps, Front]:
    """Split off the steps that use Unicode tables. They have too many cases to try, and are compared by name."""
    cut = max((at + 1 for at, step in enumerate(front.normalizer) if step[0] not in _BY_PATTERN), default=0)
    return front.normalizer[:cut], Front(front.normalizer[cut:], front.split)


@lru_cache(maxsize=128)
def words_of(front: Front) -> Callable[[str, bool], list[str]]:
    """Build a function from a text, and whether it opens the input, to its words. It skips the table steps."""
    front = _parted(front)[1]
    normalize, split = build_normalizer(front.normalizer), build_split(front.split)
    lead = build_lead(*front)
    return lambda text, opens: split(normalized, lead(text) if opens else 0) if (normalized := normalize(text)) else []


@lru_cache(maxsize=512)
def behave_alike(first: Front, second: Front) -> bool:
    same_tables = _parted(first)[0] == _parted(second)[0]
    return first == second or (same_tables and next(differences(first, second), None) is None)


def differences(first: Front, second: Front) -> Iterator[str]:
    """Yield texts that the two fronts cut differently, plain and short ones first."""
    one, other = words_of(first), words_of(second)
    # Only Metaspace cares whether a text opens the input or follows an added token.
    places = (True, False) if any(step[0] == "metaspace" for step in first.split + second.split) else (True,)
    for text in _trial_texts(first, second):
        if any(one(text, opens) != other(text, opens) for opens in places):
            yield text


def _trial_texts(*fronts: Front) -> Iterator[str]:
    yield from sorted(EDGE_CASES, key=lambda text: (not text.isascii(), len(text)))
    sources = _patterns(*fronts)
    alphabet = charclass.representatives(classes_of(*fronts))
    literals = sorted({word.replace("\\", "") for source in sources for word in re.split(r"(?<!\\)[|():?*+]", source)})
    yield from (a + b for a in ["", *alphabet] for b in alphabet)
    yield from (a + word + b for word in literals for a in ("", " ", "a") for b in ("", "a"))
    counts = {int(n) + more for source in sources for n in re.findall(r"(?<=[{,])\d{1,4}", source) for more in (0, 1)}
    yield from (char * count + end for char in alphabet for count in sorted(counts | {7, 70}) for end in ("", "a"))
    rng = random.Random(0)
    triples = list(itertools.product(alphabet[:100], repeat=3))
    yield from map("".join, triples if len(triples) <= _MAX_TRIPLES else rng.sample(triples, _MAX_TRIPLES))
    for _ in range(_RANDOM_TEXTS):
        few = [*rng.choices(alphabet, k=3), rng.choice(literals or [""]), " "]
        yield "".join(rng.choice(few) * rng.choice((1, 1, 1, 2, 4)) for _ in range(rng.randint(3, 9)))


def _patterns(*fronts: Front) -> list[str]:
    return [step[1] for front in fronts for step in front.normalizer + front.split if step[0] in ("split", "replace")]


def classes_of(*fronts: Front) -> list[charclass.Ranges]:
    """List every set of characters that one of the fronts tells from the rest."""
    classes = {ranges for source in _patterns(*fronts) for ranges in Pattern(source).classes}
    return sorted(classes | {charclass.named("Space"), *map(charclass.of_chars, " ▁a")})
