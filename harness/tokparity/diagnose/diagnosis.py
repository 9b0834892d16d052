"""The stage that diagnoses: from the answers of a run to its causes."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from tokparity.checks.metadata import added_templates
from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import Mark, ask, case_of, judge
from tokparity.checks.visit import Stored
from tokparity.core.cases import Origin, Shard
from tokparity.core.differences import DAMAGE, REFUSAL, Difference
from tokparity.core.errors import CancelledError, TokparityError
from tokparity.diagnose.blame import Evidence, blame
from tokparity.diagnose.cause import Cause, Diagnosis, Example, FileFault, Former
from tokparity.diagnose.causes import causes_in
from tokparity.diagnose.experiments import Blamed, Trials, plain_view_of
from tokparity.diagnose.inquiry import Explanation, Inquiry
from tokparity.diagnose.memory import explained
from tokparity.diagnose.renaming import workaround
from tokparity.diagnose.signature import Signature
from tokparity.diagnose.subject import Subject
from tokparity.diagnose.tally import Reach
from tokparity.diagnose.twin.kinds.characters import Characters
from tokparity.diagnose.witness import with_witness
from tokparity.inputs.chats import plain_chats
from tokparity.reference import Reference
from tokparity.reference.chats import prompt_for
from tokparity.runtimes.spec import is_slow, short_spec
from tokparity.sources.ggufs import GgufFile
from tokparity.tokenizer.builtin.stages import merges_characters
from tokparity.vocab import Vocab, keys


def diagnose(
    inquiry: Inquiry,
    stored: Sequence[Stored],
    refusal: Difference | None,
    everyday: Callable[[], Iterable[Shard]] | None,
) -> Diagnosis:
    """Find the causes of the recorded and the `stored` differences, and weigh the file's faults on `everyday` shards.

    Without such shards, or after an error, the differences are only counted, so that none is lost.
    """
    trials = Trials(inquiry.reference, inquiry.suspects, inquiry.runtimes)
    error: TokparityError | None = None
    if everyday:
        try:
            explanation = inquiry.count_only(stored) if refusal else explained(inquiry, stored)
            found = _diagnosis(explanation, trials, refusal, trials.of_refusal() if refusal else None)
            return replace(found, causes=[_finished(cause, inquiry, everyday) for cause in found.causes])
        except TokparityError as stopped:
            error = stopped
        except KeyboardInterrupt:
            error = CancelledError()
    return replace(_diagnosis(inquiry.count_only(stored), trials, refusal, None), error=error)


def _diagnosis(
    explanation: Explanation, trials: Trials, refusal: Difference | None, blamed: Blamed | None
) -> Diagnosis:
    if refusal:
        who, guilty, _, family = blamed or Blamed(blame(Evidence()))
        tag = Signature.of(
            {"check": REFUSAL, "blame": who, "key": " ".join(guilty)} | ({"family": family} if family else {})
        )
        explanation.tally.add([refusal], [tag], Origin())
    spec, notes = trials.runtimes.spec, []
    if is_slow(spec) and any(isinstance(tag, Characters) for tag in explanation.tally.tags):
        notes = [f"{short_spec(spec)} was asked about few characters, so a named set of them may be a little off"]
    causes = causes_in(explanation, trials)
    return Diagnosis(causes, explanation.replays, explanation.digests, trials.suspects.theirs, notes=notes)


def _finished(cause: Cause, inquiry: Inquiry, everyday: Callable[[], Iterable[Shard]]) -> Cause:
    if isinstance(cause, FileFault) and not (cause.is_grave and cause.witness):
        return with_witness(cause, inquiry.reference, inquiry.suspects, inquiry.runtimes, everyday)
    is_new = cause.signature.identity() not in inquiry.prior.identities
    if cause.blame in ("format", "implementation") and is_new:
        renaming = workaround(cause.difference, inquiry.reference, inquiry.runtimes)
        cause = replace(cause, advice=f"{cause.advice} {renaming}".strip())
    if cause.blame == "implementation" and is_new:
        view = plain_view_of(inquiry.reference, cause.difference)
        return replace(cause, example=cause.example._replace(expected_by=view))
    return cause


def damage_of(gguf: GgufFile) -> Iterator[Cause]:
    """Yield the faults that a file shows by itself. Files with one tokenizer do not share them."""
    name = PurePath(gguf.source.partition("?")[0]).name
    if gguf.damage:
        sentence, facts = "the file is not whole, so the model will not load", (name, gguf.cut_off, len(gguf.faults))
        yield _own_witness(sentence, gguf.damage, facts)
    if misfit := gguf.misfit:
        sentence = f"the file has {misfit}, so the model will not load"
        yield replace(_own_witness(sentence, misfit, misfit), keys=[keys.TOKENS])


def _own_witness(sentence: str, told: str, facts: object) -> FileFault:
    digest = hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]
    signature = Signature(blame=blame(Evidence(in_the_file=True)), check=DAMAGE, digest=digest)
    line = Difference(check=DAMAGE, result=told)
    reach = Reach.of_one(line, signature)
    return FileFault(signature=signature, sentence=sentence, example=Example(line), reach=reach)


def as_in_the_first_release(
    subject: Subject, vocab: Vocab, runtimes: Runtimes, examples: Iterable[Difference]
) -> Former:
    """Find what has changed for this file since then: our rules allow a file more, and choose `pre` otherwise."""
    rejudged = {key for doubt in subject.doubts(vocab) for key in doubt.keys} | {keys.PRE} & subject.settled_keys(vocab)
    ours, names = subject.vocab_if_convertible(), subject.names
    cases = list(dict.fromkeys(filter(None, map(case_of, examples))))
    if not (cases and names and ours and ours.hash == vocab.hash and names.oldest() != ours.get(keys.PRE)):
        return Former(rejudged)
    client = runtimes.other(None, ours.with_values({keys.PRE: names.oldest()}))
    marks = {case: judge(subject.reference, [case], ask(client, [case]))[0] for case in cases} if client else {}
    return Former(rejudged, {case: mark is not Mark.RIGHT for case, mark in marks.items() if mark is not Mark.UNASKED})


def needed_no_witness(reference: Reference, vocab: Vocab) -> bool:
    """Tell whether the file or its template is of a kind that was misjudged before blame needed a witness."""
    if vocab.is_foreign or merges_characters(vocab) or added_templates(reference.facts, vocab):
        return True
    plain = next(plain_chats())
    return bool(reference.facts.chat_templates) and prompt_for(reference, plain) != reference.render(plain)
