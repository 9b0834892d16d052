"""`accept`, `report` and `cache`: the commands that work on what earlier runs stored."""

import argparse
import os
import shutil
from contextlib import suppress
from pathlib import Path

from tokparity.core.cache import FOLDERS, cache_dir
from tokparity.core.notation import printable
from tokparity.decide.known_file import read_known, write_known
from tokparity.report.formats import require_format, write_report
from tokparity.report.results import Report, merge_reports
from tokparity.tasks.accept import accepted


def accept(args: argparse.Namespace) -> int:
    report = Report.read(args.report)
    known = accepted(read_known(args.known) if args.known.exists() else {}, report, args.known)
    write_known(args.known, known)
    findings = [finding for run in report.runs if not run.same_as for finding in run.findings if not finding.known]
    unclassified = sum(bool(finding.signature.get("unclassified")) for finding in findings)
    fixed = sum(len(run.fixed) for run in report.runs)
    print(
        f"INFO known differences in {str(args.known)!r}: {sum(len(record.entries) for record in known.values())}, with "
        f"{len(findings) - unclassified} newly accepted and {fixed} taken out as fixed"
    )
    if unclassified:
        print(f"WARN {unclassified} findings are unclassified. They cannot be accepted, and will go on failing.")
    return 0


def report(args: argparse.Namespace) -> int:
    require_format(args.output)
    write_report(merge_reports([Report.read(path) for path in args.reports]), args.output)
    print(f"INFO wrote {str(args.output)!r}")
    return 0


def _megabytes(folder: Path) -> float:
    """Measure a folder, counting once a file that conda links into several builds."""
    total = 0.0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # A run may have just pruned it.
                status = os.lstat(Path(parent, name))
                total += status.st_size / max(status.st_nlink, 1)
    return total / 1e6


def cache(args: argparse.Namespace) -> int:
    root = cache_dir()
    print(printable(str(root)))
    for name, purpose in FOLDERS.items():
        # Only our own folders: TOKPARITY_CACHE may name one that holds other things too.
        if args.clear and (root / name).exists():
            shutil.rmtree(root / name)
        print(f"{_megabytes(root / name):10,.1f} MB  {name:10} {purpose}")
    return 0
