"""The kinds of deviation, and the order in which the search tries them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tokparity.diagnose.twin import Clue, Deviation
from tokparity.diagnose.twin.kinds import (
    around,
    characters,
    cleaning,
    ending,
    ignored_key,
    model,
    named,
    pattern,
    replacement,
    request,
    retyped,
    size,
    split,
    step,
    token,
    wrong_key,
)


class Kind(NamedTuple):
    deviation: type[Deviation]
    suggest: Callable[[Clue], Iterable[Deviation]] = lambda clue: ()
    operations: tuple[str, ...] = ("encode",)
    """The kind is tried only on wrong answers of these operations."""
    tier: int = 0
    """A higher tier is tried only if the lower ones give no broad cause. Only tier 0 is tried in pairs."""
    long: bool = False
    """Whether the kind is also tried on a wrong answer that only a long input shows."""


KINDS = (
    Kind(wrong_key.WrongKey),
    Kind(ignored_key.IgnoredKey),
    Kind(around.Around, around.suggest),
    Kind(named.Matching, named.Matching.suggest),
    Kind(named.Decoding, named.Decoding.suggest, ("decode", "stream")),
    Kind(cleaning.Cleaning, cleaning.suggest, ("decode",)),
    Kind(step.StepChange, step.suggest, ("encode", "decode")),
    Kind(pattern.PatternEdit, pattern.suggest),
    Kind(split.OtherSplit, split.suggest),
    Kind(named.Rendering, named.Rendering.suggest, ("chat",)),
    Kind(named.Streaming, named.Streaming.suggest, ("stream",)),
    Kind(size.Size, size.suggest, ("encode", "decode"), tier=1, long=True),
    Kind(characters.Characters, characters.suggest, tier=1),
    Kind(retyped.Retyped, retyped.suggest, ("encode", "stream"), tier=1),
    Kind(request.RequestEdit, request.suggest, ("chat",), tier=1),
    Kind(ending.Ending, ending.suggest, ("chat",), tier=1),
    Kind(model.ModelChange, model.suggest, tier=2, long=True),
    Kind(token.OneToken, token.suggest, ("encode", "decode", "stream"), tier=3),
    Kind(replacement.Replacement, replacement.suggest, ("encode", "decode"), tier=3),
)
"""Of two candidates that predict equally well, the one of the earlier kind is taken."""


def from_plain(values: Mapping[str, Any]) -> Deviation:
    fields = {name: _as_tuples(value) for name, value in values.items() if name != "kind"}
    return {kind.deviation.kind: kind.deviation for kind in KINDS}[values["kind"]](**fields)


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
