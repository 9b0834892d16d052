"""Cut a run's inputs into shards. How they are cut never depends on `-j`."""

import bisect
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from tokparity.checks.chat import Chats
from tokparity.checks.registry import AT_RUNTIME, given_shards
from tokparity.core.answers import ALL_OPTIONS
from tokparity.core.cases import SHARD_ITEMS, Labels, Origin, Shard
from tokparity.inputs.everyday import everyday_texts
from tokparity.inputs.files import read_items
from tokparity.inputs.generators import Material, Source, suite_sources
from tokparity.inputs.material import pieces_in_gaps
from tokparity.inputs.own_texts import own_texts
from tokparity.inputs.stored.conversations import Conversation
from tokparity.inputs.stored.records import Remarks, name_of
from tokparity.reference import Reference
from tokparity.run.options import Options
from tokparity.tokenizer.builtin.added_tokens import any_of
from tokparity.vocab import Vocab

_MAX_CHARACTERS = 150_000
_SAMPLED_AT_FIRST, _SAMPLED_LATER = 200, 20
_SHORT_TEXT = 400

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
    """Cut where `batches` would, with no step of Python for each text."""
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


def plan_shards(
    reference: Reference,
    vocab: Vocab,
    material: Material,
    options: Options,
    checks: Sequence[str],
    remarks: Remarks | None = None,
) -> Iterator[Shard]:
    """`checks` are those that ask the runtime. `remarks` is told how the corpora were read."""
    on_texts = [AT_RUNTIME[name] for name in checks if AT_RUNTIME[name].takes_texts]
    on_chats = Chats.name in checks
    for path in options.corpora if on_texts or on_chats else ():
        read_items(path, options.layout, Remarks())  # One that cannot be read at all is refused before any work.
    for check in (AT_RUNTIME[name] for name in checks if not AT_RUNTIME[name].takes_texts):
        yield from check.shards(reference, options.suite, options.seed)
    yield from given_shards(options.inputs)
    remarks = remarks or Remarks()
    if not on_texts:
        for path in options.corpora if on_chats else ():
            items = (item for item, _ in read_items(path, options.layout, remarks))
            for batch in batches((item for item in items if isinstance(item, Conversation)), lambda _: 1):
                yield from _chat_shards(batch, remarks)
        return
    holds_added, rng = any_of(material.added).search, random.Random(f"{options.seed} sample")
    given = [(list(options.texts), (("file", "--text"),))]
    yield from _weighed_shards("--text", given, Origin(own=True), holds_added, None)
    for path in options.corpora:
        met: list[Conversation] = []
        texts = own_texts(path, options.layout, reference, remarks, met.append)
        for shard in itertools.chain(_weighed_shards(name_of(path), texts, Origin(own=True), holds_added, rng), [None]):
            yield from filter(None, [shard, *_chat_shards(met if on_chats else [], remarks)])
            met.clear()
    if options.suite != "none":
        sample = (([text], labels) for text, labels in everyday_texts(material.chats))
        yield from _weighed_shards("everyday sample", sample, Origin(since=2, sample=True), holds_added, None)
        gaps = Source("unused ids", partial(pieces_in_gaps, reference.facts, vocab), since=2)
        yield from text_shards([*suite_sources(options.suite, options.seed, material), gaps], material.added)
    for check in on_texts:
        yield from check.shards(reference, options.suite, options.seed)


def _chat_shards(conversations: Sequence[Conversation], remarks: Remarks) -> Iterator[Shard]:
    for _ in itertools.filterfalse(Conversation.is_plain, conversations):
        remarks.count(
            "conversation", "with images, sound or numbers of over 64 bits could not be given to the chat check"
        )
    return Chats().shards_of((one.chat for one in conversations if one.is_plain()), Origin(own=True))


def _weighed_shards(
    name: str,
    runs: Iterable[tuple[list[str], Labels]],
    origin: Origin,
    holds_added: Callable[[str], object],
    rng: random.Random | None,
) -> Iterator[Shard]:
    """With `rng`, only a sample of the texts without an added token runs under the other flags."""
    for number, (texts, labels) in enumerate(_labelled_batches(runs)):
        # A corpus's length is not known in advance, so the bar only nears the end of its part.
        shard = partial(Shard, name, 0.2 + 0.2 * number / (number + 10), kept=number == 0)
        yield shard(texts=texts, labels=labels, options=ALL_OPTIONS[:1], origin=origin)
        # The sample's chats are everyday text only with their special tokens parsed. The suite has them too.
        if origin.own and holds_added("".join(texts)) and (marked := list(filter(holds_added, texts))):
            yield shard(texts=marked, options=ALL_OPTIONS[1:], origin=origin._replace(again=True))
        if rest := list(itertools.filterfalse(holds_added, _sample(texts, number, rng) if rng else texts)):
            again = origin._replace(again=True, since=2)
            yield shard(texts=rest, options=ALL_OPTIONS[1:], origin=again, beyond_default=True)


def text_shards(sources: Sequence[Source], added: Sequence[str]) -> Iterator[Shard]:
    holds_added = any_of(added).search
    for place, source in enumerate(sources):
        origin = Origin(fixed=source.fixed, since=source.since)
        again, shard = origin._replace(again=True), partial(Shard, source.name, 0.4 + 0.6 * place / len(sources))
        if source.in_a_row:
            texts = list(source.texts())
            yield shard(texts=texts, options=ALL_OPTIONS[:1], origin=origin, in_a_row=True)
            short = [text for text in texts if len(text) < _SHORT_TEXT]
            yield shard(texts=short, options=ALL_OPTIONS[::-1], origin=again, in_a_row=True)
            continue
        for batch in batches(source.texts()):
            yield shard(texts=batch, options=ALL_OPTIONS if source.all_options else ALL_OPTIONS[:1], origin=origin)
            if not source.all_options and (marked := list(filter(holds_added, batch))):
                yield shard(texts=marked, options=ALL_OPTIONS[1:], origin=again)


def _sample(batch: list[str], number: int, rng: random.Random) -> list[str]:
    """Of a corpus: all of a small one, and of a large one a few hundredths at most."""
    if number == 0:
        return rng.sample(batch, min(len(batch), _SAMPLED_AT_FIRST))
    return rng.sample(batch, min(len(batch) // 100 + (rng.random() < 0.01), _SAMPLED_LATER, len(batch)))
