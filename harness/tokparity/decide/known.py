"""What an entry holds, and which runs it serves."""

import json
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NamedTuple

from tokparity.core.differences import Difference
from tokparity.diagnose.twin import Deviation
from tokparity.diagnose.twin.kinds import from_plain
from tokparity.inputs.generators import SUITE_REVISION
from tokparity.report.results import Finding, Run
from tokparity.runtimes.spec import kind_of

FAR_SHORTER = 10
"""A crash is new if its input is this many times shorter than the known one."""
_ANY_SUITE = "ids"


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
    """Where no deviation makes it exact: by kind, its count in a suite's seed-independent inputs, or in a corpus."""
    remarks: dict[str, Any] = field(default_factory=dict)
    """What people wrote: `reason`, `link` and any key of their own."""
    pins: list[str] = field(default_factory=list)
    cores: list[Any] = field(default_factory=list)
    first_version: bool = False
    """Whether it was accepted before causes were proven, and has not been since."""

    @property
    def deviation(self) -> Deviation | None:
        return from_plain(json.loads(self.signature["deviation"])) if "deviation" in self.signature else None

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


class Record(NamedTuple):
    """With no entries, its owner was accepted as clean, and borrows none."""

    entries: list[Entry]
    revision: int
    """That of the suite when it was accepted."""
    checks: tuple[str, ...] = ()
    """Those that ran. Version 1 did not say."""


Known = dict[Owner, Record]


def identity(signature: dict[str, Any], exactly: bool = True) -> str:
    """Equal for one cause. If not `exactly`, also where a key or a piece is now wrong in another way."""
    if "deviation" in signature:
        return str(signature["deviation"])
    if "key" in signature:
        signature = {"key": str(signature["key"]).partition(" ")[0], "digest": signature.get("digest")}
    return json.dumps({name: value for name, value in signature.items() if exactly or name != "digest"}, sort_keys=True)


def suite_key(suite: str, revision: int) -> str:
    return f"{suite}-{revision}"


def corpus_key(corpus_hash: str) -> str:
    return f"corpus-{corpus_hash}"


def extent_key(suite: str, kind: str) -> str:
    """Every suite but `small` decodes the same ids."""
    return _ANY_SUITE if kind == "detokenize" and not suite.startswith("small") else suite


def counted_kinds(signature: dict[str, Any]) -> tuple[str, ...]:
    """Those that tell if a cause has spread. A deviation or a key is exact, and a crash is erratic."""
    if signature.keys() & {"deviation", "key", "varies"}:
        return ()
    return {"encode": ("encode",), "decode": ("detokenize", "decode"), "chat": ("chat",), "stream": ("stream",)}.get(
        signature.get("check", ""), ()
    )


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
    checks = tuple(dict.fromkeys(check for record in records for check in record.checks))
    return Record([entry for record in records for entry in record.entries], revision, checks)
