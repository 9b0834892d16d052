"""`convert` and `fix`: the commands that write a GGUF."""

import argparse
from dataclasses import replace
from pathlib import Path

from tokparity import convert as converting
from tokparity.cli.console import Display, limits_of, model_options, print_lines
from tokparity.render.terminal import run_lines, summary_lines
from tokparity.report.notation import printable
from tokparity.run import LastModel
from tokparity.tasks import fix as fixing
from tokparity.vocab import keys


def convert(args: argparse.Namespace) -> int:
    subject = LastModel().only(model_options(args))
    conversion = converting.convert(subject.reference, args.pre)
    name = f"ggml-vocab-{subject.model.name}.gguf"
    path = Path(name) if args.output is None else args.output / name if args.output.is_dir() else args.output
    conversion.write(path)
    vocab = conversion.vocab
    print(f"INFO VOCABFILE: {str(path)!r}")
    pre = f", pre = {printable(vocab.get(keys.PRE))}" if vocab.family == "gpt2" else ""
    print(f"INFO {len(vocab.tokens):,} tokens, model = {vocab.family}{pre}")
    print_lines(f"WARN {printable(warning)}" for warning in subject.warnings_on(conversion))
    return 0


def fix(args: argparse.Namespace) -> int:
    options = replace(model_options(args), limits=limits_of(args))
    with Display() as display:
        repair = fixing.fix(args.gguf, args.output, args.key, args.impl, options, display)
    print_lines(f"CHANGED {printable(line)}" for line in repair.changed)
    print_lines(f"WARN left alone: {printable(line)}" for line in repair.left)
    print_lines(f"WARN {printable(warning)}" for warning in repair.warnings)
    if not repair.changed:
        print(
            f"INFO no key {'was changed' if repair.left else 'needed changing'}, so the copy holds the same tokenizer"
        )
    if repair.split:
        print("INFO this is the first shard of a split model: put it beside the others, under the first shard's name")
    print_lines([line for run in repair.check.runs for line in run_lines(run)] + summary_lines(repair.check))
    return repair.check.exit_code
