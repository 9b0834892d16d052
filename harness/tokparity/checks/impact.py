"""The damage to the everyday sample and to the user's texts, group by group."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from tokparity.core.answers import Failure, Ids
from tokparity.core.cases import Answer, Labels, Shard
from tokparity.core.differences import Impact
from tokparity.core.id_lists import IdLists
from tokparity.tokenizer.builtin.properties import scripts_of

MAX_GROUPS = 1000
OTHERS = "(others)"


def changed_tokens(expected: Ids, result: Answer) -> int:
    """Those lost or those gained, whichever are more. An alignment would take quadratic time on a long text."""
    if type(result) is Failure:
        return len(expected)
    lost = (Counter(expected) - Counter(result)).total()
    return min(max(lost, lost + len(result) - len(expected), 1), len(expected))


def impact_of(
    shard: Shard,
    expected: IdLists,
    wrong: Mapping[int, tuple[Ids, Answer]],
    unasked: Collection[int],
    unknown_id: int | None,
) -> list[Impact]:
    """`wrong` and `unasked` are by place. Its groups may repeat."""
    scripts, of = scripts_of(shard.texts), "sample" if shard.origin.sample else "corpus"
    sizes = Counter(zip(scripts, shard.labels, expected.lengths, strict=True))
    sizes.subtract((scripts[at], shard.labels[at], expected.lengths[at]) for at in unasked)
    alike: dict[tuple[str, Labels], Impact] = {}
    for (script, labels, length), count in (+sizes).items():
        if (script, labels) not in alike:
            alike[script, labels] = Impact(of=of, by="script", group=script)
        alike[script, labels].texts += count
        alike[script, labels].tokens += count * length
    for at, (ids, answer) in wrong.items():
        counts = alike[scripts[at], shard.labels[at]]
        counts.differing += 1
        counts.tokens_changed += changed_tokens(ids, answer)
        if type(answer) is not Failure:
            counts.unknown_gained += max(answer.count(unknown_id) - ids.count(unknown_id or 0), 0)
    return [
        replace(counts, by=by, group=group)
        for (script, labels), counts in alike.items()
        for by, group in (("script", script), *labels)
    ]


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
