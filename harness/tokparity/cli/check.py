"""`check` compares a file in a runtime with its model, and `bisect` finds where that changed."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tokparity.checks.registry import CHECKS
from tokparity.cli.console import Display, RunPrinter, jobs_of, layout_of, limits_of, model_options, print_lines
from tokparity.core.differences import BLAMES
from tokparity.core.errors import TokparityError
from tokparity.core.notation import shell_command
from tokparity.decide.exit import exit_code
from tokparity.inputs.files import corpus_paths
from tokparity.report.formats import require_report_path, write_report
from tokparity.report.markdown import bisect_lines
from tokparity.report.results import Report, Run
from tokparity.run import Options, run
from tokparity.run.options import default_impl


class _Printing(Display):
    _last_error: str | None = None

    def __init__(self, printer: RunPrinter) -> None:
        super().__init__()
        self._printer = printer
        self.runs: list[Run] = []

    def so_far(self, found: str) -> None:
        self.say_for_now(f"so far, and not final: {found}")

    def finished(self, run: Run) -> None:
        super().finished(run)
        self.runs.append(run)
        self._printer.print_run(run)
        is_on_the_screen = self._printer.is_short and sys.stderr.isatty()
        if run.error and run.error != self._last_error and not is_on_the_screen:
            self.say(f"error: {run.error}")
        self._last_error = run.error


@contextmanager
def check_options(args: argparse.Namespace) -> Iterator[Options]:
    with corpus_paths(args.corpus) as corpora:
        options = replace(
            model_options(args),
            ggufs=args.gguf,
            impls=list(dict.fromkeys(args.impl or [default_impl(args.gguf)])),
            suite=args.suite or "quick",
            suite_named=bool(args.suite),
            corpora=corpora,
            layout=layout_of(args),
            texts=args.text,
            checks=args.checks or CHECKS,
            checks_named=bool(args.checks),
            seed=args.seed,
            reference=args.reference,
            known=args.known,
            fail_on=args.fail_on or BLAMES,
            severity=args.severity,
            max_errors=args.max_errors,
            vocab_dir=args.vocab_dir,
            jobs=jobs_of(args),
            cluster=args.cluster,
            limits=limits_of(args),
        )
        for path in args.report:
            require_report_path(path, options.input_files(), args.force)
        yield options


def check(args: argparse.Namespace) -> int:
    printer = RunPrinter(args.verbose)
    with check_options(args) as options, _Printing(printer) as display:
        try:
            report = run(
                replace(options, fixed_fails=not args.git_bisect, harm=args.harm, remembers=bool(args.models)), display
            )
        except KeyboardInterrupt:
            display.clear()
            if display.runs and not printer.is_short:  # The short summary would give a result for all.
                printer.print_summary(Report(runs=display.runs))
            raise
    for path in args.report:
        write_report(report, path)
    if len(report.runs) > 1 or report.runs[0].vocab_hash:
        printer.print_summary(report)
    is_unavailable = all(run.unavailable for run in report.runs if run.error)
    return exit_code((run.status for run in report.runs), args.git_bisect, is_unavailable)


def bisect(args: argparse.Namespace) -> int:
    from tokparity.tasks import bisect as bisecting

    if not args.repo and (args.build or args.convert or args.impl):
        raise TokparityError(
            "--build, --convert and --impl go with --repo. Without it, "
            "llama.cpp's builds or a library's releases are bisected."
        )
    if args.convert and args.gguf:
        raise TokparityError("--convert makes the GGUF at each commit. Leave out --gguf.")
    with check_options(args) as options, Display() as display:
        timeline: bisecting.Commits | bisecting.Builds | bisecting.Releases
        if args.repo:
            timeline = bisecting.Commits(args.repo, args.old, args.new, args.build, args.convert, bool(args.impl))
        elif "@" in args.old + args.new:
            timeline, options = bisecting.Releases(args.old, args.new), replace(options, impls=[args.old])
        else:
            timeline = bisecting.Builds(args.old, args.new, args.releases)
        report = bisecting.bisect(timeline, options, display)
    for change in report.changes or ():
        change.command = shell_command(["tokparity", *args.arguments])
    for path in args.report:
        write_report(report, path)
    print_lines(bisect_lines(report))
    return 0
