"""The `ids` check: every token alone, as it is stored and as it is decoded."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tokparity.checks.check import Stored, Visit, answered
from tokparity.checks.decode import Decode, single_ids, used_ids
from tokparity.core.answers import Failure
from tokparity.core.cases import SHARD_ITEMS, Case, Origin, Shard, is_unasked
from tokparity.core.differences import Difference
from tokparity.reference import Facts, Reference
from tokparity.runtimes.client import Client
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.pieces import restore_wordpiece


def _stored_pieces(vocab: Vocab, ids: Sequence[int]) -> list[bytes | Failure]:
    tokens = vocab.tokens
    return [
        tokens[i].encode("utf-8", "surrogateescape") if i < len(tokens) else Failure("error", "no such id") for i in ids
    ]


def piece_differences(
    facts: Facts, vocab: Vocab, ids: Sequence[int], results: Sequence[bytes | Failure] | None = None
) -> Iterator[Difference]:
    """Without `results`, of the pieces that the file stores."""
    for token_id, result in zip(ids, _stored_pieces(vocab, ids) if results is None else results, strict=True):
        expected = facts.pieces[token_id] or ""
        if isinstance(result, bytes) and vocab.family == "bert":
            token_type = vocab.types[token_id] if token_id < len(vocab.types) else TokenType.NORMAL
            result = restore_wordpiece(result.decode("utf-8", "surrogateescape"), token_type).encode(
                "utf-8", "surrogateescape"
            )
        if result != expected.encode() and not is_unasked(result):
            yield answered(Difference(check="piece", token_id=token_id, expected=expected), result)


class EveryId(Decode):
    name = counted = "ids"
    takes_texts = False

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        ids, decoded = used_ids(reference.facts), set(single_ids(reference, suite))
        for start in range(0, len(ids), SHARD_ITEMS):
            part = ids[start : start + SHARD_ITEMS]
            shard = Shard("ids", 0.2 * start / len(ids), ids=part, origin=Origin(fixed=True))
            yield shard if len(decoded) == len(ids) else replace(shard, decoded=sorted(decoded.intersection(part)))

    def notes(self, spec: str, client: Client) -> list[str]:
        if "piece" in client.greeting.answers:
            return []
        return [f"{spec} has no call for stored pieces, so detokenize=False read the file"]

    def observe(self, visit: Visit) -> None:
        ids, facts = visit.shard.ids, visit.reference.facts
        pieces = visit.client.pieces(ids) if ids and "piece" in visit.client.greeting.answers else None
        visit.count_unasked(self.name, pieces or ())
        if found := list(piece_differences(facts, visit.vocab, ids, pieces)):
            in_the_file = {difference.token_id for difference in piece_differences(facts, visit.vocab, ids)}
            visit.stored += [Stored(d, keys.TOKENS if d.token_id in in_the_file else None) for d in found]
        self._observe(visit, [[token_id] for token_id in (ids if visit.shard.decoded is None else visit.shard.decoded)])

    def line(self, case: Case, expected: str) -> Difference:
        return Difference(check="detokenize", token_id=case.given[0], expected=expected)
