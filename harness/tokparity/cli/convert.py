"""`convert` and `fix`: the commands that write a GGUF."""

import argparse
from pathlib import Path

from tokparity import convert as converting
from tokparity import fix as fixing
from tokparity.cli.console import Display, model_options, print_lines
from tokparity.notation import printable
from tokparity.render.terminal import run_lines, summary_lines
from tokparity.run import Shelf
from tokparity.vocab import keys


def convert(args: argparse.Namespace) -> int:
    subject = Shelf().only(model_options(args))
    conversion = converting.convert(subject.reference, args.pre)
    name = f"ggml-vocab-{subject.model.name}.gguf"
    path = Path(name) if args.output is None else args.output / name if args.output.is_dir() else args.output
    conversion.write(path)
    vocab = conversion.vocab
    print(f"INFO VOCABFILE: {str(path)!r}")
    pre = f", pre = {printable(vocab.get(keys.PRE))}" * (vocab.family == "gpt2")
    print(f"INFO {len(vocab.tokens):,} tokens, model = {vocab.family}{pre}")
    print_lines(f"WARN {printable(warning)}" for warning in subject.warnings_on(conversion))
    return 0


def fix(args: argparse.Namespace) -> int:
    with Display() as display:
        repair = fixing.fix(args.gguf, args.output, args.key, model_options(args), display)
    print_lines(f"CHANGED {printable(line)}" for line in repair.changed)
    print_lines(f"WARN left alone: {printable(line)}" for line in repair.left)
    if not repair.changed:
        print("INFO no key needed changing, so the copy holds the same tokenizer")
    if repair.split:
        print("INFO this is the first shard of a split model: put it beside the others, under the first shard's name")
    print_lines(run_lines(repair.check.runs[0]) + summary_lines(repair.check))
    return repair.check.exit_code
