"""The checks, one to a file, and how any mixture of their cases is put to both sides."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext

from tokparity.checks.chat import Chats
from tokparity.checks.check import AskingCheck, Check, RuntimeCheck, Visit
from tokparity.checks.decode import Decode
from tokparity.checks.encode import Encode
from tokparity.checks.ids import EveryId
from tokparity.checks.metadata import Metadata
from tokparity.checks.stop import Stop
from tokparity.checks.stream import Stream
from tokparity.core.answers import EncodeOptions
from tokparity.core.cases import Answer, Case, Shard
from tokparity.core.differences import Difference
from tokparity.reference import Reference
from tokparity.runtimes.client import Client
from tokparity.vocab import Vocab

_ALL: tuple[Check, ...] = (Metadata(), EveryId(), Encode(), Decode(), Chats(), Stop(), Stream())

BY_NAME = {check.name: check for check in _ALL}
CHECKS = tuple(BY_NAME)
AT_RUNTIME = {check.name: check for check in _ALL if isinstance(check, RuntimeCheck)}
ASKING = {check.name: check for check in _ALL if isinstance(check, AskingCheck)}
OPERATIONS = tuple(name for name, check in ASKING.items() if name == check.operation)
"""Each has a check of the same name, which speaks for its cases."""


def visit(shard: Shard, reference: Reference, client: Client, vocab: Vocab, checks: Sequence[str]) -> Visit:
    done = Visit(shard, reference, client, vocab, checks)
    with client.one_worker() if shard.in_a_row else nullcontext():
        for name in checks:
            # An optional check has shards of its own, and takes no others.
            if shard.only == (name if AT_RUNTIME[name].is_optional else None):
                AT_RUNTIME[name].observe(done)
    if shard.texts and not shard.origin.again:
        done.checked.update(texts=len(shard.texts), bytes=len("".join(shard.texts).encode()))
        if shard.origin.own:
            done.checked["corpus"] += len(shard.texts)
    return done


def applying(reference: Reference) -> list[str]:
    """The checks that ask a runtime, and that this model has a use for."""
    return [name for name, check in AT_RUNTIME.items() if not check.why_inapplicable(reference)]


def case_of(difference: Difference) -> Case | None:
    """None for a key, a stored piece, a stop or a refusal."""
    return next(filter(None, (ASKING[name].case_of(difference) for name in OPERATIONS)), None)


def given_shards(inputs: Iterable[Difference]) -> Iterator[Shard]:
    return (ASKING[case.operation].shard_of(case) for case in filter(None, map(case_of, inputs)))


def _alike(cases: Sequence[Case]) -> Iterator[tuple[AskingCheck, EncodeOptions, list[int]]]:
    places: dict[tuple[str, EncodeOptions], list[int]] = {}
    for at, case in enumerate(cases):
        places.setdefault((case.operation, case.options), []).append(at)
    return ((ASKING[operation], options, its) for (operation, options), its in places.items())


def ask(client: Client, cases: Sequence[Case]) -> list[Answer]:
    answers: dict[int, Answer] = {}
    for check, options, places in _alike(cases):
        answers.update(zip(places, check.ask(client, [cases[at].given for at in places], options), strict=True))
    return [answers[at] for at in range(len(cases))]


def judge(reference: Reference, cases: Sequence[Case], answers: Sequence[Answer]) -> list[Difference | None]:
    """None where the answer is right."""
    found: list[Difference | None] = [None] * len(cases)
    for check, options, places in _alike(cases):
        wrong = check.wrong(reference, [cases[at].given for at in places], options, [answers[at] for at in places])
        for at, (expected, answer) in wrong.items():
            found[places[at]] = check.difference(cases[places[at]], expected, answer)
    return found
