"""The stage that observes: put a run's inputs to both sides, and say how far each check came."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import orjson

from tokparity.audit import metadata
from tokparity.checks.chat import CONVERSATIONS, Chats
from tokparity.checks.check import RuntimeCheck
from tokparity.checks.coverage import Coverage, Covered, Pairing, State
from tokparity.checks.encode import Encode
from tokparity.checks.impact import of_the_sample
from tokparity.checks.metadata import Metadata
from tokparity.checks.recording import Recording, visit_shard
from tokparity.checks.registry import AT_RUNTIME, BY_NAME
from tokparity.checks.stop import Stop
from tokparity.checks.visit import Stored
from tokparity.core.cases import Shard
from tokparity.core.differences import REFUSAL, Difference
from tokparity.core.errors import CancelledError, RefusedError, TokparityError, UnavailableError
from tokparity.core.notation import counted, listing, show
from tokparity.core.places import of_yours
from tokparity.inputs.generators import SHORTENED_RUN
from tokparity.inputs.stored.records import Remarks
from tokparity.run.context import Context
from tokparity.run.model_files import without_keys
from tokparity.run.ollama_model import why_only_ollama_knows
from tokparity.run.own_stage import ChatResults
from tokparity.run.plan import own_shards, plan_shards
from tokparity.run.requests import announce, is_metered
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import (
    answers_little,
    has_listed_limits,
    reads_model,
    runs_weights,
    short_spec,
    what_it_loads,
)

_ALWAYS_COUNTED = dict.fromkeys(("ids", "texts", "bytes", "sequences", "corpus"), 0)
_NOT_FOR_A_LIBRARY = Covered(State.NO_USE, "a library only tokenizes")
_UNSENT = "inputs that hold a stretch which had already crashed it were counted as crashes, and not sent"


class Observation(NamedTuple):
    """What the checks saw, before any cause is looked for."""

    coverage: Coverage
    recording: Recording
    """The runtime's answers. They can be read until the runtimes are closed."""
    stored: Sequence[Stored]
    """The differences that are not among those answers: in keys, pieces, stops and the like."""
    refusal: Difference | None
    """The runtime's refusal to load the file, if it refused."""


class _Asked(NamedTuple):
    """What came of asking the runtime, beside its answers."""

    corpus_hash: str | None = None
    warnings: Sequence[str] = ()
    error: TokparityError | None = None
    skipped_texts: bool = False
    """A corpus had plain texts that no selected check could take."""


def observe(
    context: Context,
    pairing: Pairing,
    loaded: Client | TokparityError,
    metadata_lines: Sequence[Stored],
    chat_results: ChatResults | None,
) -> Observation:
    """Run the checks on the `loaded` runtime. An error ends the run, and what was seen before it is kept.
    `chat_results`, if given, take the place of the `chat` check.
    """
    client = loaded if isinstance(loaded, Client) else None
    recording = context.runtimes.enter_context(closing(Recording(context.scratch)))
    is_library = reads_model(pairing.impl)
    chosen = [name for name in BY_NAME if name in context.options.checks]
    names = [name for name in chosen if BY_NAME[name].fits_a_library or not is_library]

    in_the_file = {Metadata.name: list(metadata_lines)} if Metadata.name in names else {}
    covered = {name: Covered(State.DONE, differences=len(lines)) for name, lines in in_the_file.items()}
    for name in names:
        if name in AT_RUNTIME and (obstacle := _obstacle(AT_RUNTIME[name], context, client)):
            covered[name] = obstacle
    if chat_results:
        covered[Chats.name] = chat_results.covered
    asking = [name for name in names if name not in covered]
    if answers_little(pairing.impl) and (asking or (chat_results and chat_results.covered.ran)):
        covered = {name: replace(one, is_optional=True) for name, one in covered.items()}

    asked = _Asked()
    if asking:
        asked = _ask(context, recording, asking, {name: len(lines) for name, lines in in_the_file.items()})
    elif isinstance(loaded, TokparityError) and not isinstance(loaded, RefusedError):
        asked = _Asked(error=loaded)
    for name in asking:
        covered[name] = _covered(name, context, recording, was_stopped=bool(asked.error))

    warnings = [] if is_library else _about_the_file([*asking, *in_the_file], context)
    coverage = Coverage(
        pairing,
        {name: covered.get(name, _NOT_FOR_A_LIBRARY) for name in chosen},
        asked.error,
        is_unavailable=isinstance(asked.error, UnavailableError) or any(one.broke for one in recording.counts.values()),
        impl_version=client.greeting.version if client else None,
        checked=_ALWAYS_COUNTED | recording.checked | (chat_results.checked if chat_results else {}),
        corpus_hash=asked.corpus_hash,
        impact=recording.damage.rows(),
        notes=[*(_notes(asking, context, client) if client else ()), *(chat_results.notes if chat_results else ())],
        warnings=[*warnings, *asked.warnings, *_about_what_was_left_out(covered, context, recording, asked)],
    )
    stored = [*(line for lines in in_the_file.values() for line in lines), *recording.stored]
    stored = list(map(without_keys, stored)) if is_library else [_weighed_by_own_texts(one, context) for one in stored]
    refusal = Difference(check=REFUSAL, result=str(loaded)) if isinstance(loaded, RefusedError) else None
    return Observation(coverage, recording, stored, refusal)


def _obstacle(check: RuntimeCheck, context: Context, client: Client | None) -> Covered | None:
    """Say why a check cannot even start, if it cannot."""
    spec = context.runtimes.spec
    if why := check.why_inapplicable(context.model.reference, context.gguf.vocab):
        return Covered(State.NO_USE, why)
    if why := why_only_ollama_knows(check, context.gguf, spec):
        return Covered(State.CANNOT_ASK, why, names_the_way_out=True)
    if client is None:
        return Covered(State.BROKE, f"the implementation did not load {what_it_loads(spec)}")
    if check.operation in client.greeting.answers or not check.needs_its_operation:
        return None
    cannot = f"{short_spec(spec)} cannot {'be asked that' if check.is_optional else check.operation}"
    return Covered(State.CANNOT_ASK, str(client.greeting.unanswered.get(check.operation, cannot)))


def _ask(context: Context, recording: Recording, names: Sequence[str], key_differences: Mapping[str, int]) -> _Asked:
    """Put every shard of these checks to both sides, and add the answers to `recording`."""
    options = context.options
    reference = context.model.reference
    corpus = hashlib.sha256()
    remarks = Remarks()
    everyday = 0  # So many shards at the start are everyday ones.

    def tell_progress(name: str, fraction: float) -> None:
        compared = sum(counts.asked for counts in recording.counts.values())
        is_counted = runs_weights(context.runtimes.spec)
        context.progress(f"{counted(compared, 'input')} compared" if is_counted else name, fraction)

    def shards() -> Iterator[Shard]:
        nonlocal everyday
        for at, shard in enumerate(
            plan_shards(reference, context.gguf.vocab, context.material, options, names, remarks)
        ):
            tell_progress(shard.name, shard.progress)
            # Hash the user's texts once: `origin.again` marks a shard that repeats texts under other flags.
            if shard.origin.own and not shard.origin.again:
                corpus.update(orjson.dumps(shard.texts)[1:-1] + b",")  # The hash is the same however they are cut.
            if at == everyday and shard.origin.is_everyday:
                everyday += 1
            yield replace(shard, harm_seed=options.seed) if options.harm else shard

    try:
        if is_metered(context.runtimes.spec):
            announce(context, _count_inputs(context, names))
        for at, visited in enumerate(context.workers.map(visit_shard, names, shards())):
            if at and at == everyday and (found := _found_so_far(recording, key_differences)):
                context.observer.so_far(found)
            recording.add(visited, options.seed)
    except TokparityError as error:
        return _Asked(error=error)
    except KeyboardInterrupt:
        return _Asked(error=CancelledError())
    warnings = remarks.lines()
    if slow := context.material.slow_runs:
        shortened = (
            f"Hugging Face's time grows with the square of a run of {show(slow)} in this "
            f"tokenizer, so the suite's long runs of that have only {SHORTENED_RUN:,} characters"
        )
        warnings = [shortened, *warnings]
    digest = corpus.hexdigest()[:12] if recording.checked["corpus"] else None
    return _Asked(digest, warnings, skipped_texts=remarks.met_texts)


def _count_inputs(context: Context, names: Sequence[str]) -> int:
    """Count the answers that these checks will ask for. A text is asked once for each flag setting and each check."""
    client = context.runtimes.under_test
    on_texts = [name for name in names if AT_RUNTIME[name].takes_texts]
    count = 0
    for shard in plan_shards(context.model.reference, context.gguf.vocab, context.material, context.options, names):
        settings = sum(map(client.allows, shard.options)) or 1
        count += len(shard.inputs) + len(shard.sequences) + len(shard.texts) * settings * len(on_texts)
    return count


def _found_so_far(recording: Recording, key_differences: Mapping[str, int]) -> str:
    """Say what the file's keys and the everyday inputs have shown."""
    groups = recording.damage.rows()
    asked = (name for name, counts in recording.counts.items() if counts.asked and not AT_RUNTIME[name].takes_texts)
    counts = {**key_differences, **{name: recording.differences[name] for name in asked}}
    clauses = [of_the_sample(groups, "wrong ids")] if any(row.by == "language" for row in groups) else []
    clauses += [f"{counted(count, 'difference')} in {name}" for name, count in counts.items() if count]
    if clean := [name for name, count in counts.items() if not count]:
        clauses.append(f"no difference yet in {listing(clean)}")
    return "; ".join(clauses)


def _covered(name: str, context: Context, recording: Recording, was_stopped: bool) -> Covered:
    """Say how far a check came that was started."""
    spec = context.runtimes.spec
    counts = recording.counts[name]
    differences = recording.differences[name]
    if counts.broke or was_stopped:
        return Covered(State.BROKE, counts.broke or "it was stopped before its end", differences)
    stuck = None  # A flag setting that the runtime cannot be given, and the warning about that.
    if counts.stuck:
        setting = " or ".join(f"{flag}={not on}" for flag, on in context.runtimes.under_test.greeting.fixed.items())
        stuck = (
            setting,
            f"{short_spec(spec)} cannot encode with {setting}, so {counts.stuck:,} such encodings were not run",
        )
    if counts.asked:
        state = State.IN_PART if counts.unasked or stuck else State.DONE
        parts = (
            f"{counted(n, 'input')} of the {name} check could not be asked: {why}" for why, n in counts.unasked.items()
        )
        reason = "; ".join(parts) or None
    else:
        state = State.CANNOT_ASK if counts.unasked else State.NO_INPUT
        reason = "; ".join(counts.unasked) or next(iter(counts.idle), "it has no input")
    unlisted = 0 if has_listed_limits(spec) else counts.unasked.total()
    return Covered(
        state, reason, differences, asked=counts.asked, unlisted=unlisted, own_unasked=counts.own_unasked, stuck=stuck
    )


def _notes(asking: Sequence[str], context: Context, client: Client) -> list[str]:
    """Collect the report's notes from the runtime and from the checks that asked it, and on the small suite."""
    notes = list(client.greeting.notes)
    for name in asking:
        notes += AT_RUNTIME[name].notes(context.runtimes.spec, client)
    if asking and context.options.suite == "small":
        notes.append("the small suite has a few hundred texts, and decodes only a sample of the ids alone")
    if asking and context.options.suite == "tiny":
        notes.append("the tiny suite has one short text of each language and kind, and few rare or long inputs")
    return notes


def _about_the_file(names: Sequence[str], context: Context) -> list[str]:
    """Collect the warnings that these checks have about the file's keys."""
    facts = context.model.reference.facts
    vocab = context.gguf.vocab
    warnings = [warning for name in names for warning in BY_NAME[name].warnings(facts, vocab)]
    return warnings + metadata.warnings(facts, vocab) if Metadata.name in names else warnings


def _about_what_was_left_out(
    covered: Mapping[str, Covered], context: Context, recording: Recording, asked: _Asked
) -> list[str]:
    """List warnings about the inputs that were skipped, or could be checked only in part."""
    warnings = [one.reason for one in covered.values() if one.ran and one.reason]
    warnings += [one.stuck[1] for one in covered.values() if one.stuck]
    if recording.unsent:
        warnings.append(_UNSENT)
    conversations = recording.checked[CONVERSATIONS]
    for remark, places in recording.remarks.items():
        warnings.append(f"{of_yours(places.count, conversations, places.first)}: {remark}")
    has_texts = context.options.texts or asked.skipped_texts or (context.options.corpora and not conversations)
    if has_texts and not recording.checked["corpus"] and not asked.error:
        warnings.append("your texts were neither encoded nor decoded")
    return warnings


def _weighed_by_own_texts(stored: Stored, context: Context) -> Stored:
    """Mark an unexpected stop token as `required`, which makes it severe, if the user's texts contain it. Return any
    other difference unchanged.
    """
    line = stored.difference
    if line.check != Stop.name or line.expected or stored.origin.required or not line.token:
        return stored
    shards = own_shards(context.model.reference, context.options, [Encode.name])
    is_in_own_texts = any(line.token in text for shard in shards for text in shard.texts)
    return stored._replace(origin=stored.origin._replace(required=is_in_own_texts))
