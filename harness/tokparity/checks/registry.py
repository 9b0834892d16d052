"""The checks, one to a file and one row each, and how any mixture of their cases is put to both sides."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from enum import Enum

from tokparity.checks.chat import Chats
from tokparity.checks.check import AskingCheck, Check, RuntimeCheck
from tokparity.checks.decode import Decode
from tokparity.checks.encode import Encode
from tokparity.checks.ids import EveryId
from tokparity.checks.infill import Infill
from tokparity.checks.length import Length
from tokparity.checks.metadata import Metadata
from tokparity.checks.pair import Pairs
from tokparity.checks.stop import Stop
from tokparity.checks.stream import Stream
from tokparity.checks.visit import Counts, Visit
from tokparity.core.answers import ALL_OPTIONS, EncodeOptions
from tokparity.core.cases import Answer, Case, Seen, Shard, is_unasked
from tokparity.core.differences import DAMAGE, DEATHS, REFUSAL, Difference
from tokparity.core.errors import UnavailableError
from tokparity.reference import Reference
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import reads_model
from tokparity.tokenizer.builtin.added_tokens import any_of
from tokparity.vocab import Vocab

_ALL: tuple[Check, ...] = (
    Metadata(),
    EveryId(),
    Encode(),
    Decode(),
    Chats(),
    Stop(),
    Stream(),
    Infill(),
    Pairs(),
    Length(),
)

BY_NAME = {check.name: check for check in _ALL}
CHECKS = tuple(BY_NAME)
AT_RUNTIME = {check.name: check for check in _ALL if isinstance(check, RuntimeCheck)}
ASKING = {check.name: check for check in _ALL if isinstance(check, AskingCheck)}
OPERATIONS = tuple(name for name, check in ASKING.items() if name == check.operation)
"""Each operation that a twin can answer has a check of the same name, which speaks for its cases."""
_BY_KIND = {kind: check for check in _ALL for kind in check.kinds}
KINDS = (DAMAGE, REFUSAL, *_BY_KIND, *DEATHS)
"""These are the kinds of difference, in the order in which they are listed."""
_NO_CHECK = Check()


def found_by(difference: Difference) -> str:
    """Name the check that found a difference. Where no check of this release did, give its kind."""
    kind = difference.during or difference.check
    if kind in DEATHS:  # Where a stored crash does not say in which check it came, its input does.
        kind = Encode.name if difference.text is not None else Decode.name
        return kind if difference.token_id is None else EveryId.name
    return _BY_KIND[kind].name if kind in _BY_KIND else kind


def check_named(name: str) -> Check:
    """Give the check of this name. For any other name, give one that has only the defaults."""
    return BY_NAME.get(name, _NO_CHECK)


def check_of(difference: Difference) -> Check:
    """Return the check that found a difference."""
    return check_named(found_by(difference))


def loading_check(spec: str) -> str:
    """Return the name of the first check that applies to a runtime, for a run that only tests loading."""
    return next(check.name for check in _ALL if check.fits_a_library or not reads_model(spec))


def case_of(difference: Difference) -> Case | None:
    """Return the input of a difference as a case to replay, or None if it cannot be replayed alone."""
    return check_of(difference).case_of(difference)


def kind_name(kind: str) -> str:
    """Return the label that starts the `ERROR` line of this kind of difference."""
    return _BY_KIND[kind].kinds[kind] if kind in _BY_KIND else kind


def applying(reference: Reference, vocab: Vocab) -> list[RuntimeCheck]:
    """List the checks that ask a runtime, and that this model has a use for."""
    return [check for check in AT_RUNTIME.values() if not check.why_inapplicable(reference, vocab)]


def given_shards(inputs: Iterable[Difference]) -> Iterator[Shard]:
    """Return a shard of one case for each of these differences that can be replayed."""
    return (ASKING[case.operation].shard_of(case) for case in filter(None, map(case_of, inputs)))


def visit(shard: Shard, reference: Reference, client: Client, vocab: Vocab, names: Sequence[str]) -> Visit:
    """Run the named checks on a shard, and return what they found.

    Words that a packed text did not confirm are then run again, each alone.
    """
    checks = [AT_RUNTIME[name] for name in names]
    encodes = any(isinstance(check, Encode) for check in checks)
    done = Visit(
        shard=shard,
        reference=reference,
        client=client,
        vocab=vocab,
        counts={name: Counts() for name in names},
        encodes=encodes,
    )
    _observe(done, checks)
    if words := done.words_in_doubt():
        alone = replace(shard, texts=words, packs=())  # What this visit sees is added to `done`.
        _observe(replace(done, shard=alone), checks)
        if marked := list(filter(any_of(token.content for token in reference.facts.added.values()).search, words)):
            # Words with an added token also run under the other flags. `again` keeps them from being counted twice.
            again = replace(alone, texts=marked, options=ALL_OPTIONS[1:], origin=alone.origin._replace(again=True))
            _observe(replace(done, shard=again), checks)
    for check in (check for check in checks if check.counted):
        done.checked[check.counted or ""] += done.counts[check.name].asked
    return done


def _observe(done: Visit, checks: Sequence[RuntimeCheck]) -> None:
    """Run each check that takes the shard, and add the results to `done`.

    An optional check whose program is unavailable is marked as broken, and the others go on.
    """
    shard, client = done.shard, done.client
    with client.one_worker() if shard.in_a_row else nullcontext():
        for check in (check for check in checks if (shard.only == check.name if shard.only else check.takes_texts)):
            try:
                check.observe(done)
            except UnavailableError as error:
                if not check.is_optional:
                    raise
                done.counts[check.name].broke = str(error).rstrip(".")  # The other checks can still run.
    if shard.texts and not shard.origin.again:
        done.checked.update(texts=len(shard.texts), bytes=len("".join(shard.texts).encode()))
        done.checked["corpus"] += len(shard.texts) * shard.origin.own


def _grouped(cases: Sequence[Case]) -> Iterator[tuple[AskingCheck, EncodeOptions, list[int]]]:
    """Group cases by operation and flags. Return each group's check, flags and indexes into `cases`."""
    places: dict[tuple[str, EncodeOptions], list[int]] = {}
    for at, case in enumerate(cases):
        places.setdefault((case.operation, case.options), []).append(at)
    return ((ASKING[operation], options, indexes) for (operation, options), indexes in places.items())


def ask(client: Client, cases: Sequence[Case]) -> list[Answer]:
    """Return the runtime's answer to each case, in order. The cases may be of different operations."""
    answers: dict[int, Answer] = {}
    for check, options, places in _grouped(cases):
        answers.update(zip(places, check.ask(client, [cases[at].given for at in places], options), strict=True))
    return [answers[at] for at in range(len(cases))]


class Mark(Enum):
    """What an answer is, if it is not a difference."""

    RIGHT = "right"
    UNASKED = "not asked"


def judge(reference: Reference, cases: Sequence[Case], answers: Sequence[Answer]) -> list[Difference | Mark]:
    """Return for each answer its difference from the reference, or a `Mark` if it is right or was not asked."""
    marks: list[Difference | Mark] = [Mark.UNASKED if is_unasked(answer) else Mark.RIGHT for answer in answers]
    for check, options, places in _grouped(cases):
        wrong = check.wrong(reference, [cases[at].given for at in places], options, [answers[at] for at in places])
        for at, (expected, answer) in wrong.items():
            marks[places[at]] = check.difference(cases[places[at]], expected, answer)
    return marks


def is_right(reference: Reference, case: Case, answer: Answer) -> bool:
    """Return whether the reference accepts `answer` to `case`. One that was not asked is not right."""
    return judge(reference, [case], [answer]) == [Mark.RIGHT]


def differences_in(reference: Reference, seen: Iterable[Seen | tuple[Case, Answer]]) -> dict[Case, Difference]:
    """Return {case: difference} for the wrong answers among `seen`."""
    answers = dict(seen)
    marks = zip(answers, judge(reference, list(answers), list(answers.values())), strict=True)
    return {case: mark for case, mark in marks if isinstance(mark, Difference)}
