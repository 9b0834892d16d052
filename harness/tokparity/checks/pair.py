"""The `pair` check: a query and a document, to the ids and the segment ids that a reranker is given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from tokparity.checks.check import RuntimeCheck, answered
from tokparity.checks.coverage import Coverage
from tokparity.checks.encode import Encode
from tokparity.checks.impact import labelled_as, of_own_inputs
from tokparity.checks.pair_keys import wrong_pair_keys
from tokparity.checks.specimens import Specimen
from tokparity.checks.visit import Stored, Visit
from tokparity.core.answers import EncodeOptions, Failure, Ids
from tokparity.core.cases import Labels, Origin, Shard, is_unasked
from tokparity.core.differences import Difference, Effect
from tokparity.core.pairs import QUERY, Encoded, Frame, Pair, framed, prompted
from tokparity.inputs.pairs import SMALLEST, everyday_pairs
from tokparity.inputs.stored.fields import Item
from tokparity.inputs.stored.records import Remarks
from tokparity.reference import Reference
from tokparity.reference.facts import Facts
from tokparity.tokenizer.builtin.pairs import frame_of
from tokparity.vocab import Vocab, keys

_AT_ONCE = 100
_BARE = EncodeOptions(add_special=False)
_WRONG = {False: "wrong ids", True: "wrong segment ids"}
_NO_SEGMENTS = "the runtime does not show a pair's segment ids"


def scores_pairs(facts: Facts, vocab: Vocab) -> bool:
    return bool(facts.usage.frame or vocab.get(keys.RERANK_TEMPLATE))


def _parts(facts: Facts, vocab: Vocab, pair: Pair) -> tuple[Frame, Sequence[str]]:
    """Give the right frame of a pair and the two texts in it. A prompt is one text, with nothing around it."""
    template = vocab.get(keys.RERANK_TEMPLATE)
    # A model whose tokenizer marks the two halves was trained so, whatever template a file may bring.
    if template and len(facts.usage.frame) <= 2 + len(facts.prefix):
        return [(QUERY, 0)], [prompted(template, pair), ""]
    return facts.usage.frame, pair


def expected_for(reference: Reference, vocab: Vocab, pairs: Sequence[Pair]) -> list[Encoded]:
    parts = [_parts(reference.facts, vocab, pair) for pair in pairs]
    ids = reference.encode([text for _, texts in parts for text in texts], reference.nearest(_BARE))
    return [framed(frame, *ids[2 * at : 2 * at + 2]) for at, (frame, _) in enumerate(parts)]


def _by_count(answer: Encoded | Failure, expected: Encoded) -> Encoded | Failure:
    """Turn an answer whose ids are not known into a wrong one, if the number of its tokens proves that."""
    if isinstance(answer, Failure) and answer.tokens not in (None, len(expected.ids)):
        message = f"the model is given {answer.tokens} tokens, and should be given {len(expected.ids)}"
        return replace(answer, kind="error", message=message)
    return answer


class Pairs(RuntimeCheck):
    name = operation = "pair"
    counted = "pairs"
    takes_records = is_optional = is_high = True
    least, harm = "medium", "some pairs get wrong ids"
    everyday = "everyday pair"
    in_llama_cpp = "what llama-server's `/rerank` gives the model for a `query` and one of its `documents`"
    ways: ClassVar[dict[str, str]] = {
        "one segment": "the runtime gives the query and the document the same segment id, 0, "
        "and the model tells them apart by 0 and 1",
        "other count": "the runtime gives the model another number of tokens for a pair than its tokenizer does",
        "unparsed": "in a pair, the runtime reads a special token that is spelled out as plain text",
    }

    def why_inapplicable(self, reference: Reference, vocab: Vocab) -> str | None:
        return None if scores_pairs(reference.facts, vocab) else "the model does not score pairs"

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        yield from self._shards([(pair, ()) for pair in everyday_pairs()], Origin(fixed=True, sample=True))
        yield Shard("pairs", 0.2, only=self.name, inputs=[SMALLEST], labels=[()], origin=Origin(fixed=True))

    def own_shards(self, items: Sequence[Item], remarks: Remarks) -> Iterator[Shard]:
        return self._shards([(one, labels) for one, labels in items if isinstance(one, Pair)], Origin(own=True))

    def _shards(self, pairs: Sequence[tuple[Pair, Labels]], origin: Origin) -> Iterator[Shard]:
        for start in range(0, len(pairs), _AT_ONCE):
            inputs, labels = zip(*pairs[start : start + _AT_ONCE], strict=True)
            groups = [labelled_as(self.name, its) for its in labels]
            yield Shard("pairs", 0.2, only=self.name, inputs=inputs, labels=groups, origin=origin)

    def observe(self, visit: Visit) -> None:
        pairs, specimens, spoiled = visit.shard.inputs, [], set()
        right = expected_for(visit.reference, visit.vocab, pairs)
        answers = list(map(_by_count, visit.client.pair(pairs), right))
        visit.count(self.name, answers)
        rows = zip(pairs, visit.shard.labels, right, answers, strict=True)
        for pair, labels, expected, answer in (row for row in rows if not is_unasked(row[-1])):
            ids = answer if isinstance(answer, Failure) else answer.ids
            wrong = {False: ids != expected.ids, True: self._compare_segments(visit, pair, expected, answer)}
            if wrong[False]:
                self._blame_the_ids(visit, pair, expected.ids, ids)
            if differs := any(wrong.values()):
                spoiled.add(pair.query)
                visit.checked.update(f"pairs with {_WRONG[types]}" for types in wrong if wrong[types])
            visit.measure(labels, expected.ids, ids, differs)
            specimens.append((labels, Specimen(pair, expected, None if isinstance(answer, Failure) else answer)))
        visit.keep(one for one in specimens if one[1].unit in spoiled)

    def by_the_keys(self, reference: Reference, vocab: Vocab) -> Iterator[Stored]:
        facts, pair = reference.facts, next(iter(everyday_pairs()))
        (expected,), template = expected_for(reference, vocab, [pair]), vocab.get(keys.RERANK_TEMPLATE)
        bare, origin = reference.nearest(_BARE), Origin(fixed=True, sample=True)
        if template:
            guilty, result = keys.RERANK_TEMPLATE, reference.encode([prompted(template, pair)], bare)[0]
        else:
            guilty = " ".join(key for key in wrong_pair_keys(facts, vocab) if key != keys.TOKEN_TYPE_COUNT)
            result = framed(frame_of(vocab.standard()), *reference.encode(pair, bare)).ids if guilty else expected.ids
        if result != expected.ids:
            yield Stored(
                Difference(check=self.name, texts=list(pair), expected=expected.ids, result=result), guilty, origin
            )

    def _compare_segments(self, visit: Visit, pair: Pair, expected: Encoded, answer: Encoded | Failure) -> bool:
        """Record a difference in the segment ids, and tell whether there is one. Other ids may have another count."""
        if isinstance(answer, Failure):
            return False
        if answer.types is None:
            visit.counts[self.name].unasked.update([_NO_SEGMENTS] * any(expected.types or ()))
            return False
        if answer.types == expected.types or (
            answer.ids != expected.ids and set(answer.types) == set(expected.types or ())
        ):
            return False
        line = Difference(check=self.name, texts=list(pair), types=True, expected=expected.types, result=answer.types)
        key = (
            keys.TOKEN_TYPE_COUNT
            if keys.TOKEN_TYPE_COUNT in wrong_pair_keys(visit.reference.facts, visit.vocab)
            else None
        )
        features = {"segments": "other"} if any(answer.types) else {"way": "one segment"}
        visit.stored.append(Stored(line, key, visit.shard.origin, features))
        return True

    def _blame_the_ids(self, visit: Visit, pair: Pair, expected: Ids, answer: Ids | Failure) -> None:
        """Lay wrong ids on how the runtime encodes the texts, on the file's keys, or else on the runtime."""
        facts, vocab, origin = visit.reference.facts, visit.vocab, visit.shard.origin
        line = answered(Difference(check=self.name, texts=list(pair), expected=expected), answer)
        guilty = " ".join(key for key in wrong_pair_keys(facts, vocab) if key != keys.TOKEN_TYPE_COUNT)
        frame, texts = _parts(facts, vocab, pair)
        if vocab.get(keys.RERANK_TEMPLATE) and texts == pair:
            guilty = keys.RERANK_TEMPLATE
        stored = Stored(line, guilty or None, origin, {"pair": "refused" if type(answer) is Failure else "other ids"})
        if isinstance(answer, Failure) and answer.tokens is not None:
            stored = stored._replace(features={"way": "other count"})
        for parse in (True, False) if "encode" in visit.client.greeting.answers else ():
            options = visit.possible(_BARE._replace(parse_special=parse))
            batch = Encode().compare(visit, texts, options)
            if Failure in map(type, batch.answers):
                break
            if answer == framed(frame, *batch.answers).ids:
                visit.batches.append(replace(batch, origin=origin._replace(again=True)))
                if framed(frame, *visit.reference.encode(texts, options)).ids == expected:
                    return
                stored = Stored(line, None, origin, {"way": "unparsed"})
                break
            if not guilty and texts == pair and answer == framed(frame_of(vocab.standard()), *batch.answers).ids:
                stored = Stored(line, None, origin, {"needs": keys.X_PAIR}, lacks_a_key=True)
        visit.stored.append(stored)

    def persists(self, difference: Difference, facts: Facts, vocab: Vocab) -> bool:
        is_prompted = vocab.get(keys.RERANK_TEMPLATE) and _parts(facts, vocab, SMALLEST)[1] == SMALLEST
        return bool(is_prompted or wrong_pair_keys(facts, vocab))

    def sentence(self, example: Effect, facts: Facts) -> str:
        if example.is_unanswered:
            return f"a request to score a pair {'kills the runtime' if example.is_death else 'is refused'}"
        return f"a query and a document get wrong {'segment ids' if example.types else 'ids as a pair'}"

    def clauses(self, coverage: Coverage, blames: set[str]) -> list[str]:
        if not coverage.pairing.ranks:
            return []
        wrong = " and ".join(words for words in _WRONG.values() if coverage.checked.get(f"pairs with {words}"))
        own = of_own_inputs(coverage.groups("corpus", self.name), "pair", wrong)
        if wrong:
            return [*(own or [f"pairs get {wrong}"]), "the scores of those pairs are not the model's"]
        right = own or ["pairs get the right ids"] * (self.name in coverage.ran)
        return [*right, "whether the scores are the model's was not checked"]
