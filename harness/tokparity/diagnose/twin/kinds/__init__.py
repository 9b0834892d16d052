"""The kinds of deviation, one to a file. All but the two about keys have `suggest`, which gives a clue's candidates."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tokparity.diagnose.twin.clue import Clue
from tokparity.diagnose.twin.deviation import Deviation
from tokparity.diagnose.twin.kinds import (
    added,
    around,
    characters,
    cleaning,
    decoding,
    ignored_key,
    model,
    pattern,
    rendering,
    replacement,
    retyped,
    size,
    split,
    step,
    streaming,
    token,
    wrong_key,
)


class Kind(NamedTuple):
    deviation: type[Deviation]
    suggest: Callable[[Clue], Iterable[Deviation]] = lambda clue: ()
    tier: int = 0
    """A higher one is searched only where the lower ones give no broad cause. Only tier 0 is tried in pairs."""
    long: bool = False
    """Whether it is searched where only a long input shows a difference."""
    operations: tuple[str, ...] = ("encode", "decode")
    """Those for whose clues it is searched."""

    def suits(self, clue: Clue) -> bool:
        return clue.case.operation in self.operations


KINDS = (
    Kind(wrong_key.WrongKey),
    Kind(ignored_key.IgnoredKey),
    Kind(around.Around, around.suggest),
    Kind(added.Matching, added.suggest),
    Kind(decoding.Decoding, decoding.suggest, operations=("decode", "stream")),
    Kind(cleaning.Cleaning, cleaning.suggest),
    Kind(step.StepChange, step.suggest),
    Kind(pattern.PatternEdit, pattern.suggest),
    Kind(split.OtherSplit, split.suggest),
    Kind(rendering.Rendering, rendering.suggest, operations=("chat",)),
    Kind(streaming.Streaming, streaming.suggest, operations=("stream",)),
    Kind(size.Size, size.suggest, tier=1, long=True),
    Kind(characters.Characters, characters.suggest, tier=1),
    Kind(retyped.Retyped, retyped.suggest, tier=1, operations=("encode", "stream")),
    Kind(model.ModelChange, model.suggest, tier=2, long=True),
    Kind(token.OneToken, token.suggest, tier=3, operations=("encode", "decode", "stream")),
    Kind(replacement.Replacement, replacement.suggest, tier=3),
)
"""Of two candidates that predict as well, the earlier is taken."""


def from_plain(values: Mapping[str, Any]) -> Deviation:
    fields = {name: _as_tuples(value) for name, value in values.items() if name != "kind"}
    return {kind.deviation.kind: kind.deviation for kind in KINDS}[values["kind"]](**fields)


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
