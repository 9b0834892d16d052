"""The stage that diagnoses: from the answers of a run to its causes."""

from collections.abc import Sequence
from dataclasses import replace

from tokparity.audit.audit import Audit
from tokparity.checks.registry import AT_RUNTIME, ask, case_of
from tokparity.checks.visit import Stored
from tokparity.core.cases import Origin, is_unasked
from tokparity.core.differences import REFUSAL, Difference
from tokparity.core.errors import CancelledError, TokparityError
from tokparity.diagnose.advisories.naming import with_advisories
from tokparity.diagnose.blame import Evidence, blame
from tokparity.diagnose.cached import explained
from tokparity.diagnose.cause import Cause, Diagnosis, FileFault
from tokparity.diagnose.causes import causes_in
from tokparity.diagnose.experiments import Blamed, Trials, plain_view_of
from tokparity.diagnose.explainer import Explainer, Explanation
from tokparity.diagnose.renaming import workaround
from tokparity.diagnose.roots import join_stops, with_witness
from tokparity.diagnose.signature import Signature
from tokparity.diagnose.twin.kinds.characters import Characters
from tokparity.runtimes.spec import is_real, is_slow, short_spec


def diagnose(
    explainer: Explainer, audit: Audit, stored: Sequence[Stored], refusal: Difference | None, searches: bool
) -> Diagnosis:
    """Return the causes of the run's differences, together with the faults that the audit found.

    `stored` are differences in keys or tokens, and `refusal` is the runtime's failure to load the file. If `searches`
    is false, or after an error, the runtime's differences are only counted, so that none is lost.
    """
    trials = Trials(explainer.reference, explainer.key_twins, explainer.runtimes)
    error: TokparityError | None = None
    if searches:
        try:
            explanation = explainer.count_only(stored) if refusal else explained(explainer, stored)
            if refusal:
                _count_refusal(explanation, refusal, trials.of_refusal())
            found = _diagnosis(explanation, trials, audit)
            causes = [_finished(cause, explainer) for cause in found.causes]
            if not refusal:
                causes = with_advisories(causes, explainer.advisories, explainer.runtimes.under_test.greeting.version)
            return replace(found, causes=causes)
        except TokparityError as stopped:
            error = stopped
        except KeyboardInterrupt:
            error = CancelledError()
    explanation = explainer.count_only(stored)
    if refusal:
        _count_refusal(explanation, refusal, Blamed(blame(Evidence())))  # With no evidence, it is "unknown".
    return replace(_diagnosis(explanation, trials, audit), error=error)


def _count_refusal(explanation: Explanation, refusal: Difference, blamed: Blamed) -> None:
    """Add the runtime's refusal to load the file to the explanation's tally, under the given blame."""
    features = (("family", blamed.family),) if blamed.family else ()
    tag = Signature(check=REFUSAL, blame=blamed.blame, key=" ".join(blamed.keys), features=features)
    explanation.tally.add([refusal], [tag], Origin())


def _diagnosis(explanation: Explanation, trials: Trials, audit: Audit) -> Diagnosis:
    """Turn the search's result into a `Diagnosis`, with a blame and a sentence for each cause."""
    spec = trials.runtimes.spec
    notes = []
    if is_slow(spec) and any(isinstance(tag, Characters) for tag in explanation.tally.tags):
        notes.append(f"{short_spec(spec)} was asked about few characters, so a named set of them may be a little off")
    causes = [with_witness(cause, audit) for cause in causes_in(explanation, trials, audit.key_faults)]
    return Diagnosis(join_stops(causes), explanation.replays, explanation.digests, trials.key_twins.theirs, notes=notes)


def _finished(cause: Cause, explainer: Explainer) -> Cause:
    """Return the cause with the details that only advice needs.

    They are whether the runtime ignores a wrong key, whether another `general.name` helps, and which library gives
    the expected value. The last two are skipped for a cause that the baseline knows.
    """
    if isinstance(cause, FileFault):
        return replace(cause, is_ignored=_is_ignored(cause, explainer))
    if cause.signature.identity() in explainer.prior.identities:
        return cause
    if cause.blame in ("format", "implementation"):
        renaming = workaround(cause.difference, explainer.reference, explainer.runtimes)
        cause = replace(cause, advice=f"{cause.advice} {renaming}".strip())
    if cause.blame == "implementation":
        view = plain_view_of(explainer.reference, cause.difference)
        cause = replace(cause, example=cause.example._replace(expected_by=view))
    return cause


def _is_ignored(fault: FileFault, explainer: Explainer) -> bool:
    """Tell whether a real runtime, which showed no effect of a fault, answers its witness the same with our keys.

    The witness is the input on which the audit showed the fault. Return False if the runtime cannot be asked it.
    """
    runtimes = explainer.runtimes
    case = case_of(fault.audited.difference) if fault.audited else None
    if case is None or not is_real(runtimes.spec) or not set(fault.reach.checks).isdisjoint(AT_RUNTIME):
        return False
    if any(effect.is_refusal for effect in fault.effects):
        return False
    on_file = runtimes.other(spec=None, vocab=explainer.key_twins.theirs)  # The runtime under test, on the file.
    if not on_file:
        return False
    if case.operation not in on_file.greeting.answers or not on_file.allows(case.options):
        return False
    with_our_values = explainer.key_twins.mended(fault.keys)
    mended = runtimes.other(spec=None, vocab=with_our_values)
    answers = ask(on_file, [case])
    return mended is not None and not is_unasked(answers[0]) and ask(mended, [case]) == answers
