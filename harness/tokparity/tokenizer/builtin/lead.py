"""The lead of a text: how many of its first characters Hugging Face traces back to the first of the input.

Metaspace's scheme `first` marks a word only if it starts within the lead. So with a normalizer that
strips spaces, " a" has no lead left and gets no mark, while "a" does.
"""

from collections.abc import Callable

from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.normalizer import build_normalizer
from tokparity.tokenizer.builtin.pattern import Pattern
from tokparity.vocab.steps import Step, Steps

Lead = Callable[[str, int], int]
"""This takes a text and its lead, and gives the lead after one normalizer step."""


def marks_the_first(split: Steps) -> bool:
    return any(step[0] == "metaspace" and step[2:3] == ("first",) for step in split)


def _after_replace(pattern: str, content: str) -> Lead:
    compiled = Pattern(pattern)

    def after(text: str, lead: int) -> int:
        # A replacement is traced to the last character that it replaces.
        result = lead
        for found in compiled.for_text(text).finditer(text):
            if found.end() > lead:
                return result - max(lead - found.start(), 0)
            result += len(content) - len(found[0])
        return result

    return after


def _after(step: Step, normalize: Callable[[str], str]) -> Lead:
    if step[0] == "replace":
        return _after_replace(*step[1:])
    if step[0] == "strip":
        space = charclass.chars_of("Space") if step[1] else ""
        return lambda text, lead: max(lead - len(text) + len(text.lstrip(space)), 0)
    if step[0] == "charsmap":
        # Hugging Face loses track of what a charsmap takes from the very start.
        return lambda text, lead: max(len(normalize(text[:lead])), min(lead, 1))
    return lambda text, lead: len(normalize(text[:lead]))


def build_lead(normalizer: Steps, split: Steps, charsmap: bytes = b"") -> Callable[[str], int]:
    """Build the function that gives the lead of the input's opening text, once that is normalized."""
    if not marks_the_first(split):
        return lambda _: 0
    functions = [build_normalizer((step,), charsmap) for step in normalizer]
    steps = [(function, _after(step, function)) for step, function in zip(normalizer, functions, strict=True)]

    def lead_of(text: str) -> int:
        lead = 1
        for normalize, after in steps:
            text, lead = normalize(text), after(text, lead)
        return lead

    return lead_of
