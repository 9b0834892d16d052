"""Give each cause the advisory that it matches, and report the causes of one advisory as one finding."""

from collections.abc import Sequence
from dataclasses import replace

from tokparity.diagnose.advisories import Advisory
from tokparity.diagnose.cause import Cause, Crash, Deviates
from tokparity.runtimes.llama_builds import age_of


def with_advisories(causes: Sequence[Cause], advisories: Sequence[Advisory], version: str) -> list[Cause]:
    """Return the causes with their advisories. `version` is what the runtime under test says of itself."""
    named = []
    for cause in causes:
        if advisory := next((one for one in advisories if _is_a_case_of(cause, one)), None):
            named.append(replace(cause, advisory=advisory.for_a_report(), upgrade=_upgrade(advisory, version)))
        else:
            named.append(cause)
    return [_under_its_root(cause, named) for cause in named]


def _is_a_case_of(cause: Cause, advisory: Advisory) -> bool:
    if isinstance(cause, Crash):
        return advisory.describes(cause.signature.to_plain())
    if isinstance(cause, Deviates) and cause.deviation and not cause.overreaches and cause.origin is None:
        return advisory.describes(cause.deviation, cause.reach.tokens)
    return False


def _upgrade(advisory: Advisory, version: str) -> str:
    """Say what an upgrade does for the user, or return "" if no build is known to be right."""
    fixed_in = advisory.fixed_in
    if not fixed_in:
        return ""
    # An age starts with its number of parts, which tells build numbers such as 9222 from versions such as v0.9.0.
    running = age_of(version)
    fixed = age_of(fixed_in)
    if running[0] == fixed[0] and running >= fixed:
        return f"This was right in {fixed_in}, so it has come back: please report that."
    if running[0] == fixed[0] or (0,) < running <= age_of(advisory.seen_in[-1]):
        return f"Fixed in {fixed_in}: upgrade."
    return f"Fixed in {fixed_in}: upgrade, if your build is older."


def _under_its_root(cause: Cause, causes: Sequence[Cause]) -> Cause:
    """Make a cause part of the gravest that has its advisory and its blame."""
    alike = [one for one in causes if one.advisory == cause.advisory and one.blame == cause.blame]
    if cause.advisory is None or len(alike) < 2:
        return cause
    root = min(alike, key=lambda one: (not one.is_high, one.part_of is not None, not _has_parts(one, causes)))
    return replace(cause, part_of=None if cause is root else root.signature)


def _has_parts(cause: Cause, causes: Sequence[Cause]) -> bool:
    return any(one.part_of == cause.signature for one in causes)
