"""The commands and their flags."""

import argparse
from pathlib import Path
from typing import Any

from tokparity.inputs.stored.records import FORMATS, UNITS
from tokparity.runtimes.spec import FORMS as SPECS

_MODEL = "a hub id (org/name, org/name@revision), a folder, a tokenizer.json or tekken.json, or a name in --models"
_GGUF = "a file, ollama://NAME, a URL or hf://org/repo/file.gguf; only its header is read"
_SPEC = f"{SPECS}; the default is builtin, and for a file that --gguf names builtin:standard"
_CORPUS = "your own texts: a text, JSON, JSONL, CSV, TSV or Parquet file, a folder, or - for standard input"
_FIELD = "the field or column to read (text, messages or conversations); a.b leads into an object"
_SEVERITY = "fail only from this level up: high (everyday or your own texts get wrong ids), medium, or low (all)"
_SOURCE = f"check this instead of converting: a folder, hf://org/repo, org/repo:Q4_K_M, {_GGUF}"
_EXITS = "Exit codes: 0 for parity, 1 for differences, 2 if something could not be checked."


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

    def add(self, names: str, value: str | None, meaning: str | None = None, **more: Any) -> None:
        """Add an argument whose value the help calls `value`, or a switch if it has none."""
        kind: dict[str, Any] = {"metavar": value} if value else {"action": "store_true"}
        self.add_argument(*names.split(), help=meaning, **kind | more)

    def repeating(self, name: str, value: str, meaning: str, **more: Any) -> None:
        self.add(name, value, meaning, action="append", default=[], **more)


def _commas(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def _model_flags(one: _Command) -> None:
    one.add("--models", "FILE", "a TOML list of models", type=Path, dest="models_file")
    one.add("--trust-remote-code", None, "let the model run its own Python code")


def _limit_flags(one: _Command) -> None:
    one.add("--timeout", "SECONDS", "when an input counts as a hang (30)", type=float, default=30.0)
    one.add("--max-memory", "MB", "when a worker counts as runaway (4096)", type=int, default=4096)
    one.add("--max-requests", "N", "the most to send to an openai: server (1000 to another machine)", type=int)


def _runtime_flags(one: _Command) -> None:
    one.add("--impl", "SPEC", _SPEC)
    _limit_flags(one)


def _encode_flags(one: _Command) -> None:
    one.add("--no-add-special", None, "add no BOS, EOS, CLS or SEP", dest="add_special", action="store_false")
    one.add("--no-parse-special", None, "read control tokens as text", dest="parse_special", action="store_false")


def _corpus_flags(one: _Command) -> None:
    one.repeating("--corpus", "PATH", _CORPUS)
    one.repeating("--field", "NAME", _FIELD)
    one.add("--corpus-format", "FORMAT", f"{', '.join(FORMATS)} (by the file's name)", type=str.lower, choices=FORMATS)
    one.add("--corpus-unit", "UNIT", "a text in a text file: line (the default), paragraph or file", choices=UNITS)


def _reference_flag(one: _Command) -> None:
    views = "auto (the default), transformers, tokenizers, sentencepiece, mistral or tiktoken"
    one.add("--reference", "VIEW", views, default="auto")


def _jobs_flag(one: _Command) -> None:
    one.add("-j --jobs", "N", "workers (one a core, up to 8)", type=int)


def _force_flag(one: _Command) -> None:
    one.add("--force", None, "let an output replace a file of another kind, or a GGUF with weights; never an input")


def _verbose_flag(one: _Command) -> None:
    one.add("--verbose", None, "print every finding and ERROR line in a terminal too, as a pipe or a file gets them")


def _gate_flags(one: _Command) -> None:
    one.add("--impl", "SPEC", _SPEC, action="append")
    one.add("--known", "FILE", "pass on these known differences, and fail on any other", type=Path)


def _check_flags(one: _Command) -> None:
    one.repeating("--gguf", "SOURCE", _SOURCE)
    one.add("--suite", "SUITE", "quick (the default), full, small (for Ollama), tiny (for ollama:URL) or none")
    _corpus_flags(one)
    one.add("--group-by", "FIELD", "show the damage to your texts by this field of theirs")
    one.repeating("--text", "TEXT", "one more text")
    one.add("--checks", "LIST", "such as metadata,encode (all that apply); a wrong name lists them", type=_commas)
    one.add("--seed", "N", "for the random texts (0)", type=int, default=0)
    one.add(
        "--fail-on",
        "BLAMES",
        "of file,model,setup,implementation,format,reference (all); unknown always fails",
        type=_commas,
    )
    one.add("--severity", "LEVEL", _SEVERITY, type=str.lower, default="low")
    one.repeating("--report", "FILE", "write .json, .xml (JUnit), .md or .html", type=Path)
    one.add("--max-errors", "N", "ERROR lines of each kind (10)", type=int, default=10)
    one.add("--vocab-dir", "DIR", "where conversions go (the cache)", type=Path)
    one.add("--cluster", "ADDRESS", "compare on the workers of this Dask scheduler")
    for flags in (_model_flags, _reference_flag, _limit_flags, _jobs_flag, _force_flag):
        flags(one)


def build_parser() -> argparse.ArgumentParser:
    question = "Does this GGUF, in this runtime, tokenize exactly as Hugging Face does?"
    parser = argparse.ArgumentParser(prog="tokparity", description=question, epilog=_EXITS)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", parser_class=_Command)

    def command(handler: str, summary: str, *shared: Any) -> _Command:
        # Abbreviations would stop working whenever a flag is added.
        added = commands.add_parser(handler.partition(":")[2], help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(handler=handler)
        for flags in shared:
            flags(added)
        return added

    one = command("scan:scan", "say which of your GGUFs have a broken tokenizer", _limit_flags, _jobs_flag, _force_flag)
    places = "a file, a folder, hf://org or hf://org/repo (the stores of Ollama, LM Studio and others)"
    one.add("paths", "PATH", places, nargs="*")
    one.add("--impl", "SPEC", "also say what this runtime gets wrong, such as llama.cpp@latest")
    one.repeating("--report", "FILE", "write .json, .xml (JUnit), .md or .html", type=Path)
    one.epilog = "Exit codes: 1 if a file is faulty, else 2 if one is unsure or a place could not be read, else 0."

    one = command("check:check", "compare a GGUF in a runtime with Hugging Face", _gate_flags, _check_flags)
    one.add("models", "MODEL", f"{_MODEL}; with --gguf, also a GGUF to compare with", nargs="*")
    one.add("--harm", None, "run the real model, to show what wrong ids cost; it needs weights, or a server")
    one.add("--git-bisect", None, "exit as `git bisect run` expects")
    _verbose_flag(one)

    one = command("diff:diff", "show what is fixed, new and unchanged between two builds or two reports", _check_flags)
    one.add("models", "MODEL", f"{_MODEL}; or two saved reports, OLD.json NEW.json", nargs="*")
    one.add("--old", "SPEC", f"the runtime before the change: {SPECS}")
    one.add("--new", "SPEC", "and after it")
    one.set_defaults(impl=None, known=None)

    one = command(
        "convert:convert", "write a Hugging Face tokenizer as a vocabulary-only GGUF", _model_flags, _force_flag
    )
    one.add("models", "MODEL", _MODEL, nargs=1)
    one.add("-o --output", "FILE", "(ggml-vocab-NAME.gguf)", type=Path)
    one.add("--pre", "NAME", "write this tokenizer.ggml.pre instead of choosing one")

    one = command("tokens:tokenize", "show the tokens of a text", _corpus_flags, _runtime_flags, _encode_flags)
    one.add("gguf", "GGUF", _GGUF)
    one.add("text", "TEXT", "without it or --corpus, all of standard input", nargs="?")
    one.add_argument("--format", choices=("table", "ids", "ggml"), default="table")

    one = command("tokens:detokenize", "show the text of some ids", _runtime_flags)
    one.add("gguf", "GGUF", _GGUF)
    one.add("ids", "ID", nargs="+")

    one = command("inspect:inspect", "show a GGUF's tokenizer keys, what they mean, and the faults that they show")
    one.add("gguf", "GGUF", f"a folder, {_GGUF}")

    summary = "check a runtime against recorded ids, without Hugging Face"
    one = command("tokens:golden", summary, _runtime_flags, _model_flags, _force_flag)
    one.add("gguf", "GGUF", _GGUF)
    one.add("file", "FILE", "an .inp/.out pair, or lines of `text => id,id` (GGUF.inp)", nargs="?", type=Path)
    one.add("--write", "MODEL", "record the pair from this model instead", nargs=1, dest="models")
    one.add("--texts", "FILE", "with --write, take the texts of this .inp (tokparity's edge cases)", type=Path)
    one.epilog = "With --write, the texts that --impl gets wrong are set apart, with their causes."

    summary = "give what a pull request to llama.cpp needs for a tokenizer"
    one = command("contribute:contribute", summary, _limit_flags, _model_flags, _force_flag)
    one.add("models", "MODEL", _MODEL, nargs=1)
    one.add("--checkout", "DIR", "llama.cpp's source, which is read and never run", type=Path, required=True)
    one.add("--impl", "SPEC", "set apart the texts that this gets wrong, such as llama.cpp:BUILD_DIR")
    one.add("-o --output", "DIR", "where the files go (the current folder)", type=Path, default=Path())
    one.add("--pre", "NAME", "write this tokenizer.ggml.pre, and name the files after it")
    one.add("--texts", "FILE", "take the texts of this .inp (those of the checkout's own tests)", type=Path)

    summary = "show both sides of one text or conversation, where they part and whose fault it is"
    one = command("explain:explain", summary, _runtime_flags, _encode_flags, _reference_flag, _model_flags)
    one.add("models", "MODEL", _MODEL, nargs=1)
    one.add("text", "TEXT", nargs="?")
    one.add("--stdin", None, "take all of standard input as TEXT")
    one.add("--chat", "FILE[:LINE]", "show the two prompts of this conversation as a diff, in place of TEXT")
    one.add("--field", "NAME", "the field of that record which holds its messages")
    one.add("--gguf", "FILE", _GGUF)

    summary = "write a copy of a GGUF with its tokenizer keys repaired"
    one = command("convert:fix", summary, _jobs_flag, _limit_flags, _model_flags, _force_flag, _verbose_flag)
    one.add("gguf", "GGUF", "a file, or a folder of them; it is never changed")
    one.add(
        "--model",
        "MODEL",
        f"{_MODEL}; without it, only what the file itself proves",
        nargs=1,
        dest="models",
        default=[],
    )
    one.add("-o --output", "PATH", "a file, or a folder for a folder", type=Path)
    one.add("--modelfile", "FILE", "for ollama://NAME: write a Modelfile with the right template instead", type=Path)
    one.repeating("--key", "KEY", "change this key too; EOS and the chat template change only so")
    one.add("--impl", "SPEC", f"try the repair in this too, beside builtin:standard: {SPECS}")

    command("rules:rules", "list the rules that need no runtime, and the known bugs of runtimes").add(
        "name", "NAME", "explain this one", nargs="?"
    )

    one = command("stored:accept", "record a report's findings as known differences")
    one.add("report", "REPORT", "a .json report", type=Path)
    one.add("--known", "FILE", type=Path, required=True)

    one = command("stored:report", "merge reports, and render them", _force_flag)
    one.add("reports", "REPORT", ".json reports", nargs="+", type=Path)
    one.add("-o --output", "FILE", ".json, .xml (JUnit), .md or .html", type=Path, required=True)

    one = command(
        "check:bisect", "find the build, release or commit at which behaviour changed", _gate_flags, _check_flags
    )
    one.add("models", "MODEL", _MODEL, nargs=1)
    one.add(
        "--old --good",
        "A",
        "a llama.cpp build or version, a library as tokenizers@0.22.2, or with --repo a commit",
        required=True,
    )
    one.add("--new --bad", "B", required=True)
    one.add("--releases", None, "walk every upstream build, not only conda-forge's")
    one.add("--repo", "DIR", "a git repository, which is left alone", type=Path)
    one.add("--build", "CMD", "builds a commit (for llama.cpp: libllama, with CMake)")
    one.add("--convert", "CMD", "writes $TOKPARITY_GGUF from $TOKPARITY_MODEL at each commit")

    command("stored:cache", "show what the cache holds").add("--clear", None, "delete what tokparity wrote there")
    return parser
