"""What a run is asked to let pass, and what is decided of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tokparity.core.differences import BLAMES
from tokparity.decide.baseline import Entry
from tokparity.decide.severity import rank
from tokparity.diagnose.cause import Cause
from tokparity.diagnose.signature import Signature


@dataclass(frozen=True)
class Policy:
    """The user's gate: `--fail-on`, `--severity`, and whether `--checks` names the checks."""

    fail_on: Collection[str] = BLAMES
    severity: str = "low"
    checks_named: bool = False
    fixed_fails: bool = True
    """A known difference that no longer occurs fails the run."""
    is_a_repair: bool = False
    """The run is `fix`'s check of its copy."""

    def gates(self, blame: str, severity: str | None, has_file: bool) -> bool:
        """Tell whether a new finding fails. `has_file` is whether there is a GGUF to carry a model's fault."""
        failing = {*self.fail_on, "unknown"}
        if "file" in failing and has_file:
            failing.add("model")
        if "implementation" in failing:
            failing.add("setup")
        return blame in failing and rank(severity) <= rank(self.severity)


class Advice(NamedTuple):
    """What to do, in words that may end in a command."""

    words: str = ""
    command: str = ""

    def __str__(self) -> str:
        return f"{self.words} {self.command}".strip()


@dataclass(frozen=True)
class Judged:
    """A cause, with what was decided of it."""

    cause: Cause
    severity: str
    known: bool
    """Whether the baseline lists the cause and excuses it."""
    fails: bool
    replaces: Sequence[Signature]
    """The signatures of older baseline entries that this cause takes the place of."""
    advice: str
    remedy: str
    """The best thing to do about the cause. `advice` has all that is known."""
    parts: Sequence["Judged"] = ()
    """These have the same root, and are reported under this one."""


@dataclass(frozen=True)
class Outcome:
    """All that is decided of one run. The report is written from this."""

    status: str
    error: str | None
    judged: Sequence[Judged] = ()
    fixed: Sequence[Entry] = ()
    """These known differences no longer occur."""
    undone: Mapping[str, str] = field(default_factory=dict)
    """These checks keep the run from passing, each for the reason given."""
    warnings: Sequence[str] = ()
    undetermined: Sequence[str] = ()
    """Whether these keys are right cannot be told from a model that was only guessed."""
    state: str = ""
    """The verdict's first part: what is right and what is wrong."""
    headline: str = ""
    """A shorter `state`, to stand beside rows that say what is right."""
    action: Advice = field(default_factory=Advice)
    """The verdict's second part: what to do next."""
