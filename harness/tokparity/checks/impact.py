"""The damage to the everyday sample and to the user's texts, group by group."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tokparity.checks.specimens import Group, Specimen, sampled
from tokparity.core.answers import Failure, Ids
from tokparity.core.cases import Answer, Labels, Shard
from tokparity.core.differences import Impact
from tokparity.core.id_lists import IdLists
from tokparity.core.notation import counted, listing, share
from tokparity.core.pairs import Encoded
from tokparity.core.places import first_places
from tokparity.inputs.everyday import is_language
from tokparity.tokenizer.builtin.properties import scripts_of

MAX_GROUPS = 1000
OTHERS = "(others)"
STORAGE = "storage"
_NAMED = 3
"""A sentence names so many groups, and counts the rest."""
LANGUAGES_NAMED = 20
"""Readers look for their own language, so where there is room, this many are named."""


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


class SampleDamage(NamedTuple):
    """The groups of the everyday sample that have a difference, and the number of languages that were tried."""

    languages: list[Impact]
    kinds: list[Impact]
    """Kinds of text that are no language, such as source code."""
    forms: list[Impact]
    """Text forms, such as decomposed accents."""
    languages_tried: int


def sample_damage(impact: Sequence[Impact]) -> SampleDamage | None:
    """Sort out the sample's rows, or return None if it was not tried. Each list keeps the worst group first."""
    groups = [row for row in impact if (row.of, row.by) == ("sample", "language")]
    if not groups:
        return None
    tried = [row for row in groups if is_language(row.group)]
    return SampleDamage(
        languages=[row for row in tried if row.differing],
        kinds=[row for row in groups if row.differing and not is_language(row.group)],
        forms=[row for row in impact if row.by == STORAGE and row.differing],
        languages_tried=len(tried),
    )


def first_few(groups: Sequence[Impact], noun: str = "", most: int = _NAMED) -> str:
    """Name the first groups and count the rest, as in "Hindi, Tamil, Thai and 13 more languages"."""
    names = [row.group for row in groups]
    if len(names) <= most + 1:
        return listing(names)
    return listing([*names[:most], f"{len(names) - most} more {noun}".rstrip()])


def wrong_in_the_sample(damage: SampleDamage, wrong: str) -> list[str]:
    """Return clauses on which languages, kinds of text and text forms get `wrong` ids, a phrase such as "wrong ids"."""
    clauses = []
    if damage.languages:
        named = first_few(damage.languages, noun="languages")
        if len(damage.languages) == damage.languages_tried > 1:
            named = f"all {damage.languages_tried} languages tried"
        clauses.append(f"{_some_unless_most(damage.languages)}everyday text gets {wrong} in {named}")
    elif damage.kinds:
        clauses.append(f"{_some_unless_most(damage.kinds)}text gets {wrong} in {first_few(damage.kinds, noun='kinds')}")
    if damage.forms and not damage.languages:
        forms = listing([row.group for row in damage.forms], "or")
        clauses.append(f"{_some_unless_most(damage.forms)}text with {forms} gets {wrong}")
    return clauses


def every_wrong_language(damage: SampleDamage) -> list[str]:
    """Return a clause that lists the languages which `wrong_in_the_sample` only counts, or [] if there are none."""
    if not _NAMED + 1 < len(damage.languages) < damage.languages_tried:
        return []
    return [f"the languages that differ are {first_few(damage.languages, most=LANGUAGES_NAMED)}"]


def right_in_the_sample(damage: SampleDamage) -> list[str]:
    """Return a clause that every language gets the right ids, or [] if one does not."""
    if damage.languages:
        return []
    which = f"{'other ' if damage.forms else ''}everyday {'prose' if damage.kinds else 'text'}"
    return [f"{which} gets the right ids in all {counted(damage.languages_tried, 'language')} tried"]


def of_the_sample(impact: Sequence[Impact], wrong: str) -> str:
    """Say in one line what gets `wrong` ids in the sample, and what gets the right ones."""
    damage = sample_damage(impact)
    return "; ".join([*wrong_in_the_sample(damage, wrong), *right_in_the_sample(damage)]) if damage else ""


def _some_unless_most(groups: Sequence[Impact]) -> str:
    """Return "some ", or "" if more than half of the texts of any group differ."""
    return "" if any(row.text_share > 0.5 for row in groups) else "some "
