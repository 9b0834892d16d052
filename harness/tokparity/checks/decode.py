"""The `decode` check: a list of ids, to text."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from tokparity.checks.check import AskingCheck, Words
from tokparity.checks.visit import Batch, Visit
from tokparity.core import passes
from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.cases import SHARD_ITEMS, Answer, Case, Origin, Shard, is_unasked
from tokparity.core.differences import Difference
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.core.id_lists import IdLists
from tokparity.core.shrinker import Pass
from tokparity.inputs.everyday import WIDER, everyday_texts, wider_texts
from tokparity.inputs.generators import long_sequences, random_sequences
from tokparity.reference import Facts, Reference
from tokparity.runtimes.client import Client

_BARE = EncodeOptions(add_special=False)
_SMALL_STEP = 20
_AT_THE_ENDS = ' \t\n\r\0\x1f\x7f\x85\xa0\u200b\u2028\u3000\ufeff\ufffd\ufffe"#.▁🙂'


def used_ids(facts: Facts) -> Ids:
    return [token_id for token_id, piece in enumerate(facts.pieces) if piece is not None]


def single_ids(reference: Reference, suite: str) -> Ids:
    """List the ids that are decoded alone: every one, but in the `small` suite."""
    ids = used_ids(reference.facts)
    return sorted({*_notable_ids(reference)[:40], *ids[:: len(ids) // 20 + 1], *ids[-1:]}) if suite == "small" else ids


def _notable_ids(reference: Reference) -> Ids:
    added = list(reference.facts.added)
    texts = ["a . b , c ' d ! e ? f 's n't 'm 've 're do not", "unaffable 🙂\n", "  x"]
    ordinary = itertools.chain.from_iterable(reference.encode(texts, _BARE))
    return list(dict.fromkeys([*added[:4], *added[-3:], *ordinary, *added]))


class Decode(AskingCheck):
    name = operation = "decode"
    counted: ClassVar[str | None] = "sequences"
    takes_texts = is_of_output = True
    harm = "decoded text differs"
    in_llama_cpp = "`llama_detokenize`, with `remove_special` off and `unparse_special` on"
    words = Words("lists of ids", "ids", "get other text", "decodes")
    passes: ClassVar[Sequence[Pass]] = (passes.cut_ends, passes.delete_stretches, passes.lower_ids)

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        if suite == "none":
            return
        ids = used_ids(reference.facts)
        sequences = random_sequences(suite, seed, ids, _notable_ids(reference))
        while chunk := list(itertools.islice(sequences, SHARD_ITEMS)):
            yield Shard("id sequences", 1.0, sequences=chunk)
        # The suite's texts are decoded with the special tokens around them, which would hide a fault at either end.
        ends = [text for char in _AT_THE_ENDS for text in (char, f"{char}a{char}", f"{char * 2} a {char * 2}")]
        step = _SMALL_STEP if suite == "small" else 1
        bare = reference.encode([*EDGE_CASES[::step], *ends[:: min(step, 4)]], _BARE)
        yield Shard("bare texts", 1.0, sequences=bare, origin=Origin(fixed=True))
        for name, texts in (("everyday sample", everyday_texts(())), (WIDER, wider_texts())):
            everyday = reference.encode([text for text, _ in texts][::step], _BARE)
            yield Shard(name, 1.0, sequences=everyday, origin=Origin(again=True, sample=True))
        # Characters of two to four bytes, which few vocabularies have whole.
        (spanning,) = reference.encode(["ϡꙮ𐀀𓂀ᚠ🜁"], _BARE)
        long = list(long_sequences(seed, ids, spanning))
        yield Shard("long id sequences", 1.0, sequences=long)

    def observe(self, visit: Visit) -> None:
        parts = [IdLists.of(visit.shard.sequences)]
        for place, (options, expected) in enumerate(() if visit.shard.beyond_default else visit.expected_ids.items()):
            if options.add_special or place == 0:
                parts.append(expected)
        self._observe(visit, IdLists.joined(parts))

    def _observe(self, visit: Visit, sequences: Sequence[Ids]) -> None:
        if sequences:
            batch = self.compare(visit, sequences)
            visit.batches.append(batch.without(visit.count(self.name, batch.answers)))

    def ask(self, client: Client, inputs: Sequence[Ids], options: EncodeOptions) -> list[Answer]:
        return client.decode(inputs)

    def wrong(
        self, reference: Reference, inputs: Sequence[Ids], options: EncodeOptions, answers: Sequence[Answer]
    ) -> dict[int, tuple[Any, Answer]]:
        expected = reference.decode(inputs)
        if expected.texts == answers:
            return {}
        pairs = enumerate(zip(expected.texts, answers, strict=True))
        unequal = {at: pair for at, pair in pairs if pair[0] != pair[1]}
        return {
            at: pair
            for at, pair in unequal.items()
            if type(pair[1]) is str or not (expected.accepts(at, pair[1]) or is_unasked(pair[1]))
        }

    def case(self, given: Ids, options: EncodeOptions = EncodeOptions()) -> Case:
        return Case(self.operation, tuple(given))

    def case_of(self, difference: Difference) -> Case | None:
        return self.case(difference.ids or [])

    def line(self, case: Case, expected: str) -> Difference:
        return Difference(check=self.name, ids=list(case.given), expected=expected)

    def shard_of(self, case: Case) -> Shard:
        return Shard("given inputs", 0.2, sequences=[list(case.given)])

    def pack(self, batch: Batch) -> Batch:
        return replace(batch, inputs=IdLists.of(batch.inputs))

    def is_fair(self, case: Case, reference: Reference, client: Client) -> bool:
        pieces = reference.facts.pieces
        return all(0 <= token_id < len(pieces) and pieces[token_id] is not None for token_id in set(case.given))

    def believes(self, view: Reference, facts: Facts, case: Case) -> bool:
        if not view.knows_added_tokens or max(case.given, default=0) >= view.outline.size:
            return False
        return view.name == "auto" or facts.garbled.keys().isdisjoint(case.given)

    def variations(self, case: Case, reference: Reference) -> Iterator[Case]:
        yield case._replace(given=case.given * 2)
        for ids in reference.encode(["The", " and more", "1.", "é中🙂"], _BARE):
            longer = ((*ids, *case.given), (*case.given, *ids), (*ids, *case.given, *ids))
            yield from (case._replace(given=given) for given in longer)

    def controls(self, reference: Reference) -> Iterator[Case]:
        for options in (EncodeOptions(), _BARE):
            yield from map(self.case, reference.encode(EDGE_CASES, options))
