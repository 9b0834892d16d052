"""Hold a run's findings against the known differences."""

from collections.abc import Collection, Mapping, Sequence

from tokparity.corpus.generators import SUITE_REVISION
from tokparity.diagnose import Classifier, Tally
from tokparity.diagnose.probe import Probe, Signature, ids_of
from tokparity.impls.interface import Side
from tokparity.known import Record
from tokparity.known.entries import counted_kinds
from tokparity.report.results import Difference, Finding

_ASKED = ("encode", "decode", "detokenize", "crash", "timeout")


def _asked_by(example: Difference, checks: Sequence[str]) -> bool:
    """One id and many are decoded alike, so either of those checks replays both."""
    decodes = example.check in ("decode", "detokenize") and not {"ids", "decode"}.isdisjoint(checks)
    return decodes or example.found_by in (*checks, "load")


class Baseline:
    def __init__(self, record: Record, checks: Sequence[str], suite: str) -> None:
        """`checks` are those that run; the entries of the others are neither replayed nor fixed."""
        entries = self._entries = record.entries
        self.revision, self._suite = record.revision, suite
        self._now_called: dict[int, list[Signature]] = {}
        """For each entry whose example still gives its wrong result, the causes that this release sees in it."""
        self.warnings: list[str] = []
        """On the entries that had no count to tell if their cause has spread."""
        self._covered = [_asked_by(entry.example, checks) for entry in entries]
        self._replayed: list[Difference | None] = [entry.example for entry in self._entries]

    def replay(self, classifier: Classifier, tally: Tally) -> None:
        """Run the pinned examples, whatever the suite holds, and count those that the suite has not shown."""
        size = len(classifier.probe.reference.facts.pieces)
        for index, entry in enumerate(self._entries):
            example = entry.example
            if example.check not in _ASKED or not self._covered[index]:
                continue
            usable = all(0 <= i < size for i in ids_of(example)) and classifier.probe.side.allows(example.options)
            now = self._replayed[index] = classifier.probe.again([example])[0] if usable else None
            if now is not None:
                (causes,) = classifier.classify([now])
                if now.is_unanswered == example.is_unanswered and (now.is_unanswered or now.result == example.result):
                    self._now_called[index] = [cause.signature for cause in causes]
                if unseen := [cause for cause in causes if cause.signature not in tally.groups]:
                    tally.add([now], [unseen])

    def mark(self, findings: Mapping[Signature, Finding], tally: Tally, corpus: str | None) -> list[Finding]:
        """Set `known` on the findings that an entry excuses, and return the entries that no longer occur."""
        fixed = []
        for entry, covered, replayed in zip(self._entries, self._covered, self._replayed, strict=True):
            cause = next((cause for cause, finding in findings.items() if finding.signature == entry.signature), None)
            if cause is None:
                fixed += [entry.as_finding()] if covered else []
                continue
            finding = findings[cause]
            if why := entry.objection(finding, replayed, tally.groups[cause].extent, self._suite, corpus):
                finding.advice = f"It is not the known difference: {why}. {finding.advice}".strip()
            else:
                finding.known = True
                counted = (kind for kind in counted_kinds(finding) if kind in finding.extent)
                if any(entry.accepted_count(self._suite, kind) is None for kind in counted):
                    self._unguarded("were accepted under another suite, so whether they have spread")
                if counted_kinds(finding) and finding.corpus_extent and entry.accepted_in_corpus(corpus) is None:
                    self._unguarded("were accepted without these texts of yours, so whether they have spread in them")
        return fixed

    def mark_upgrades(
        self,
        findings: Mapping[Signature, Finding],
        fixed: Sequence[Finding],
        tally: Tally,
        rejudged: Collection[str],
        probe: Probe,
        former: Side | None,
    ) -> None:
        """Set `newer` on what is new or gone only because tokparity changed after the baseline was accepted.

        `rejudged` are the file's keys that the present rules see otherwise, and `former` is the
        implementation on what our conversion was then.
        """
        if self.revision >= SUITE_REVISION:
            return

        def is_rejudged(finding: Finding) -> bool:
            return any(key in rejudged for key in str(finding.signature.get("key", "")).split())

        def differed_before(finding: Finding) -> bool | None:
            asked = former is not None and finding.check in _ASKED
            return probe.again([finding], former)[0] is not None if asked else None

        renamed = set()
        for gone in fixed:
            index = next(at for at, entry in enumerate(self._entries) if entry.signature == gone.signature)
            renamed |= set(self._now_called.get(index, ()))
            gone.newer = index in self._now_called or is_rejudged(gone) or bool(differed_before(gone))
        accepted = [entry.signature for entry in self._entries]
        for cause, finding in findings.items():
            if finding.known:
                continue
            only_newer = min(tally.groups[cause].extents) > self.revision
            unlisted = finding.signature not in accepted and not finding.signature.get("unclassified")
            finding.newer = only_newer or (
                unlisted and (cause in renamed or is_rejudged(finding) or differed_before(finding) is False)
            )
        if new := sum(finding.newer for finding in findings.values()):
            self.warnings.append(
                f"this tokparity is newer than the known differences, and only it shows {new} of the causes below. "
                "They do not fail the run until you accept its report; look at them first"
            )
        if gone_count := sum(gone.newer for gone in fixed):
            self.warnings.append(
                f"this tokparity is newer than the known differences, and only its own changes ended or renamed "
                f"{gone_count} of them. Accept this run's report to take them out"
            )

    def _unguarded(self, why: str) -> None:
        warning = f"some known differences {why} is not checked; accept this run's report to check it from now on"
        if warning not in self.warnings:
            self.warnings.append(warning)
