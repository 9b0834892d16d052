"""`decide`, with the rules for severity and for work that was not done."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from tokparity.checks.coverage import Coverage, Covered, State
from tokparity.checks.registry import check_named
from tokparity.core.differences import DEATHS
from tokparity.core.notation import counted
from tokparity.decide.baseline import Baseline
from tokparity.decide.excuses import Excuse, excuse
from tokparity.decide.exit import status_of
from tokparity.decide.outcome import Fixed, Judged, Outcome, Policy, rank
from tokparity.decide.remedies import NAME_THE_MODEL, advice_on
from tokparity.decide.upgrades import has_ended_here, is_newer, upgrade_warnings
from tokparity.decide.verdict import action_for, state_of, untold_in_words
from tokparity.diagnose.cause import Cause, Diagnosis, FileFault
from tokparity.vocab import keys

_UNASKED_AT_MOST = 0.1
_SHOWN = ("file", "implementation")


def severity(cause: Cause, coverage: Coverage) -> str:
    """Say how much a cause matters. docs/verdict.md has the same table."""
    if cause.is_grave or _is_unweighed(cause, coverage):
        return "high"
    if _is_moot(cause, coverage):
        return "low"
    kills = any(key.kind in DEATHS for key in cause.reach.rows)
    # An answer that does not repeat may strike any text next time.
    if cause.reach.weighed_in or cause.blame == "file" or kills or cause.signature.varies:
        return "medium"
    return min((check_named(name).least for name in cause.reach.checks), key=rank)


def _is_moot(cause: Cause, coverage: Coverage) -> bool:
    """Tell whether a cause touches only decoding, in a model of which nothing is ever decoded."""
    only_decodes = isinstance(cause, FileFault) and list(cause.keys) == [keys.CLEAN_SPACES]
    of_output = cause.blame != "file" and all(check_named(name).is_of_output for name in cause.reach.checks)
    return not coverage.pairing.decodes and (only_decodes or of_output)


def _is_unweighed(cause: Cause, coverage: Coverage) -> bool:
    """Tell whether neither the built-in tokenizer nor the runtime could show all that a fault of the file does."""
    unasked = (name for name, one in coverage.checks.items() if one.state in (State.CANNOT_ASK, State.IN_PART))
    return isinstance(cause, FileFault) and not cause.is_weighed and any(check_named(c).is_grave for c in unasked)


def why_undone(name: str, covered: Covered, policy: Policy) -> str | None:
    """Say why a check keeps its run from passing, if it does. docs/checking.md has the same table."""
    if covered.own_unasked:
        return (
            f"the {name} check could not be run on {counted(covered.own_unasked, 'input')} of yours: {covered.reason}"
        )
    if covered.ran and covered.unlisted > _UNASKED_AT_MOST * (covered.asked + covered.unlisted):
        return f"over a tenth of the {name} check did not run: {covered.reason}"
    is_required = policy.checks_named or not (check_named(name).is_optional or covered.state is State.NO_USE)
    if not covered.ran and (is_required or covered.state is State.BROKE):
        return f"the {name} check did not run: {covered.reason}"
    return None


def decide(coverage: Coverage, diagnosis: Diagnosis, baseline: Baseline, policy: Policy) -> Outcome:
    """Weigh and excuse a run's causes, and settle its status and its verdict. It asks nothing and changes nothing."""
    stopped, former = coverage.error or diagnosis.error, diagnosis.former
    excuses = excuse(coverage, diagnosis, baseline)

    def judged_as(cause: Cause, its: Excuse) -> Judged:
        level = severity(cause, coverage)
        newer = not (its.known or stopped) and is_newer(cause, baseline.revision, former, bool(its.replaces))
        fails = not (its.known or newer) and policy.gates(cause.blame, level)
        advice = advice_on(cause, its, coverage, _is_unweighed(cause, coverage) and not cause.is_grave)
        return Judged(cause, level, its.known, newer, fails, its.replaces, advice)

    judged = sorted(map(judged_as, diagnosis.causes, excuses.of_causes), key=partial(_order, coverage))
    fixed = [Fixed(one, has_ended_here(one.signature, one.example, former)) for one in excuses.fixed if not stopped]
    failing = [one.cause for one in judged if one.fails]
    # A refused file is a difference, and not work undone; unless excusing it would pass checks that never ran.
    asked = {} if stopped or any(cause.difference.is_refusal for cause in failing) else coverage.checks
    undone = {name: why for name, covered in asked.items() if (why := why_undone(name, covered, policy))}
    error = f"{'; '.join(undone.values())}. {_way_out(coverage, undone, policy)}" if undone else str(stopped or "")
    # With a guessed model, a fault that was shown fails the run. Else what cannot be told leaves no verdict.
    if diagnosis.untold and not error and all(cause.blame not in _SHOWN for cause in failing):
        error = f"{untold_in_words(coverage, diagnosis.untold)} {NAME_THE_MODEL}"
    if coverage.pairing.is_unnamed and not error and all(cause.blame not in _SHOWN for cause in failing):
        error = f"{coverage.pairing.model} was only guessed from the file's vocabulary or name. {NAME_THE_MODEL}"
    status = status_of(error, failing or (policy.fixed_fails and any(not one.newer for one in fixed)))

    warnings = [*excuses.warnings, *upgrade_warnings(sum(j.newer for j in judged), sum(f.newer for f in fixed))]
    if policy.severity != "low" and judged and not any(row.by == "script" for row in coverage.impact) and not stopped:
        warnings.append("no everyday text was encoded, so a finding may matter more than its severity says")
    outcome = Outcome(status, error or None, judged, fixed, undone, warnings, diagnosis.untold)
    action = NAME_THE_MODEL if outcome.untold else "" if error else action_for(coverage, outcome)
    return replace(outcome, verdict=f"{state_of(coverage, outcome)} {action}".strip(), action=action)


def _order(coverage: Coverage, judged: Judged) -> tuple[int, ...]:
    """Sort by severity, then by reach. The file's faults lead their level, because the user can mend them."""
    reach = judged.cause.reach
    own, sample = reach.texts(lambda origin: origin.own), reach.texts(lambda origin: origin.sample)
    return (
        rank(judged.severity),
        _is_moot(judged.cause, coverage),
        judged.cause.blame != "file",
        -own,
        -sample,
        -reach.count(),
    )


def _way_out(coverage: Coverage, undone: Collection[str], policy: Policy) -> str:
    rest = [name for name in coverage.ran if name not in undone]
    if any(coverage.checks[name].own_unasked for name in undone):
        return "Choose another --impl, or leave those inputs out."
    if not policy.checks_named and not all(check_named(name).is_optional for name in undone):
        rest = [name for name in rest if not check_named(name).is_optional]
    return f"--checks {','.join(rest)} leaves it out." if rest else "Choose other --checks, or give it input."
