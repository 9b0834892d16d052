"""`decide`: from what was compared and what was found, to a run's status and verdict."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from tokparity.checks.coverage import Coverage, Covered, State
from tokparity.checks.registry import check_named
from tokparity.decide.baseline import Baseline
from tokparity.decide.excuses import Excuse, excuse
from tokparity.decide.exit import status_of
from tokparity.decide.outcome import Judged, Outcome, Policy
from tokparity.decide.remedies import NAME_THE_MODEL, advice_on, remedy
from tokparity.decide.severity import order, rank, severity
from tokparity.decide.verdict import action_for, state_of, why_the_model_cannot_tell
from tokparity.diagnose.cause import Cause, Diagnosis

_UNASKED_AT_MOST = 0.1
_HOLD_FOR_ANY_MODEL = ("file", "implementation")
"""A failure with one of these blames stands even if the model was only guessed."""


def decide(coverage: Coverage, diagnosis: Diagnosis, baseline: Baseline, policy: Policy) -> Outcome:
    """Return a run's outcome: each cause's severity and whether it is known, the status and the verdict. No I/O."""
    stopped = coverage.error or diagnosis.error
    excuses = excuse(coverage, diagnosis, baseline)
    pairs = zip(diagnosis.causes, excuses.of_causes, strict=True)
    judged = _with_parts_joined([_judged(cause, its_excuse, coverage, policy) for cause, its_excuse in pairs])
    judged.sort(key=lambda one: order(one.cause, one.severity, coverage))
    # These are the baseline's entries that no longer occur.
    fixed = [] if stopped else excuses.fixed
    failing = [one.cause for one in judged if one.fails]

    # A refused file is a difference, and not work undone; unless excusing it would pass checks that never ran.
    is_refused = any(cause.difference.is_refusal for cause in failing)
    undone = {} if stopped or is_refused else _undone(coverage, policy)
    if undone:
        error = f"{'; '.join(undone.values())}. {_way_out(coverage, undone, policy)}".rstrip()
    else:
        error = str(stopped or "") or _why_no_verdict(coverage, diagnosis, failing)

    warnings = list(excuses.warnings)
    has_encoded = any(row.by == "script" for row in coverage.impact)
    if policy.severity != "low" and judged and not has_encoded and not stopped:
        warnings.append("no everyday text was encoded, so a finding may matter more than its severity says")
    status = status_of(error, failing or (policy.fixed_fails and fixed))
    outcome = Outcome(
        status=status,
        error=error or None,
        judged=judged,
        fixed=fixed,
        undone=undone,
        warnings=warnings,
        undetermined=diagnosis.undetermined,
    )
    return replace(
        outcome,
        state=state_of(coverage, outcome),
        headline=state_of(coverage, outcome, in_full=False),
        action=action_for(coverage, outcome),
    )


def _judged(cause: Cause, its_excuse: Excuse, coverage: Coverage, policy: Policy) -> Judged:
    """Return a cause with its severity, its advice, and whether it is known and fails the run.

    `its_excuse` is what the baseline says of the cause. `cause.origin` is the rule finding behind it, if any.
    """
    level = severity(cause, coverage)
    fails = not its_excuse.known and policy.gates(cause.blame, level, has_file=not coverage.pairing.is_converted)
    if policy.is_a_repair and cause.origin and cause.origin.rule.spoils_the_reference and cause.blame == "model":
        fails = False  # The copy is right to differ from such a model.
    best = remedy(cause, coverage.pairing, has_other_advice=bool(cause.advice), in_full=False)
    return Judged(
        cause=cause,
        severity=level,
        known=its_excuse.known,
        fails=fails,
        replaces=its_excuse.replaces,
        advice=advice_on(cause, its_excuse, coverage, level),
        remedy=str(best) or cause.advice,
    )


def _with_parts_joined(judged: Sequence[Judged]) -> list[Judged]:
    """Return the causes with each part nested under its whole, unless only one of the two is known."""

    def is_part(part: Judged, whole: Judged) -> bool:
        return part.cause.part_of == whole.cause.signature and part.known == whole.known

    joined = []
    for one in judged:
        if not any(is_part(one, other) for other in judged):
            parts = [other for other in judged if is_part(other, one)]
            level = min((some.severity for some in (one, *parts)), key=rank)
            fails = one.fails or any(part.fails and part.cause.blame == one.cause.blame for part in parts)
            joined.append(replace(one, severity=level, fails=fails, parts=parts))
    return joined


def _undone(coverage: Coverage, policy: Policy) -> dict[str, str]:
    """Return {check: reason} for the checks that did too little for the run to pass."""
    reasons = {name: why_undone(name, covered, policy) for name, covered in coverage.checks.items()}
    return {name: reason for name, reason in reasons.items() if reason}


def why_undone(name: str, covered: Covered, policy: Policy) -> str | None:
    """Say why a check keeps its run from passing, if it does. docs/verdict.md has the same rules."""
    if covered.own_unasked:
        return f"not every input of yours was compared: {covered.reason}"
    if covered.ran and covered.unlisted > _UNASKED_AT_MOST * (covered.asked + covered.unlisted):
        return f"over a tenth of the {name} check did not run: {covered.reason}"
    is_optional = check_named(name).is_optional or covered.is_optional or covered.state is State.NO_USE
    is_required = policy.checks_named or not is_optional
    if not covered.ran and (is_required or covered.state is State.BROKE):
        return f"the {name} check did not run: {covered.reason}"
    return None


def _why_no_verdict(coverage: Coverage, diagnosis: Diagnosis, failing: Sequence[Cause]) -> str:
    """Say why a model that may not be the file's own gives no verdict, or return an empty text."""
    pairing = coverage.pairing
    if pairing.is_fine_tune:
        return f"{why_the_model_cannot_tell(pairing, diagnosis.undetermined)} {NAME_THE_MODEL}"
    if any(cause.blame in _HOLD_FOR_ANY_MODEL for cause in failing):
        return ""
    if diagnosis.undetermined:
        return f"{why_the_model_cannot_tell(pairing, diagnosis.undetermined)} {NAME_THE_MODEL}"
    if pairing.is_unnamed:
        return f"{pairing.model} was only guessed from the file's vocabulary or name. {NAME_THE_MODEL}"
    return ""


def _way_out(coverage: Coverage, undone: Collection[str], policy: Policy) -> str:
    """Return a sentence on how to avoid the error about the incomplete checks in `undone`."""
    if any(coverage.checks[name].own_unasked for name in undone):
        return "Correct those inputs or leave them out, or choose another --impl."
    rest = [name for name in coverage.ran if name not in undone]
    if not policy.checks_named and not all(check_named(name).is_optional for name in undone):
        rest = [name for name in rest if not check_named(name).is_optional]
    if rest:
        return f"--checks {','.join(rest)} leaves it out."
    if all(coverage.checks[name].names_the_way_out for name in undone):
        return ""
    return "Choose other --checks, or give it input."
