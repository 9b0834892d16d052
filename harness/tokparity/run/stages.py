"""Take one file in one runtime through the stages that ask tokenizers: observe, diagnose, and try a repair."""

from collections.abc import Iterator
from dataclasses import replace

from tokparity.checks.coverage import Coverage, Pairing, State
from tokparity.core.cases import Shard
from tokparity.core.errors import CancelledError, TokparityError
from tokparity.decide.baseline import Baseline
from tokparity.decide.upgrades import WITNESSES
from tokparity.diagnose.cause import Diagnosis, FileFault
from tokparity.diagnose.diagnosis import as_in_the_first_release, diagnose, needed_no_witness
from tokparity.diagnose.inquiry import Inquiry
from tokparity.diagnose.relative import as_a_relative
from tokparity.diagnose.suspects import Suspects
from tokparity.diagnose.witness import grave_checks
from tokparity.repair.advice import advised
from tokparity.run.bench import Bench
from tokparity.run.observe import observe
from tokparity.run.plan import everyday_shards


def examine(bench: Bench, pairing: Pairing, baseline: Baseline) -> tuple[Coverage, Diagnosis]:
    """Find all that `decide` needs. The baseline only gives things to try, and excuses nothing here."""
    subject, vocab, options, runtimes = bench.subject, bench.gguf.vocab, bench.options, bench.runtimes
    coverage, stored, refusal = observe(bench, pairing)
    prior = baseline.prior(coverage.ran)

    def testified(diagnosis: Diagnosis) -> Diagnosis:
        if not pairing.is_guessed:
            return diagnosis
        return as_a_relative(diagnosis, subject.reference.facts, subject.vocab_if_convertible(), vocab)

    if not (refusal or stored or bench.recording.differences.total() or prior.examples):
        return coverage, testified(Diagnosis())

    suspects = Suspects(subject.vocab_if_convertible(), vocab, subject.settled_keys(vocab), runtimes.spec == "builtin")
    reference, recording, limit = subject.reference, bench.recording, options.max_errors
    inquiry = Inquiry(reference, suspects, runtimes, recording, lambda: bench.workers, prior, bench.progress, limit)
    grave = grave_checks(reference, vocab)
    unshown = [name for name in grave if name in coverage.checks and coverage.checks[name].state is not State.DONE]

    def everyday() -> Iterator[Shard]:
        return everyday_shards(reference, bench.material, options, grave, unshown)

    searching = options.diagnose and not coverage.error
    diagnosis = testified(diagnose(inquiry, stored, refusal, everyday if searching else None))
    if coverage.error or diagnosis.error:
        return coverage, diagnosis
    try:
        if baseline.revision == 1:
            examples = [*prior.examples, *(cause.difference for cause in diagnosis.causes)]
            diagnosis = replace(diagnosis, former=as_in_the_first_release(subject, vocab, runtimes, examples))
        if (
            baseline.revision < WITNESSES
            and baseline.entries
            and (pairing.is_guessed or needed_no_witness(reference, vocab))
        ):
            diagnosis = replace(diagnosis, former=replace(diagnosis.former, blamed_unlikeness=True))
        new = (cause for cause in diagnosis.causes if cause.signature.identity() not in prior.identities)
        if options.advise and (faults := [cause for cause in new if isinstance(cause, FileFault)]):
            repaired = advised(faults, subject, bench.gguf, runtimes, bench.material, bench.progress)
            tried = {fault.signature: fault for fault in repaired}
            diagnosis = replace(diagnosis, causes=[tried.get(cause.signature, cause) for cause in diagnosis.causes])
    except TokparityError as error:
        return coverage, replace(diagnosis, error=error)
    except KeyboardInterrupt:
        return coverage, replace(diagnosis, error=CancelledError())
    return coverage, diagnosis
