"""The checks that ask the implementation: `ids`, `encode` and `decode`."""

from collections.abc import Iterator, Sequence
from typing import Any

from tokparity.reference import Decoded, Facts
from tokparity.results import Difference, EncodeOptions, Failure, Ids, portable
from tokparity.vocab import TokenType, Vocab
from tokparity.vocab.pieces import restore_wordpiece


def _difference(check: str, expected: Any, result: Any, **where: Any) -> Difference:
    if isinstance(result, Failure) and result.kind != "error":
        return Difference(check=result.kind, signal=result.signal, result=result.message or None, **where)
    return Difference(check=check, expected=expected, result=portable(result), **where)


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
            yield _difference("piece", expected, result, token_id=token_id)


def encode_differences(
    texts: Sequence[str], options: EncodeOptions, expected: Sequence[Ids], results: Sequence[Ids | Failure]
) -> Iterator[Difference]:
    if expected == results:
        return
    for text, ids, result in zip(texts, expected, results, strict=True):
        if ids != result:
            yield _difference("encode", ids, result, text=text, **options._asdict())


def decode_differences(
    batch: Sequence[Ids], expected: Decoded, results: Sequence[bytes | Failure], single: bool = False
) -> Iterator[Difference]:
    """With `single`, each of `batch` is one id of the `ids` check."""
    for index, (ids, plain, result) in enumerate(zip(batch, map(str.encode, expected.texts), results, strict=True)):
        if result != plain and not expected.accepts(index, result):
            where = {"token_id": ids[0]} if single else {"ids": ids}
            yield _difference("detokenize" if single else "decode", expected.texts[index], result, **where)
