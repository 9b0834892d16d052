"""Count differences by cause, in memory that does not grow with their number."""

import hashlib
import operator
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tokparity.diagnose.order import smallest
from tokparity.diagnose.probe import Cause, Signature
from tokparity.report.results import Difference

KINDS = ("load", "metadata", "piece", "detokenize", "encode", "decode", "crash", "timeout")
_SIGNATURE = operator.attrgetter("signature")


class Origin(NamedTuple):
    """Where a batch of inputs came from."""

    own: bool = False
    """They are the user's."""
    fixed: bool = False
    """No seed and no corpus changes them."""
    again: bool = False
    """These texts have been run already, under other flags."""
    since: int = 1
    """The suite revision that brought these inputs, these flag settings or this rule."""


@dataclass
class Group:
    example: Difference
    count: int = 0
    corpus_count: int = 0
    corpus_extent: int = 0
    extents: dict[int, Counter[str]] = field(default_factory=dict)
    """For each revision whose inputs show it: its count, by kind, over those that no seed and no corpus changes."""
    checks: set[str] = field(default_factory=set)
    characters: set[str] = field(default_factory=set)
    digest: bytes = b""
    """Of every difference, for the checks that always see the same inputs."""
    first: dict[str, list[tuple[int, Difference]]] = field(default_factory=dict)

    def extent(self, revision: int) -> dict[str, int]:
        """Over the inputs of that revision, which has those of all before it."""
        return dict(sum((counts for since, counts in self.extents.items() if since <= revision), Counter()))


class Tally:
    def __init__(self, max_errors: int) -> None:
        self.groups: dict[Signature, Group] = {}
        self._max_errors = max_errors
        self._counts: Counter[tuple[str, frozenset[Signature]]] = Counter()
        self._seen = 0

    def add(
        self, differences: Sequence[Difference], causes: Sequence[Sequence[Cause]], origin: Origin = Origin()
    ) -> None:
        # Those that are alike are counted together, since a shard has thousands of differences and few causes.
        alike: dict[tuple[str, bool, bool, tuple[Signature, ...]], list[int]] = defaultdict(list)
        for place, (d, its) in enumerate(zip(differences, causes, strict=True)):
            alike[d.check, d.text is None, d.token_id is None, tuple(map(_SIGNATURE, its))].append(place)
        touched: dict[tuple[Signature, str], list[int]] = defaultdict(list)
        for (kind, _, _, signatures), places in alike.items():
            for at, signature in enumerate(signatures):
                self._show(signature, [causes[place][at].example for place in places])
            self._counts[kind, frozenset(signatures)] += len(places)
            for signature in set(signatures):
                self.groups[signature].checks.add(differences[places[0]].found_by)
                touched[signature, kind] += places
        for (signature, kind), places in touched.items():
            group = self.groups[signature]
            group.count += len(places)
            group.corpus_count += (origin.own and not origin.again) * len(places)
            group.corpus_extent += origin.own * len(places)
            group.extents.setdefault(origin.since, Counter())[kind] += origin.fixed * len(places)
            places.sort()
            first = group.first.setdefault(kind, [])
            first += [(self._seen + place, differences[place]) for place in places[: self._max_errors - len(first)]]
            for d in map(differences.__getitem__, places) if kind in ("metadata", "piece") else ():
                told = ascii((d.token_id, d.expected, d.result))
                group.digest = hashlib.sha256(group.digest + told.encode()).digest()
        self._seen += len(differences)

    def _show(self, signature: Signature, examples: list[Difference]) -> None:
        group = self.groups.setdefault(signature, Group(examples[0]))
        group.example = smallest([group.example, *examples])
        if ("class", "recent") in signature:
            group.characters.update(max(example.text or " ") for example in examples)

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
