"""Weigh a fault of the file in the built-in tokenizer, so that a runtime which cannot show it does not lighten it."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from tokparity.checks.readers import Runtimes
from tokparity.checks.recording import seen_at
from tokparity.checks.registry import ASKING, applying, visit
from tokparity.core.cases import Shard
from tokparity.core.differences import Difference
from tokparity.diagnose.cause import FileFault
from tokparity.diagnose.suspects import Suspects
from tokparity.reference import Reference
from tokparity.runtimes.client import Client
from tokparity.vocab import Vocab


def grave_checks(reference: Reference, vocab: Vocab) -> list[str]:
    return [check.name for check in applying(reference, vocab) if check.is_grave]


def _everyday_differences(shard: Shard, reference: Reference, client: Client, vocab: Vocab) -> dict[str, Difference]:
    done = visit(
        shard, reference, client, vocab, [c for c in grave_checks(reference, vocab) if c in client.greeting.answers]
    )
    found = [stored.difference for stored in done.stored if stored.origin.is_weighed]
    for batch in (batch for batch in done.batches if batch.origin.is_weighed):
        found += [ASKING[batch.check].difference(seen_at(batch, at).case, *pair) for at, pair in batch.wrong.items()]
    return {ascii(difference): difference for difference in found}


def with_witness(
    fault: FileFault,
    reference: Reference,
    suspects: Suspects,
    runtimes: Runtimes,
    shards: Callable[[], Iterable[Shard]],
) -> FileFault:
    """Look for an everyday input that is wrong with the file, and gets another answer with our values for the keys."""
    theirs = suspects.theirs
    if suspects.good is None or (on_file := runtimes.our_reader(theirs)) is None:
        return replace(fault, is_weighed=False)
    for shard in shards():
        if wrong := _everyday_differences(shard, reference, on_file, theirs):
            mended = suspects.mended(fault.keys)
            if (on_mended := runtimes.our_reader(mended)) is None:
                return replace(fault, is_weighed=False)
            left = _everyday_differences(shard, reference, on_mended, mended)
            if ended := [difference for name, difference in wrong.items() if name not in left]:
                return replace(fault, everyday=min(ended, key=lambda difference: difference.size))
    return fault
