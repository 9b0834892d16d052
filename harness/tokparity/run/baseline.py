"""Hold a run's findings against the known differences."""

from collections.abc import Sequence

from tokparity.diagnose import Classifier, Tally
from tokparity.diagnose.probe import ids_of
from tokparity.known import Entry
from tokparity.known.entries import counted_kinds
from tokparity.results import Difference, Finding

_ASKED = ("encode", "decode", "detokenize", "crash", "timeout")


def _asked_by(example: Difference, checks: Sequence[str]) -> bool:
    """One id and many are decoded alike, so either of those checks replays both."""
    decodes = example.check in ("decode", "detokenize") and not {"ids", "decode"}.isdisjoint(checks)
    return decodes or example.found_by in (*checks, "load")


class Baseline:
    def __init__(self, entries: Sequence[Entry], checks: Sequence[str], suite: str) -> None:
        """`checks` are those that run; the entries of the others are neither replayed nor fixed."""
        self._entries, self._suite = entries, suite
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
                unseen = [cause for cause in classifier.classify([now])[0] if cause.signature not in tally.groups]
                if unseen:
                    tally.add([now], [unseen])

    def mark(self, findings: Sequence[Finding], corpus: str | None) -> list[Finding]:
        """Set `known` on the findings that an entry excuses, and return the entries that no longer occur."""
        fixed = []
        for entry, covered, replayed in zip(self._entries, self._covered, self._replayed, strict=True):
            finding = next((finding for finding in findings if finding.signature == entry.signature), None)
            if finding is None:
                fixed += [entry.as_finding()] * covered
            elif why := entry.objection(finding, replayed, self._suite, corpus):
                finding.advice = f"It is not the known difference: {why}. {finding.advice}".strip()
            else:
                finding.known = True
                counted = (kind for kind in counted_kinds(finding) if kind in finding.extent)
                if any(entry.accepted_count(self._suite, kind) is None for kind in counted):
                    self._unguarded("were accepted under another suite, so whether they have spread")
                if counted_kinds(finding) and finding.corpus_extent and entry.accepted_in_corpus(corpus) is None:
                    self._unguarded("were accepted without these texts of yours, so whether they have spread in them")
        return fixed

    def _unguarded(self, why: str) -> None:
        warning = f"some known differences {why} is not checked; accept this run's report to check it from now on"
        self.warnings += [warning] * (warning not in self.warnings)
