"""A twin's split: the built-in steps, which may take some characters for others."""

from functools import lru_cache

from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.charclass import Ranges
from tokparity.tokenizer.builtin.memo import Memo
from tokparity.tokenizer.builtin.pattern import Pattern, cut_alike
from tokparity.tokenizer.builtin.pre_tokenizer import Split, build_split, chained, split_by
from tokparity.vocab.steps import Step, Steps

Classed = tuple[tuple[Ranges, str], ...]

_SHORT = 200

pattern_of = lru_cache(maxsize=512)(Pattern)


def _step(step: Step, classed: Classed) -> Split:
    if step[0] != "split":
        return build_split((step,))
    pattern = pattern_of(step[1])
    if not classed:
        return split_by(pattern.split, *step[2:])

    def stand_in(point: int) -> str:
        return next((other for ranges, other in classed if charclass.contains(ranges, chr(point))), chr(point))

    table = Memo(stand_in)

    def stretches(text: str) -> list[str]:
        seen = text.translate(table)
        return pattern.split(text) if seen == text else cut_alike(text, pattern.split(seen))

    return split_by(stretches, *step[2:])


_latest = Memo[tuple[Split, str, int], list[str]](lambda key: key[0](*key[1:]), lambda key: 1 + len(key[1]) // 30)


@lru_cache(maxsize=64)
def split_of(steps: Steps, classed: Classed) -> Split:
    """Build a split that remembers the words of long texts, which twins that differ in another stage also get."""
    _latest.clear()  # Or it would keep every split that a search has tried.
    split = chained(steps, [_step(step, classed) for step in steps])
    return lambda text, lead: _latest[split, text, lead] if len(text) > _SHORT else split(text, lead)
