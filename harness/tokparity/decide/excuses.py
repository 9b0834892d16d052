"""Hold a run's causes against its baseline: which are known, which are new, and which entries have ended."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tokparity.checks.coverage import Coverage, State
from tokparity.checks.registry import case_of
from tokparity.core.notation import counted, listing
from tokparity.decide.baseline import FAR_SHORTER, Baseline, Entry, counting_checks
from tokparity.decide.first_version import EntryMatch, FirstVersion
from tokparity.diagnose.cause import Cause, Deviates, Diagnosis
from tokparity.diagnose.signature import Signature, observed


class Excuse(NamedTuple):
    """What a baseline says of one cause."""

    known: bool
    objection: str | None
    """This says why an entry that looks like the cause does not excuse it."""
    replaces: Sequence[Signature]
    """The cause stands for these entries, though they have other signatures."""


class Excuses(NamedTuple):
    """One excuse for each cause of a run, and the entries that no longer occur."""

    of_causes: list[Excuse]
    fixed: list[Entry]
    warnings: list[str]


def excuse(coverage: Coverage, diagnosis: Diagnosis, baseline: Baseline) -> Excuses:
    """Match a run's causes with the baseline.

    Return whether each is known, the entries that are fixed, and warnings.
    """
    version_1 = FirstVersion([entry for entry in baseline.entries if entry.first_version], diagnosis, coverage)
    by_identity = {entry.signature.identity(): entry for entry in baseline.entries if not entry.first_version}
    applicable = [entry for entry in baseline.entries if entry.is_run_by(coverage.ran)]
    excuses: list[Excuse] = []
    still_occurring: list[Entry] = []
    warnings: list[str] = []
    only_similar = 0
    for part in diagnosis.causes:
        cause = replace(part, reach=part.whole or part.reach)
        matched = version_1.matched(cause)
        replaced = [*matched.entries, *(entry for entry in applicable if _is_now_explained(entry, cause, diagnosis))]
        warnings += matched.warnings
        if entry := by_identity.get(cause.signature.identity()):
            matched = EntryMatch(entries=[entry], objection=_objection(entry, cause, coverage))
        still_occurring += [*replaced, *matched.entries]
        known = bool(matched.entries) and not matched.objection and not cause.signature.unclassified
        excuses.append(Excuse(known=known, objection=matched.objection, replaces=[one.signature for one in replaced]))
        if known and entry:
            only_similar += _count_only_similar(entry, part)

    not_seen = [entry for entry in applicable if entry not in still_occurring]
    fixed = [entry for entry in not_seen if _was_tried(entry, diagnosis)]
    known_causes = [cause for cause, one in zip(diagnosis.causes, excuses, strict=True) if one.known]
    warnings += _warnings(coverage, baseline, known_causes, len(not_seen) - len(fixed), only_similar)
    return Excuses(of_causes=excuses, fixed=fixed, warnings=list(dict.fromkeys(warnings)))


def _was_tried(entry: Entry, diagnosis: Diagnosis) -> bool:
    """Return whether this run tested the entry's example, so that not seeing it means that it is fixed."""
    if entry.signature.has_its_own_stage:
        return diagnosis.chats_had_their_own_stage
    if (case := case_of(entry.example)) is None:
        return True
    shown = diagnosis.replays.get(case)
    return case in diagnosis.replays and not (shown and any(observed(tag).unclassified for tag in shown.tags))


def _is_now_explained(entry: Entry, cause: Cause, diagnosis: Diagnosis) -> bool:
    """Return whether `cause` now explains an unexplained entry, whose example still gets the same answer.

    `diagnosis.replays` holds what each known example gave in this run, with the tags that it is counted under.
    """
    shown = (case := case_of(entry.example)) and diagnosis.replays.get(case)
    if not entry.signature.unexplained or not shown or shown.difference.result != entry.example.result:
        return False
    return not shown.tags.isdisjoint(cause.reach.tags) and not any(observed(tag).unexplained for tag in shown.tags)


def _objection(entry: Entry, cause: Cause, coverage: Coverage) -> str | None:
    """Say why an entry does not excuse a cause that has its signature, if it does not."""
    if any(observed(tag).new for tag in cause.reach.tags):
        return "these inputs or their answers are not the ones that were accepted"
    if cause.difference.is_death and cause.difference.size * FAR_SHORTER < entry.example.size:
        return "a far shorter input than its known example is now enough"
    for check in counting_checks(cause.signature):
        count = entry.accepted_count(coverage.pairing.suite, check)
        now = cause.reach.extent().get(check.kind, 0)
        if count is not None and now > count:
            return f"it has spread: {now:,} of the suite's fixed inputs differ, where {count:,} were accepted"
    if (before := entry.accepted_in_corpus(coverage.corpus_hash)) is not None and cause.reach.in_corpus > before:
        return f"it has spread: {cause.reach.in_corpus:,} differences in your texts, where {before:,} were accepted"
    return None


def _count_only_similar(entry: Entry, cause: Cause) -> int:
    """Count the differences that an entry excuses only because they resemble those that were accepted."""
    pins = set(cause.reach.pins)  # Digests of the inputs with their answers.
    count = cause.reach.count()
    if cause.signature.is_exact or cause.difference.is_refusal:
        return 0
    if pins <= set(entry.pins) and count <= len(cause.reach.pins):
        return 0
    return count - len(pins & set(entry.pins))


def _warnings(
    coverage: Coverage, baseline: Baseline, known: Sequence[Cause], untried: int, only_similar: int
) -> Iterator[str]:
    """Yield warnings about what the baseline could not confirm.

    `untried` counts entries that were not tested, and `only_similar` differences that were excused by resemblance.
    """
    if lost := [
        name for name, one in coverage.checks.items() if one.state is State.CANNOT_ASK and name in baseline.checks
    ]:
        yield f"the known differences were accepted with {listing(lost)}, which {coverage.pairing.impl} cannot be asked"
    if untried:
        yield f"{counted(untried, 'known difference')} could not be tried in this run"
    if any(isinstance(cause, Deviates) and cause.deviation and cause.overreaches for cause in known):
        yield (
            "the runtime gets inputs right that a known cause says it gets wrong, so it may be partly fixed. "
            "To learn what is left, delete that entry and accept a new report"
        )
    if only_similar:
        yield (
            f"{counted(only_similar, 'difference')} only resembled a known one that is not explained. "
            "Their answers were never accepted, so a second fault could hide in them; "
            "accept this run's report to pin them"
        )
