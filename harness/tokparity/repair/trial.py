"""Try a repair: the copy must load, and no input that was right may become wrong."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tokparity.checks.registry import ASKING, applying, ask, judge, visit
from tokparity.corpus.generators import LONG_RUNS
from tokparity.observe.record import seen_at
from tokparity.observe.runtimes import STANDARD, Runtimes
from tokparity.reference import Reference
from tokparity.report.cases import Case, Seen, Shard, is_death
from tokparity.report.notation import show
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


class Trial:
    def __init__(
        self,
        reference: Reference,
        theirs: Vocab,
        runtimes: Runtimes,
        specs: Sequence[str],
        shards: Callable[[], Iterable[Shard]],
        progress: Callable[[str, float], None],
    ) -> None:
        self._reference, self._theirs, self._runtimes = reference, theirs, runtimes
        self._specs, self._shards, self._progress = specs, shards, progress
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
            for shard in [ASKING[known.operation].shard_of(known)] if known else () if only else self._shards():
                self._progress(f"trying the repair in {spec}: {shard.source}", shard.progress)
                batches = visit(shard, self._reference, after, repaired, checks).batches
                wrong = [seen_at(batch, place) for batch in batches for place in batch.wrong]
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
