"""The `ids` check: every token alone, as it is stored and as it is decoded."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tokparity.checks.check import answered
from tokparity.checks.decode import Decode, single_ids, used_ids
from tokparity.checks.visit import Stored, Visit
from tokparity.core.answers import Failure
from tokparity.core.cases import SHARD_ITEMS, Case, Origin, Shard, is_unasked
from tokparity.core.differences import Difference, Effect
from tokparity.core.id_lists import IdLists
from tokparity.reference import Facts, Reference
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import reads_model, short_spec
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.data import type_name
from tokparity.vocab.pieces import restore_wordpiece

_PLAIN = re.compile(r"[!-&(-\[\]-~]+")
"""This is visible ASCII, without the two characters that RWKV escapes."""


def _stored_pieces(vocab: Vocab, ids: Sequence[int]) -> list[bytes | Failure]:
    """Return the bytes that the file stores for each id, or a failure for an id past its vocabulary."""
    tokens = vocab.tokens
    return [
        tokens[i].encode("utf-8", "surrogateescape") if i < len(tokens) else Failure("error", "no such id") for i in ids
    ]


def piece_differences(
    facts: Facts, vocab: Vocab, ids: Sequence[int], results: Sequence[bytes | Failure] | None = None
) -> Iterator[Difference]:
    """Yield a difference for each id whose piece in `results`, or else in the file, is not the model's."""
    results = _stored_pieces(vocab, ids) if results is None else results
    if vocab.family != "bert" and results == [(facts.pieces[token_id] or "").encode() for token_id in ids]:
        return
    for token_id, result in zip(ids, results, strict=True):
        expected = facts.pieces[token_id] or ""
        if isinstance(result, bytes) and vocab.family == "bert":
            token_type = vocab.types[token_id] if token_id < len(vocab.types) else TokenType.NORMAL
            result = restore_wordpiece(result.decode("utf-8", "surrogateescape"), token_type).encode(
                "utf-8", "surrogateescape"
            )
        if result != expected.encode() and not is_unasked(result):
            yield answered(Difference(check="piece", token_id=token_id, expected=expected), result)


def _misread(visit: Visit) -> list[int]:
    """List the ids that the runtime decodes wrongly, and whose pieces every family spells as the model does."""
    wrong = (batch.inputs[at][0] for batch in visit.batches for at in batch.wrong)
    return [i for i in wrong if _PLAIN.fullmatch(visit.reference.facts.pieces[i] or "")]


class EveryId(Decode):
    """Compares each token's stored piece, and the text that it decodes to alone."""

    name = "ids"
    counted = None
    takes_texts = False
    vouches_for_the_file = True
    is_exhaustive = True

    @property
    def kinds(self) -> Mapping[str, str]:
        """Map the two kinds of difference, in the piece and in the decoded text, to their `ERROR` labels."""
        return {"piece": "detokenize=False", "detokenize": "detokenize=True"}

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        """Yield the vocabulary in shards. Each holds its ids, and those of them that are also to be decoded.

        `fixed`: the same inputs for every seed. `only` keeps a shard from the other checks.
        """
        ids = used_ids(reference.facts)
        decoded = set(single_ids(reference, suite))
        for start in range(0, len(ids), SHARD_ITEMS):
            part = ids[start : start + SHARD_ITEMS]
            inputs = (part, [token_id for token_id in part if token_id in decoded])
            yield Shard(
                "ids", progress=0.2 * start / len(ids), only=self.name, inputs=inputs, origin=Origin(fixed=True)
            )

    def notes(self, spec: str, client: Client) -> list[str]:
        """Return a note if the runtime cannot be asked for stored pieces.

        `spec` is the runtime as `--impl` names it, and `client.greeting.answers` lists the operations that it has.
        """
        if "piece" in client.greeting.answers:
            return []
        done = "only decoded text was compared for each id" if reads_model(spec) else "detokenize=False read the file"
        return [f"{short_spec(spec)} has no call for stored pieces, so {done}"]

    def observe(self, visit: Visit) -> None:
        """Compare each id's decoded text and piece. A wrong piece is the file's fault if it is stored so."""
        ids, decoded = visit.shard.inputs
        facts = visit.reference.facts
        self._observe(visit, IdLists.each_alone(ids if visit.vocab.is_foreign else decoded))
        visit.checked["ids"] += visit.counts[self.name].asked
        if visit.vocab.is_foreign:  # Only decoding shows what it stores, so even the small suite decodes every id.
            found = list(piece_differences(facts, visit.vocab, _misread(visit)))
        else:
            pieces = visit.client.pieces(ids) if "piece" in visit.client.greeting.answers else None
            visit.count(self.name, pieces or ())
            found = list(piece_differences(facts, visit.vocab, ids, pieces))
        in_the_file = {d.token_id for d in piece_differences(facts, visit.vocab, ids if found else ())}
        for d in found:
            # `fixed`: the same inputs for every seed. `required`: prompts cannot do without this token.
            file_fault = Stored(d, key=keys.TOKENS, origin=Origin(fixed=True, required=d.token_id in facts.prompted))
            # No key is at fault. The token's type tells one cause from another in a baseline.
            runtime_fault = Stored(d, key=None, features={"token": type_name(facts.types[d.token_id or 0])})
            visit.stored.append(file_fault if d.token_id in in_the_file else runtime_fault)

    def by_the_keys(self, reference: Reference, vocab: Vocab) -> Iterator[Stored]:
        """Yield a difference for each token that the file stores differently from the model.

        No runtime is asked: the answer is predicted from `vocab`, the file's keys. Each result blames the key that
        holds the tokens.
        """
        facts = reference.facts
        if not vocab.is_foreign and tuple(facts.pieces) != vocab.tokens[: len(facts.pieces)]:
            for line in piece_differences(facts, vocab, used_ids(facts)):
                # `fixed`: the same inputs for every seed. `required`: prompts cannot do without this token.
                yield Stored(line, key=keys.TOKENS, origin=Origin(fixed=True, required=line.token_id in facts.prompted))

    def persists(self, difference: Difference, facts: Facts, vocab: Vocab) -> bool:
        """Return whether `vocab`, the repaired keys, still stores a wrong piece for the difference's token."""
        return any(piece_differences(facts, vocab, [difference.token_id or 0]))

    def sentence(self, example: Effect, facts: Facts) -> str:
        """Return the message for a runtime that misreads a correctly stored piece."""
        kind = type_name(facts.types[example.token_id or 0])
        return f"the runtime does not give a {kind} token's piece as it is stored"

    def restated(self, example: Difference) -> Difference:
        """Return a `decode` difference on a single id as a `detokenize` one, and any other unchanged.

        `example` may come from any check.
        """
        if example.check == Decode.name and example.ids and len(example.ids) == 1:
            return replace(example, check=self.kind, token_id=example.ids[0], ids=None)
        return example

    def case_of(self, difference: Difference) -> Case | None:
        """Return a case that decodes the difference's id alone, or None for a difference in a stored piece."""
        return None if "piece" in (difference.check, difference.during) else self.case([difference.token_id or 0])

    def line(self, case: Case, expected: str) -> Difference:
        """Return a `detokenize` difference with the id and its expected text, and no result yet."""
        return Difference(check="detokenize", token_id=case.given[0], expected=expected)
