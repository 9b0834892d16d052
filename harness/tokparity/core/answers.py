"""What a tokenizer is asked with, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

Ids = list[int]


class EncodeOptions(NamedTuple):
    add_special: bool = True
    """Add BOS and EOS, or CLS and SEP, as the tokenizer is configured to."""
    parse_special: bool = True
    """Let control tokens in the text match. User-defined ones always do."""


ALL_OPTIONS = tuple(EncodeOptions(add, parse) for add in (True, False) for parse in (True, False))


@dataclass(frozen=True)
class Failure:
    """An implementation's answer when it has none for one input."""

    kind: str
    """`error` if it said so itself, `crash`, `timeout`, or `unsupported` if it cannot be asked such an input."""
    message: str = ""
    signal: str | None = None
    unstarted: bool = False
    """The error is not about this input: the runtime does not start with the template that it needs."""
    tokens: int | None = None
    """The runtime does not show the ids, but it gave the model so many."""


def as_text(raw: bytes) -> str | bytes:
    """Decoded ids are compared as text if they are UTF-8, and stay bytes if not."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw


def portable(value: Any) -> Any:
    """An answer in the form that reports keep: bytes as text if they are UTF-8, else as `{"hex": ...}`."""
    if isinstance(value, bytes):
        return text if isinstance(text := as_text(value), str) else {"hex": value.hex()}
    return {"error": value.message} if isinstance(value, Failure) else value


def unportable(result: Any) -> Any:
    if isinstance(result, dict):
        return bytes.fromhex(result["hex"]) if "hex" in result else Failure("error", result["error"])
    return result


def shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    """How many leading items two texts, or two lists of ids, have in common."""
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def is_failure(result: Any) -> bool:
    """For a result in that form."""
    return isinstance(result, dict) and "error" in result
