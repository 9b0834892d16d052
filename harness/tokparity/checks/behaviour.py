"""The checks that ask the implementation: `ids`, `encode` and `decode`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tokparity.reference import Decoded, Facts
from tokparity.report.results import Difference, EncodeOptions, Failure, Ids, portable
from tokparity.vocab import TokenType, Vocab
from tokparity.vocab.pieces import restore_wordpiece


def _answered(difference: Difference, result: Any) -> Difference:
    """Fill in the result. A death is a kind of difference of its own."""
    if type(result) is Failure and result.kind != "error":
        return replace(
            difference, check=result.kind, signal=result.signal, expected=None, result=result.message or None
        )
    difference.result = portable(result)
    return difference


def stored_pieces(vocab: Vocab, ids: Sequence[int]) -> list[bytes | Failure]:
    """For a runtime that has no call for them."""
    tokens = vocab.tokens
    return [
        tokens[i].encode("utf-8", "surrogateescape") if i < len(tokens) else Failure("error", "no such id") for i in ids
    ]


def piece_differences(
    facts: Facts, vocab: Vocab, ids: Sequence[int], results: Sequence[bytes | Failure]
) -> Iterator[Difference]:
    for token_id, result in zip(ids, results, strict=True):
        expected = facts.pieces[token_id] or ""
        if isinstance(result, bytes) and vocab.family == "bert":
            token_type = vocab.types[token_id] if token_id < len(vocab.types) else TokenType.NORMAL
            result = restore_wordpiece(result.decode("utf-8", "surrogateescape"), token_type).encode(
                "utf-8", "surrogateescape"
            )
        if result != expected.encode():
            yield _answered(Difference(check="piece", token_id=token_id, expected=expected), result)


def encode_differences(
    texts: Sequence[str], options: EncodeOptions, expected: Sequence[Ids], results: Sequence[Ids | Failure]
) -> Iterator[Difference]:
    if expected == results:
        return
    flags = options._asdict()
    for text, ids, result in zip(texts, expected, results, strict=True):
        if ids != result:
            yield _answered(Difference(check="encode", text=text, expected=ids, **flags), result)


def decode_differences(
    batch: Sequence[Ids], expected: Decoded, results: Sequence[str | bytes | Failure], single: bool = False
) -> Iterator[Difference]:
    """With `single`, each of `batch` is one id of the `ids` check."""
    if expected.texts == results:
        return
    for index, (ids, text, result) in enumerate(zip(batch, expected.texts, results, strict=True)):
        if result == text or expected.accepts(index, result):
            continue
        if single:
            yield _answered(Difference(check="detokenize", token_id=ids[0], expected=text), result)
        else:
            yield _answered(Difference(check="decode", ids=ids, expected=text), result)
