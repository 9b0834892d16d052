"""Take one file in one runtime through the stages that ask tokenizers: observe, diagnose, and try remedies."""

from collections.abc import Iterator
from dataclasses import replace

from tokparity.checks.coverage import Coverage, Pairing, State
from tokparity.core.cases import Shard
from tokparity.core.errors import CancelledError, TokparityError
from tokparity.decide.baseline import Baseline
from tokparity.decide.upgrades import WITNESSES
from tokparity.diagnose.cause import Cause, Diagnosis, FileFault, Former
from tokparity.diagnose.diagnosis import as_in_the_first_release, diagnose, needed_no_witness
from tokparity.diagnose.inquiry import Inquiry
from tokparity.diagnose.relative import as_a_relative
from tokparity.diagnose.signature import Prior
from tokparity.diagnose.suspects import Suspects
from tokparity.diagnose.witness import grave_checks
from tokparity.harm.measuring import with_harm
from tokparity.harm.model import RealModel
from tokparity.repair.advice import advised
from tokparity.repair.remedies import Remedies, wants_a_remedy
from tokparity.run.bench import Bench
from tokparity.run.observe import observe
from tokparity.run.plan import everyday_shards
from tokparity.runtimes.llama_builds import make_runnable
from tokparity.runtimes.spec import reads_model


def examine(bench: Bench, pairing: Pairing, baseline: Baseline) -> tuple[Coverage, Diagnosis]:
    """Find all that `decide` needs. The baseline only gives things to try, and excuses nothing here."""
    coverage, diagnosis = _diagnosed(bench, pairing, baseline)
    if coverage.error or diagnosis.error:
        return coverage, diagnosis
    try:
        if bench.options.advise:
            diagnosis = _remedied(bench, coverage, diagnosis, baseline.prior(coverage.ran))
        if not reads_model(pairing.impl):  # What earlier releases saw otherwise lay in files.
            diagnosis = replace(diagnosis, former=_former(bench, coverage, diagnosis, baseline))
        return _harmed(bench, coverage) if bench.options.harm else coverage, diagnosis
    except TokparityError as error:
        return coverage, replace(diagnosis, error=error)
    except KeyboardInterrupt:
        return coverage, replace(diagnosis, error=CancelledError())


def _diagnosed(bench: Bench, pairing: Pairing, baseline: Baseline) -> tuple[Coverage, Diagnosis]:
    subject, vocab, options, runtimes = bench.subject, bench.gguf.vocab, bench.options, bench.runtimes
    coverage, stored, refusal = observe(bench, pairing)
    prior = baseline.prior(coverage.ran)

    def testified(diagnosis: Diagnosis) -> Diagnosis:
        if not pairing.is_guessed:
            return diagnosis
        return as_a_relative(diagnosis, subject.reference.facts, subject.vocab_if_convertible(), vocab)

    if not (refusal or stored or bench.recording.differences.total() or prior.examples):
        return coverage, testified(Diagnosis())

    ours = subject.vocab_if_convertible()
    if reads_model(runtimes.spec):
        suspects = Suspects(ours, ours or vocab, (), patterns_ran=True, reads_model=True)
    else:
        suspects = Suspects(ours, vocab, subject.settled_keys(vocab), runtimes.spec == "builtin")
    reference, recording, limit = subject.reference, bench.recording, options.max_errors
    inquiry = Inquiry(reference, suspects, runtimes, recording, lambda: bench.workers, prior, bench.progress, limit)
    grave = grave_checks(reference, vocab)
    unshown = [name for name in grave if name in coverage.checks and coverage.checks[name].state is not State.DONE]

    def everyday() -> Iterator[Shard]:
        return everyday_shards(reference, bench.material, options, grave, unshown)

    searching = options.diagnose and not coverage.error
    return coverage, testified(diagnose(inquiry, stored, refusal, everyday if searching else None))


def _remedied(bench: Bench, coverage: Coverage, diagnosis: Diagnosis, prior: Prior) -> Diagnosis:
    """Try a repair of the file's new faults, and what else may cure each new cause that is grave."""
    new = [cause for cause in diagnosis.causes if cause.signature.identity() not in prior.identities]
    tried: list[Cause] = []
    if faults := [cause for cause in new if isinstance(cause, FileFault)]:
        tried += advised(faults, bench.subject, bench.gguf, bench.runtimes, bench.material, bench.progress)
    if others := [cause for cause in new if wants_a_remedy(cause, coverage.pairing)]:
        bench.progress("trying remedies", 1.0)
        remedies = Remedies(
            bench.subject, bench.gguf.vocab, bench.runtimes, coverage.pairing, bench.recording.own_right
        )
        tried += [replace(cause, remedies=remedies.for_cause(cause)) for cause in others]
    by_cause = {(cause.signature, cause.reach.tags): cause for cause in tried}
    return replace(diagnosis, causes=[by_cause.get((one.signature, one.reach.tags), one) for one in diagnosis.causes])


def _former(bench: Bench, coverage: Coverage, diagnosis: Diagnosis, baseline: Baseline) -> Former:
    """Find how the release that accepted the baseline would have seen the file."""
    subject, vocab, former = bench.subject, bench.gguf.vocab, Former()
    examples = [*baseline.prior(coverage.ran).examples, *(cause.difference for cause in diagnosis.causes)]
    if baseline.revision == 1 and examples:
        former = as_in_the_first_release(subject, vocab, bench.runtimes, examples)
    if baseline.revision < WITNESSES and baseline.entries and examples:
        was_misjudged = coverage.pairing.is_guessed or needed_no_witness(subject.reference, vocab)
        return replace(former, blamed_unlikeness=was_misjudged)
    return former


def _harmed(bench: Bench, coverage: Coverage) -> Coverage:
    runtimes, specimens = bench.runtimes, bench.recording.damage.specimens
    if specimens:
        make_runnable(runtimes.runtime, bench.say)
    model = RealModel(runtimes.runtime, bench.gguf, runtimes.limits, bench.progress)
    return with_harm(coverage, specimens, bench.subject.reference, bench.gguf, runtimes, model)
