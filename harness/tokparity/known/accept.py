"""Bring a baseline up to a report."""

import json
from typing import Any

from tokparity.errors import TokparityError
from tokparity.known.entries import (
    Entry,
    Known,
    Record,
    corpus_key,
    counted_kinds,
    extent_key,
    owner_of,
    record_for,
    suite_key,
)
from tokparity.report.results import Finding, Report, Run

_CORPORA_KEPT = 8
_CHECK_OF_KIND = {"detokenize": "ids", "encode": "encode", "decode": "decode"}


def accepted(known: Known, report: Report) -> Known:
    """With the report's findings in, and what it shows as fixed out. All else stays."""
    result = dict(known)
    for run in report.runs:
        if run.status == "error":
            raise TokparityError(
                f"the run of {run.model} in {run.impl} did not finish, so it cannot be accepted: {run.error}"
            )
        # Entries that another build or file name lent to this run become its own.
        before = {_identity(entry.signature): entry for entry in record_for(known, run).entries}
        fixed = {_identity(finding.signature) for finding in run.fixed}
        own = {key: entry for key, entry in before.items() if key not in fixed}
        for finding in run.findings:
            if not finding.signature.get("unclassified"):
                key = _identity(finding.signature)
                own[key] = _entry(finding, before.get(key), run, report)
        result[owner_of(run)] = Record(list(own.values()), max(report.suite_revision, 1))
    return result


def _entry(finding: Finding, before: Entry | None, run: Run, report: Report) -> Entry:
    suite = suite_key(report.suite, report.suite_revision)
    earlier = before.extent if before else {}
    extent = {key: dict(counts) for key, counts in earlier.items() if key == suite or not key.startswith(report.suite)}
    for kind in counted_kinds(finding):
        if _ran(run, _CHECK_OF_KIND[kind]) and (report.suite != "none" or kind == "detokenize"):
            extent.setdefault(extent_key(suite, kind), {})[kind] = finding.extent.get(kind, 0)
    if run.corpus_hash and counted_kinds(finding) and _ran(run, check := finding.signature["check"]):
        extent[corpus_key(run.corpus_hash)] = {check: finding.corpus_extent}
        for oldest in [key for key in extent if key.startswith(corpus_key(""))][:-_CORPORA_KEPT]:
            del extent[oldest]
    kept = before if finding.known else None
    example, cause = (kept.example, kept.cause) if kept else (finding.as_difference(), finding.cause)
    return Entry(finding.signature, example, cause, extent, before.remarks if before else {})


def _ran(run: Run, check: str) -> bool:
    return check in run.checks and run.checks[check].status != "not run"


def _identity(signature: dict[str, Any]) -> str:
    """Without the digest, so that a reason outlives a change in how a key is wrong."""
    return json.dumps({name: value for name, value in signature.items() if name != "digest"}, sort_keys=True)
