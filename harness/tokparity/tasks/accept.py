"""Bring a baseline up to a report."""

import json
from collections.abc import Sequence
from typing import Any

from tokparity.core.errors import TokparityError
from tokparity.decide.known import (
    Entry,
    Known,
    Record,
    corpus_key,
    counted_kinds,
    extent_key,
    identity,
    owner_of,
    record_for,
    suite_key,
)
from tokparity.report.results import Finding, Report, Run

_CORPORA_KEPT = 8
_PINS_KEPT = 4000


def accepted(known: Known, report: Report) -> Known:
    """With the report's findings in, and what it shows as fixed out. All else stays."""
    result = dict(known)
    for run in report.runs:
        if run.status == "error":
            raise TokparityError(
                f"the run of {run.model} in {run.impl} did not finish, so it cannot be accepted: {run.error}"
            )
        # Entries that another build or file name lent to this run become its own.
        before = record_for(known, run)
        checks = dict.fromkeys([*before.checks, *run.ran])
        result[owner_of(run)] = Record(
            _entries(before.entries, run, report), max(report.suite_revision, 1), tuple(checks)
        )
    return result


def _is_like(entry: Entry, finding: Finding) -> bool:
    """Whether the two are one cause, though a key may now be wrong in another way."""
    if entry.first_version != (finding.proven is None):
        return False
    if entry.first_version:
        return bool(entry.signature | {"digest": ""} == finding.signature | {"digest": ""})
    return identity(entry.signature, exactly=False) == identity(finding.signature, exactly=False)


def _entries(before: Sequence[Entry], run: Run, report: Report) -> list[Entry]:
    # A cause that is not explained can be listed twice, as known and as new.
    alike: dict[str, list[Finding]] = {}
    for finding in run.findings:
        if not finding.signature.get("unclassified"):
            alike.setdefault(json.dumps(finding.signature, sort_keys=True), []).append(finding)
    gone, entries = [finding.signature for finding in run.fixed], []
    for findings in alike.values():
        own = next((entry for entry in before if _is_like(entry, findings[0])), None)
        replaced = [entry for entry in before if any(entry.signature in finding.replaces for finding in findings)]
        entries.append(_entry(findings, own, run, report))
        entries[-1].remarks = _merged([entry.remarks for entry in (own, *replaced) if entry])
        gone += [entry.signature for entry in (own, *replaced) if entry]
    left = {json.dumps(entry.signature, sort_keys=True): entry for entry in before if entry.signature not in gone}
    return [*left.values(), *entries]


def _merged(remarks: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Where several entries become one, nothing that people wrote is lost."""
    merged = {}
    for name in dict.fromkeys(name for one in remarks for name in one):
        given = [one[name] for one in remarks if name in one]
        values = [value for at, value in enumerate(given) if value != "" and value not in given[:at]] or given[:1]
        joined = name == "reason" and all(isinstance(value, str) for value in values)
        merged[name] = values[0] if len(values) == 1 else "; ".join(values) if joined else values
    return merged


def _entry(findings: Sequence[Finding], before: Entry | None, run: Run, report: Report) -> Entry:
    finding = findings[0]
    kept = before if any(one.known for one in findings) and finding.blame != "file" else None
    example, cause = (kept.example, kept.cause) if kept else (finding.as_difference(), finding.cause)
    entry = Entry(finding.signature, example, cause, _extent(findings, before, run, report))
    pins = [*(before.pins if before else ()), *(pin for one in findings for pin in one.pins)]
    entry.pins = sorted(list({pin.partition(":")[0]: pin for pin in pins}.values())[-_PINS_KEPT:])
    cores = [*(before.cores if before else ()), *(core for one in findings for core in one.cores)]
    entry.cores = [core for at, core in enumerate(cores) if core not in cores[:at]]
    entry.first_version = finding.proven is None
    return entry


def _extent(findings: Sequence[Finding], before: Entry | None, run: Run, report: Report) -> dict[str, dict[str, int]]:
    name = report.suite_of(run)
    suite, signature = suite_key(name, report.suite_revision), findings[0].signature
    earlier = before.extent if before else {}
    extent = {key: dict(counts) for key, counts in earlier.items() if key == suite or not key.startswith(name)}
    for kind in counted_kinds(signature):
        if ("ids" if kind == "detokenize" else kind) in run.ran and (name != "none" or kind == "detokenize"):
            extent.setdefault(extent_key(suite, kind), {})[kind] = sum(one.extent.get(kind, 0) for one in findings)
    if run.corpus_hash and counted_kinds(signature) and (check := signature["check"]) in run.ran:
        extent[corpus_key(run.corpus_hash)] = {check: sum(one.corpus_extent for one in findings)}
        for oldest in [key for key in extent if key.startswith(corpus_key(""))][:-_CORPORA_KEPT]:
            del extent[oldest]
    return extent
