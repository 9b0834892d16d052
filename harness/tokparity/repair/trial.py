"""Try a repair: the copy must load, and no input that was right may become wrong."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tokparity.corpus.generators import LONG_RUNS
from tokparity.diagnose import Probe
from tokparity.diagnose.probe import ids_of
from tokparity.observe.runtimes import STANDARD, Runtimes
from tokparity.plan.shards import Shard, given_shards
from tokparity.reference import Reference
from tokparity.report.notation import show
from tokparity.report.results import Difference
from tokparity.run.compare import compare_shard
from tokparity.vocab import Vocab

_OPERATIONS = ("encode", "decode")
_SHOWN = 60


class Harm(NamedTuple):
    spec: str
    example: Difference | None
    """None if the copy does not load."""

    def __str__(self) -> str:
        if self.example is None:
            return f"{self.spec} would not load the copy"
        given = self.example.text if self.example.text is not None else ids_of(self.example)
        if self.example.check in ("crash", "timeout"):
            return f"{self.spec} would crash or hang on {show(given, _SHOWN)}, which it gets right now"
        verb = "decode" if self.example.text is None else "encode"
        return f"{self.spec} would {verb} {show(given, _SHOWN)} wrongly, which it gets right now"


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
        self.caveats: dict[str, dict[str | None, Harm]] = {}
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
            probe = Probe(self._reference, self._theirs, before, lambda: None, self._runtimes.other)
            checks = [check for check in _OPERATIONS if check in after.greeting.answers]
            for shard in given_shards(filter(None, [only.example])) if only else self._shards():
                self._progress(f"trying the repair in {spec}: {shard.source}", shard.progress)
                if shard.ids and "decode" not in checks:
                    continue
                outcome = compare_shard(shard, self._reference, after, repaired, checks)
                wrong = [d for found in outcome.differences.values() for d in found if d.check != "piece"]
                spoiled = [d for d, earlier in zip(wrong, probe.again(wrong), strict=True) if earlier is None]
                if shard.source == LONG_RUNS and spec != STANDARD:
                    # Dying on 200,000 equal letters under the right split is no reason to keep prose wrong.
                    fatal = [d for d in spoiled if d.check in ("crash", "timeout")]
                    self.caveats.setdefault(repaired.hash, {}).update((d.text, Harm(spec, d)) for d in fatal)
                    spoiled = [d for d in spoiled if d not in fatal]
                if spoiled:
                    return Harm(spec, min(spoiled, key=lambda d: len(d.text or d.ids or "")))
        return None
