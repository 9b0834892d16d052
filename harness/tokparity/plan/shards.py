"""Cut a run's inputs into shards. How they are cut never depends on `-j`."""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from tokparity.builtin.added_tokens import any_of
from tokparity.checks.registry import ASKING, given_shards
from tokparity.corpus.files import read_corpus
from tokparity.corpus.generators import Material, Source, suite_sources
from tokparity.plan.material import pieces_in_gaps
from tokparity.plan.options import Options
from tokparity.reference import Reference
from tokparity.report.cases import SHARD_ITEMS, Origin, Shard
from tokparity.report.results import ALL_OPTIONS
from tokparity.vocab import Vocab

_MAX_CHARACTERS = 150_000
_SAMPLED_AT_FIRST, _SAMPLED_LATER = 200, 20
_SHORT_TEXT = 400


def batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if len(batch) == SHARD_ITEMS or size >= _MAX_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def plan_shards(
    reference: Reference, vocab: Vocab, material: Material, options: Options, checks: Sequence[str]
) -> Iterator[Shard]:
    """`checks` are those that ask the runtime."""
    on_texts = [ASKING[name] for name in checks if ASKING[name].takes_texts]
    for check in (ASKING[name] for name in checks if not ASKING[name].takes_texts):
        yield from check.shards(reference, options.suite, options.seed)
    yield from given_shards(options.inputs)
    if not on_texts:
        return
    sources = [Source("--text", lambda: options.texts, own=True, fixed=False)] if options.texts else []
    sources += [
        Source(str(path), partial(read_corpus, path, options.corpus_unit), own=True, fixed=False)
        for path in options.corpora
    ]
    sources += suite_sources(options.suite, options.seed, material)
    if options.suite != "none":
        sources.append(Source("unused ids", partial(pieces_in_gaps, reference.facts, vocab), since=2))
    yield from text_shards(sources, material.added, options.seed)
    for check in on_texts:
        yield from check.shards(reference, options.suite, options.seed)


def text_shards(sources: Sequence[Source], added: Sequence[str], seed: int) -> Iterator[Shard]:
    holds_added, rng = any_of(added).search, random.Random(f"{seed} sample")
    for place, source in enumerate(sources):
        origin = Origin(source.own, source.fixed, since=source.since)
        again = origin._replace(again=True)
        if source.in_a_row:
            shard, texts = partial(Shard, source.name, 0.2 + 0.8 * place / len(sources)), list(source.texts())
            yield shard(texts=texts, options=ALL_OPTIONS[:1], origin=origin, in_a_row=True)
            short = [text for text in texts if len(text) < _SHORT_TEXT]
            yield shard(texts=short, options=ALL_OPTIONS[::-1], origin=again, in_a_row=True)
            continue
        for number, batch in enumerate(batches(source.texts())):
            # A source's length is not known in advance, so the bar only nears its end.
            progress = 0.2 + 0.8 * (place + number / (number + 10)) / len(sources)
            shard = partial(Shard, source.name, progress, kept=not source.own or number == 0)
            yield shard(texts=batch, options=ALL_OPTIONS if source.all_options else ALL_OPTIONS[:1], origin=origin)
            if not source.all_options and (marked := list(filter(holds_added, batch))):
                yield shard(texts=marked, options=ALL_OPTIONS[1:], origin=again)
            if source.own:
                chosen = batch if source.name == "--text" else _sample(batch, number, rng)
                if rest := list(itertools.filterfalse(holds_added, chosen)):
                    yield shard(
                        texts=rest, options=ALL_OPTIONS[1:], origin=Origin(again=True, since=2), beyond_default=True
                    )


def _sample(batch: list[str], number: int, rng: random.Random) -> list[str]:
    """Of a corpus: all of a small one, and of a large one a few hundredths at most."""
    if number == 0:
        return rng.sample(batch, min(len(batch), _SAMPLED_AT_FIRST))
    return rng.sample(batch, min(len(batch) // 100 + (rng.random() < 0.01), _SAMPLED_LATER, len(batch)))
