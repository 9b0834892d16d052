"""Try a repair: the copy must load, and no input that was right may become wrong.

A runtime's own bug can make a rare text right by chance under wrong keys. That does not outweigh everyday text.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from tokparity.checks.check import AskingCheck
from tokparity.checks.readers import STANDARD, Runtimes
from tokparity.checks.recording import seen_at
from tokparity.checks.registry import ASKING, Mark, applying, ask, judge, visit
from tokparity.checks.sides import Sides, Workers
from tokparity.core.cases import Case, Seen, Shard, is_death
from tokparity.core.errors import UnavailableError
from tokparity.core.notation import show
from tokparity.inputs.everyday import everyday_texts, wider_texts
from tokparity.inputs.generators import LONG_RUNS
from tokparity.reference import Reference
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import is_real
from tokparity.vocab import Vocab

_SHOWN = 60
_PROBES = 200


class Harm(NamedTuple):
    """An input that a runtime gets right now and wrong after a repair, or None if it will not load the copy."""

    spec: str
    example: Seen | None
    is_rare: bool = False
    """A real runtime gives other ids for a generated text, which our own tokenizer still gets right."""

    def __str__(self) -> str:
        if self.example is None:
            return f"{self.spec} would not load the copy"
        case, answer = self.example
        check = ASKING[case.operation]
        given = show(check.line(case, None).given, _SHOWN)
        if is_death(answer):
            return f"{self.spec} would crash or hang on {given}, which it gets right now"
        return f"{self.spec} would {check.words.does.removesuffix('s')} {given} wrongly, which it gets right now"


def _wrong_answers(sides: Sides, checks: Sequence[str], shard: Shard) -> tuple[Shard, list[Seen]]:
    """Give a shard's wrong answers, and the shard without its inputs, which need not travel back."""
    done = visit(shard, sides.reference, sides.client, sides.vocab, checks)
    if broke := next(filter(None, (counts.broke for counts in done.counts.values())), None):
        raise UnavailableError(f"the repair could not be tried: {broke}.")
    wrong = [seen_at(batch, at) for batch in done.batches for at in batch.wrong]
    return Shard(shard.name, shard.progress, origin=shard.origin), wrong


def _are_rare(shard: Shard, spoiled: Sequence[Seen]) -> bool:
    is_generated = not (shard.origin.own or shard.origin.is_everyday)
    return is_generated and all(case.operation == "encode" and not is_death(answer) for case, answer in spoiled)


class Trial:
    """Repairs are tried on `shards` in each of `specs`, and on every core if there is a way to `spread` them."""

    def __init__(
        self,
        reference: Reference,
        theirs: Vocab,
        runtimes: Runtimes,
        specs: Sequence[str],
        shards: Callable[[], Iterable[Shard]],
        progress: Callable[[str, float], None],
        spread: Callable[[Sides], Workers] | None = None,
        is_flawless: Callable[[Vocab], bool] = lambda _: False,
    ) -> None:
        """Where `is_flawless` tells that `builtin:standard` gets every input right with a repair, it is not tried."""
        self._is_flawless = is_flawless
        self._reference, self._theirs, self._runtimes = reference, theirs, runtimes
        self._specs, self._shards, self._progress, self._spread = specs, shards, progress, spread
        self.real_runtime = next((spec for spec in specs if is_real(spec)), None)
        self.caveats: dict[str, dict[Case, Harm]] = {}
        """By the hash of a repaired vocabulary, this is the harm that does not stop it."""
        self._outweighed: set[str] = set()

    def harm(self, repaired: Vocab, only: Harm | None = None) -> Harm | None:
        """Find the first harm that a repair does. With `only`, look for just that one."""
        for spec in [only.spec] if only else self._specs:
            if spec == STANDARD and not only and self._is_flawless(repaired):
                continue
            after = self._runtimes.other(spec, repaired, meanwhile=partial(self._runtimes.other, spec, self._theirs))
            before = self._runtimes.other(spec, self._theirs)
            # Our own tokenizer may be unable to run a file at all, which a runtime that is named can make up for.
            if after is None and (before is not None or spec == self._specs[-1]):
                return Harm(spec, None)
            if before is None or after is None:
                continue
            if not only and spec != STANDARD and (death := self._first_death(before, after)):
                return Harm(spec, death)
            answered = (
                check for check in applying(self._reference, self._theirs) if check.operation in after.greeting.answers
            )
            checks = [check.name for check in answered if check.name in ASKING]
            known = only and only.example and only.example.case
            shards = [ASKING[known.operation].shard_of(known)] if known else () if only else self._shards()
            for shard, wrong in self._wrong_in(after, repaired, checks, shards, alone=bool(only)):
                self._progress(f"trying the repair in {spec}: {shard.name}", shard.progress)
                cases = [seen.case for seen in wrong]
                earlier = judge(self._reference, cases, ask(before, cases))
                spoiled = [seen for seen, mark in zip(wrong, earlier, strict=True) if mark is Mark.RIGHT]
                if shard.name == LONG_RUNS and spec != STANDARD:
                    # Dying on 200,000 equal letters under the right split is no reason to keep prose wrong.
                    fatal = {seen.case: Harm(spec, seen) for seen in spoiled if is_death(seen.answer)}
                    self.caveats.setdefault(repaired.hash, {}).update(fatal)
                    spoiled = [seen for seen in spoiled if seen.case not in fatal]
                if not spoiled:
                    continue
                shortest = min(spoiled, key=lambda seen: len(seen.case.given))
                is_rare = not only and spec != self._specs[0] and _are_rare(shard, spoiled)
                if not (is_rare and repaired.hash in self._outweighed):
                    return Harm(spec, shortest, is_rare)
        return None

    def outweigh(self, repaired: Vocab, harm: Harm) -> bool:
        """Accept a repair's harm to rare texts from now on, if it cures everyday text and spoils none. Tell if so."""
        if not (harm.is_rare and harm.example):
            return False
        cases = [harm.example.case._replace(given=text) for text, _ in (*everyday_texts(()), *wider_texts())]
        before, after = (self._right_among(cases, harm.spec, vocab) for vocab in (self._theirs, repaired))
        if not before < after:
            return False
        self._outweighed.add(repaired.hash)
        self.caveats.setdefault(repaired.hash, {})[harm.example.case] = harm
        return True

    def _right_among(self, cases: Sequence[Case], spec: str, vocab: Vocab) -> set[Case]:
        client = self._runtimes.other(spec, vocab)
        marks = judge(self._reference, cases, ask(client, cases)) if client else []
        return {case for case, mark in zip(cases, marks, strict=False) if mark is Mark.RIGHT}

    def _first_death(self, before: Client, after: Client) -> Seen | None:
        """Ask varied inputs one by one, since a copy that kills the runtime would cost a restart for each text."""
        for check in (check for check in applying(self._reference, self._theirs) if isinstance(check, AskingCheck)):
            fair = check.controls(self._reference) if check.operation in after.greeting.answers else ()
            for case in (case for case in islice(fair, _PROBES) if check.is_fair(case, self._reference, after)):
                (answer,) = ask(after, [case])
                if is_death(answer) and judge(self._reference, [case], ask(before, [case])) == [Mark.RIGHT]:
                    return Seen(case, answer)
        return None

    def _wrong_in(
        self, client: Client, vocab: Vocab, checks: Sequence[str], shards: Iterable[Shard], alone: bool
    ) -> Iterator[tuple[Shard, list[Seen]]]:
        if alone or self._spread is None:
            sides = Sides(self._reference, vocab, lambda: client)
            return (_wrong_answers(sides, checks, shard) for shard in shards)
        sides = Sides(self._reference, vocab, client.another)
        return self._spread(sides).map(_wrong_answers, checks, shards)
