"""The three measures of harm, as pure functions of what the model gave for the right ids and for the runtime's."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from tokparity.checks.specimens import Specimen
from tokparity.core.differences import Harm

COSINE, SCORE, BITS = "cosine", "score", "bits per byte"
_DIGITS = 4


class Measured(NamedTuple):
    specimen: Specimen
    expected: list[float]
    result: list[float]


def _means(measure: str, values: Sequence[tuple[float, float]]) -> Harm:
    """Sum up each input's expected value and its result. The worst result is the furthest from what was expected."""
    if not values:
        return Harm(measure=measure)
    expected, result = (round(fmean(side), _DIGITS) for side in zip(*values, strict=True))
    right, worst = (round(side, _DIGITS) for side in max(values, key=lambda pair: abs(pair[0] - pair[1])))
    harm = Harm(measure=measure, texts=len(values), expected=expected, result=result, worst=worst)
    return harm if measure == COSINE else replace(harm, worst_expected=right)


def cosines(measured: Sequence[Measured]) -> Harm:
    def cosine(one: Sequence[float], other: Sequence[float]) -> float:
        return sum(a * b for a, b in zip(one, other, strict=True)) / (math.hypot(*one) * math.hypot(*other) or 1)

    return _means(COSINE, [(1.0, cosine(one.expected, one.result)) for one in measured])


def scores(measured: Sequence[Measured]) -> Harm:
    """Give the scores of the pairs that differ, and count the queries whose best document is another."""
    differing = (one for one in measured if one.specimen.expected != one.specimen.result)
    harm, queries = _means(SCORE, [(one.expected[0], one.result[0]) for one in differing]), dict[str, list[Measured]]()
    for one in measured:
        queries.setdefault(one.specimen.unit, []).append(one)
    if ranked := [its for its in queries.values() if len(its) > 1]:
        harm.queries = len(ranked)
        harm.best_changed = sum(
            max(its, key=lambda one: one.expected[0]) is not max(its, key=lambda one: one.result[0]) for its in ranked
        )
    return harm


def bits_per_byte(measured: Sequence[Measured]) -> Harm:
    sizes = [len(one.specimen.unit.encode()) or 1 for one in measured]
    return _means(BITS, [(one.expected[0] / n, one.result[0] / n) for one, n in zip(measured, sizes, strict=True)])
