"""`diff`."""

import argparse
from pathlib import Path

from tokparity.cli.check import check_options
from tokparity.cli.console import Display, print_lines
from tokparity.core.cache import write_text
from tokparity.core.errors import TokparityError
from tokparity.decide.severity import is_gated
from tokparity.report.contrast import contrast_lines
from tokparity.report.formats import write_report
from tokparity.report.results import Report, merge_reports
from tokparity.tasks.contrast import contrasts
from tokparity.tasks.diff import run_both


def diff(args: argparse.Namespace) -> int:
    with check_options(args) as options, Display() as display:
        if args.old and args.new:
            old, new = run_both(args.old, args.new, options, display)
        elif len(args.models) == 2 and not (args.old or args.new or args.gguf or args.corpus or args.text):
            options.validate()
            old, new = map(Report.read, map(Path, args.models))
        else:
            raise TokparityError(
                "diff takes two saved reports, OLD.json NEW.json, or else MODEL --old SPEC --new SPEC."
            )
    found = contrasts(old, new, baselined=bool(args.old))
    lines = contrast_lines(found, new)
    for path in args.report:
        if path.suffix.lower() == ".md":
            write_text(path, "\n".join(lines))
        else:
            write_report(merge_reports([old, new]), path)
    print_lines(lines)
    for error in dict.fromkeys(contrast.error for contrast in found if contrast.error):
        display.say(f"error: {error}")
    if not found or any(contrast.error for contrast in found):
        return 2
    added = [finding for contrast in found for finding in contrast.added]
    if any(is_gated(finding, options.fail_on, options.severity) for finding in added):
        return 1
    if any(finding.check == "load" for finding in added):
        display.say("error: the new side refuses the file, so no text was compared")
        return 2
    return 0
