"""Group the inputs that kill the runtime, by the shortest that does."""

from collections import Counter
from dataclasses import replace
from typing import Any

from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import ASKING
from tokparity.core.cases import Case, Seen, contains, is_death
from tokparity.core.shrinker import shrink
from tokparity.diagnose.blame import Evidence, Gives, blame
from tokparity.diagnose.signature import Signature
from tokparity.runtimes.spec import reads_model
from tokparity.tokenizer.builtin import charclass

_SPELLED_OUT = 32
_CLASSES = {"M": "mark", "Z": "space", "S": "symbol", "P": "punctuation", "N": "digit", "L": "letter"}


def _gist(case: Case) -> Any:
    return ASKING[case.operation].gist(case)


def _trigger(given: Any) -> str:
    """Describe a killing input in the words that known-difference files hold."""
    if not isinstance(given, str):
        return "long" if len(given) >= _SPELLED_OUT else str(list(given))
    if len(given) < _SPELLED_OUT:
        return given
    char = Counter(given).most_common(1)[0][0]
    category = "Z" if char in "\t\n\r" else charclass.category(char)
    return "long " + ("unassigned" if category == "Cn" else _CLASSES.get(category[0], "control"))


def _explains(core: Seen, death: Seen) -> bool:
    def manner(seen: Seen) -> tuple[object, ...]:
        return seen.case.operation, seen.case.options.parse_special, seen.answer.kind, seen.answer.signal

    return manner(core) == manner(death) and contains(_gist(death.case), _gist(core.case))


class Crashes:
    """The shrunk inputs that kill the runtime. They are remembered, because each try that kills costs a restart."""

    def __init__(self, runtimes: Runtimes, ours_runs: bool) -> None:
        self._runtimes = runtimes
        self._evidence = Evidence(Gives.RIGHT if ours_runs else Gives.NOTHING, reads_model=reads_model(runtimes.spec))
        self.cores: list[tuple[Seen, Signature]] = []

    def tag_of(self, death: Seen) -> Signature:
        if known := next((tag for core, tag in self.cores if _explains(core, death)), None):
            return known
        answers = {}

        def kills(case: Case) -> bool:
            (answers[case],) = self._runtimes.ask([case])
            return is_death(answers[case]) and answers[case].kind == death.answer.kind

        case = shrink(death.case, kills, ASKING[death.case.operation].crash_passes)
        told = Signature(check=death.answer.kind, operation=case.operation)
        if case == death.case and not kills(case):
            return replace(told, blame=blame(Evidence()), varies=True)  # No experiment can be run on it.
        tag = replace(told, blame=blame(self._evidence), signal=answers[case].signal or "", input=_trigger(_gist(case)))
        self.cores.append((Seen(case, answers[case]), tag))
        return tag
