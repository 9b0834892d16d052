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

_NO_SPECIAL_TOKENS = EncodeOptions(add_special=False)
_SMALL_STEP = 20
"""The `small` suite takes one text in this many."""
_SMALL_NOTABLE_IDS = 40
_SMALL_SPREAD_IDS = 20
_AT_THE_ENDS = ' \t\n\r\0\x1f\x7f\x85\xa0\u200b\u2028\u3000\ufeff\ufffd\ufffe"#.▁🙂'


def used_ids(facts: Facts) -> Ids:
    """Return every id that has a token in the model's vocabulary."""
    return [token_id for token_id, piece in enumerate(facts.pieces) if piece is not None]


def single_ids(reference: Reference, suite: str) -> Ids:
    """List the ids that are decoded alone: every one, but in the `small` suite."""
    ids = used_ids(reference.facts)
    if suite != "small":
        return ids
    notable = _notable_ids(reference)[:_SMALL_NOTABLE_IDS]
    spread = ids[:: len(ids) // _SMALL_SPREAD_IDS + 1]
    return sorted({*notable, *spread, *ids[-1:]})


def _notable_ids(reference: Reference) -> Ids:
    """Return ids that decoders often get wrong: added tokens, punctuation, contractions and whitespace."""
    added = list(reference.facts.added)
    texts = ["a . b , c ' d ! e ? f 's n't 'm 've 're do not", "unaffable 🙂\n", "  x"]
    ordinary = itertools.chain.from_iterable(reference.encode(texts, _NO_SPECIAL_TOKENS))
    return list(dict.fromkeys([*added[:4], *added[-3:], *ordinary, *added]))


class Decode(AskingCheck):
    """Compares the text that the runtime and the reference decode from a list of ids."""

    name = operation = "decode"
    topic = "decoding"
    counted: ClassVar[str | None] = "sequences"
    takes_texts = is_of_output = True
    harm = "decoded text differs"
    in_llama_cpp = "`llama_detokenize`, with `remove_special` off and `unparse_special` on"
    words = Words(inputs="lists of ids", items="ids", differ="get other text", does="decodes")
    passes: ClassVar[Sequence[Pass]] = (passes.cut_ends, passes.delete_stretches, passes.lower_ids)

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        """Yield lists of ids to decode: random ones, encoded edge cases and everyday texts, and long ones.

        `fixed`: the same inputs for every seed. `sample`: they count as everyday use. `again`: their texts have been
        run already.
        """
        if suite == "none":
            return
        ids = used_ids(reference.facts)
        sequences = random_sequences(suite, seed, ids, _notable_ids(reference))
        while chunk := list(itertools.islice(sequences, SHARD_ITEMS)):
            yield Shard("id sequences", progress=1.0, sequences=chunk)
        # The suite's texts are decoded with the special tokens around them, which would hide a fault at either end.
        ends = [text for char in _AT_THE_ENDS for text in (char, f"{char}a{char}", f"{char * 2} a {char * 2}")]
        step = _SMALL_STEP if suite == "small" else 1
        bare = reference.encode([*EDGE_CASES[::step], *ends[:: min(step, 4)]], _NO_SPECIAL_TOKENS)
        yield Shard("bare texts", progress=1.0, sequences=bare, origin=Origin(fixed=True))
        for name, texts in (("everyday sample", everyday_texts(())), (WIDER, wider_texts())):
            everyday = reference.encode([text for text, _ in texts][::step], _NO_SPECIAL_TOKENS)
            yield Shard(name, progress=1.0, sequences=everyday, origin=Origin(again=True, sample=True))
        # Characters of two to four bytes, which few vocabularies have whole.
        (spanning,) = reference.encode(["ϡꙮ𐀀𓂀ᚠ🜁"], _NO_SPECIAL_TOKENS)
        long = list(long_sequences(seed, ids, spanning))
        yield Shard("long id sequences", progress=1.0, sequences=long)

    def observe(self, visit: Visit) -> None:
        """Compare the decoding of the shard's id lists, and of the reference's ids for the shard's texts."""
        # A shard that is `beyond_default` has texts under other flags than the default, and those are not decoded.
        parts = [IdLists.of(visit.shard.sequences)]
        for place, (options, expected) in enumerate(() if visit.shard.beyond_default else visit.expected_ids.items()):
            if options.add_special or place == 0:
                parts.append(expected)
        self._observe(visit, IdLists.joined(parts))

    def _observe(self, visit: Visit, sequences: Sequence[Ids]) -> None:
        """Decode the id lists on both sides, and add the counts and the batch of answers to `visit`."""
        if sequences:
            batch = self.compare(visit, sequences)
            visit.batches.append(batch.without(visit.count(self.name, batch.answers)))

    def ask(self, client: Client, inputs: Sequence[Ids], options: EncodeOptions) -> list[Answer]:
        """Return the runtime's decoded text, or a failure, for each list of ids."""
        return client.decode(inputs)

    def wrong(
        self, reference: Reference, inputs: Sequence[Ids], options: EncodeOptions, answers: Sequence[Answer]
    ) -> dict[int, tuple[Any, Answer]]:
        """Return {index: (expected, answer)} for each answer that the reference does not accept.

        `answers` are the runtime's, one for each of `inputs`.
        """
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
        """Return the case for the ids `given`. Decoding has no flags, so `options` is not used."""
        return Case(self.operation, tuple(given))

    def case_of(self, difference: Difference) -> Case | None:
        """Return the ids of a difference as a case to replay."""
        return self.case(difference.ids or [])

    def line(self, case: Case, expected: str) -> Difference:
        """Return a difference with the ids and their expected text, and no result yet."""
        return Difference(check=self.name, ids=list(case.given), expected=expected)

    def shard_of(self, case: Case) -> Shard:
        """Return a shard that holds only the case's ids."""
        return Shard("given inputs", progress=0.2, sequences=[list(case.given)])

    def pack(self, batch: Batch) -> Batch:
        """Return the batch with its inputs in flat arrays, which are quick to pickle."""
        return replace(batch, inputs=IdLists.of(batch.inputs))

    def is_fair(self, case: Case, reference: Reference, client: Client) -> bool:
        """Return whether every id of the case is in the model's vocabulary."""
        pieces = reference.facts.pieces
        return all(0 <= token_id < len(pieces) and pieces[token_id] is not None for token_id in set(case.given))

    def believes(self, view: Reference, facts: Facts, case: Case) -> bool:
        """Return whether `view`, another tokenizer of the model, can be trusted to decode these ids."""
        if not view.knows_added_tokens or max(case.given, default=0) >= view.outline.size:
            return False
        return view.name == "auto" or facts.garbled.keys().isdisjoint(case.given)

    def variations(self, case: Case, reference: Reference) -> Iterator[Case]:
        """Yield similar cases to test a cause on: the ids doubled, and with ordinary ids around them."""
        yield case._replace(given=case.given * 2)
        for ids in reference.encode(["The", " and more", "1.", "é中🙂"], _NO_SPECIAL_TOKENS):
            longer = ((*ids, *case.given), (*case.given, *ids), (*ids, *case.given, *ids))
            yield from (case._replace(given=given) for given in longer)

    def controls(self, reference: Reference) -> Iterator[Case]:
        """Yield the encoded edge cases, with and without special tokens. Every cause is tested on these."""
        for options in (EncodeOptions(), _NO_SPECIAL_TOKENS):
            yield from map(self.case, reference.encode(EDGE_CASES, options))
