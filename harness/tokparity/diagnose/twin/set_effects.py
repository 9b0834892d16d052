"""Narrow a set to the characters for which a deviation matters, since its name may cover many for which it does not."""

from collections.abc import Callable

from tokparity.diagnose.twin.character_sets import CharacterSet
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.charclass import Ranges
from tokparity.tokenizer.builtin.normalizer import Normalize

_CHUNK = 512
_TOO_MANY = 200_000
_SURROGATES = ((0xD800, 0xDFFF),)


def _where(ranges: Ranges, holds: Callable[[str], object]) -> Ranges:
    """Keep the members that pass a test, which a text passes if any of its characters does."""
    starts = ((at, min(at + _CHUNK, high + 1)) for low, high in ranges for at in range(low, high + 1, _CHUNK))
    chunks = ("".join(map(chr, range(*ends))) for ends in starts)
    return charclass.of_chars("".join(char for chunk in filter(holds, chunks) for char in filter(holds, chunk)))


def _without(ranges: Ranges, others: Ranges) -> Ranges:
    return charclass.intersection(ranges, charclass.complement(others))


def changed_by(step: Normalize, chars: CharacterSet) -> Ranges:
    """Find the members that a step changes. Of a vast set, only the assigned ones are looked at."""
    ranges = _without(chars.ranges, charclass.named("Cn") if chars.size > _TOO_MANY else _SURROGATES)
    return _where(ranges, lambda text: step(text) != text)


def kept_by(normalize: Normalize, chars: CharacterSet) -> Ranges:
    """Find the members that a normalizer does not drop. A vast set is returned as it is."""
    if chars.size > _TOO_MANY:
        return chars.ranges
    bare = normalize("aa")
    return _where(_without(chars.ranges, _SURROGATES), lambda text: normalize(f"a{text}a") != bare)
