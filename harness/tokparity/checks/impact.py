"""The damage to the everyday sample and to the user's texts, group by group."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tokparity.builtin.properties import script_of
from tokparity.report.cases import Answer, Labels, Shard, is_unasked
from tokparity.report.results import Failure, Ids, Impact

MAX_GROUPS = 1000
OTHERS = "(others)"


def changed_tokens(expected: Ids, result: Answer) -> int:
    """Those lost or those gained, whichever are more. An alignment would take quadratic time on a long text."""
    if type(result) is Failure:
        return len(expected)
    lost = (Counter(expected) - Counter(result)).total()
    return min(max(lost, lost + len(result) - len(expected), 1), len(expected))


def impact_of(shard: Shard, expected: Sequence[Ids], answers: Sequence[Answer], unknown_id: int | None) -> list[Impact]:
    """Its groups may repeat."""
    alike: dict[tuple[str, Labels], list[int]] = {}
    for place, key in enumerate(zip(map(script_of, shard.texts), shard.labels, strict=True)):
        if type(answers[place]) is list or not is_unasked(answers[place]):
            alike.setdefault(key, []).append(place)
    rows = []
    for (script, labels), places in alike.items():
        wrong = [(expected[at], answers[at]) for at in places if expected[at] != answers[at]]
        answered = (pair for pair in wrong if type(pair[1]) is not Failure)
        counts = Impact(
            of="sample" if shard.origin.sample else "corpus",
            by="script",
            group=script,
            texts=len(places),
            differing=len(wrong),
            tokens=sum(len(expected[at]) for at in places),
            tokens_changed=sum(changed_tokens(*pair) for pair in wrong),
            unknown_gained=sum(max(got.count(unknown_id) - ids.count(unknown_id or 0), 0) for ids, got in answered),
        )
        rows += [counts, *(replace(counts, by=by, group=group) for by, group in labels)]
    return rows


class Damage:
    """The sums. Past `MAX_GROUPS` of one sort, new groups count as one, so that memory stays bounded."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, str], dict[str, Impact]] = {}

    def add(self, rows: Iterable[Impact]) -> None:
        for row in rows:
            groups = self._groups.setdefault((row.of, row.by), {})
            name = row.group if row.group in groups or len(groups) < MAX_GROUPS else OTHERS
            total = groups.setdefault(name, Impact(of=row.of, by=row.by, group=name))
            total.texts += row.texts
            total.differing += row.differing
            total.tokens += row.tokens
            total.tokens_changed += row.tokens_changed
            total.unknown_gained += row.unknown_gained

    def rows(self) -> list[Impact]:
        """Within each sort, the worst first."""
        return [
            row
            for _, groups in sorted(self._groups.items())
            for row in sorted(groups.values(), key=lambda row: (-row.token_share, -row.text_share, row.group))
        ]
