"""The stage that observes: put a run's inputs to both sides, and say how far each check came."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import orjson

from tokparity.checks.chat import CONVERSATIONS
from tokparity.checks.check import RuntimeCheck
from tokparity.checks.coverage import Coverage, Covered, Pairing, State
from tokparity.checks.impact import of_the_sample
from tokparity.checks.recording import Recording, visit_shard
from tokparity.checks.registry import AT_RUNTIME, BY_NAME
from tokparity.checks.visit import Stored
from tokparity.core.cases import Shard
from tokparity.core.differences import REFUSAL, Difference
from tokparity.core.errors import CancelledError, RefusedError, TokparityError, UnavailableError
from tokparity.core.notation import counted, listing, show
from tokparity.core.places import of_yours
from tokparity.decide.upgrades import dated_rule, dated_shard
from tokparity.inputs.generators import SHORTENED_RUN
from tokparity.inputs.stored.records import Remarks
from tokparity.run.bench import Bench
from tokparity.run.model_files import without_keys
from tokparity.run.ollama_model import why_only_ollama_knows
from tokparity.run.plan import plan_shards
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import has_listed_limits, reads_model, short_spec, what_it_loads

_ALWAYS_COUNTED = dict.fromkeys(("ids", "texts", "bytes", "sequences", "corpus"), 0)
_NOT_FOR_A_LIBRARY = Covered(State.NO_USE, "a library only tokenizes")
_UNSENT = "inputs that hold a stretch which had already crashed it were counted as crashes, and not sent"


class Observation(NamedTuple):
    """A run's coverage, and the differences that are not among the recorded answers."""

    coverage: Coverage
    stored: Sequence[Stored]
    refusal: Difference | None


class _Asked(NamedTuple):
    corpus_hash: str | None = None
    warnings: Sequence[str] = ()
    error: TokparityError | None = None
    met_texts: bool = False


def observe(bench: Bench, pairing: Pairing) -> Observation:
    """Run the checks. An error ends the asking, and what was seen before it is kept."""
    reference, vocab, options, recording = bench.subject.reference, bench.gguf.vocab, bench.options, bench.recording
    client, refusal, asked = None, None, _Asked()
    is_library, chosen = reads_model(pairing.impl), [name for name in BY_NAME if name in options.checks]
    names = [name for name in chosen if BY_NAME[name].fits_a_library or not is_library]

    @cache
    def in_the_file() -> dict[str, list[Stored]]:
        checks = (BY_NAME[name] for name in names if name not in AT_RUNTIME)
        return {check.name: list(check.in_the_file(reference.facts, vocab)) for check in checks}

    try:
        client = bench.runtimes.load(meanwhile=lambda: (in_the_file(), bench.subject.plain.warnings))
    except RefusedError as refused:
        refusal = Difference(check=REFUSAL, result=str(refused))
    except TokparityError as error:
        asked = _Asked(error=error)
    unasked = {
        name: why for name in names if name in AT_RUNTIME and (why := _obstacle(AT_RUNTIME[name], bench, client))
    }
    asking = [name for name in names if name in AT_RUNTIME and name not in unasked]
    reading = in_the_file()
    asked = _ask(bench, asking, {name: len(found) for name, found in reading.items()}) if asking else asked

    covered = unasked | {name: Covered(State.DONE, differences=len(found)) for name, found in reading.items()}
    covered |= {name: _covered(name, bench, stopped=bool(asked.error)) for name in asking}
    notes = list(client.greeting.notes) if client else []
    notes += [note for name in asking if client for note in AT_RUNTIME[name].notes(pairing.impl, client)]
    if asking and options.suite == "small":
        notes.append("the small suite has a few hundred texts, and decodes only a sample of the ids alone")
    on_the_file = () if is_library else (*asking, *reading)
    warnings = [warning for name in on_the_file for warning in BY_NAME[name].warnings(reference.facts, vocab)]
    warnings += [*asked.warnings, *(one.reason for one in covered.values() if one.ran and one.reason)]
    warnings += [*(one.stuck[1] for one in covered.values() if one.stuck), *[_UNSENT] * recording.unsent]
    yours = recording.checked[CONVERSATIONS]
    warnings += [f"{of_yours(its.count, yours, its.first)}: {said}" for said, its in recording.remarks.items()]
    has_texts = options.texts or asked.met_texts or (options.corpora and not yours)
    if has_texts and not recording.checked["corpus"] and not asked.error:
        warnings.append("your texts were neither encoded nor decoded")
    coverage = Coverage(
        pairing,
        {name: covered[name] if name in names else _NOT_FOR_A_LIBRARY for name in chosen},
        asked.error,
        is_unavailable=isinstance(asked.error, UnavailableError) or any(one.broke for one in recording.counts.values()),
        impl_version=client.greeting.version if client else None,
        checked=_ALWAYS_COUNTED | recording.checked,
        corpus_hash=asked.corpus_hash,
        impact=recording.damage.rows(),
        notes=notes,
        warnings=warnings,
    )
    stored = [*(dated_rule(one) for found in reading.values() for one in found), *recording.stored]
    return Observation(coverage, list(map(without_keys, stored)) if is_library else stored, refusal)


def _obstacle(check: RuntimeCheck, bench: Bench, client: Client | None) -> Covered | None:
    """Say why a check cannot even start, if it cannot."""
    if why := check.why_inapplicable(bench.subject.reference, bench.gguf.vocab):
        return Covered(State.NO_USE, why)
    if why := why_only_ollama_knows(check, bench.gguf, bench.runtimes.spec):
        return Covered(State.CANNOT_ASK, why)
    if client is None:
        return Covered(State.BROKE, f"the implementation did not load {what_it_loads(bench.runtimes.spec)}")
    if check.operation in client.greeting.answers or not check.needs_its_operation:
        return None
    cannot = f"{short_spec(bench.runtimes.spec)} cannot {'be asked that' if check.is_optional else check.operation}"
    return Covered(State.CANNOT_ASK, str(client.greeting.unanswered.get(check.operation, cannot)))


def _first_word(recording: Recording, in_the_keys: Mapping[str, int]) -> str:
    """Say what the file's keys and the everyday inputs have shown."""
    groups = recording.damage.rows()
    asked = (name for name, counts in recording.counts.items() if counts.asked and not AT_RUNTIME[name].takes_texts)
    counts = {**in_the_keys, **{name: recording.differences[name] for name in asked}}
    clauses = [of_the_sample(groups, "wrong ids")] if any(row.by == "language" for row in groups) else []
    clauses += [f"{counted(count, 'difference')} in {name}" for name, count in counts.items() if count]
    clean = [name for name, count in counts.items() if not count]
    return "; ".join([*clauses, f"no difference yet in {listing(clean)}"] if clean else clauses)


def _ask(bench: Bench, names: Sequence[str], in_the_keys: Mapping[str, int]) -> _Asked:
    corpus, remarks, everyday = hashlib.sha256(), Remarks(), 0

    def shards() -> Iterator[Shard]:
        nonlocal everyday  # So many shards at the start are everyday ones.
        reference, vocab = bench.subject.reference, bench.gguf.vocab
        for at, shard in enumerate(plan_shards(reference, vocab, bench.material, bench.options, names, remarks)):
            bench.progress(shard.name, shard.progress)
            if shard.origin.own and not shard.origin.again:
                corpus.update(orjson.dumps(shard.texts)[1:-1] + b",")  # The hash is the same however they are cut.
            everyday += at == everyday and shard.origin.is_everyday
            yield replace(dated_shard(shard), harm_seed=bench.options.seed if bench.options.harm else None)

    try:
        for at, visited in enumerate(bench.workers.map(visit_shard, names, shards())):
            if at and at == everyday and (word := _first_word(bench.recording, in_the_keys)):
                bench.so_far(word)
            bench.recording.add(visited, bench.options.seed)
    except TokparityError as error:
        return _Asked(error=error)
    except KeyboardInterrupt:
        return _Asked(error=CancelledError())
    shortened = (
        f"Hugging Face's time grows with the square of a run of {show(bench.material.slow_runs)} in this "
        f"tokenizer, so the suite's long runs of that have only {SHORTENED_RUN:,} characters"
    )
    warnings = [shortened] * bool(bench.material.slow_runs) + remarks.lines()
    digest = corpus.hexdigest()[:12] if bench.recording.checked["corpus"] else None
    return _Asked(digest, warnings, met_texts=remarks.met_texts)


def _covered(name: str, bench: Bench, stopped: bool) -> Covered:
    spec, counts, differences = bench.runtimes.spec, bench.recording.counts[name], bench.recording.differences[name]
    if counts.broke or stopped:
        return Covered(State.BROKE, counts.broke or "it was stopped before its end", differences)
    stuck = None
    if counts.stuck:
        setting = " or ".join(f"{flag}={not on}" for flag, on in bench.runtimes.under_test.greeting.fixed.items())
        stuck = (
            setting,
            (f"{short_spec(spec)} cannot encode with {setting}, so {counts.stuck:,} such encodings were not run"),
        )
    if counts.asked:
        parts = (
            f"{counted(n, 'input')} of the {name} check could not be asked: {why}" for why, n in counts.unasked.items()
        )
        state, reason = State.IN_PART if counts.unasked or stuck else State.DONE, "; ".join(parts) or None
    else:
        state = State.CANNOT_ASK if counts.unasked else State.NO_INPUT
        reason = "; ".join(counts.unasked) or next(iter(counts.idle), "it has no input")
    unlisted = 0 if has_listed_limits(spec) else counts.unasked.total()
    return Covered(state, reason, differences, counts.asked, unlisted, counts.own_unasked, stuck)
