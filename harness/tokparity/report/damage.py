"""The damage by group, as every format tabulates it."""

from typing import NamedTuple

from tokparity.core.differences import Impact
from tokparity.core.harm_words import in_brief
from tokparity.core.notation import printable, share
from tokparity.core.places import where
from tokparity.report.results import Run

COLUMNS = ("texts changed", "tokens changed", "unknown tokens gained")
_KINDS_OF_INPUT = ("pair", "conversation")


class Breakdown(NamedTuple):
    """The groups of one sort that have a difference, the worst first, and those that have none."""

    title: str
    hit: list[Impact]
    clean: list[Impact]

    @property
    def columns(self) -> list[str]:
        """List the headings after the title. Under `--harm`, the last is the measure."""
        if any(row.places for row in self.hit):
            return [*COLUMNS, "where"]
        return [*COLUMNS, *[row.harm.measure for row in self.hit if row.harm][:1]]

    def rows(self, shown: int | None = None) -> list[list[str]]:
        return [cells(row)[: 1 + len(self.columns)] for row in self.hit[:shown]]


def breakdowns(run: Run) -> list[Breakdown]:
    """List the sorts of group that have a difference, the user's own first. One file alone is no breakdown.

    The sample's scripts are left out. They count a fault of one text form, such as decomposed Hangul, against the
    whole script, while its languages and text forms tell the two apart as the verdict does.
    """
    sorts: dict[tuple[str, str], list[Impact]] = {}
    for row in run.impact:
        if (row.of, row.by) != ("sample", "script"):
            sorts.setdefault((row.of, row.by), []).append(row)
    return [
        Breakdown(
            _title(of, by),
            [row for row in rows if row.differing],
            [row for row in rows if not row.differing],
        )
        for (of, by), rows in sorts.items()
        if any(row.differing for row in rows) and (by != "file" or len(rows) > 1)
    ]


def _title(of: str, by: str) -> str:
    if by in _KINDS_OF_INPUT:
        return f"{'everyday' if of == 'sample' else 'your'} {by}s"
    return f"{'everyday text' if of == 'sample' else 'your texts'}, by {'way of storing' if by == 'storage' else by}"


def cells(row: Impact) -> list[str]:
    return [
        printable(row.group),
        f"{row.differing:,} of {row.texts:,} ({share(row.differing, row.texts)})",
        share(row.tokens_changed, row.tokens),
        f"{row.unknown_gained:,}",
        in_brief(row.harm) if row.harm else where(row.places, row.differing) if row.places else "",
    ]


def rest(breakdown: Breakdown, shown: int) -> str:
    """Sum up the groups after the first `shown`."""
    counts = {"more with differences": len(breakdown.hit[shown:]), "with none": len(breakdown.clean)}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
