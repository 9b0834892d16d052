"""Blame, as a pure function of what was observed. F is the user's file, and G our conversion."""

from dataclasses import dataclass
from enum import Enum


class Gives(Enum):
    """What `builtin:standard` answers."""

    RIGHT = "the expected answer"
    SAME = "the runtime's wrong answer"
    OTHER = "another wrong answer"
    NOTHING = "it cannot run the keys"


@dataclass(frozen=True)
class Evidence:
    on_file: Gives = Gives.NOTHING
    on_ours: Gives = Gives.NOTHING
    repeats: bool = True
    view: str | None = None
    """Another view that is to be believed, and that gives the runtime's answer."""
    curing_keys: tuple[str, ...] = ()
    """Those of G that cure `builtin:standard` on F."""
    runtime_is_cured: bool | None = None
    """By keys of G. None if that was not tried, or the runtime cannot be given another file."""
    extensions_cure: bool = False


def blames(seen: Evidence) -> tuple[str, ...]:
    """The first is to blame for this very answer. Any other would make it wrong too."""
    if not seen.repeats:
        return ("implementation",)
    if seen.view:
        return ("reference",)
    if seen.on_file is Gives.RIGHT:
        return ("implementation",)
    if seen.on_file is Gives.SAME and seen.curing_keys:
        return ("implementation", "file") if seen.runtime_is_cured is False else ("file",)
    if seen.on_file is Gives.NOTHING and seen.runtime_is_cured:
        return ("file",)
    if seen.on_ours is Gives.SAME and seen.extensions_cure:
        return ("format",)
    if seen.on_file is Gives.OTHER:
        if seen.curing_keys:
            return ("implementation", "file")
        return ("implementation", "format") if seen.extensions_cure else ("implementation",)
    if seen.on_file is Gives.NOTHING and seen.on_ours is Gives.RIGHT and seen.runtime_is_cured is False:
        return ("implementation",)
    return ("unknown",)
