"""Bring a file of known differences up to a report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokparity.core.errors import TokparityError
from tokparity.decide import baseline
from tokparity.decide.baseline import Baseline, Entry, Known, Owner, corpus_key
from tokparity.diagnose.signature import Signature, by_input
from tokparity.report.results import Finding, Report, Run

_CORPORA_KEPT = 8
_PINS_KEPT = 4000


def accepted(known: Known, report: Report, path: Path) -> Known:
    """Put a report's findings into the records of the file at `path`, and take out what it shows as fixed."""
    records = {}
    for run in report.runs:
        if run.status == "error":
            raise TokparityError(
                f"the run of {run.model} in {run.impl} did not finish, so it cannot be accepted: {run.error}"
            )
        # Entries that another build or file name lent to this run become its own.
        before = baseline.baseline_for(known, owner := baseline.owner_of(run, path))
        checks = list(dict.fromkeys([*before.checks, *run.ran]))
        records[owner] = Baseline(_entries(before.entries, run, report), max(report.suite_revision, 1), checks)
    return {
        old: record for old, record in known.items() if not any(_has_moved(old, new, path) for new in records)
    } | records


def _has_moved(old: Owner, new: Owner, path: Path) -> bool:
    """Tell whether a record is the same file's: it names no folder, or one outside the project that is gone now."""
    is_gone = old.from_folder.startswith("..") and not (path.parent / old.from_folder).exists()
    return old[:3] == new[:3] and (not old.from_folder or (is_gone and (path.parent / new.from_folder).exists()))


def _is_like(entry: Entry, finding: Finding, signature: Signature) -> bool:
    """Tell whether an entry and a finding are one cause, though a key may now be wrong in another way."""
    if entry.first_version != (finding.proven is None):
        return False
    if entry.first_version:
        return replace(entry.signature, digest="") == replace(signature, digest="")
    return entry.signature.identity(exactly=False) == signature.identity(exactly=False)


def _entries(before: Sequence[Entry], run: Run, report: Report) -> list[Entry]:
    # A cause that is not explained can be listed twice, as known and as new.
    alike: dict[Signature, list[Finding]] = {}
    for finding in run.every_finding:
        if not (signature := Signature.of(finding.signature)).unclassified:
            alike.setdefault(signature, []).append(finding)
    gone, entries = [Signature.of(finding.signature) for finding in run.fixed], []
    for signature, findings in alike.items():
        own = next((entry for entry in before if _is_like(entry, findings[0], signature)), None)
        replaces = [Signature.of(plain) for finding in findings for plain in finding.replaces]
        merged = [entry for entry in (own, *(entry for entry in before if entry.signature in replaces)) if entry]
        entry = _entry(signature, findings, own, run, report)
        entries.append(replace(entry, remarks=dict(_joined([one.remarks for one in merged]))))
        gone += [one.signature for one in merged]
    return [*{entry.signature: entry for entry in before if entry.signature not in gone}.values(), *entries]


def _joined(remarks: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Join the remarks of entries that become one, so that nothing which people wrote is lost."""
    for name in dict.fromkeys(name for one in remarks for name in one):
        given = [one[name] for one in remarks if name in one]
        values = [value for at, value in enumerate(given) if value != "" and value not in given[:at]] or given[:1]
        joined = name == "reason" and all(isinstance(value, str) for value in values)
        yield name, values[0] if len(values) == 1 else "; ".join(values) if joined else values


def _entry(signature: Signature, findings: Sequence[Finding], before: Entry | None, run: Run, report: Report) -> Entry:
    finding = findings[0]
    fresh = Entry(signature, finding.as_difference(), finding.cause)
    before = before or fresh
    pins = by_input([*before.pins, *(pin for one in findings for pin in one.pins)])
    cores = [*before.cores, *(core for one in findings for core in one.cores)]
    return replace(
        before if any(one.known for one in findings) and finding.blame != "file" else fresh,
        signature=signature,
        extent=_extent(signature, findings, before, run, report),
        pins=sorted(list(map(":".join, pins.items()))[-_PINS_KEPT:]),
        cores=[core for at, core in enumerate(cores) if core not in cores[:at]],
        first_version=finding.proven is None,
    )


def _extent(
    signature: Signature, findings: Sequence[Finding], before: Entry, run: Run, report: Report
) -> dict[str, dict[str, int]]:
    suite, revision, checks = report.suite_of(run), report.suite_revision, baseline.counting_checks(signature)
    current = [key for key in before.extent if key == f"{suite}-{revision}" or not key.startswith(suite)]
    extent = {key: dict(before.extent[key]) for key in current}
    for check in (check for check in checks if check.name in run.ran and (suite != "none" or check.is_exhaustive)):
        count = sum(one.extent.get(check.kind, 0) for one in findings)
        extent.setdefault(baseline.extent_key(suite, revision, check), {})[check.kind] = count
    if run.corpus_hash and checks and signature.check in run.ran:
        extent[corpus_key(run.corpus_hash)] = {signature.check: sum(one.corpus_extent for one in findings)}
        for oldest in [key for key in extent if key.startswith(corpus_key(""))][:-_CORPORA_KEPT]:
            del extent[oldest]
    return extent
