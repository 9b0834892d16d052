"""A seeded sample of each group's differing inputs, on which the real model is later run."""

import hashlib
import heapq
from collections.abc import Iterable
from typing import NamedTuple

from tokparity.core.pairs import Encoded, Pair

SAMPLED = 30
"""A group keeps this many of its differing texts, or of its queries."""
_DOCUMENTS_PER_QUERY = 100
"""A query keeps this many of its documents."""
Group = tuple[str, str, str]
"""These are the `of`, `by` and `group` of a row of the damage."""


class Specimen(NamedTuple):
    """An input, with what the model should be given and what it is given. That is None if the runtime gave nothing."""

    given: str | Pair
    expected: Encoded
    result: Encoded | None

    @property
    def unit(self) -> str:
        """Give the text or the query, since the documents of one query are sampled together."""
        return self.given if isinstance(self.given, str) else self.given.query


def sampled(specimens: Iterable[Specimen], seed: int) -> list[Specimen]:
    """Return the specimens of at most `SAMPLED` texts or queries.

    They are picked by a seeded hash, so the result is the same however the inputs were sharded.
    """
    units: dict[str, dict[str | Pair, Specimen]] = {}
    for one in specimens:
        units.setdefault(one.unit, {}).setdefault(one.given, one)
    kept = heapq.nsmallest(SAMPLED, units, key=lambda unit: hashlib.sha256(f"{seed} {unit}".encode()).digest())
    return [one for unit in kept for one in list(units[unit].values())[:_DOCUMENTS_PER_QUERY]]
