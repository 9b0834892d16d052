"""`convert` and `fix`: the commands that write a GGUF."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tokparity.cli.console import Display, RunPrinter, jobs_of, limits_of, model_options, print_lines
from tokparity.core.errors import TokparityError
from tokparity.core.notation import counted, listing, printable
from tokparity.decide.exit import exit_code, worst_status
from tokparity.report.results import merge_reports
from tokparity.run import LastModel, Options
from tokparity.runtimes.spec import parse_spec, takes_files
from tokparity.sources.models import select_models
from tokparity.sources.outputs import VOCABULARY, require_writable
from tokparity.tasks.contribute.naming import fitting_names
from tokparity.tasks.fix import Fixed, Fixer
from tokparity.tasks.fix_alone import FixerWithoutModel
from tokparity.tasks.fix_folder import fix_folder
from tokparity.tasks.fix_setup import write_modelfile
from tokparity.tokenizer import convert as converting
from tokparity.tokenizer.builtin.pre_names import PROVEN_BUILD, TOO_NEW
from tokparity.vocab import keys


def name_list(names: Sequence[str]) -> str:
    """List `pre` names, with those that need a newer llama.cpp last."""
    old, new = (", ".join(name for name in names if (name in TOO_NEW) == is_new) for is_new in (False, True))
    return "; ".join(filter(None, (old, new and f"in builds after {PROVEN_BUILD}: {new}")))


def print_conversion(conversion: converting.Conversion, path: Path) -> None:
    vocab = conversion.vocab
    print(f"INFO VOCABFILE: {str(path)!r}")
    pre = f", pre = {printable(vocab.get(keys.PRE))}" if vocab.family == "gpt2" else ""
    print(f"INFO {len(vocab.tokens):,} tokens, model = {vocab.family}{pre}")


def convert(args: argparse.Namespace) -> int:
    options = model_options(args)
    name = f"ggml-vocab-{select_models(options.models, options.models_file)[0].name}.gguf"
    path = Path(name) if args.output is None else args.output / name if args.output.is_dir() else args.output
    require_writable(path, VOCABULARY, options.input_files(), args.force)
    loaded = LastModel().only(options)
    conversion = converting.convert(loaded.reference, args.pre)
    conversion.write(path)
    print_conversion(conversion, path)
    if others := [name for name in fitting_names(loaded) if name != conversion.vocab.get(keys.PRE)]:
        print(f"INFO other pre names that fit: {name_list(others)}")
    print_lines(f"WARN {printable(warning)}" for warning in loaded.warnings_on(conversion))
    return 0


def fix(args: argparse.Namespace) -> int:
    options = replace(model_options(args), limits=limits_of(args), jobs=jobs_of(args))
    options.validate()
    if (args.output is None) == (args.modelfile is None) or (args.modelfile and args.key):
        raise TokparityError("pass either -o for a repaired copy, or --modelfile, which takes no --key.")
    if args.modelfile:
        return _fix_setup(args, options)
    if args.key and not args.models:
        raise TokparityError("--key takes the model's value of a key. Name that model with --model.")
    if args.impl and not takes_files(args.impl):
        raise TokparityError("a server cannot be given the copy to try. Pass another --impl, such as llama.cpp@latest.")
    printer = RunPrinter(args.verbose)
    with Display() as display:
        fixer = (
            Fixer(args.key, args.impl, options, display)
            if args.models
            else FixerWithoutModel(args.impl, options, display)
        )
        if Path(args.gguf).is_dir():
            return _fix_folder(Path(args.gguf), args.output, fixer, display, printer)
        fixed = fixer.fix(args.gguf, args.output)
    _print_fixed(fixed, printer, alone=True)
    if fixed.check:
        printer.print_summary(fixed.check)
    else:
        print(printable(f"Wrote {args.output}. It was not compared with its model; `tokparity check` does that."))
    return exit_code(fixed.statuses)


def _fix_setup(args: argparse.Namespace, options: Options) -> int:
    if args.impl and parse_spec(args.impl)[0].form != "ollama@VERSION":
        raise TokparityError(
            "a Modelfile is tried in an Ollama of tokparity's own. Pass --impl ollama@VERSION, or none."
        )
    with Display() as display:
        written = write_modelfile(args.gguf, args.modelfile, args.impl, options, display)
    lines = [f"WARN it does not cover {listing(written.not_covered)}"] if written.not_covered else []
    lines.append(
        f"Wrote {args.modelfile}, by the chat template of {written.followed}. "
        "With it, Ollama gives plain chats the right ids."
    )
    print_lines(map(printable, [*lines, f"Now run: {written.command}"]))
    return 0


def _fix_folder(
    folder: Path, output: Path, fixer: Fixer | FixerWithoutModel, display: Display, printer: RunPrinter
) -> int:
    copies: dict[str, Fixed] = {}
    errors = 0
    for source, outcome in fix_folder(folder, output, fixer, display):
        display.clear()
        if isinstance(outcome, TokparityError):
            display.say(f"error: {outcome}")
            errors += 1
        else:
            print(f"INFO repairing {source!r}")
            _print_fixed(outcome, printer, alone=False)
            copies[source] = outcome
    if not copies and not errors:
        raise TokparityError(f"{folder} holds no GGUF with a tokenizer. Pass the language model's.")
    reports = [fixed.check for fixed in copies.values() if fixed.check]
    if reports and not printer.is_short:
        printer.print_summary(merge_reports(reports))
    repaired = [source for source, fixed in copies.items() if fixed.changed]
    changed = f"with repaired keys for {listing(repaired)}" if repaired else "with no key changed"
    failed = f" {counted(errors, 'file')} could not be repaired; the errors say why." if errors else ""
    statuses = [status for fixed in copies.values() for status in fixed.statuses]
    if errors:
        statuses.append("error")
    result = f"{worst_status(statuses).upper()}: " if printer.is_short else ""
    print(printable(f"{result}Wrote {counted(len(copies), 'copy', 'copies')} to {output}, {changed}.{failed}"))
    return exit_code(statuses)


def _print_fixed(fixed: Fixed, printer: RunPrinter, alone: bool) -> None:
    """Print what a repair changed, and the check of its copy."""
    lines = [f"CHANGED {line}" for line in fixed.changed] + [f"WARN left alone: {line}" for line in fixed.left]
    lines += [f"WARN {warning}" for warning in fixed.warnings]
    if not fixed.changed:
        lines.append(
            f"INFO no key {'was changed' if fixed.left else 'needed changing'}, so the copy holds the same tokenizer"
        )
    if fixed.split and alone:
        lines.append(
            "INFO this is the first shard of a split model: put it beside the others, under the first shard's name"
        )
    print_lines(map(printable, lines))
    for run in fixed.check.runs if fixed.check else ():
        printer.print_run(run)
