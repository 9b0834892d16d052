"""Put one shard to both sides."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from tokparity.checks.behaviour import decode_differences, encode_differences, piece_differences, stored_pieces
from tokparity.impls.client import Client
from tokparity.plan.shards import Shard
from tokparity.reference import Facts, Reference
from tokparity.report.results import Difference, EncodeOptions
from tokparity.vocab import Vocab


@dataclass
class Outcome:
    differences: dict[str, list[Difference]] = field(default_factory=dict)
    """By check."""
    checked: Counter[str] = field(default_factory=Counter)


def compare_shard(shard: Shard, reference: Reference, client: Client, vocab: Vocab, checks: Sequence[str]) -> Outcome:
    with client.one_worker() if shard.in_a_row else nullcontext():
        return _compare(shard, reference, client, vocab, checks)


def _compare(shard: Shard, reference: Reference, client: Client, vocab: Vocab, checks: Sequence[str]) -> Outcome:
    outcome, sequences = Outcome(), list(shard.sequences)
    found, checked = outcome.differences, outcome.checked
    if shard.ids:
        pieces = client.pieces(shard.ids) if "piece" in client.greeting.answers else stored_pieces(vocab, shard.ids)
        singles = [[token_id] for token_id in shard.ids]
        found["ids"] = list(piece_differences(reference.facts, vocab, shard.ids, pieces))
        found["ids"] += decode_differences(singles, reference.decode(singles), client.decode(singles), single=True)
        checked["ids"] += len(singles)

    def possible(options: EncodeOptions) -> EncodeOptions:
        """A runtime with a stuck flag still gets every text, under the setting that it has."""
        return client.nearest(options) if "encode" in checks else options

    def encode(texts: Sequence[str], options: EncodeOptions, expected: list[list[int]]) -> list[Difference]:
        return list(encode_differences(texts, options, expected, client.encode(texts, options)))

    wanted = list(map(reference.nearest, shard.options))
    asked = list(dict.fromkeys(map(possible, wanted)))
    for options in asked:
        expected = reference.encode(shard.texts, options)
        if (options.add_special or options == asked[0]) and not shard.beyond_default:
            sequences += expected
        if "encode" in checks:
            found.setdefault("encode", []).extend(encode(shard.texts, options, expected))
            checked["encode"] += len(shard.texts)
    if shard.beyond_default and found.get("encode"):
        texts, default = (
            list(dict.fromkeys(d.text or "" for d in found["encode"])),
            possible(reference.nearest(EncodeOptions())),
        )
        shown = {d.text: d for d in encode(texts, default, reference.encode(texts, default))}
        found["encode"] = [d for d in found["encode"] if not _is_the_same(d, shown.get(d.text), reference.facts)]
    checked["unanswered"] += len(shard.texts) * sum(options not in asked for options in wanted)
    if shard.texts and not shard.origin.again:
        checked["texts"] += len(shard.texts)
        checked["bytes"] += len("".join(shard.texts).encode())
        if shard.origin.own:
            checked["corpus"] += len(shard.texts)
    if "decode" in checks and sequences:
        found["decode"] = list(decode_differences(sequences, reference.decode(sequences), client.decode(sequences)))
        checked["sequences"] += len(sequences)
    return outcome


def _is_the_same(difference: Difference, shown: Difference | None, facts: Facts) -> bool:
    """Whether two flag settings give one wrong answer, but for the tokens that `add_special` puts around it."""
    if shown is None or shown.check != difference.check:
        return False
    answers, before = [difference.expected, difference.result], [shown.expected, shown.result]
    if difference.is_unanswered:
        return shown.is_unanswered and difference.signal == shown.signal
    if shown.add_special and not difference.add_special and not shown.is_unanswered:
        answers = [facts.prefix + ids + facts.suffix for ids in answers]
    return answers == before
