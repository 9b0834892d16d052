"""Ways to prepare a text before it is sent, each derived from a step of the model's own normalizer."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from tokparity.diagnose.twin.deviation import Deviation
from tokparity.diagnose.twin.twins import Twins


class Preparation(NamedTuple):
    action: str
    expression: str
    """This is Python that does to `text` what `apply` does."""
    apply: Callable[[str], str]


def _without_marks(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn")


def _without_controls(text: str) -> str:
    return "".join(c for c in text if c in "\t\n\r" or unicodedata.category(c) not in ("Cc", "Cf"))


_NFC, _NFD, _NFKC, _NFKD = (
    Preparation(
        f"Normalise the text to {form}", f'unicodedata.normalize("{form}", text)', partial(unicodedata.normalize, form)
    )
    for form in ("NFC", "NFD", "NFKC", "NFKD")
)
_NO_MARKS = Preparation(
    "Decompose the text and drop its accents",
    '"".join(c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn")',
    _without_marks,
)
_NO_CONTROLS = Preparation(
    "Drop the control characters of the text",
    r""""".join(c for c in text if c in "\t\n\r" or unicodedata.category(c) not in ("Cc", "Cf"))""",
    _without_controls,
)
_ONE_SPACE = Preparation(
    "Put one space for any white space in the text", '" ".join(text.split())', lambda text: " ".join(text.split())
)
OF_A_STEP = {
    "nfc": [_NFC],
    "nfd": [_NFD],
    "nfkc": [_NFKC],
    "nfkd": [_NFKD],
    "charsmap": [_NFC, _NFKC],
    "bert_accents": [_NFC, _NFD, _NO_MARKS],
    "strip_marks": [_NO_MARKS],
    "bert_clean": [_NO_CONTROLS, _ONE_SPACE],
    "nmt": [_NO_CONTROLS, _ONE_SPACE],
    "replace": [_ONE_SPACE],
    "lowercase": [Preparation("Lowercase the text", "text.lower()", str.lower)],
    "strip": [Preparation("Strip the white space around the text", "text.strip()", str.strip)],
}
"""Each step has what does its work in advance, or spares it that work, the mildest first."""


def preparations_for(deviation: Deviation, twins: Twins) -> Iterator[Preparation]:
    """Yield the preparations of those steps that a deviation drops or changes, or of all if it edits the text first."""
    right, wrong = twins.sound.design, twins.twin([deviation]).design
    lost = [step[0] for step in right.normalizer if step not in wrong.normalizer] + [step for step, _ in wrong.skipped]
    if not lost and (right.before, right.normalizer) != (wrong.before, wrong.normalizer):
        lost = [step[0] for step in right.normalizer]
    yield from dict.fromkeys(one for step in lost for one in OF_A_STEP.get(step, ()))
