"""Group the inputs that kill the runtime, by the shortest that does.

A death is a crash or a timeout. A core is a shrunk input that causes one, with that answer.
"""

import time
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

_LONG_INPUT = 32
"""An input of this length or more is described in a signature, and not quoted."""
_HANG_SECONDS = 300
"""A run may spend so long on shrinking timeouts, since each try that hangs takes the whole of `--timeout`."""
_CLASSES = {"M": "mark", "Z": "space", "S": "symbol", "P": "punctuation", "N": "digit", "L": "letter"}


def _gist(case: Case) -> Any:
    """Return the text or ids by which crashing inputs are told apart."""
    return ASKING[case.operation].gist(case)


def _trigger(given: Any) -> str:
    """Describe a crashing input for its signature: itself if short, else "long" and a text's main character class."""
    if not isinstance(given, str):
        return "long" if len(given) >= _LONG_INPUT else str(list(given))
    if len(given) < _LONG_INPUT:
        return given
    char = Counter(given).most_common(1)[0][0]
    category = "Z" if char in "\t\n\r" else charclass.category(char)
    return "long " + ("unassigned" if category == "Cn" else _CLASSES.get(category[0], "control"))


def _explains(core: Seen, death: Seen) -> bool:
    """Tell whether the crash `death` is of the same sort as the shrunk crash `core`, and contains its input."""

    def manner(seen: Seen) -> tuple[object, ...]:
        return seen.case.operation, seen.case.options.parse_special, seen.answer.kind, seen.answer.signal

    return manner(core) == manner(death) and contains(_gist(death.case), _gist(core.case))


class Crashes:
    """The shrunk inputs that kill the runtime. They are remembered, because each try that kills costs a restart."""

    def __init__(self, runtimes: Runtimes, ours_runs: bool) -> None:
        """`ours_runs` says whether the built-in tokenizer can run this model, which decides the blame."""
        self._runtimes = runtimes
        self._evidence = Evidence(
            on_file=Gives.RIGHT if ours_runs else Gives.NOTHING, reads_model=reads_model(runtimes.spec)
        )
        self.cores: list[tuple[Seen, Signature]] = []
        self._seconds_left: float = _HANG_SECONDS

    def tag_of(self, death: Seen) -> Signature:
        """Return the signature of a crash or timeout. Its input is shrunk unless a known one explains it.

        The blame is "implementation" if the built-in tokenizer runs this model or the runtime reads no GGUF, and else
        "unknown". A crash that does not repeat is "unknown" too, and marked `varies`. A timeout that there is no time
        left to shrink is `unclassified`, so that no baseline excuses it.
        """
        if known := next((tag for core, tag in self.cores if _explains(core, death)), None):
            return known
        answers = {}
        is_timeout = death.answer.kind == "timeout"
        is_cut_short = False

        def kills(case: Case) -> bool:
            nonlocal is_cut_short
            if is_timeout and self._seconds_left <= 0:
                is_cut_short = True
                return False
            start = time.monotonic()
            (answers[case],) = self._runtimes.ask([case])
            if is_timeout:
                self._seconds_left -= time.monotonic() - start
            return is_death(answers[case]) and answers[case].kind == death.answer.kind

        case = shrink(death.case, kills, ASKING[death.case.operation].crash_passes)
        common = Signature(check=death.answer.kind, operation=case.operation)
        repeats = case != death.case or kills(case)
        if is_cut_short:
            return replace(common, blame=blame(Evidence()), unclassified=True)
        if not repeats:
            return replace(common, blame=blame(Evidence()), varies=True)  # No experiment can be run on it.
        tag = replace(
            common, blame=blame(self._evidence), signal=answers[case].signal or "", input=_trigger(_gist(case))
        )
        self.cores.append((Seen(case, answers[case]), tag))
        return tag
