"""`accept`, `report` and `cache`: the commands that work on what earlier runs stored."""

import argparse
import os
import shutil
from contextlib import suppress
from pathlib import Path

from tokparity.core.cache import FOLDERS, cache_dir, own_entries
from tokparity.core.notation import printable
from tokparity.decide.known_file import read_known, write_known
from tokparity.report.formats import require_report_path, write_report
from tokparity.report.results import Report, merge_reports
from tokparity.tasks.accept import accepted


def accept(args: argparse.Namespace) -> int:
    report = Report.read(args.report)
    known = accepted(read_known(args.known) if args.known.exists() else {}, report, args.known)
    write_known(args.known, known)
    findings = [finding for run in report.runs if not run.same_as for finding in run.every_finding if not finding.known]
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
    require_report_path(args.output, args.reports, args.force)
    write_report(merge_reports([Report.read(path) for path in args.reports]), args.output)
    print(f"INFO wrote {str(args.output)!r}")
    return 0


def _megabytes(entry: Path) -> float:
    """Measure a file or a folder, counting once a file that conda links into several builds."""
    inside = [Path(parent, name) for parent, _, names in os.walk(entry) for name in names]
    total = 0.0
    for path in inside if entry.is_dir() else [entry]:
        with suppress(OSError):  # A run may have just pruned it.
            status = path.lstat()
            total += status.st_size / max(status.st_nlink, 1)
    return total / 1e6


def _delete(entry: Path) -> None:
    if entry.is_dir() and not entry.is_symlink():
        shutil.rmtree(entry)
    else:
        entry.unlink(missing_ok=True)
    with suppress(OSError):  # Folders that are left empty go too.
        for folder in entry.relative_to(cache_dir()).parents[:-1]:
            (cache_dir() / folder).rmdir()


def cache(args: argparse.Namespace) -> int:
    print(printable(str(cache_dir())))
    for name, purpose in FOLDERS.items():
        if args.clear:
            for entry in list(own_entries(name)):
                _delete(entry)
        print(f"{sum(map(_megabytes, own_entries(name))):10,.1f} MB  {name:17} {purpose}")
    return 0
