"""`inspect` shows a file's keys and what they mean."""

import argparse
from collections import Counter

from tokparity.cli.console import print_lines
from tokparity.core.errors import TokparityError
from tokparity.core.notation import printable, show
from tokparity.diagnose.subject import extension_warnings
from tokparity.report.terminal import table
from tokparity.sources.ggufs import open_gguf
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
    gguf = open_gguf(args.gguf)
    header, vocab = gguf.header, gguf.vocab
    endian = "little" if header.byte_order == "<" else "big"
    print(f"INFO VOCABFILE: {args.gguf!r}")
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
    return 0
