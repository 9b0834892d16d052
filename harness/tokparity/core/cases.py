"""One input to both sides, where it came from, and the shards in which inputs are handed out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokparity.core.answers import EncodeOptions, Failure, Ids

SHARD_ITEMS = 4000
ITEMS_PER_TIMEOUT = 250_000
"""An input with more characters or ids than this has as much more time, on either side."""


class Case(NamedTuple):
    """An operation of the protocol, such as `encode`, on a text, a tuple of ids or the parts of a conversation."""

    operation: str
    given: Any
    options: EncodeOptions = EncodeOptions()


Answer = Any
"""An answer is a list of ids, a text, bytes that are not UTF-8, or a `Failure`."""

Ask = Callable[[Sequence[Case]], list[Answer]]


class Seen(NamedTuple):
    """A case with the answer that the runtime gave."""

    case: Case
    answer: Answer


def is_death(answer: Answer) -> bool:
    return type(answer) is Failure and answer.kind != "error"


def is_unasked(answer: Answer) -> bool:
    return type(answer) is Failure and answer.kind == "unsupported"


def contains(given: Any, part: Any) -> bool:
    """Tell whether a text holds another text, or a tuple another tuple in a row."""
    if isinstance(given, str):
        return part in given
    return any(given[at : at + len(part)] == part for at in range(len(given) - len(part) + 1))


class Origin(NamedTuple):
    """Where some inputs came from, which decides how much a difference on them weighs."""

    own: bool = False
    """The inputs are the user's."""
    fixed: bool = False
    """No seed and no corpus changes the inputs."""
    again: bool = False
    """The inputs have been run already, under other flags."""
    sample: bool = False
    """The inputs belong to the everyday sample."""
    required: bool = False
    """The inputs are tokens that prompts or generation cannot do without."""

    @property
    def name(self) -> str:
        """Give the word by which a report's damage tells the user's inputs from ours."""
        return "corpus" if self.own else "sample"

    @property
    def is_everyday(self) -> bool:
        return self.sample or self.required

    @property
    def is_weighed(self) -> bool:
        return self.own or self.is_everyday


Labels = tuple[tuple[str, str], ...]
"""The groups in which a text is counted, such as `("file", "a.txt")`."""


class Pack(NamedTuple):
    """A text that is made of many words, and the id that each word should give in it."""

    text: str
    words: Sequence[str]
    ids: Sequence[int | None]


@dataclass(frozen=True)
class Shard:
    """The inputs that one worker takes through both sides at a time."""

    name: str
    progress: float
    texts: Sequence[str] = ()
    labels: Sequence[Labels] = ()
    """There is one for each text, where the damage to the texts is to be measured."""
    places: Sequence[str] = ()
    """These say where each of the user's conversations is stored."""
    options: Sequence[EncodeOptions] = ()
    sequences: Sequence[Ids] = ()
    only: str | None = None
    """The name of the check that alone takes the shard. Its `inputs` are of that check's own kind."""
    inputs: Sequence[Any] = ()
    origin: Origin = Origin()
    in_a_row: bool = False
    """One worker must answer the whole shard, with nothing else in between."""
    beyond_default: bool = False
    """A difference is left out if the same text has shown it, just the same, under the default flags."""
    kept: bool = True
    """A cause is tested on the shard even if it shows no difference."""
    packs: Sequence[Pack] = ()
    """If the texts are packs, a word that either side does not give its id in one is also asked alone."""
    harm_seed: int | None = None
    """If this is set, a sample of the differing inputs is kept for each group, chosen by this seed."""
