"""Whose fault a difference is, as a pure function of what was observed."""

from dataclasses import dataclass
from enum import Enum


class Gives(Enum):
    """What `builtin:standard`, our own tokenizer restricted to standard GGUF keys, answers for an input."""

    RIGHT = "the expected answer"
    SAME = "the runtime's wrong answer"
    OTHER = "another wrong answer"
    NOTHING = "it cannot run the keys"


@dataclass(frozen=True)
class Evidence:
    """What `builtin:standard` gives on the user's file and on our conversion, and what else was tried."""

    on_file: Gives = Gives.NOTHING
    on_ours: Gives = Gives.NOTHING
    in_the_file: bool = False
    """The file's own data contradicts the model's, or the file is not whole."""
    is_too_old: bool = False
    """The runtime refuses a family that llama.cpp has come to know."""
    repeats: bool = True
    """The runtime gives the same answer when it is asked again."""
    view: str | None = None
    """This other view of the model is to be believed, and gives the runtime's answer."""
    curing_keys: tuple[str, ...] = ()
    """With these keys from our conversion, `builtin:standard` is right on the file."""
    runtime_is_cured: bool | None = None
    """With keys from our conversion, the runtime is right. This is None if that was not tried."""
    extensions_cure: bool = False
    """Our tokenizer is right only with the keys that we add to GGUF, `tokenizer.tokparity.*`."""
    reads_model: bool = False
    """The runtime read the very files from which the reference has its answer."""


def blame(seen: Evidence) -> str:
    """Return the blame of the first row that holds, or "unknown".

    No other code chooses a blame, and docs/verdict.md has the same order.
    """
    runs = seen.on_file is not Gives.NOTHING
    keys_explain_it = seen.on_file is Gives.SAME and seen.curing_keys
    table = (
        (seen.in_the_file, "file"),
        (seen.is_too_old or not seen.repeats, "implementation"),
        (seen.view, "reference"),
        (seen.reads_model or seen.on_file is Gives.RIGHT, "implementation"),
        (keys_explain_it and seen.runtime_is_cured is False, "implementation"),
        (keys_explain_it, "file"),
        (not runs and seen.runtime_is_cured, "file"),
        (seen.on_ours is Gives.SAME and seen.extensions_cure, "format"),
        (seen.on_file is Gives.OTHER, "implementation"),
        (not runs and seen.on_ours is Gives.RIGHT and seen.runtime_is_cured is False, "implementation"),
    )
    return next((who for holds, who in table if holds), "unknown")
