"""The commands and their flags."""

import argparse
from pathlib import Path
from typing import Any

from tokparity.inputs.stored.records import FORMATS, UNITS
from tokparity.runtimes.spec import FORMS as SPECS

_MODEL = "a hub id (org/name, org/name@revision), a folder, a tokenizer.json or tekken.json, or a name in --models"
_JOBS = "workers (one a core, up to 8)"
_SPEC = f"{SPECS}; the first is the default"
_GGUF = "a file, ollama://NAME, a URL or hf://org/repo/file.gguf; only its header is read"


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib import metadata

        print(f"tokparity {metadata.version('tokparity')}")
        parser.exit()


class _Command(argparse.ArgumentParser):
    """This lets flags stand between positional arguments, where plain argparse would end the optional ones."""

    _mixing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._mixing or "--" in args:
            return super().parse_known_args(args, namespace)
        self._mixing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._mixing = False


def _commas(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def _model_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--models", type=Path, metavar="FILE", dest="models_file", help="a TOML list of models")
    parser.add_argument("--trust-remote-code", action="store_true", help="let the model run its own Python code")


def _runtime_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--impl", metavar="SPEC", help=_SPEC)
    _limit_flags(parser)


def _limit_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout", type=float, default=30.0, metavar="SECONDS", help="when an input counts as a hang (30)"
    )
    parser.add_argument(
        "--max-memory", type=int, default=4096, metavar="MB", help="when a worker counts as runaway (4096)"
    )


def _encode_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-add-special", dest="add_special", action="store_false", help="add no BOS, EOS, CLS or SEP"
    )
    parser.add_argument(
        "--no-parse-special", dest="parse_special", action="store_false", help="read control tokens as text"
    )


def _corpus_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--corpus",
        action="append",
        default=[],
        metavar="PATH",
        help="your own texts: a text, JSON, JSONL, CSV, TSV or Parquet file, a folder, or - for standard input",
    )
    parser.add_argument(
        "--field",
        action="append",
        default=[],
        metavar="NAME",
        help="the field or column to read (text, messages or conversations); a.b leads into an object",
    )
    parser.add_argument(
        "--corpus-format",
        type=str.lower,
        metavar="FORMAT",
        choices=FORMATS,
        help=f"{', '.join(FORMATS)} (by the file's name)",
    )
    parser.add_argument(
        "--corpus-unit",
        metavar="UNIT",
        choices=UNITS,
        help="what a text is in a text file: line (the default), paragraph or file",
    )


def _reference_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reference",
        default="auto",
        metavar="VIEW",
        help="auto (the default), transformers, tokenizers, sentencepiece, mistral or tiktoken",
    )


def _check_flags(parser: argparse.ArgumentParser, with_impl: bool = True) -> None:
    add = parser.add_argument
    _model_flags(parser)
    add(
        "--gguf",
        action="append",
        default=[],
        metavar="SOURCE",
        help=f"check this instead of converting: a folder, hf://org/repo, org/repo:Q4_K_M, {_GGUF}",
    )
    if with_impl:
        add("--impl", metavar="SPEC", action="append", help=_SPEC)
        add("--known", type=Path, metavar="FILE", help="pass on these known differences, and fail on any other")
    else:
        parser.set_defaults(impl=None, known=None)
    _limit_flags(parser)
    add("--suite", metavar="SUITE", help="quick (the default), full, small (the default for Ollama) or none")
    _corpus_flags(parser)
    add("--group-by", metavar="FIELD", help="show the damage to your texts by this field of theirs")
    add("--text", action="append", default=[], help="one more text")
    add(
        "--checks",
        type=_commas,
        metavar="LIST",
        help="the checks to run, such as metadata,encode (all that apply); a wrong name lists them",
    )
    add("--seed", type=int, default=0, metavar="N", help="for the random texts (0)")
    _reference_flag(parser)
    add(
        "--fail-on",
        type=_commas,
        metavar="BLAMES",
        help="any of file,implementation,format,reference (all); unknown always fails",
    )
    add(
        "--severity",
        type=str.lower,
        default="low",
        metavar="LEVEL",
        help="fail only from this level up: high (everyday or your own texts get wrong ids), medium, or low (all)",
    )
    add(
        "--report",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="write .json, .xml (JUnit), .md or .html",
    )
    add("--max-errors", type=int, default=10, metavar="N", help="ERROR lines of each kind (10)")
    add("--vocab-dir", type=Path, metavar="DIR", help="where conversions go (the cache)")
    add("--cluster", metavar="ADDRESS", help="compare on the workers of this Dask scheduler")
    add("-j", "--jobs", type=int, metavar="N", help=_JOBS)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tokparity",
        description="Does this GGUF, in this runtime, tokenize exactly as Hugging Face does?",
        epilog="Exit codes: 0 for parity, 1 for differences, 2 if something could not be checked.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", parser_class=_Command)

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        # Abbreviations would stop working whenever a flag is added.
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(handler=handler)
        return added

    check = command("check", "check:check", "compare a GGUF in a runtime with Hugging Face")
    check.add_argument("models", nargs="*", metavar="MODEL", help=f"{_MODEL}; with --gguf, also a GGUF to compare with")
    _check_flags(check)
    check.add_argument("--git-bisect", action="store_true", help="exit as `git bisect run` expects")

    diff = command("diff", "diff:diff", "show what is fixed, new and unchanged between two builds or two reports")
    diff.add_argument("models", nargs="*", metavar="MODEL", help=f"{_MODEL}; or two saved reports, OLD.json NEW.json")
    diff.add_argument("--old", metavar="SPEC", help=f"the runtime before the change: {SPECS}")
    diff.add_argument("--new", metavar="SPEC", help="and after it")
    _check_flags(diff, with_impl=False)

    convert = command("convert", "convert:convert", "write a Hugging Face tokenizer as a vocabulary-only GGUF")
    convert.add_argument("models", nargs=1, metavar="MODEL", help=_MODEL)
    convert.add_argument("-o", "--output", type=Path, metavar="FILE", help="(ggml-vocab-NAME.gguf)")
    convert.add_argument("--pre", metavar="NAME", help="write this tokenizer.ggml.pre instead of choosing one")
    _model_flags(convert)

    tokenize = command("tokenize", "tokens:tokenize", "show the tokens of a text")
    tokenize.add_argument("gguf", metavar="GGUF", help=_GGUF)
    tokenize.add_argument("text", nargs="?", metavar="TEXT", help="without it or --corpus, all of standard input")
    tokenize.add_argument("--format", choices=("table", "ids", "ggml"), default="table")
    _corpus_flags(tokenize)
    _runtime_flags(tokenize)
    _encode_flags(tokenize)

    detokenize = command("detokenize", "tokens:detokenize", "show the text of some ids")
    detokenize.add_argument("gguf", metavar="GGUF", help=_GGUF)
    detokenize.add_argument("ids", nargs="+", metavar="ID")
    _runtime_flags(detokenize)

    inspect = command("inspect", "inspect:inspect", "show a GGUF's tokenizer keys and what they mean")
    inspect.add_argument("gguf", metavar="GGUF", help=_GGUF)

    golden = command("golden", "tokens:golden", "check a runtime against recorded ids, without Hugging Face")
    golden.add_argument("gguf", metavar="GGUF", help=_GGUF)
    golden.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="an .inp/.out pair, or lines of `text => id,id` (GGUF.inp)"
    )
    golden.add_argument(
        "--write", nargs=1, dest="models", metavar="MODEL", help="record the pair from this model instead"
    )
    _runtime_flags(golden)
    _model_flags(golden)

    explain = command(
        "explain", "explain:explain", "show both sides of one text, where they part and whose fault it is"
    )
    explain.add_argument("models", nargs=1, metavar="MODEL", help=_MODEL)
    explain.add_argument("text", nargs="?", metavar="TEXT")
    explain.add_argument("--stdin", action="store_true", help="take all of standard input as TEXT")
    explain.add_argument("--gguf", metavar="FILE", help=_GGUF)
    for flags in (_runtime_flags, _encode_flags, _reference_flag, _model_flags):
        flags(explain)

    fix = command("fix", "convert:fix", "write a copy of a GGUF with its tokenizer keys repaired")
    fix.add_argument("gguf", metavar="GGUF", help="a file, or a folder of them; it is never changed")
    fix.add_argument("--model", nargs=1, dest="models", required=True, metavar="MODEL", help=_MODEL)
    fix.add_argument(
        "-o", "--output", type=Path, required=True, metavar="PATH", help="a file, or a folder for a folder"
    )
    fix.add_argument(
        "--key", action="append", default=[], help="change this key too; EOS and the chat template change only so"
    )
    fix.add_argument("--impl", metavar="SPEC", help=f"try the repair in this too, beside builtin:standard: {SPECS}")
    fix.add_argument("-j", "--jobs", type=int, metavar="N", help=_JOBS)
    _limit_flags(fix)
    _model_flags(fix)

    accept = command("accept", "stored:accept", "record a report's findings as known differences")
    accept.add_argument("report", type=Path, metavar="REPORT", help="a .json report")
    accept.add_argument("--known", type=Path, required=True, metavar="FILE")

    report = command("report", "stored:report", "merge reports, and render them")
    report.add_argument("reports", nargs="+", type=Path, metavar="REPORT", help=".json reports")
    report.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help=".json, .xml (JUnit), .md or .html"
    )

    bisect = command("bisect", "check:bisect", "find the build or commit at which behaviour changed")
    bisect.add_argument("models", nargs=1, metavar="MODEL", help=_MODEL)
    bisect.add_argument(
        "--old", "--good", required=True, metavar="A", help="a llama.cpp build or version, or with --repo a commit"
    )
    bisect.add_argument("--new", "--bad", required=True, metavar="B")
    bisect.add_argument("--releases", action="store_true", help="walk every upstream build, not only conda-forge's")
    bisect.add_argument("--repo", type=Path, metavar="DIR", help="a git repository, which is left alone")
    bisect.add_argument("--build", metavar="CMD", help="builds a commit (for llama.cpp: libllama, with CMake)")
    bisect.add_argument("--convert", metavar="CMD", help="writes $TOKPARITY_GGUF from $TOKPARITY_MODEL at each commit")
    _check_flags(bisect)

    cache = command("cache", "stored:cache", "show what the cache holds")
    cache.add_argument("--clear", action="store_true", help="empty it")
    return parser
