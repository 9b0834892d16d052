"""Count differences by cause, in memory that does not grow with their number."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from tokparity.diagnose.order import is_smaller
from tokparity.diagnose.probe import Cause, Signature
from tokparity.results import Difference

KINDS = ("load", "metadata", "piece", "detokenize", "encode", "decode", "crash", "timeout")


@dataclass
class Group:
    example: Difference
    count: int = 0
    corpus_count: int = 0
    extent: Counter[str] = field(default_factory=Counter)
    """Its count, by kind, over the inputs that no seed and no corpus changes."""
    checks: set[str] = field(default_factory=set)
    characters: set[str] = field(default_factory=set)
    digest: bytes = b""
    """Of every difference, for the checks that always see the same inputs."""
    first: dict[str, list[tuple[int, Difference]]] = field(default_factory=dict)


class Tally:
    def __init__(self, max_errors: int) -> None:
        self.groups: dict[Signature, Group] = {}
        self._max_errors = max_errors
        self._counts: Counter[tuple[str, frozenset[Signature]]] = Counter()
        self._seen = 0

    def add(self, difference: Difference, causes: Sequence[Cause], own: bool = False, fixed: bool = False) -> None:
        """`own` is for the user's texts, and `fixed` for inputs that no seed and no corpus changes."""
        kind = difference.check
        for signature, example in causes:
            group = self.groups.get(signature) or self.groups.setdefault(signature, Group(example))
            if example is not group.example and is_smaller(example, group.example):
                group.example = example
            if ("class", "recent") in signature:
                group.characters.add(max(example.text or " "))
        signatures = frozenset(cause.signature for cause in causes)
        self._counts[kind, signatures] += 1
        self._seen += 1
        for group in map(self.groups.__getitem__, signatures):
            group.count += 1
            group.checks.add(difference.found_by)
            group.corpus_count += own
            group.extent[kind] += fixed
            if kind in ("metadata", "piece"):
                told = ascii((difference.token_id, difference.expected, difference.result))
                group.digest = hashlib.sha256(group.digest + told.encode()).digest()
            if len(first := group.first.setdefault(kind, [])) < self._max_errors:
                first.append((self._seen, difference))

    def lines(self, excused: set[Signature]) -> tuple[list[Difference], dict[str, int]]:
        """The first differences of each kind that have a cause outside `excused`, and how many more there are."""
        shown: list[Difference] = []
        omitted = {}
        groups = [group for signature, group in self.groups.items() if signature not in excused]
        for kind in KINDS:
            first = dict(pair for group in groups for pair in group.first.get(kind, ()))
            kept = [first[place] for place in sorted(first)[: self._max_errors]]
            total = sum(count for (other, causes), count in self._counts.items() if other == kind and causes - excused)
            shown += kept
            if total > len(kept):
                omitted[kind] = total - len(kept)
        return shown, omitted
