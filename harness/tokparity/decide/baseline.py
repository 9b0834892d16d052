"""A baseline: the known differences of one model, file and runtime, and which of a file's records serve a run."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tokparity.checks.check import AskingCheck
from tokparity.checks.registry import ASKING, case_of, found_by
from tokparity.core.answers import shared_start, unportable
from tokparity.core.differences import Difference
from tokparity.diagnose.signature import Pins, Prior, Signature, by_input, pin
from tokparity.diagnose.twin import Deviation
from tokparity.diagnose.twin.kinds import from_plain
from tokparity.inputs.generators import SUITE_REVISION
from tokparity.runtimes.spec import kind_of

FAR_SHORTER = 10
"""A crash is new if its input is this many times shorter than the known one."""


@dataclass(frozen=True)
class Entry:
    """One known difference. docs/formats.md describes the fields."""

    signature: Signature
    example: Difference
    cause: str = ""
    extent: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """The accepted numbers of differences, by suite or corpus and then by kind."""
    remarks: Mapping[str, Any] = field(default_factory=dict)
    """These are `reason`, `link` and any other key that people wrote."""
    pins: Sequence[str] = ()
    """Digests of the accepted inputs and their answers, each as `input:answer`."""
    cores: Sequence[Any] = ()
    """The minimal examples of a cause that is not explained."""
    first_version: bool = False
    """Whether the entry was written in version 1 of the file format."""

    @property
    def deviation(self) -> Deviation | None:
        """Return the deviation that the signature stores, or None."""
        return from_plain(json.loads(self.signature.deviation)) if self.signature.deviation else None

    def accepted_count(self, suite: str, check: AskingCheck, revision: int = SUITE_REVISION) -> int | None:
        """Give how many fixed inputs of this revision of a suite differed in a check, if that was recorded."""
        return self.extent.get(extent_key(suite, revision, check), {}).get(check.kind)

    def accepted_in_corpus(self, corpus: str | None) -> int | None:
        """Return how many differences were accepted in the corpus with this hash, or None."""
        return self.extent.get(corpus_key(corpus), {}).get(self.signature.check) if corpus else None

    def is_run_by(self, checks: Sequence[str]) -> bool:
        """Return whether a run of these checks tests the entry's example."""
        if case := case_of(self.example):
            return any(ASKING[check].operation == case.operation for check in checks if check in ASKING)
        return self.example.is_of_the_whole_file or found_by(self.example) in checks


def corpus_key(corpus_hash: str) -> str:
    """Return the key in `Entry.extent` for the counts in the user's corpus with this hash."""
    return f"corpus-{corpus_hash}"


def extent_key(suite: str, revision: int, check: AskingCheck) -> str:
    """Return the key of a check's counts in `Entry.extent`: its name if it tries every input, or else the suite's."""
    return check.name if check.is_exhaustive and suite not in ("small", "tiny") else f"{suite}-{revision}"


def counting_checks(signature: Signature) -> list[AskingCheck]:
    """List the checks whose counts tell if a cause has spread. A deviation or a key is exact, and a crash erratic."""
    exact = signature.deviation or signature.key or signature.varies
    return [] if exact else [check for check in ASKING.values() if check.operation == signature.check]


@dataclass(frozen=True)
class Baseline:
    """The entries of one run, and the revision of the suite and the checks under which they were accepted."""

    entries: Sequence[Entry] = ()
    revision: int = SUITE_REVISION
    checks: Sequence[str] = ()

    def prior(self, checks: Sequence[str]) -> Prior:
        """Return the examples, deviations and accepted answers that the diagnosis should try first.

        Entries of checks that do not run are left out.
        """
        entries = [entry for entry in self.entries if entry.is_run_by(checks)]
        pins = {}
        for entry in (entry for entry in entries if entry.signature.unexplained):
            own = [pin(case, unportable(entry.example.result))] if (case := case_of(entry.example)) else []
            cores = [core if isinstance(core, str) else tuple(core) for core in entry.cores]
            pins[entry.signature] = Pins(answers=by_input([*entry.pins, *own]), cores=cores)
        deviations = {deviation: entry.example for entry in entries if (deviation := entry.deviation)}
        examples = [entry.example for entry in entries if not entry.signature.has_its_own_stage]
        return Prior(
            examples=examples, deviations=deviations, pins=pins, identities=[e.signature.identity() for e in entries]
        )


class Owner(NamedTuple):
    """The model, runtime and file that a baseline is for. Local ones go by name, so that it holds on any machine."""

    model: str
    impl: str
    gguf: str
    from_folder: str = ""
    """This tells equal names apart. It leads from the known-difference file to the GGUF, or else to the model."""


Known = dict[Owner, Baseline]


def owner_of(run: Any, known_file: Path | None = None) -> Owner:
    """Return the model, runtime and file of `run`, which is a `Pairing` or a stored run."""
    if "--gguf" in run.command:
        named = run.gguf
    elif run.revision:
        named = None  # A model on the hub has no folder.
    else:
        named = run.model
    folder = _folder_of(named, known_file) if named and known_file else ""
    return Owner(
        model=run.model if run.revision else PurePath(run.model).name,
        impl=run.impl,
        gguf=PurePath(run.gguf or "").name,
        from_folder=folder,
    )


def _folder_of(source: str, known_file: Path) -> str:
    """Return the folder of `source`: a URL without credentials, or a path relative to the known-difference file."""
    if "://" in source:  # A password or a query must not be stored.
        address = urlsplit(source)
        return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}".rpartition("/")[0]
    folder = Path(source).absolute().parent.resolve()
    with suppress(ValueError):  # On Windows it may be on another drive.
        folder = Path(os.path.relpath(folder, known_file.absolute().parent.resolve()))
    return folder.as_posix()


def lenders(known: Known, owner: Owner) -> list[Owner]:
    """Return the owners whose baselines apply to a run: its own, or else the nearest for the model and runtime kind."""

    def nearness(other: Owner) -> tuple[int, ...]:
        """Return a sort key: the same runtime counts most, then the same file name, then a similar folder."""
        ours, theirs = (one.from_folder.split("/")[::-1] for one in (owner, other))
        place = (ours == theirs, shared_start(ours, theirs), len(ours) == len(theirs))
        return other.impl == owner.impl, *((True, *place) if other.gguf == owner.gguf else (False,))

    found = [other for other in known if other.model == owner.model and kind_of(other.impl) == kind_of(owner.impl)]
    best = max(map(nearness, found), default=())
    return [other for other in found if nearness(other) == best]


def baseline_for(known: Known, owner: Owner) -> Baseline:
    """Join the records that serve a run. Nothing in another model's record has any part in that."""
    records = [known[lender] for lender in lenders(known, owner)]
    return Baseline(
        entries=[entry for record in records for entry in record.entries],
        revision=min((record.revision for record in records), default=SUITE_REVISION),
        checks=list(dict.fromkeys(check for record in records for check in record.checks)),
    )
