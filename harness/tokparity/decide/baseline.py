"""The stage that excuses: hold a run's findings against the known differences."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from tokparity.checks.registry import ASKING, case_of
from tokparity.core.answers import unportable
from tokparity.core.cases import Case
from tokparity.core.differences import Difference
from tokparity.core.notation import counted
from tokparity.decide.first_version import FirstVersion, Standing
from tokparity.decide.known import FAR_SHORTER, Entry, Record, counted_kinds, identity
from tokparity.diagnose.cause import Cause, Pins, Prior, features_of, pin, signature
from tokparity.diagnose.findings import Found
from tokparity.diagnose.inquiry import Explanation
from tokparity.report.results import Finding
from tokparity.vocab import Vocab


@dataclass
class Excused:
    found: list[Found]
    fixed: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _is_run(example: Difference, checks: Sequence[str]) -> bool:
    """One id and many are decoded alike, so either of those checks replays both."""
    if case := case_of(example):
        return any(ASKING[check].operation == case.operation for check in checks if check in ASKING)
    return example.found_by in (*checks, "load")


def _pins_of(entry: Entry) -> list[str]:
    """Its example was accepted with its answer too."""
    case = case_of(entry.example)
    return [*entry.pins, pin(case, unportable(entry.example.result))] if case else entry.pins


def _is_now_explained(entry: Entry, causes: Collection[Cause], explanation: Explanation) -> bool:
    """Its example still gets that very answer, so it is not fixed, though a twin now predicts it."""
    shown = explanation.replays.get(case_of(entry.example) or Case("", ""))
    if "unexplained" not in entry.signature or not shown or shown.difference.result != entry.example.result:
        return False
    return not shown.causes.isdisjoint(causes) and not any("unexplained" in features_of(one) for one in shown.causes)


class Baseline:
    def __init__(self, record: Record, checks: Sequence[str], suite: str) -> None:
        """`checks` are those that run; the entries of the others are neither replayed nor fixed."""
        self.revision, self._suite, self._all = record.revision, suite, record.entries
        self._run = [entry for entry in record.entries if _is_run(entry.example, checks)]

    @property
    def has_entries(self) -> bool:
        return bool(self._run)

    @property
    def prior(self) -> Prior:
        pins = {
            signature(**entry.signature): Pins(
                {given: answer for given, _, answer in (one.partition(":") for one in _pins_of(entry))},
                [core if isinstance(core, str) else tuple(core) for core in entry.cores],
            )
            for entry in self._run
            if "unexplained" in entry.signature
        }
        deviations = {deviation: entry.example for entry in self._run if (deviation := entry.deviation)}
        return Prior([entry.example for entry in self._run], deviations, pins)

    def excuse(self, found: Sequence[Found], explanation: Explanation, vocab: Vocab, corpus: str | None) -> Excused:
        first = FirstVersion([e for e in self._all if e.first_version], explanation, vocab, self._suite, corpus)
        entries = {identity(entry.signature): entry for entry in self._all if not entry.first_version}
        excused, met, loose = Excused([]), list[Entry](), 0
        for finding, causes in found:
            standing = first.standing(finding, causes, self.revision)
            explained = [entry for entry in self._run if _is_now_explained(entry, causes, explanation)]
            replaces = [entry.signature for entry in (*standing.entries, *explained)]
            met += [*standing.entries, *explained]
            if entry := entries.get(identity(finding.signature)):
                met.append(entry)
                standing = Standing([entry], self._objection(entry, Found(finding, causes), explanation, corpus))
            known = bool(standing.entries) and not standing.objection and not finding.signature.get("unclassified")
            advice = f"It is not the known difference: {standing.objection}. " if standing.objection else ""
            marked = replace(finding, known=known, replaces=replaces, advice=f"{advice}{finding.advice}".strip())
            excused.found.append(Found(marked, causes))
            if known and entry and not finding.signature.keys() & {"deviation", "digest"} and finding.check != "load":
                exact = len(set(finding.pins).intersection(entry.pins))
                loose += (
                    0
                    if set(finding.pins) <= set(entry.pins) and finding.count <= len(finding.pins)
                    else finding.count - exact
                )
        unmet = [entry for entry in self._run if not any(entry is other for other in met)]
        tried = [entry for entry in unmet if (case := case_of(entry.example)) is None or case in explanation.replays]
        excused.fixed = [entry.as_finding() for entry in tried]
        excused.warnings = first.warnings
        if untried := len(unmet) - len(tried):
            excused.warnings.append(f"{counted(untried, 'known difference')} could not be tried in this run")
        if any(one.finding.known and one.finding.deviation and not one.finding.proven for one in excused.found):
            excused.warnings.append(
                "the runtime gets inputs right that a known cause says it gets wrong, so it may be partly fixed. "
                "To learn what is left, delete that entry and accept a new report"
            )
        if loose:
            excused.warnings.append(
                f"{counted(loose, 'difference')} only resembled a known one that is not explained. Their answers were "
                "never accepted, so a second fault could hide in them; accept this run's report to pin them"
            )
        return excused

    def _objection(self, entry: Entry, found: Found, explanation: Explanation, corpus: str | None) -> str | None:
        """Why an entry does not excuse a finding that has its signature."""
        finding, causes = found
        if any(features_of(cause).get("new") for cause in causes):
            return "these inputs or their answers are not the ones that were accepted"
        if finding.check in ("crash", "timeout") and finding.size * FAR_SHORTER < entry.example.size:
            return "a far shorter input than its known example is now enough"
        for kind in counted_kinds(finding.signature):
            revision, count = entry.accepted_count(self._suite, kind) or (0, 0)
            if (now := explanation.tally.extent(causes, revision).get(kind, 0)) > count:
                return f"it has spread: {now:,} of the suite's fixed inputs differ, where {count:,} were accepted"
        if (before := entry.accepted_in_corpus(corpus)) is not None and finding.corpus_extent > before:
            return f"it has spread: {finding.corpus_extent:,} differences in your texts, where {before:,} were accepted"
        return None
