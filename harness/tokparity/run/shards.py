"""Cut a run's inputs into shards, and compare one shard. How they are cut never depends on `-j`."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from tokparity.builtin.added_tokens import any_of
from tokparity.checks.behaviour import decode_differences, encode_differences, piece_differences, stored_pieces
from tokparity.corpus.files import read_corpus
from tokparity.corpus.generators import Material, Source, random_sequences, suite_sources
from tokparity.diagnose import Origin
from tokparity.impls.client import Client
from tokparity.reference import Reference
from tokparity.results import ALL_OPTIONS, Difference, EncodeOptions, Ids
from tokparity.run.options import Options
from tokparity.vocab import TokenType, Vocab

_MAX_ITEMS = 4000
_MAX_CHARACTERS = 150_000


@dataclass(frozen=True)
class Shard:
    source: str
    progress: float
    ids: Sequence[int] = ()
    texts: Sequence[str] = ()
    options: Sequence[EncodeOptions] = ()
    sequences: Sequence[Ids] = ()
    origin: Origin = Origin()


@dataclass
class Outcome:
    differences: dict[str, list[Difference]] = field(default_factory=dict)
    """By check."""
    checked: Counter[str] = field(default_factory=Counter)


def batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if len(batch) == _MAX_ITEMS or size >= _MAX_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _words(reference: Reference, vocab: Vocab) -> list[str]:
    """Each token as text, and the pieces that only the file has, such as its padding."""
    facts = reference.facts
    ordinary = [[i] for i, kind in enumerate(facts.types) if kind == TokenType.NORMAL]
    decoded = reference.decode(ordinary).texts
    if facts.model.get("type") == "WordPiece":
        decoded = ["a" + word[2:] if word.startswith("##") else word for word in decoded]
    elif not facts.byte_level:
        # Alone, a piece is read as the start of a word. One that is not needs something before it.
        pieces = (facts.pieces[i] or "" for (i,) in ordinary)
        decoded = [word if piece.startswith("▁") else "1" + word for word, piece in zip(decoded, pieces, strict=True)]
    extra = [piece.encode("utf-8", "replace").decode() for piece in vocab.tokens[len(facts.pieces) :]]
    return list(dict.fromkeys([*decoded, *extra]))


def _notable_ids(reference: Reference) -> list[int]:
    facts = reference.facts
    added = list(facts.added)
    texts = ["a . b , c ' d ! e ? f 's n't 'm 've 're do not", "unaffable 🙂\n", "  x"]
    ordinary = itertools.chain.from_iterable(reference.encode(texts, EncodeOptions(add_special=False)))
    return list(dict.fromkeys([*added[:4], *added[-3:], *ordinary, *added]))


def plan_shards(reference: Reference, vocab: Vocab, options: Options, checks: Sequence[str]) -> Iterator[Shard]:
    facts = reference.facts
    ids = [token_id for token_id, piece in enumerate(facts.pieces) if piece is not None]
    if "ids" in checks:
        for start in range(0, len(ids), _MAX_ITEMS):
            yield Shard("ids", 0.2 * start / len(ids), ids=ids[start : start + _MAX_ITEMS], origin=Origin(fixed=True))
    for given in options.inputs:
        if given.text is not None:
            yield Shard("given inputs", 0.2, texts=[given.text], options=[given.options])
        else:
            yield Shard("given inputs", 0.2, sequences=[given.ids or [given.token_id or 0]])
    if "encode" not in checks and "decode" not in checks:
        return
    material = Material(
        cache(partial(_words, reference, vocab)), [token.content for token in facts.added.values()], facts.chats
    )
    sources = [Source("--text", lambda: options.texts, own=True, fixed=False)] * bool(options.texts)
    sources += [
        Source(str(path), partial(read_corpus, path, options.corpus_unit), own=True, fixed=False)
        for path in options.corpora
    ]
    sources += suite_sources(options.suite, options.seed, material)
    added = any_of(material.added)
    for place, source in enumerate(sources):
        for number, batch in enumerate(batches(source.texts())):
            # A source's length is not known in advance, so the bar only nears its end.
            progress = 0.2 + 0.8 * (place + number / (number + 10)) / len(sources)
            shard, origin = partial(Shard, source.name, progress), Origin(source.own, source.fixed)
            yield shard(texts=batch, options=ALL_OPTIONS if source.all_options else ALL_OPTIONS[:1], origin=origin)
            if not source.all_options and (marked := list(filter(added.search, batch))):
                yield shard(texts=marked, options=ALL_OPTIONS[1:], origin=origin._replace(again=True))
    if "decode" in checks and options.suite != "none":
        sequences = random_sequences(options.suite, options.seed, ids, _notable_ids(reference))
        while chunk := list(itertools.islice(sequences, _MAX_ITEMS)):
            yield Shard("id sequences", 1.0, sequences=chunk)


def compare_shard(shard: Shard, reference: Reference, client: Client, vocab: Vocab, checks: Sequence[str]) -> Outcome:
    outcome, sequences = Outcome(), list(shard.sequences)
    found, checked = outcome.differences, outcome.checked
    if shard.ids:
        pieces = client.pieces(shard.ids) if "piece" in client.greeting.answers else stored_pieces(vocab, shard.ids)
        singles = [[token_id] for token_id in shard.ids]
        found["ids"] = list(piece_differences(reference.facts, vocab, shard.ids, pieces))
        found["ids"] += decode_differences(singles, reference.decode(singles), client.decode(singles), single=True)
        checked["ids"] += len(singles)
    # The sentencepiece view never parses special tokens, so neither may the other side.
    plain = {"parse_special": False} if reference.name == "sentencepiece" else {}
    wanted = [options._replace(**plain) for options in shard.options]
    # A runtime with a stuck flag still gets every text, under the setting that it has.
    asked = list(dict.fromkeys(client.nearest(options) if "encode" in checks else options for options in wanted))
    for options in asked:
        expected = reference.encode(shard.texts, options)
        if options.add_special or options == asked[0]:
            sequences += expected
        if "encode" in checks:
            results = client.encode(shard.texts, options)
            found.setdefault("encode", []).extend(encode_differences(shard.texts, options, expected, results))
            checked["encode"] += len(shard.texts)
    checked["unanswered"] += len(shard.texts) * sum(options not in asked for options in wanted)
    if shard.options and (shard.options[0] == EncodeOptions() or len(shard.options) == 1):
        checked["texts"] += len(shard.texts)
        checked["bytes"] += len("".join(shard.texts).encode())
        checked["corpus"] += len(shard.texts) * shard.origin.own
    if "decode" in checks and sequences:
        found["decode"] = list(decode_differences(sequences, reference.decode(sequences), client.decode(sequences)))
        checked["sequences"] += len(sequences)
    return outcome
