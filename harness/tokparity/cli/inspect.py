"""`inspect` shows a file's keys and what they mean."""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator

from tokparity.audit.description import describe_file
from tokparity.audit.loaded_model import extension_warnings
from tokparity.audit.rules import apply_rules
from tokparity.cli.console import print_lines
from tokparity.core.errors import TokparityError
from tokparity.core.notation import printable, show
from tokparity.decide.exit import exit_code
from tokparity.report.terminal import table
from tokparity.run.ollama_model import as_ollama_reads
from tokparity.sources.discovery import discover
from tokparity.sources.ggufs import GgufFile, is_accessory, open_gguf
from tokparity.sources.ollama_store import SCHEME
from tokparity.tokenizer.builtin.stages import stages_of, template_of
from tokparity.vocab import TEXT, Vocab, keys
from tokparity.vocab.data import type_name
from tokparity.vocab.fields import Field

_WIDTH = 100


def _value(key: str, field: Field, vocab: Vocab) -> str:
    if key == keys.TOKEN_TYPE:
        return ", ".join(f"{count:,} {type_name(kind)}" for kind, count in Counter(field.value).most_common(8))
    if field.item_kind is not None:
        more = ", ..." if len(field.value) > 4 else ""
        return f"{len(field.value):,} entries: {show(list(field.value[:4]))[1:-1]}{more}"
    if key.endswith("_token_id") and isinstance(field.value, int):
        return f"{field.value} {_piece(vocab, field.value)}"
    return show(field.value)


def _piece(vocab: Vocab, token_id: int | None) -> str:
    is_known = token_id is not None and 0 <= token_id < len(vocab.tokens)
    return show(vocab.tokens[token_id or 0]) if is_known else "(no such token)"


def _meaning(vocab: Vocab) -> list[list[str]]:
    stages = stages_of(vocab)
    chains = {"normalizer": stages.normalizer, "pre-tokenizer": stages.split, "decoder": stages.decoder}
    rows = [[name, "; ".join(" ".join(map(str, step)) for step in steps) or "none"] for name, steps in chains.items()]
    template = " ".join("text" if i == TEXT else _piece(vocab, i) for i in template_of(vocab))
    return [*rows, ["ignore_merges", str(stages.ignore_merges)], ["add_special", template]]


def inspect(args: argparse.Namespace) -> int:
    if "://" in args.gguf or not os.path.isdir(args.gguf):  # noqa: PTH112 - Path.is_dir raises for a name that is too long.
        _show(open_gguf(args.gguf))
        return 0
    discovery, statuses = discover([args.gguf]), []
    for found in discovery.files:
        try:
            if not is_accessory((gguf := open_gguf(found.source)).header):
                _show(gguf)
                statuses.append("pass")
                print()
        except TokparityError as error:
            discovery.problems.append(str(error))
    for problem in discovery.problems or [f"{args.gguf} holds no GGUF. Check the path."] * (not statuses):
        print(f"error: {printable(problem)}", file=sys.stderr)
    return exit_code([] if discovery.problems else statuses)


def _faults(gguf: GgufFile) -> Iterator[str]:
    in_ollama = gguf.label.startswith(SCHEME)
    gguf = as_ollama_reads(gguf) if in_ollama else gguf
    for found in apply_rules(describe_file(gguf, serves_its_template=not in_ollama)):
        lead = f"the file is faulty ({found.rule.name}): " if found.hit.severity else ""
        yield f"WARN {lead}{printable(found.hit.message)}"


def _show(gguf: GgufFile) -> None:
    header, vocab = gguf.header, gguf.vocab
    endian = "little" if header.byte_order == "<" else "big"
    print(f"INFO VOCABFILE: {gguf.label!r}")
    print(
        f"INFO GGUF version {header.version}, {endian}-endian, "
        f"{header.tensor_count:,} tensors, {len(vocab.tokens):,} tokens"
    )
    print(f"INFO vocab_hash {vocab.hash}\n")
    shown = {key: field for key, field in header.fields.items() if key in vocab.fields or key.startswith("general.")}
    values = {printable(key): _value(key, field, vocab) for key, field in shown.items()}
    print_lines(
        table([[key, value if len(value) <= _WIDTH else value[: _WIDTH - 3] + "..."] for key, value in values.items()])
    )
    print()
    try:
        print_lines(table([[name, printable(text)] for name, text in _meaning(vocab)]))
    except TokparityError as error:
        print(f"WARN the built-in tokenizer cannot run this file: {printable(str(error))}")
    print_lines(f"WARN {printable(warning)}" for warning in extension_warnings(vocab))
    print_lines(_faults(gguf))
