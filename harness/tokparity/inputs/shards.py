"""Cut texts into shards. How they are cut never depends on `-j`."""

import bisect
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from tokparity.core.answers import ALL_OPTIONS
from tokparity.core.cases import SHARD_ITEMS, Labels, Origin, Shard
from tokparity.inputs.generators import Source
from tokparity.tokenizer.builtin.added_tokens import any_of

_SAMPLED_AT_FIRST, _SAMPLED_LATER = 200, 20
_MAX_CHARACTERS = 150_000
_SHORT_TEXT = 400
PACKS = "packs of vocabulary words"
Item = TypeVar("Item")


def batches(items: Iterable[Item], length: Callable[[Any], int] = len) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += length(item)
        if len(batch) == SHARD_ITEMS or size >= _MAX_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _labelled_batches(runs: Iterable[tuple[list[str], Labels]]) -> Iterator[tuple[list[str], list[Labels]]]:
    """Cut texts where `batches` would, with no step of Python for each text."""
    texts: list[str] = []
    labels: list[Labels] = []
    size = 0
    for run, its in runs:
        while run:
            sizes = list(itertools.accumulate(map(len, run[: SHARD_ITEMS - len(texts)]), initial=size))
            count = min(bisect.bisect_left(sizes, _MAX_CHARACTERS), len(sizes) - 1)
            texts += run[:count]
            labels += [its] * count
            run, size = run[count:], sizes[count]
            if len(texts) == SHARD_ITEMS or size >= _MAX_CHARACTERS:
                yield texts, labels
                texts, labels, size = [], [], 0
    if texts:
        yield texts, labels


def weighed_shards(
    name: str,
    runs: Iterable[tuple[list[str], Labels]],
    origin: Origin,
    holds_added: Callable[[str], object],
    rng: random.Random | None,
) -> Iterator[Shard]:
    """Cut texts whose damage is measured. With `rng`, only a sample of the plain ones runs under the other flags."""
    for number, (texts, labels) in enumerate(_labelled_batches(runs)):
        # A corpus's length is not known in advance, so the bar only nears the end of its part.
        shard = partial(Shard, name, 0.2 + 0.2 * number / (number + 10), kept=number == 0)
        yield shard(texts=texts, labels=labels, options=ALL_OPTIONS[:1], origin=origin)
        # The sample's chats are everyday text only with their special tokens parsed. The suite has them too.
        if origin.own and holds_added("".join(texts)) and (marked := list(filter(holds_added, texts))):
            yield shard(texts=marked, options=ALL_OPTIONS[1:], origin=origin._replace(again=True))
        if rest := list(itertools.filterfalse(holds_added, _sample(texts, number, rng) if rng else texts)):
            again = origin._replace(again=True)
            yield shard(texts=rest, options=ALL_OPTIONS[1:], origin=again, beyond_default=True)


def text_shards(sources: Sequence[Source], added: Sequence[str]) -> Iterator[Shard]:
    holds_added = any_of(added).search
    for place, source in enumerate(sources):
        origin = Origin(fixed=source.fixed)
        again, progress = origin._replace(again=True), 0.4 + 0.6 * place / len(sources)
        shard = partial(Shard, source.name, progress)
        if source.in_a_row:
            texts = list(source.texts())
            yield shard(texts=texts, options=ALL_OPTIONS[:1], origin=origin, in_a_row=True)
            short = [text for text in texts if len(text) < _SHORT_TEXT]
            yield shard(texts=short, options=ALL_OPTIONS[::-1], origin=again, in_a_row=True)
            continue
        options = source.options or (ALL_OPTIONS if source.all_options else ())
        for batch in batches(source.texts()):
            yield shard(texts=batch, options=options or ALL_OPTIONS[:1], origin=origin)
            if not options and (marked := [t for t in batch if len(t) < _MAX_CHARACTERS and holds_added(t)]):
                yield shard(texts=marked, options=ALL_OPTIONS[1:], origin=again)
        for packs in batches(source.packed() if source.packed else (), lambda pack: 2 * len(pack.text)):
            texts = [pack.text for pack in packs]
            yield Shard(PACKS, progress, texts=texts, packs=packs, options=ALL_OPTIONS[:1], origin=origin)


def _sample(batch: list[str], number: int, rng: random.Random) -> list[str]:
    """Pick all of a small corpus, and of a large one a few hundredths at most."""
    if number == 0:
        return rng.sample(batch, min(len(batch), _SAMPLED_AT_FIRST))
    return rng.sample(batch, min(len(batch) // 100 + (rng.random() < 0.01), _SAMPLED_LATER, len(batch)))
