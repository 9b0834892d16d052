"""`scan` lists the GGUFs of a machine, the broken ones first."""

import argparse
import sys
from pathlib import Path

from tokparity.cli.console import Display, jobs_of, limits_of, print_lines
from tokparity.report.files import faulty_lines, file_totals, other_lines, what_needs_doing
from tokparity.report.formats import require_report_path, write_report
from tokparity.report.results import ScannedFile
from tokparity.run import Options
from tokparity.tasks import scan as scanning


def scan(args: argparse.Namespace) -> int:
    for path in args.report:
        require_report_path(path, map(Path, args.paths), args.force)
    with Display() as display:

        def tell(file: ScannedFile) -> None:
            """Print a faulty file at once. The others' lines must follow all of those, so only their status is told."""
            if file.status == "faulty":
                display.clear()
                print_lines(faulty_lines(file))
            elif not sys.stdout.isatty():
                display.say(f"{file.name} is {file.status}" if file.status != "differs" else f"{file.name} differs")

        options = Options(jobs=jobs_of(args), limits=limits_of(args))
        report, is_cancelled = scanning.scan(args.paths, args.impl, options, display, tell)
    print_lines(other_lines(report.files or ()))
    for problem in report.problems:
        display.say(f"error: {problem}")
    if report.files:
        print_lines([file_totals(report.files), what_needs_doing(report)])
    if is_cancelled:
        raise KeyboardInterrupt
    for path in args.report:
        write_report(report, path)
    return report.exit_code
