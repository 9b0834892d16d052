"""Take one file in one runtime through the stages: audit, observe, diagnose, and try remedies."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

from tokparity.audit import metadata
from tokparity.audit.audit import Audit, audit_file, audit_model
from tokparity.audit.comparison import Comparison
from tokparity.audit.description import Description
from tokparity.checks.chat import Chats
from tokparity.checks.coverage import Coverage, Pairing
from tokparity.checks.encode import Encode
from tokparity.core.cases import Shard
from tokparity.core.chats import Chat, says
from tokparity.core.errors import CancelledError, TokparityError
from tokparity.decide.baseline import Baseline
from tokparity.decide.severity import changes_nothing_seen
from tokparity.diagnose.cause import Cause, Diagnosis, FileFault, RuleFault, SetupFault
from tokparity.diagnose.diagnosis import diagnose
from tokparity.diagnose.explainer import Explainer
from tokparity.diagnose.guessed_model import beside_a_guess
from tokparity.diagnose.key_twins import KeyTwins
from tokparity.diagnose.roots import with_rules
from tokparity.diagnose.signature import Prior
from tokparity.harm.measuring import with_harm
from tokparity.harm.model import RealModel
from tokparity.repair.advice import advised
from tokparity.repair.by_rules import with_rule_repairs
from tokparity.repair.remedies import Remedies, wants_a_remedy
from tokparity.run.context import Context
from tokparity.run.counts import examine_counts
from tokparity.run.observe import Observation, observe
from tokparity.run.own_stage import ChatResults
from tokparity.run.plan import own_shards
from tokparity.run.setup import examine_setup
from tokparity.run.stop_words import with_stop_words
from tokparity.runtimes.client import Client
from tokparity.runtimes.llama_builds import make_runnable
from tokparity.runtimes.spec import reads_model


def examine(
    context: Context, pairing: Pairing, file: Description | None, baseline: Baseline
) -> tuple[Coverage, Diagnosis]:
    """Return what was checked and the causes of what differed. `file` describes the user's GGUF, if there is one. The
    baseline excuses nothing here, and only suggests causes to try.
    """
    audit = cache(partial(_audit, context, file))
    loaded = _load(context, meanwhile=audit)
    chat_results = _compare_chats_separately(context, loaded)
    observed = observe(context, pairing, loaded, audit().metadata, chat_results)
    coverage = replace(observed.coverage, warnings=[*audit().notes, *observed.coverage.warnings])
    prior = baseline.prior(coverage.ran)
    if isinstance(loaded, Client) and context.options.diagnose and not coverage.error:
        _warm_up_servers(context, observed, expects_remedies=not (prior.identities or audit().key_faults))
    diagnosis = _diagnose(context, audit(), observed, prior)
    if pairing.is_guessed:
        ours = context.model.vocab_if_convertible()
        diagnosis = beside_a_guess(diagnosis, context.model.reference.facts, ours, context.gguf.vocab)
    causes = [
        *with_stop_words(context, with_rules(diagnosis.causes, audit())),
        *(chat_results.causes if chat_results else ()),
    ]
    diagnosis = replace(
        diagnosis, causes=causes, chats_had_their_own_stage=bool(chat_results and chat_results.covered.ran)
    )
    if coverage.error or diagnosis.error:
        return coverage, diagnosis
    try:
        if file:
            diagnosis = with_rule_repairs(diagnosis, file, context.model.reference, context.runtimes)
        if context.options.advise:
            diagnosis = _with_remedies(context, observed, diagnosis, prior)
        if context.options.harm:
            coverage = _with_harm(context, coverage, observed)
    except TokparityError as error:
        return coverage, replace(diagnosis, error=error)
    except KeyboardInterrupt:
        return coverage, replace(diagnosis, error=CancelledError())
    return coverage, diagnosis


def _compare_chats_separately(context: Context, loaded: Client | TokparityError) -> ChatResults | None:
    """Compare chats by token counts or by Ollama's prompts. Return None if the ordinary `chat` check is to do it."""
    by_counts = examine_counts(context) if isinstance(loaded, Client) else None
    return by_counts or (examine_setup(context) if context.options.audit else None)


def _audit(context: Context, file: Description | None) -> Audit:
    """Audit the user's GGUF, or else the model. A library gets an empty audit, and with `options.audit` off only the
    `metadata` check's lines are found.
    """
    model = context.model
    vocab = context.gguf.vocab

    def own() -> Iterator[Shard]:
        return own_shards(model.reference, context.options, [Encode.name, Chats.name])

    if reads_model(context.runtimes.spec):
        return Audit(comparison=Comparison(None, vocab, allowed=()))
    if not context.options.audit:
        lines = list(metadata.differences(model.reference.facts, vocab))
        return Audit(comparison=Comparison(model.vocab_if_convertible(), vocab, allowed=()), metadata=lines)
    return audit_file(model, file, own) if file else audit_model(model, context.gguf)


def _load(context: Context, meanwhile: Callable[[], object]) -> Client | TokparityError:
    """Start the runtime under test, calling `meanwhile` while it loads. Return its client, or the error."""
    try:
        return context.runtimes.load(meanwhile=lambda: (meanwhile(), context.model.plain.warnings))
    except TokparityError as error:
        return error


def _warm_up_servers(context: Context, observed: Observation, expects_remedies: bool) -> None:
    """Start the servers that the search and the remedies will ask, while they have other work to do."""
    runtimes = context.runtimes
    pairing = observed.coverage.pairing
    if observed.recording.differs(Chats.name):
        runtimes.warm_up("chat", lambda client: client.chat([Chat([says("user", "a")]).parts]))
    is_high = any(row.differing for row in observed.coverage.impact)
    if is_high and expects_remedies and context.options.advise and not pairing.ranks:
        runtimes.warm_up("length", lambda client: client.length([[0]], as_prompts=pairing.decodes))


def _diagnose(context: Context, audit: Audit, observed: Observation, prior: Prior) -> Diagnosis:
    """Return the causes of the observed differences and key faults, or an empty diagnosis if there is nothing to
    explain.
    """
    model = context.model
    vocab = context.gguf.vocab
    runtimes = context.runtimes
    differs = observed.refusal or observed.stored or observed.recording.differences.total() or audit.key_faults
    if not differs and not prior.examples:
        return Diagnosis()
    ours = model.vocab_if_convertible()
    if reads_model(runtimes.spec):
        key_twins = KeyTwins(ours, ours or vocab, allowed=(), patterns_ran=True, reads_model=True)
    else:
        key_twins = KeyTwins(ours, vocab, model.allowed_keys(vocab), patterns_ran=runtimes.spec == "builtin")
    explainer = Explainer(
        reference=model.reference,
        key_twins=key_twins,
        runtimes=runtimes,
        record=observed.recording,
        workers=lambda: context.workers,
        prior=prior,
        progress=context.progress,
        max_errors=context.options.max_errors,
    )
    searches = context.options.diagnose and not observed.coverage.error
    return diagnose(explainer, audit, observed.stored, observed.refusal, searches)


def _with_remedies(context: Context, observed: Observation, diagnosis: Diagnosis, prior: Prior) -> Diagnosis:
    """Return the diagnosis with tried repairs and remedies attached to the causes that the baseline does not know."""
    model = context.model
    pairing = observed.coverage.pairing
    new = [cause for cause in diagnosis.causes if cause.signature.identity() not in prior.identities]
    tried: list[Cause] = []
    if faults := [cause for cause in new if isinstance(cause, FileFault) and _is_worth_repairing(cause)]:
        tried += advised(faults, model, context.gguf, context.runtimes, context.material, context.progress)
    settled = FileFault | RuleFault | SetupFault
    others = [cause for cause in new if not (isinstance(cause, settled) or cause.origin or cause.part_of)]
    if others := [
        cause for cause in others if not cause.signature.has_its_own_stage and wants_a_remedy(cause, pairing)
    ]:
        context.progress("trying remedies", 1.0)
        remedies = Remedies(model, context.gguf.vocab, context.runtimes, pairing, observed.recording.own_right)
        tried += [replace(cause, remedies=remedies.for_cause(cause)) for cause in others]
    by_cause = {(cause.signature, cause.reach.tags): cause for cause in tried}
    return replace(diagnosis, causes=[by_cause.get((one.signature, one.reach.tags), one) for one in diagnosis.causes])


def _is_worth_repairing(fault: FileFault) -> bool:
    """Tell whether our values for the keys would change an answer of this runtime for the better."""
    model_is_spoiled = fault.blame == "model" and fault.origin and fault.origin.rule.spoils_the_reference
    return not (fault.is_ignored or model_is_spoiled or changes_nothing_seen(fault))


def _with_harm(context: Context, coverage: Coverage, observed: Observation) -> Coverage:
    """Run the real model on the sampled wrong and right ids, and return the coverage with those measurements."""
    runtimes = context.runtimes
    specimens = observed.recording.damage.specimens
    if specimens:
        make_runnable(runtimes.runtime, context.observer.say)
    real = RealModel(runtimes.runtime, context.gguf, runtimes.limits, context.progress)
    return with_harm(coverage, specimens, context.model.reference, context.gguf, runtimes, real)
