"""One input to both sides, and where it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokparity.core.answers import EncodeOptions, Failure, Ids

SHARD_ITEMS = 4000
ITEMS_PER_TIMEOUT = 250_000
"""An input with more characters or ids than this has as much more time, on either side."""


class Case(NamedTuple):
    operation: str
    """What a runtime is asked to do, such as `encode`."""
    given: Any
    """A text, a tuple of ids, or the parts of a conversation."""
    options: EncodeOptions = EncodeOptions()


Answer = Any
"""Ids, a text, bytes that are not UTF-8, or a `Failure`."""

Ask = Callable[[Sequence[Case]], list[Answer]]


class Seen(NamedTuple):
    case: Case
    answer: Answer
    """The runtime's."""


def is_death(answer: Answer) -> bool:
    return type(answer) is Failure and answer.kind != "error"


def is_unasked(answer: Answer) -> bool:
    return type(answer) is Failure and answer.kind == "unsupported"


def contains(given: Any, part: Any) -> bool:
    """For two texts, or two tuples."""
    if isinstance(given, str):
        return part in given
    return any(given[at : at + len(part)] == part for at in range(len(given) - len(part) + 1))


class Origin(NamedTuple):
    own: bool = False
    """The inputs are the user's."""
    fixed: bool = False
    """No seed and no corpus changes them."""
    again: bool = False
    """They have been run already, under other flags."""
    since: int = 1
    """The suite revision that brought them, or these flag settings, or this rule."""
    sample: bool = False
    """They are the everyday sample."""
    vital: bool = False
    """Generation cannot do without them."""

    @property
    def is_weighed(self) -> bool:
        return self.own or self.sample or self.vital


Labels = tuple[tuple[str, str], ...]
"""The groups in which a text is counted, such as `("file", "a.txt")`."""


@dataclass(frozen=True)
class Shard:
    """What one worker takes through both sides at a time."""

    source: str
    progress: float
    ids: Sequence[int] = ()
    decoded: Sequence[int] | None = None
    """Those of `ids` that are decoded too, if not all."""
    texts: Sequence[str] = ()
    labels: Sequence[Labels] = ()
    """One for each text, where the damage to them is to be measured."""
    options: Sequence[EncodeOptions] = ()
    sequences: Sequence[Ids] = ()
    only: str | None = None
    """The check that alone takes it, with `inputs` of its own kind."""
    inputs: Sequence[Any] = ()
    origin: Origin = Origin()
    in_a_row: bool = False
    """Whether one worker must answer all of it, with nothing else in between."""
    beyond_default: bool = False
    """Whether to leave out a difference that these texts have shown, just the same, under the default flags."""
    kept: bool = True
    """Whether a cause is tested on it even if it shows no difference."""
