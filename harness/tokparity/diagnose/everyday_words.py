"""Find an everyday word that shows a deviation, for a reader to whom its smallest example would mean nothing.

A twin is the built-in tokenizer with some deviations (small edits), and the `sound` twin has none.
"""

from collections.abc import Sequence
from functools import cache

from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import differences_in
from tokparity.core.cases import Case
from tokparity.core.differences import Difference
from tokparity.diagnose.twin import Deviation, Twin, Twins
from tokparity.inputs.everyday import everyday_texts
from tokparity.reference import Reference
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.properties import scripts_of

_PLAIN_LENGTH = 4
_LONGEST = 16


def _oddness(word: str) -> tuple[bool, int, int]:
    """The sort key that puts plain words first: lower case, about four letters, and few bytes."""
    letters = sum(charclass.category(char)[0] == "L" for char in word)
    return word != word.lower(), abs(letters - _PLAIN_LENGTH), len(word.encode())


@cache
def _words_by_script() -> dict[str, list[str]]:
    """Group the sample's words by script, the plainest first."""
    text = " ".join(text for text, _ in everyday_texts(()))
    gaps = {ord(char): " " for char in set(text) if charclass.category(char)[0] not in "LM"}
    runs = dict.fromkeys(run for run in text.translate(gaps).split() if len(run) <= _LONGEST)
    words = sorted((run for run in runs if charclass.category(run[0])[0] == "L"), key=_oddness)
    grouped: dict[str, list[str]] = {}
    for word, script in zip(words, scripts_of(words), strict=True):
        grouped.setdefault(script, []).append(word)
    return grouped


def everyday_word(having: Twin, sound: Twin, runtime: Twin) -> str | None:
    """Return a word on which the twin `having` a deviation differs from `sound` and agrees with `runtime`, or None.

    A Latin word is preferred, and then one of the script with the most such words. If no word shows it alone,
    one with a space before it is tried.
    """

    def differs(text: str) -> bool:
        return bool(having.answer(Case("encode", text)) != sound.answer(Case("encode", text)))

    def shows_it(word: str) -> bool:
        return differs(word) and runtime.gives(Case("encode", word), having.answer(Case("encode", word)))

    touched = {script: words for script, words in _words_by_script().items() if differs(" ".join(words))}
    for space in ("", " "):
        spaced = {script: [space + word for word in words] for script, words in touched.items()}
        if latin := next(filter(shows_it, spaced.get("Latin", ())), None):
            return latin
        if worst := max((list(filter(shows_it, words)) for words in spaced.values()), key=len, default=[]):
            return worst[0]
    return None


def everyday_difference(
    deviation: Deviation, found: Sequence[Deviation], twins: Twins, reference: Reference, runtimes: Runtimes
) -> Difference | None:
    """Return the difference that a deviation makes on an everyday word, or None. `found` are the run's deviations.

    The twins only choose the word. Both answers come from asking the reference and the runtime.
    """
    having = twins.twin([deviation])
    word = everyday_word(having, twins.sound, twins.twin((*found, deviation)))
    if word is None:
        return None
    case = Case("encode", word)
    if not runtimes.under_test.allows(case.options):
        return None
    (answer,) = runtimes.ask([case])
    return differences_in(reference, [(case, answer)]).get(case) if having.gives(case, answer) else None
