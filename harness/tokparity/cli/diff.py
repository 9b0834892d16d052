"""`diff` shows what is fixed, new and unchanged between two sides."""

import argparse
from pathlib import Path

from tokparity.cli.check import check_options
from tokparity.cli.console import Display, print_lines
from tokparity.core.atomic import write_text
from tokparity.core.errors import TokparityError
from tokparity.decide.exit import exit_code
from tokparity.report.contrast import contrast_lines
from tokparity.report.formats import write_report
from tokparity.report.results import Report, merge_reports
from tokparity.runtimes.spec import what_it_loads
from tokparity.tasks.contrast import contrasts, statuses
from tokparity.tasks.diff import run_both

_REFUSED = "the new side refuses {}, so no text was compared"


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
    states = list(statuses(found, options.policy))
    errors = (
        contrast.error or _REFUSED.format(what_it_loads((contrast.new or new.runs[0]).impl))
        for contrast, state in zip(found, states, strict=True)
        if state == "error"
    )
    for error in dict.fromkeys(errors):
        display.say(f"error: {error}")
    return exit_code(states)
