"""The pre-tokenizer: cut normalized text into the words that the model sees one at a time."""

import itertools
from collections.abc import Callable, Sequence

from tokparity.core.errors import RefusedError
from tokparity.tokenizer.builtin import chain
from tokparity.tokenizer.builtin.lead import marks_the_first
from tokparity.tokenizer.builtin.memo import Memo
from tokparity.tokenizer.builtin.pattern import Pattern
from tokparity.vocab.pieces import to_byte_chars
from tokparity.vocab.steps import Step, Steps

Split = Callable[[str, int], list[str]]
"""A split takes a non-empty text and its lead, which `lead.py` explains, and gives non-empty words."""

_SHORT_WORD = 16
# Whether a stretch joins the one before it, given which of the two are matches.
_JOINS: dict[str, Callable[[bool, bool], bool]] = {
    "merged_with_previous": lambda before, this: this and not before,
    "merged_with_next": lambda before, this: before and not this,
    "contiguous": lambda before, this: before == this,
}


def _split(pattern: str, behavior: str, invert: bool) -> Split:
    return split_by(Pattern(pattern).split, behavior, invert)


def split_by(stretches: Callable[[str], list[str]], behavior: str, invert: bool) -> Split:
    """Build a split with a Hugging Face behaviour from a function that works as `Pattern.split` does."""
    if behavior == "isolated":
        return lambda text, _: list(filter(None, stretches(text)))
    if behavior == "removed":
        return lambda text, _: list(filter(None, stretches(text)[invert::2]))
    if behavior not in _JOINS:
        raise RefusedError(f"{behavior!r} is no split behaviour")
    joins = _JOINS[behavior]

    def split(text: str, _: int) -> list[str]:
        words: list[list[str]] = []
        before = False
        for place, stretch in enumerate(stretches(text)):
            if stretch or place % 2:
                this = bool(place % 2) != invert
                if not (words and joins(before, this)):
                    words.append([])
                words[-1].append(stretch)
                before = this
        return list(filter(None, map("".join, words)))

    return split


def _metaspace(mark: str, scheme: str, cut: bool) -> Split:
    if scheme not in ("always", "first", "never") or len(mark) != 1:
        raise RefusedError(f"{scheme!r} with {mark!r} is no prepend scheme")

    def split(text: str, lead: int) -> list[str]:
        text = text.replace(" ", mark)
        if (scheme == "always" or (scheme == "first" and lead)) and text[0] != mark:
            text = mark + text
        if not cut or text.rfind(mark) <= 0:
            return [text]
        head, *rest = text.split(mark)
        words = [mark + word for word in rest]
        return [head, *words] if head else words

    return split


_MAKERS: dict[str, Callable[..., Split]] = {
    "split": _split,
    "metaspace": _metaspace,
    "bytes": lambda: lambda text, _: [to_byte_chars(text)],
}


def _leads(step: Step) -> Callable[[str, int, list[str]], list[int]]:
    """Build the function that gives each word's lead, from a text, its lead and the words that `step` made."""
    removing = Pattern(step[1]) if step[0] == "split" and step[2] == "removed" else None

    def leads(text: str, lead: int, words: list[str]) -> list[int]:
        stretches = removing.split(text) if removing else words
        if step[0] == "bytes":
            lead = len(text[:lead].encode())
        elif step[0] == "metaspace" and lead:
            lead += sum(map(len, words)) - len(text)
        starts = itertools.accumulate(map(len, stretches), initial=0)
        found = [(stretch, max(lead - start, 0)) for stretch, start in zip(stretches, starts, strict=False)]
        return [left for stretch, left in (found[step[3] :: 2] if removing else found) if stretch]

    return leads


def _then(steps: Steps, first: Split, rest: Split) -> Split:
    """Join `first`, the function of the first step, and `rest`, that of all the others, into one split."""
    leads = _leads(steps[0]) if marks_the_first(steps[1:]) else None

    of_word = Memo[str, list[str]](lambda word: rest(word, 0))

    def split(text: str, lead: int) -> list[str]:
        words, result = first(text, lead), []
        if leads and lead:
            for word, its_lead in zip(words, leads(text, lead, words), strict=True):
                result += rest(word, its_lead)
        else:
            for word in words:
                result += of_word[word] if len(word) < _SHORT_WORD else rest(word, 0)
        return result

    return split


def build_split(steps: Steps) -> Split:
    return chained(steps, chain.build(steps, _MAKERS, "split"))


def chained(steps: Steps, functions: Sequence[Split]) -> Split:
    """Join the functions of the steps into one split."""
    split = functions[-1] if functions else lambda text, _: [text]
    for at in reversed(range(len(functions) - 1)):
        split = _then(steps[at:], functions[at], split)
    return split
