"""What a run is asked to let pass, and what is decided of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tokparity.core.differences import BLAMES, SEVERITIES
from tokparity.decide.baseline import Entry
from tokparity.diagnose.cause import Cause
from tokparity.diagnose.signature import Signature


def rank(severity: str | None) -> int:
    """Order severities with the gravest first. A stored finding that was never weighed counts as the gravest."""
    return SEVERITIES.index(severity) if severity in SEVERITIES else 0


@dataclass(frozen=True)
class Policy:
    """The user's gate: `--fail-on`, `--severity`, and whether `--checks` names the checks."""

    fail_on: Collection[str] = BLAMES
    severity: str = "low"
    checks_named: bool = False
    fixed_fails: bool = True
    """A known difference that no longer occurs fails the run."""

    def gates(self, blame: str, severity: str | None) -> bool:
        return blame in (*self.fail_on, "unknown") and rank(severity) <= rank(self.severity)


@dataclass(frozen=True)
class Judged:
    """A cause, with what was decided of it."""

    cause: Cause
    severity: str
    known: bool
    newer: bool
    fails: bool
    replaces: Sequence[Signature]
    advice: str


class Fixed(NamedTuple):
    """A known difference that no longer occurs. It is `newer` if only an upgrade of tokparity ended it."""

    entry: Entry
    newer: bool


@dataclass(frozen=True)
class Outcome:
    """All that is decided of one run. The report is written from this."""

    status: str
    error: str | None
    judged: Sequence[Judged] = ()
    fixed: Sequence[Fixed] = ()
    undone: Mapping[str, str] = field(default_factory=dict)
    """These checks keep the run from passing, each for the reason given."""
    warnings: Sequence[str] = ()
    untold: Sequence[str] = ()
    """Whether these keys are right cannot be told from a model that was only guessed."""
    verdict: str = ""
    action: str = ""
