"""The fast merge loops, against an obvious one."""

import itertools
import random

import pytest

from tokparity.tokenizer.builtin import bpe


def obviously_merged(symbols, ranks, joint):
    symbols = list(symbols)
    while True:
        pairs = [left + joint + right for left, right in itertools.pairwise(symbols)]
        ranked = [(ranks[pair], at) for at, pair in enumerate(pairs) if pair in ranks]
        if not ranked:
            return symbols
        _, at = min(ranked)
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]


@pytest.mark.parametrize("joint", [" ", ""])
@pytest.mark.parametrize("in_order", [True, False])
def test_runs_are_merged_as_the_obvious_loop_does_also_with_ties_and_merges_out_of_order(joint, in_order, monkeypatch):
    monkeypatch.setattr(bpe, "_LONG_RUN", 0)
    rng = random.Random(0)
    for _ in range(300):
        pieces, ranks = ["a", "b"], {}
        for number in range(rng.randint(1, 12)):
            left, right = rng.choices(pieces, k=2)
            pieces.append(left + right)
            ranks.setdefault(left + joint + right, number if in_order else rng.randint(0, 6))
        word = "".join(rng.choice(["a", "b", "ab"]) * rng.randint(1, 25) for _ in range(rng.randint(1, 3)))
        assert bpe.merge(list(word), ranks, joint) == obviously_merged(word, ranks, joint), (word, ranks)
