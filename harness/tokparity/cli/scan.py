"""`scan` lists the GGUFs of a machine, the broken ones first."""

import argparse
from pathlib import Path

from tokparity.cli.console import Display, jobs_of, limits_of, print_lines
from tokparity.report.files import file_lines
from tokparity.report.formats import require_report_path, write_report
from tokparity.run import Options
from tokparity.runtimes.interface import collect_garbage_rarely
from tokparity.tasks import scan as scanning


def scan(args: argparse.Namespace) -> int:
    collect_garbage_rarely()
    for path in args.report:
        require_report_path(path, map(Path, args.paths), args.force)
    with Display() as display:
        options = Options(jobs=jobs_of(args), limits=limits_of(args))
        report, is_cancelled = scanning.scan(args.paths, args.impl, options, display)
    print_lines(file_lines(report.files or ()))
    for problem in report.problems:
        display.say(f"error: {problem}")
    if is_cancelled:
        raise KeyboardInterrupt
    for path in args.report:
        write_report(report, path)
    return report.exit_code
