"""What differences are counted under, and what an earlier run knew of them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokparity.core.answers import Failure
from tokparity.core.cases import Answer, Case, contains
from tokparity.core.differences import Difference
from tokparity.diagnose.twin import Deviation

Signature = tuple[tuple[str, Any], ...]
"""What was observed of differences that no deviation predicts: the sorted items of a finding's `signature`."""

Cause = Deviation | Signature

LONG = 200
"""An input that cannot be shrunk below this is taken to fail for its size."""
MAX_PINS = 2000


def signature(**features: Any) -> Signature:
    return tuple(sorted((name, value) for name, value in features.items() if value not in (None, False, "")))


def features_of(cause: Cause) -> dict[str, Any]:
    return {} if isinstance(cause, Deviation) else dict(cause)


def pin(case: Case, answer: Answer) -> str:
    """Digests of the input and of the answer. The wording of an error is no part of it."""

    def digest(value: object, size: int) -> str:
        return hashlib.blake2b(ascii(value).encode(), digest_size=size).hexdigest()

    return f"{digest((case.given, *case.options), 6)}:{digest(answer.kind if type(answer) is Failure else answer, 4)}"


def shows(given: Any, core: Any) -> bool:
    """Whether an input has what made a shrunk one fail."""
    return len(given) >= len(core) if len(core) >= LONG else contains(given, core)


class Pins(NamedTuple):
    """The accepted differences of a cause that is not explained."""

    answers: Mapping[str, str]
    cores: Sequence[Any]

    def cover(self, case: Case, answer: Answer) -> bool:
        given, _, answered = pin(case, answer).partition(":")
        if given in self.answers:
            return self.answers[given] == answered
        return any(shows(case.given, core) for core in self.cores)


@dataclass(frozen=True)
class Prior:
    """What the known differences bring to a run."""

    examples: Sequence[Difference] = ()
    """They are replayed, whatever the suite holds."""
    deviations: Mapping[Deviation, Difference] = field(default_factory=dict)
    """With their examples. They are tried first, so that a cause keeps its name."""
    pins: Mapping[Signature, Pins] = field(default_factory=dict)
