"""Group the inputs that kill the runtime, by the shortest that does."""

from collections import Counter

from tokparity.builtin import charclass
from tokparity.causes.cause import Signature, signature
from tokparity.observe.runtimes import Runtimes
from tokparity.report.cases import Case, Seen, contains, is_death
from tokparity.shrink.passes import down_the_ladder
from tokparity.shrink.shrinker import shrink

_SPELLED_OUT = 32
_CLASSES = {"M": "mark", "Z": "space", "S": "symbol", "P": "punctuation", "N": "digit", "L": "letter"}


def _trigger(core: Case) -> str:
    """Known-difference files hold these words."""
    if not isinstance(core.given, str):
        return "long" if len(core.given) >= _SPELLED_OUT else str(list(core.given))
    if len(core.given) < _SPELLED_OUT:
        return core.given
    char = Counter(core.given).most_common(1)[0][0]
    category = "Z" if char in "\t\n\r" else charclass.category(char)
    return "long " + ("unassigned" if category == "Cn" else _CLASSES.get(category[0], "control"))


def _explains(core: Seen, death: Seen) -> bool:
    def manner(seen: Seen) -> tuple[object, ...]:
        return seen.case.operation, seen.case.options.parse_special, seen.answer.kind, seen.answer.signal

    return manner(core) == manner(death) and contains(death.case.given, core.case.given)


class Crashes:
    """Remembers its cores, because each try that kills costs a restart."""

    def __init__(self, runtimes: Runtimes, blame: str) -> None:
        self._runtimes, self._blame = runtimes, blame
        self.cores: list[tuple[Seen, Signature]] = []

    def cause_of(self, death: Seen) -> Signature:
        if known := next((cause for core, cause in self.cores if _explains(core, death)), None):
            return known
        answers = {}

        def kills(case: Case) -> bool:
            (answers[case],) = self._runtimes.ask([case])
            return is_death(answers[case]) and answers[case].kind == death.answer.kind

        case = shrink(death.case, kills, [down_the_ladder])
        told = {"check": death.answer.kind, "operation": case.operation}
        if case == death.case and not kills(case):
            return signature(**told, blame="unknown", varies=True)  # No experiment can be run on it.
        cause = signature(**told, blame=self._blame, signal=answers[case].signal, input=_trigger(case))
        self.cores.append((Seen(case, answers[case]), cause))
        return cause
