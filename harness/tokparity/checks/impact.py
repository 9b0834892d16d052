"""The damage to the everyday sample and to the user's texts, group by group."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from tokparity.checks.specimens import Group, Specimen, sampled
from tokparity.core.answers import Failure, Ids
from tokparity.core.cases import Answer, Labels, Shard
from tokparity.core.differences import Impact
from tokparity.core.id_lists import IdLists
from tokparity.core.notation import listing, share
from tokparity.core.pairs import Encoded
from tokparity.core.places import first_places
from tokparity.inputs.everyday import is_language
from tokparity.tokenizer.builtin.properties import scripts_of

MAX_GROUPS = 1000
OTHERS = "(others)"
STORAGE = "storage"
_ALL_NAMED = 20
"""A verdict names all failing languages up to this many. Beyond that, it names the `_WORST_NAMED` worst."""
_WORST_NAMED = 8


def changed_tokens(expected: Ids, result: Answer) -> int:
    """Count the tokens lost or those gained, whichever are more. An alignment would take quadratic time."""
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
    """Return rows that count a shard's texts, tokens and differences by script and by label.

    `wrong` and `unasked` refer to texts by index. A group may have several rows.
    """
    scripts = scripts_of(shard.texts)
    of = shard.origin.name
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


def specimens_of(shard: Shard, wrong: Mapping[int, tuple[Ids, Answer]]) -> Iterator[tuple[Labels, Specimen]]:
    """Yield each wrongly encoded text as a sample, with the groups that it counts in."""
    for at, (ids, answer) in wrong.items():
        (script,) = scripts_of([shard.texts[at]])
        result = None if type(answer) is Failure else Encoded(answer, types=None)
        yield (
            (("script", script), *shard.labels[at]),
            Specimen(shard.texts[at], expected=Encoded(ids, types=None), result=result),
        )


def of_own_inputs(groups: Sequence[Impact], one: str, wrong: str) -> list[str]:
    """Return a verdict's clause on how many of the user's inputs differ, or [] if there are no inputs.

    `one` is the noun for an input, such as "text", and `wrong` is a phrase such as "wrong ids".
    """
    total, differing = sum(row.texts for row in groups), sum(row.differing for row in groups)
    if total == 1:
        return [f"your {one} gets {wrong if differing else 'the right ids'}"]
    if differing:
        verb = "gets" if differing == 1 else "get"
        return [f"{differing:,} of your {total:,} {one}s ({share(differing, total)}) {verb} {wrong}"]
    return [f"all your {total:,} {one}s get the right ids"] if total else []


def labelled_as(kind: str, labels: Labels, usual: str = "all") -> Labels:
    """Return the one label of a pair or conversation: `kind` with its `--group-by` value, or with `usual`."""
    return ((kind, dict(labels).get("field", usual)),)


class Damage:
    """The damage to a whole run. Past `MAX_GROUPS` of one sort, new groups count as one, to bound the memory."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, str], dict[str, Impact]] = {}
        self.specimens: dict[Group, list[Specimen]] = {}

    def keep(self, specimens: Mapping[Group, list[Specimen]], seed: int) -> None:
        """Merge a shard's samples of differing inputs into the run's, group by group."""
        for (of, by, group), samples in specimens.items():
            key = of, by, group if group in self._groups[of, by] else OTHERS
            self.specimens[key] = sampled([*self.specimens.get(key, ()), *samples], seed)

    def add(self, rows: Iterable[Impact]) -> None:
        """Add the counts of each row to the totals of its group."""
        for row in rows:
            groups = self._groups.setdefault((row.of, row.by), {})
            name = row.group if row.group in groups or len(groups) < MAX_GROUPS else OTHERS
            total = groups.setdefault(name, Impact(of=row.of, by=row.by, group=name))
            total.texts += row.texts
            total.differing += row.differing
            total.tokens += row.tokens
            total.tokens_changed += row.tokens_changed
            total.unknown_gained += row.unknown_gained
            if row.places:
                total.places = first_places([*(total.places or ()), *row.places])

    def rows(self) -> list[Impact]:
        """List the groups of each sort, the worst first."""
        rows = (row for groups in self._groups.values() for row in groups.values())
        return sorted(rows, key=lambda row: (row.of, row.by, -row.token_share, -row.text_share, row.group))


def of_the_sample(impact: Sequence[Impact], wrong: str) -> str:
    """Say which languages, kinds of text and ways of storing it get `wrong` ids in the sample, for a verdict."""
    groups = [row for row in impact if (row.of, row.by) == ("sample", "language")]
    languages = [row for row in groups if is_language(row.group)]
    hit = [row.group for row in languages if row.differing]
    kinds = listing([row.group for row in groups if row.differing and not is_language(row.group)])
    ways = [row for row in impact if row.by == STORAGE and row.differing]
    stored = f"{_some_unless_most(ways)}text with {listing([row.group for row in ways], 'or')} gets {wrong}"
    if not hit:
        right = f"gets the right ids in all {len(languages)} languages tried"
        rest = f"everyday prose {right}, but not always in {kinds}" if kinds else f"everyday text {right}"
        return f"{stored}; other {rest}" if ways else rest
    count = f"all {len(hit)}" if len(hit) == len(languages) else f"{len(hit)} of {len(languages)}"
    named = listing(hit) if len(hit) <= _ALL_NAMED else f"worst in {listing(hit[:_WORST_NAMED])}"
    clause = f"{_some_unless_most(languages)}everyday text gets {wrong} in {count} languages tried ({named})"
    if kinds:
        clause += f", and in {kinds}"
    if ways:
        clause += f"; {stored} too"
    return clause


def _some_unless_most(groups: Sequence[Impact]) -> str:
    """Return "some ", or "" if more than half of the texts of any group differ."""
    return "" if any(row.text_share > 0.5 for row in groups) else "some "
