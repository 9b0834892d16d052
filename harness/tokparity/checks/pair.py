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

_PAIRS_PER_SHARD = 100
_NO_SPECIAL_TOKENS = EncodeOptions(add_special=False)
_WRONG_IDS = "wrong ids"
_WRONG_SEGMENTS = "wrong segment ids"
_NO_SEGMENTS = "the runtime does not show a pair's segment ids"


def scores_pairs(facts: Facts, vocab: Vocab) -> bool:
    """Return whether the model is a reranker, by its own files or by the GGUF's rerank template."""
    return bool(facts.usage.frame or vocab.get(keys.RERANK_TEMPLATE))


def _frame_and_texts(facts: Facts, vocab: Vocab, pair: Pair) -> tuple[Frame, Sequence[str]]:
    """Return a pair's right frame (its layout of special tokens and segments) and the two texts in it.

    Where the rerank template applies, those are the filled-in template and "", with no special tokens.
    """
    template = vocab.get(keys.RERANK_TEMPLATE)
    # A model whose tokenizer marks the two halves was trained so, whatever template a file may bring.
    if template and len(facts.usage.frame) <= 2 + len(facts.prefix):
        # A frame of one part: the first text, in segment 0.
        return [(QUERY, 0)], [prompted(template, pair), ""]
    return facts.usage.frame, pair


def expected_for(reference: Reference, vocab: Vocab, pairs: Sequence[Pair]) -> list[Encoded]:
    """Return the reference's ids and segment ids for each pair."""
    parts = [_frame_and_texts(reference.facts, vocab, pair) for pair in pairs]
    ids = reference.encode([text for _, texts in parts for text in texts], reference.nearest(_NO_SPECIAL_TOKENS))
    return [framed(frame, *ids[2 * at : 2 * at + 2]) for at, (frame, _) in enumerate(parts)]


def _error_if_wrong_count(answer: Encoded | Failure, expected: Encoded) -> Encoded | Failure:
    """Return the answer, made an error if it has only a token count and that count is wrong."""
    if isinstance(answer, Failure) and answer.tokens not in (None, len(expected.ids)):
        message = f"the model is given {answer.tokens} tokens, and should be given {len(expected.ids)}"
        return replace(answer, kind="error", message=message)
    return answer


class Pairs(RuntimeCheck):
    """Compares the ids and segment ids that a reranker is given for a query and a document."""

    name = operation = "pair"
    topic = "pairs"
    counted = "pairs"
    takes_records = is_optional = is_high = True
    least = "medium"
    harm = "some pairs get wrong ids"
    everyday = "everyday pair"
    in_llama_cpp = "what llama-server's `/rerank` gives the model for a `query` and one of its `documents`"
    ways: ClassVar[dict[str, str]] = {
        "one segment": "the runtime gives the query and the document the same segment id, 0, "
        "and the model tells them apart by 0 and 1",
        "other count": "the runtime gives the model another number of tokens for a pair than its tokenizer does",
        "unparsed": "in a pair, the runtime reads a special token that is spelled out as plain text",
    }

    def why_inapplicable(self, reference: Reference, vocab: Vocab) -> str | None:
        """Return why the check does not apply to this model, or None if it does."""
        return None if scores_pairs(reference.facts, vocab) else "the model does not score pairs"

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        """Yield the everyday pairs, and then the smallest pair.

        `fixed`: the same inputs for every seed. `sample`: they count as everyday use.
        """
        yield from self._shards([(pair, ()) for pair in everyday_pairs()], Origin(fixed=True, sample=True))
        yield Shard("pairs", progress=0.2, only=self.name, inputs=[SMALLEST], labels=[()], origin=Origin(fixed=True))

    def own_shards(self, items: Sequence[Item], remarks: Remarks) -> Iterator[Shard]:
        """Return the user's pairs in shards.

        `items` are the records of the user's files, each with the labels of the groups that it is counted in. `own`
        marks the inputs as the user's.
        """
        return self._shards([(one, labels) for one, labels in items if isinstance(one, Pair)], Origin(own=True))

    def _shards(self, pairs: Sequence[tuple[Pair, Labels]], origin: Origin) -> Iterator[Shard]:
        """Yield the labelled pairs in shards for this check alone. `origin` says if they are everyday or the user's."""
        for start in range(0, len(pairs), _PAIRS_PER_SHARD):
            inputs, labels = zip(*pairs[start : start + _PAIRS_PER_SHARD], strict=True)
            groups = [labelled_as(self.name, its) for its in labels]
            yield Shard("pairs", progress=0.2, only=self.name, inputs=inputs, labels=groups, origin=origin)

    def observe(self, visit: Visit) -> None:
        """Compare each pair on both sides, record the differences, and sample the queries that have any."""
        pairs = visit.shard.inputs
        specimens = []
        wrong_queries = set()
        right = expected_for(visit.reference, visit.vocab, pairs)
        answers = list(map(_error_if_wrong_count, visit.client.pair(pairs), right))
        visit.count(self.name, answers)
        rows = zip(pairs, visit.shard.labels, right, answers, strict=True)
        for pair, labels, expected, answer in (row for row in rows if not is_unasked(row[-1])):
            ids = answer if isinstance(answer, Failure) else answer.ids
            has_wrong_ids = ids != expected.ids
            has_wrong_segments = self._compare_segments(visit, pair, expected, answer)
            if has_wrong_ids:
                self._blame_the_ids(visit, pair, expected.ids, ids)
                visit.checked[f"pairs with {_WRONG_IDS}"] += 1
            if has_wrong_segments:
                visit.checked[f"pairs with {_WRONG_SEGMENTS}"] += 1
            differs = has_wrong_ids or has_wrong_segments
            if differs:
                wrong_queries.add(pair.query)
            visit.measure(labels, expected.ids, ids, differs)
            specimens.append(
                (labels, Specimen(pair, expected=expected, result=None if isinstance(answer, Failure) else answer))
            )
        # A specimen's `unit` is its query, so the right pairs of a query with a wrong one are sampled too.
        visit.keep((groups, specimen) for groups, specimen in specimens if specimen.unit in wrong_queries)

    def by_the_keys(self, reference: Reference, vocab: Vocab) -> Iterator[Stored]:
        """Yield one difference if the file's rerank template or special token keys give a pair wrong ids.

        No runtime is asked: the answer is predicted from `vocab`, the file's keys. The result holds the difference and
        the keys at fault, joined by spaces.
        """
        facts = reference.facts
        pair = next(iter(everyday_pairs()))
        (expected,) = expected_for(reference, vocab, [pair])
        template = vocab.get(keys.RERANK_TEMPLATE)
        bare = reference.nearest(_NO_SPECIAL_TOKENS)
        # `fixed`: the same inputs for every seed. `sample`: they count as everyday use.
        origin = Origin(fixed=True, sample=True)
        if template:
            wrong_keys = keys.RERANK_TEMPLATE
            result = reference.encode([prompted(template, pair)], bare)[0]
        else:
            wrong_keys = " ".join(key for key in wrong_pair_keys(facts, vocab) if key != keys.TOKEN_TYPE_COUNT)
            result = (
                framed(frame_of(vocab.standard()), *reference.encode(pair, bare)).ids if wrong_keys else expected.ids
            )
        if result != expected.ids:
            yield Stored(
                Difference(check=self.name, texts=list(pair), expected=expected.ids, result=result),
                key=wrong_keys,
                origin=origin,
            )

    def _compare_segments(self, visit: Visit, pair: Pair, expected: Encoded, answer: Encoded | Failure) -> bool:
        """Return whether the segment ids are wrong, and record a difference if so.

        Where the token ids differ too, only the sets of segment ids are compared. `types` are the segment ids. A
        record's `key` is the key at fault, or None, and its `features` tell one cause from another in a baseline.
        """
        if isinstance(answer, Failure):
            return False
        if answer.types is None:
            if any(expected.types or ()):
                visit.counts[self.name].unasked[_NO_SEGMENTS] += 1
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
        visit.stored.append(Stored(line, key=key, origin=visit.shard.origin, features=features))
        return True

    def _blame_the_ids(self, visit: Visit, pair: Pair, expected: Ids, answer: Ids | Failure) -> None:
        """Record a pair's wrong ids as an `encode` difference, a fault of the keys, or one of the runtime.

        A record's `key` is the key at fault, or None, and its `features` tell one cause from another in a baseline.
        `lacks_a_key` says that only an extension key could give the right ids.
        """
        facts, vocab, origin = visit.reference.facts, visit.vocab, visit.shard.origin
        line = answered(Difference(check=self.name, texts=list(pair), expected=expected), answer)
        wrong_keys = " ".join(key for key in wrong_pair_keys(facts, vocab) if key != keys.TOKEN_TYPE_COUNT)
        frame, texts = _frame_and_texts(facts, vocab, pair)
        if vocab.get(keys.RERANK_TEMPLATE) and texts == pair:
            wrong_keys = keys.RERANK_TEMPLATE
        stored = Stored(
            line,
            key=wrong_keys or None,
            origin=origin,
            features={"pair": "refused" if type(answer) is Failure else "other ids"},
        )
        if isinstance(answer, Failure) and answer.tokens is not None:
            stored = stored._replace(features={"way": "other count"})
        for parse in (True, False) if "encode" in visit.client.greeting.answers else ():
            options = visit.possible(_NO_SPECIAL_TOKENS._replace(parse_special=parse))
            batch = Encode().compare(visit, texts, options)
            if Failure in map(type, batch.answers):
                break
            if answer == framed(frame, *batch.answers).ids:
                # `again`: the texts have been run already, here as a pair.
                visit.batches.append(replace(batch, origin=origin._replace(again=True)))
                if framed(frame, *visit.reference.encode(texts, options)).ids == expected:
                    return
                stored = Stored(line, key=None, origin=origin, features={"way": "unparsed"})
                break
            if not wrong_keys and texts == pair and answer == framed(frame_of(vocab.standard()), *batch.answers).ids:
                stored = Stored(line, key=None, origin=origin, features={"needs": keys.X_PAIR}, lacks_a_key=True)
        visit.stored.append(stored)

    def persists(self, difference: Difference, facts: Facts, vocab: Vocab) -> bool:
        """Return whether `vocab`, the repaired keys, still has a wrong pair key or an unwanted rerank template."""
        _, texts = _frame_and_texts(facts, vocab, SMALLEST)
        model_takes_plain_pairs = texts == SMALLEST
        has_unwanted_template = vocab.get(keys.RERANK_TEMPLATE) and model_takes_plain_pairs
        return bool(has_unwanted_template or wrong_pair_keys(facts, vocab))

    def sentence(self, example: Effect, facts: Facts) -> str:
        """Return the message for a pair that crashes the runtime, is refused or gets wrong ids."""
        if example.is_unanswered:
            return f"a request to score a pair {'kills the runtime' if example.is_death else 'is refused'}"
        return f"a query and a document get wrong {'segment ids' if example.types else 'ids as a pair'}"

    def clauses(self, coverage: Coverage, blames: set[str]) -> list[str]:
        """Return phrases for the run's closing sentence, on whether pairs get the right ids.

        There are none if the model is no reranker. `blames`, who is at fault for the check's differences, is not used:
        the counts in `coverage` decide. There, "corpus" means the user's inputs.
        """
        if not coverage.pairing.ranks:
            return []
        kinds = (_WRONG_IDS, _WRONG_SEGMENTS)
        wrong = " and ".join(words for words in kinds if coverage.checked.get(f"pairs with {words}"))
        own = of_own_inputs(coverage.groups("corpus", self.name), "pair", wrong)
        if wrong:
            return [*(own or [f"pairs get {wrong}"]), "the scores of those pairs are not the model's"]
        right = own
        if not own and self.name in coverage.ran:
            right = ["pairs get the right ids"]
        return [*right, "whether the scores are the model's was not checked"]
