"""An upgrade of tokparity keeps a green baseline green."""

from collections.abc import Callable, Collection
from dataclasses import replace

from tokparity.core.differences import Difference
from tokparity.decide.baseline import Excused
from tokparity.diagnose.findings import Found
from tokparity.diagnose.tally import Tally
from tokparity.report.results import Finding


def after_an_upgrade(
    excused: Excused,
    tally: Tally,
    revision: int,
    rejudged: Collection[str],
    differed_before: Callable[[Difference], bool | None],
) -> Excused:
    """With `newer` set on what is new or gone only because tokparity changed after suite `revision`.

    `rejudged` are the file's keys that the present rules see otherwise. `differed_before` asks the runtime on what our
    conversion was then, and is None if that was no other.
    """

    def is_rejudged(finding: Finding) -> bool:
        return any(key in rejudged for key in str(finding.signature.get("key", "")).split())

    def is_newer(finding: Finding, since: int) -> bool:
        if finding.known or finding.signature.get("unclassified"):
            return False
        return since > revision or (
            not finding.replaces and (is_rejudged(finding) or differed_before(finding) is False)
        )

    found = [
        Found(replace(finding, newer=is_newer(finding, min(key.origin.since for key, _ in tally.of(causes)))), causes)
        for finding, causes in excused.found
    ]
    fixed = [replace(gone, newer=is_rejudged(gone) or bool(differed_before(gone))) for gone in excused.fixed]
    warnings = list(excused.warnings)
    if new := sum(one.finding.newer for one in found):
        warnings.append(
            f"this tokparity is newer than the known differences, and only it shows {new} of the causes below. "
            "They do not fail the run until you accept its report; look at them first"
        )
    if ended := sum(gone.newer for gone in fixed):
        warnings.append(
            f"this tokparity is newer than the known differences, and only its own changes ended "
            f"{ended} of them. Accept this run's report to take them out"
        )
    return Excused(found, fixed, warnings)
