"""Try a repair: the copy must load, and no input that was right may become wrong."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tokparity.checks.readers import STANDARD, Runtimes
from tokparity.checks.recording import seen_at
from tokparity.checks.registry import ASKING, applying, ask, judge, visit
from tokparity.checks.sides import Sides
from tokparity.core.cases import Case, Seen, Shard, is_death
from tokparity.core.notation import show
from tokparity.inputs.generators import LONG_RUNS
from tokparity.reference import Reference
from tokparity.run.processes import local_workers
from tokparity.runtimes.client import Client
from tokparity.vocab import Vocab

_SHOWN = 60


class Harm(NamedTuple):
    spec: str
    example: Seen | None
    """None if the copy does not load."""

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
    """With the shard's name, but not its inputs."""
    batches = visit(shard, sides.reference, sides.client, sides.vocab, checks).batches
    return Shard(shard.source, shard.progress), [seen_at(batch, place) for batch in batches for place in batch.wrong]


class Trial:
    def __init__(
        self,
        reference: Reference,
        theirs: Vocab,
        runtimes: Runtimes,
        specs: Sequence[str],
        shards: Callable[[], Iterable[Shard]],
        progress: Callable[[str, float], None],
        jobs: int = 1,
    ) -> None:
        self._reference, self._theirs, self._runtimes = reference, theirs, runtimes
        self._specs, self._shards, self._progress, self._jobs = specs, shards, progress, jobs
        self.caveats: dict[str, dict[Case, Harm]] = {}
        """By the hash of a repaired vocabulary: the long runs on which a runtime dies only with it."""

    def harm(self, repaired: Vocab, only: Harm | None = None) -> Harm | None:
        """The first that the repair does. With `only`, just that one is looked for."""
        for spec in [only.spec] if only else self._specs:
            before, after = (self._runtimes.other(spec, vocab) for vocab in (self._theirs, repaired))
            # Our own tokenizer may be unable to run a file at all, which a runtime that is named can make up for.
            if after is None and (before is not None or spec == self._specs[-1]):
                return Harm(spec, None)
            if before is None or after is None:
                continue
            checks = [
                name
                for name in applying(self._reference)
                if name in ASKING and ASKING[name].operation in after.greeting.answers
            ]
            known = only and only.example and only.example.case
            shards = [ASKING[known.operation].shard_of(known)] if known else () if only else self._shards()
            for shard, wrong in self._wrong_in(after, repaired, checks, shards, alone=bool(only)):
                self._progress(f"trying the repair in {spec}: {shard.source}", shard.progress)
                cases = [seen.case for seen in wrong]
                earlier = judge(self._reference, cases, ask(before, cases))
                spoiled = [seen for seen, difference in zip(wrong, earlier, strict=True) if difference is None]
                if shard.source == LONG_RUNS and spec != STANDARD:
                    # Dying on 200,000 equal letters under the right split is no reason to keep prose wrong.
                    fatal = {seen.case: Harm(spec, seen) for seen in spoiled if is_death(seen.answer)}
                    self.caveats.setdefault(repaired.hash, {}).update(fatal)
                    spoiled = [seen for seen in spoiled if seen.case not in fatal]
                if spoiled:
                    return Harm(spec, min(spoiled, key=lambda seen: len(seen.case.given)))
        return None

    def _wrong_in(
        self, client: Client, vocab: Vocab, checks: Sequence[str], shards: Iterable[Shard], alone: bool
    ) -> Iterator[tuple[Shard, list[Seen]]]:
        if alone or self._jobs == 1:
            sides = Sides(self._reference, vocab, lambda: client)
            return (_wrong_answers(sides, checks, shard) for shard in shards)
        sides = Sides(self._reference, vocab, client.another)
        return local_workers(sides, self._jobs, self._runtimes.limits.seconds).map(_wrong_answers, checks, shards)
