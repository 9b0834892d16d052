"""The words of a verdict and a remedy for a library, whose user has no GGUF."""

import re
from collections.abc import Sequence

from tokparity.checks.coverage import Pairing
from tokparity.core.notation import counted
from tokparity.decide.outcome import Judged
from tokparity.diagnose.cause import Cause
from tokparity.reference.views import REPAIRED_SPLIT
from tokparity.runtimes.spec import called

_MAX_CAUSE = 160


def of_a_library(spec: str, judged: Sequence[Judged]) -> str:
    """Start a verdict with the gravest cause. Where there is none, it claims no more than the checks that ran."""
    if not judged:
        return "No difference was found"
    first = re.split(r"\. (?=[A-Z])", judged[0].cause.sentence)[0]
    if len(first) > _MAX_CAUSE or not first.startswith(called(spec)):
        return (
            f"{called(spec).capitalize()} differs from the model's own tokenizer, for {counted(len(judged), 'cause')}"
        )
    more = f" (and {counted(len(judged) - 1, 'more cause')})" if len(judged) > 1 else ""
    return f"{first[0].upper()}{first[1:]}{more}"


def remedy_for_a_library(cause: Cause, pairing: Pairing) -> str:
    if cause.blame == "implementation":
        return "--report bug.md writes a bug report for each cause."
    if cause.blame != "reference":
        return "What brings this about could not be told, so run the check again."
    if (view := cause.signature.view) in ("", REPAIRED_SPLIT):
        return "Ask the model's makers which ids it was trained on."
    return f"If `{view}` is the view that it should follow, check with --reference {view}."
