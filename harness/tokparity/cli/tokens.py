"""`tokenize`, `detokenize` and `golden`: the commands that ask a runtime, and need no Hugging Face."""

import argparse
import itertools
import json
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tokparity.cli.console import Display, layout_of, limits_of, model_options, print_lines, standard_input
from tokparity.core.answers import EncodeOptions, Failure, Ids, portable
from tokparity.core.differences import Difference
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.core.errors import RefusedError, TokparityError
from tokparity.core.notation import printable, shell_command, show
from tokparity.core.textfile import require_unicode
from tokparity.inputs.files import corpus_paths, read_corpus
from tokparity.inputs.shards import batches
from tokparity.inputs.stored.records import Remarks
from tokparity.report.lines import describe
from tokparity.report.terminal import table
from tokparity.run import LastModel
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import resolve
from tokparity.sources.ggufs import open_gguf
from tokparity.tasks import golden as recorded
from tokparity.tasks.set_apart import require_writable_pair, set_apart, texts_for, write_files
from tokparity.vocab import Vocab
from tokparity.vocab.data import type_name
from tokparity.vocab.pieces import piece_bytes


@contextmanager
def _opened(args: argparse.Namespace, source: str, operation: str) -> Iterator[tuple[Client, Vocab]]:
    gguf, spec = open_gguf(source), args.impl or "builtin"
    vocab = gguf.vocab
    with tempfile.TemporaryDirectory(prefix="tokparity-") as scratch:
        try:
            client = Client(resolve(spec, Display().say), gguf.loadable(Path(scratch)), limits_of(args))
        except RefusedError as error:
            raise RefusedError(
                f"{spec} refuses {source}: {error}. `tokparity check` says whose fault that is."
            ) from error
        with client:
            if operation not in client.greeting.answers:
                raise TokparityError(f"{spec} cannot {operation}. Choose another --impl.")
            yield client, vocab


def _report_failure(failure: Failure, given: str) -> None:
    detail = f"signal={failure.signal}" if failure.signal else f"message={show(failure.message)}"
    print(f"ERROR  {failure.kind} {given} {detail}", file=sys.stderr)


def tokenize(args: argparse.Namespace) -> int:
    options, code = EncodeOptions(args.add_special, args.parse_special), 0
    remarks = Remarks()
    teller = "gpt_tokenize" if "ggml" in (args.format, args.impl) else "tokparity"
    with _opened(args, args.gguf, "encode") as (client, vocab), corpus_paths(args.corpus) as corpora:
        if not client.allows(options):
            stuck = (f"{flag} is always {'on' if on else 'off'}" for flag, on in client.greeting.fixed.items())
            raise TokparityError(
                f"in {args.impl}, {' and '.join(stuck)}. "
                "Set --no-add-special and --no-parse-special to match, or choose another --impl."
            )
        given = [require_unicode(args.text, "TEXT")] if args.text is not None else [] if corpora else [standard_input()]
        stored = (read_corpus(path, layout_of(args), remarks) for path in corpora)
        for texts in batches(itertools.chain(given, *stored)):
            for text, ids, unknown in zip(
                texts, client.encode(texts, options), client.unknown_characters(texts, options), strict=True
            ):
                for char in dict.fromkeys(unknown):
                    print(f"{teller}: unknown token '{printable(char)}'", file=sys.stderr)
                if isinstance(ids, Failure):
                    _report_failure(ids, f"text={show(text)}")
                    print_lines(["null"] if args.format == "ids" else [])  # So that each text keeps its line.
                    code = 1
                else:
                    print_lines(_token_lines(ids, vocab, args.format))
    for remark in remarks.lines():
        print(f"WARN {printable(remark)}", file=sys.stderr)
    return code


def _token_lines(ids: Ids, vocab: Vocab, style: str) -> list[str]:
    if style == "ids":
        return [json.dumps(ids)]
    tokens, types = vocab.tokens, vocab.types
    stored = [(tokens[i], types[i]) if 0 <= i < min(len(tokens), len(types)) else ("", 0) for i in ids]
    texts = [piece_bytes(vocab.family, piece, token_type) for piece, token_type in stored]
    if style == "ggml":
        shown = (printable(text.decode(errors="backslashreplace")) for text in texts)
        lines = [f"main: token[{at}] = {i:6}, {text}" for at, (i, text) in enumerate(zip(ids, shown, strict=True))]
        return [f"main: number of tokens in prompt = {len(ids)}", *lines]
    rows = [
        [str(i), show(piece), show(portable(text)), type_name(kind)]
        for i, (piece, kind), text in zip(ids, stored, texts, strict=True)
    ]
    return table([["id", "piece", "text", "type"], *rows], right=[0])


def detokenize(args: argparse.Namespace) -> int:
    words = re.sub(r"[][,]", " ", " ".join(args.ids)).split()
    with _opened(args, args.gguf, "decode") as (client, vocab):
        if wrong := next(
            (word for word in words if not re.fullmatch("[0-9]{1,10}", word) or int(word) >= len(vocab.tokens)), None
        ):
            raise TokparityError(
                f"{wrong!r} is not an id of {args.gguf}. Give numbers from 0 to {len(vocab.tokens) - 1}."
            )
        (result,) = client.decode([list(map(int, words))])
    if isinstance(result, Failure):
        _report_failure(result, f"ids=[{', '.join(words)}]")
        return 1
    raw = result.encode() if isinstance(result, str) else result
    if sys.stdout.isatty():
        print("\n".join(map(printable, raw.decode(errors="backslashreplace").split("\n"))))
    else:
        sys.stdout.buffer.write(raw + b"\n")
        sys.stdout.buffer.flush()
    return 0


def golden(args: argparse.Namespace) -> int:
    path = args.file or Path(f"{args.gguf}.inp")
    if args.models:
        require_writable_pair(path, replace(model_options(args), ggufs=[args.gguf]).input_files(), args.force)
        texts = texts_for(path, args.texts) if args.texts else EDGE_CASES
        return write_pair(args, args.gguf, path, texts, LastModel())
    if args.texts:
        raise TokparityError("--texts gives the texts of a new pair. Add --write MODEL, or leave it out.")
    tests = recorded.read_golden(path)
    print(f"INFO VOCABFILE: {args.gguf!r}")
    unasked = 0
    try:
        with _opened(args, args.gguf, "encode") as (client, _):
            found = recorded.failures(tests, client)
        failures = [failure for failure in found if failure.check != "unsupported"]
        unasked = len(found) - len(failures)
        print_lines(f"ERROR  {describe(failure)}" for failure in failures)
        failed = len(failures)
        if failures:
            Display().say(f"For the causes, name the model: {_command_for_causes(args, path, failures[0])}")
    except RefusedError as error:
        print(f"ERROR  load message={show(str(error.__cause__ or error))}")
        failed = len(tests.texts)
    print(f"test_gpt_tokenizer : {failed} tests failed out of {len(tests.texts) - unasked} tests.")
    if unasked and not failed:
        raise TokparityError(f"{args.impl} cannot be given {unasked:,} of the texts. Choose another --impl.")
    return int(failed > 0)


def _command_for_causes(args: argparse.Namespace, path: Path, failure: Difference) -> str:
    """Give a command that writes over none of the files which were tested."""
    if recorded.is_pair(path):
        inp = recorded.pair_of(path)[0]
        words = ["golden", args.gguf, f"why-{inp.name}", "--write", "MODEL", "--texts", str(inp)]
        return shell_command(["tokparity", *words, "--impl", args.impl or "builtin"])
    words = ["explain", "--gguf", args.gguf, "--impl", args.impl or "builtin", "--no-add-special"]
    return shell_command(["tokparity", *words, "--", "MODEL", failure.text or ""])


def write_pair(args: argparse.Namespace, gguf: str, path: Path, texts: Sequence[str], loaded: LastModel) -> int:
    """Record a golden pair from the model, and set apart the texts that `--impl` gets wrong with `gguf`."""
    options = replace(model_options(args), limits=limits_of(args))
    tests, apart = recorded.golden_of(loaded.only(options).reference, texts), None
    if args.impl:
        with _opened(args, gguf, "encode") as (client, _):
            failures = recorded.failures(tests, client)
        with Display() as display:
            apart = set_apart(tests, failures, replace(options, ggufs=[gguf], impls=[args.impl]), display, loaded)
        print_lines(apart.lines())
    written, removed = write_files(path, tests, apart)
    print_lines(f"INFO wrote {str(file)!r}" for file in written)
    print_lines(f"INFO removed {str(file)!r}, which belonged to the pair that was there before" for file in removed)
    return int(bool(apart and apart.hides_a_fault))
