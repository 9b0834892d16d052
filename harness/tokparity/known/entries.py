"""What an entry holds, which runs it serves, and which findings it excuses."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NamedTuple

from tokparity.corpus.generators import SUITE_REVISION
from tokparity.impls.spec import kind_of
from tokparity.report.results import Difference, Finding, Run

_ANY_SUITE = "ids"
_FAR_SHORTER = 10


class Owner(NamedTuple):
    model: str
    impl: str
    gguf: str


@dataclass
class Entry:
    signature: dict[str, Any]
    example: Difference
    cause: str = ""
    extent: dict[str, dict[str, int]] = field(default_factory=dict)
    """By kind, its count in a suite's seed-independent inputs, or in a corpus. A higher one is a new difference."""
    remarks: dict[str, Any] = field(default_factory=dict)
    """What people wrote: `reason`, `link` and any key of their own."""

    def as_finding(self) -> Finding:
        finding = Finding(**vars(self.example), count=0, signature=self.signature, cause=self.cause, known=True)
        finding.blame, finding.checks = str(self.signature.get("blame", "unknown")), [self.example.found_by]
        return finding

    def accepted_count(self, suite: str, kind: str) -> tuple[int, int] | None:
        """The latest revision of the suite that it has a count for, and that count."""
        for revision in range(SUITE_REVISION, 0, -1):
            count = self.extent.get(extent_key(suite_key(suite, revision), kind), {}).get(kind)
            if count is not None:
                return revision, count
        return None

    def accepted_in_corpus(self, corpus: str | None) -> int | None:
        return self.extent.get(corpus_key(corpus), {}).get(self.signature.get("check", "")) if corpus else None

    def objection(
        self,
        finding: Finding,
        replayed: Difference | None,
        extent: Callable[[int], dict[str, int]],
        suite: str,
        corpus: str | None,
    ) -> str | None:
        """Why this entry does not excuse a finding that has its signature. `extent` gives its counts in a revision."""
        if finding.signature.get("unclassified"):
            return "an unclassified difference is never known"
        if replayed is None:
            return "its known example now passes, so this is another difference of the same kind"
        # A crash's message holds addresses and paths, and a refusal's holds line numbers.
        if replayed.check in ("encode", "decode", "detokenize") and replayed.result != self.example.result:
            return "its known example now gives another wrong result"
        if finding.check in ("crash", "timeout") and len(finding.text or "") * _FAR_SHORTER < len(
            self.example.text or ""
        ):
            return "a far shorter input than its known example is now enough"
        for kind in finding.extent:
            if accepted := self.accepted_count(suite, kind):
                revision, count = accepted
                if (now := extent(revision).get(kind, 0)) > count:
                    return f"it has spread: {now:,} of the suite's fixed inputs differ, where {count:,} were accepted"
        if (before := self.accepted_in_corpus(corpus)) is not None and finding.corpus_extent > before:
            return f"it has spread: {finding.corpus_extent:,} differences in your texts, where {before:,} were accepted"
        return None


class Record(NamedTuple):
    """With no entries, its owner was accepted as clean, and borrows none."""

    entries: list[Entry]
    revision: int
    """That of the suite when it was accepted."""


Known = dict[Owner, Record]


def suite_key(suite: str, revision: int) -> str:
    return f"{suite}-{revision}"


def corpus_key(corpus_hash: str) -> str:
    return f"corpus-{corpus_hash}"


def extent_key(suite: str, kind: str) -> str:
    """Every suite decodes the same ids."""
    return _ANY_SUITE if kind == "detokenize" else suite


def counted_kinds(finding: Finding) -> tuple[str, ...]:
    """Those that tell if a cause has spread. A file's fault is pinned by its digest, and a crash is erratic."""
    if finding.blame == "file":
        return ()
    return {"encode": ("encode",), "decode": ("detokenize", "decode")}.get(finding.signature.get("check", ""), ())


def owner_of(run: Run) -> Owner:
    """Folders and files count by their names, so that a baseline holds on any machine."""
    return Owner(run.model if run.revision else PurePath(run.model).name, run.impl, PurePath(run.gguf or "").name)


def lenders(known: Known, owner: Owner) -> list[Owner]:
    """Those of this very SPEC and file name if there are any, else those of the same model and kind of runtime."""
    found = [other for other in known if other.model == owner.model and kind_of(other.impl) == kind_of(owner.impl)]
    found = [other for other in found if other.impl == owner.impl] or found
    return [other for other in found if other.gguf == owner.gguf] or found


def record_for(known: Known, run: Run) -> Record:
    """Revision 1 wrote nothing for a clean run, so one without a record may be as old as the file's oldest."""
    records = [known[lender] for lender in lenders(known, owner_of(run))]
    revision = min((record.revision for record in records or known.values()), default=1)
    return Record([entry for record in records for entry in record.entries], revision)
