"""The stage that plans: every input of a run, in shards."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from tokparity.checks.check import RuntimeCheck
from tokparity.checks.registry import AT_RUNTIME, given_shards
from tokparity.core.cases import Origin, Pack, Shard
from tokparity.inputs.everyday import WIDER, everyday_texts, wider_texts
from tokparity.inputs.files import read_items
from tokparity.inputs.generators import Material, Source, suite_sources
from tokparity.inputs.material import pieces_in_gaps
from tokparity.inputs.own_texts import own_texts
from tokparity.inputs.shards import batches, text_shards, weighed_shards
from tokparity.inputs.stored.fields import Item
from tokparity.inputs.stored.records import Remarks, name_of
from tokparity.inputs.tiny import thinned
from tokparity.reference import Reference
from tokparity.run.options import Options
from tokparity.tokenizer.builtin.added_tokens import any_of
from tokparity.vocab import Vocab


def plan_shards(
    reference: Reference,
    vocab: Vocab,
    material: Material,
    options: Options,
    names: Sequence[str],
    remarks: Remarks | None = None,
) -> Iterator[Shard]:
    """Yield the inputs of these checks, the everyday ones first, and tell `remarks` how the corpora were read."""
    if options.suite == "tiny":
        remarks = remarks or Remarks()
        replayed = list(given_shards(options.inputs))
        for shard in plan_shards(reference, vocab, material, replace(options, suite="small"), names, remarks):
            yield from [shard] if shard in replayed else thinned(shard, names, remarks)
        return
    checks = [AT_RUNTIME[name] for name in names]
    on_texts = [check for check in checks if check.takes_texts]
    for path in options.corpora if any(check.takes_texts or check.takes_records for check in checks) else ():
        read_items(path, options.layout, Remarks())  # One that cannot be read at all is refused before any work.
    other_checks = [check for check in checks if not check.takes_texts]
    shards = [shard for check in other_checks for shard in check.shards(reference, options.suite, options.seed)]
    yield from (shard for shard in shards if shard.origin.is_everyday)
    if on_texts and options.suite != "none":
        yield from _sample_shards(material)
    yield from (shard for shard in shards if not shard.origin.is_everyday)
    yield from given_shards(options.inputs)
    yield from _own_shards(reference, options, checks, remarks or Remarks())
    if on_texts and options.suite != "none":
        gaps = Source("unused ids", partial(pieces_in_gaps, reference.facts, vocab))
        sources = [*suite_sources(options.suite, options.seed, material), gaps]
        if options.suite != "full":  # That suite's texts are too many to hold at once.
            given = options.suite, options.seed, vocab.hash, material.slow_runs
            sources = [_remembered(source, reference, (*given, at)) for at, source in enumerate(sources)]
        yield from text_shards(sources, material.added)
    for check in on_texts:
        yield from check.shards(reference, options.suite, options.seed)


def _remembered(source: Source, reference: Reference, key: tuple[object, ...]) -> Source:
    """Return the source with its texts cached, since making them from a large vocabulary takes a second or more."""

    def packs() -> Iterator[Pack]:
        made = source.packed or list
        return map(Pack._make, reference.remembered(("texts", *key, "packs"), lambda: list(map(tuple, made()))))

    texts = partial(reference.remembered, ("texts", *key), lambda: list(source.texts()))
    return replace(source, texts=texts, packed=source.packed and packs)


def own_shards(reference: Reference, options: Options, names: Sequence[str]) -> Iterator[Shard]:
    """Yield the user's texts and records as these checks take them."""
    return _own_shards(reference, options, [AT_RUNTIME[name] for name in names], Remarks())


def _sample_shards(material: Material) -> Iterator[Shard]:
    """Yield the shards of our built-in samples of everyday text."""
    for name, texts in (("everyday sample", everyday_texts(material.chats)), (WIDER, wider_texts())):
        sample = (([text], labels) for text, labels in texts)
        yield from weighed_shards(name, sample, Origin(sample=True), any_of(material.added).search, rng=None)


def _own_shards(
    reference: Reference, options: Options, checks: Sequence[RuntimeCheck], remarks: Remarks
) -> Iterator[Shard]:
    """Yield the shards that `checks` take from `--text` and each corpus: texts, and records such as chats."""
    record_checks = [check for check in checks if check.takes_records]

    def record_shards(items: Sequence[Item]) -> list[Shard]:
        return [shard for check in record_checks for shard in check.own_shards(items, remarks)]

    given = [(list(options.texts), (("file", "--text"),))]
    yield from record_shards(given)
    if not any(check.takes_texts for check in checks):
        for path in options.corpora if record_checks else ():
            for batch in batches(read_items(path, options.layout, remarks), lambda item: len(item[0])):
                remarks.met_texts |= any(isinstance(item, list) for item, _ in batch)
                yield from record_shards(batch)
        return
    holds_added = any_of(token.content for token in reference.facts.added.values()).search
    rng = random.Random(f"{options.seed} sample")
    yield from weighed_shards("--text", given, Origin(own=True), holds_added, rng=None)
    for path in options.corpora:
        records: list[Item] = []
        texts = own_texts(path, options.layout, reference, remarks, records.append)
        # Reading texts fills `records`. The final None flushes those that were read after the last shard.
        for shard in itertools.chain(weighed_shards(name_of(path), texts, Origin(own=True), holds_added, rng), [None]):
            yield from filter(None, [shard, *record_shards(records)])
            records.clear()
