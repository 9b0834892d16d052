"""A cause in words for whoever has a library, and no GGUF."""

import re
from dataclasses import replace

from tokparity.diagnose.cause import Cause, Refusal
from tokparity.reference.views import REPAIRED_SPLIT
from tokparity.runtimes.spec import called
from tokparity.vocab import keys

_OF_A_FILE = {f"as for {keys.PRE} =": "by the pattern of", "as the file stores it": "as the model spells it"}
_SUBJECT = re.compile(r"""^((?:[^'"]|(?<=\w)')*?)\bthe runtime\b""")
"""This finds the subject of a sentence, and never the same words in an input that it quotes."""


def in_a_library(cause: Cause, spec: str) -> Cause:
    if cause.signature.view == REPAIRED_SPLIT:
        return replace(cause, advice="")
    if isinstance(cause, Refusal):
        return replace(cause, sentence=f"{called(spec)} does not load the model")
    sentence = cause.sentence
    for words, instead in _OF_A_FILE.items():
        sentence = sentence.replace(words, instead, 1)
    return replace(cause, sentence=_SUBJECT.sub(rf"\1{called(spec)}", sentence))
