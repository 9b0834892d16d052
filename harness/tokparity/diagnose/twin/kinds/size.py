"""Long inputs are cut off, or worked on in windows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.core.shrinker import EXACT_LENGTH
from tokparity.diagnose.twin import Clue, Design, Deviation
from tokparity.diagnose.twin.sizes import ENCODINGS, WAYS, length_in

_SHORTEST = 16
_ROUND = sorted({2**power for power in range(4, 25)} | {n * 10**power for n in (10, 20, 25, 50) for power in range(7)})
_DECODING = ("decoding cut", "decoding windows")
_ENCODING = ("cut", *(way for way in WAYS if ("windows" in way or "blocks" in way) and way not in _DECODING))


@dataclass(frozen=True)
class Size(Deviation):
    kind, may_be_stored = "size", False

    way: str
    size: int
    unit: str
    """The unit is `tokens`, `characters`, `bytes` or `UTF-16 units`."""

    def edit(self, design: Design) -> Design:
        return replace(design, sizes=(*design.sizes, (self.way, self.size, self.unit)))

    def sentence(self) -> str:
        return WAYS[self.way].format(size=self.size, unit=self.unit)

    @property
    def operations(self) -> tuple[str, ...]:
        return ("decode",) if self.way.startswith("decoding") else ("encode",)


def _sizes_below(length: int) -> list[int]:
    """Guess limits, round ones first, from a shrunk input that ends just past a multiple of the limit."""
    slack = max(length // 100, 16)
    near = [size for size in reversed(_ROUND) if length / 8 < size < length and length % size <= slack]
    return list(dict.fromkeys([*near, *(range(length - 1, length - 4, -1) if length <= EXACT_LENGTH else ())]))


def suggest(clue: Clue) -> Iterator[Size]:
    given, answer = clue.case.given, clue.answer
    if len(given) < _SHORTEST or not clue.is_answered:
        return
    if clue.case.operation == "decode":
        yield Size("decoding cut", len(answer.encode() if isinstance(answer, str) else answer), "bytes")
        yield from (Size(way, size, "tokens") for size in _sizes_below(len(given)) for way in _DECODING)
        return
    if len(answer) < len(clue.predicted):
        around = sum(map(len, clue.design.around)) if clue.case.options.add_special else 0
        yield from (Size(way, len(answer), "tokens") for way in ("cut", "cut keeping special", "cut start"))
        yield Size("cut before special", len(answer) - around, "tokens")
    added = {token.id for tokens in clue.twin.parts.added for token in tokens.values()}
    if matched := sum(token_id in added for token_id in answer):
        yield from (Size("added cut", size, "tokens") for size in range(matched, max(matched - 3, 0), -1))
    for unit in ENCODINGS:
        for size in _sizes_below(length_in(given, unit)):
            yield from (Size(way, size, unit) for way in _ENCODING if unit != "characters" or "blocks" not in way)
    for unit in ENCODINGS:
        yield from (Size("word windows", n, unit) for n in _sizes_below(length_in(clue.twin.normalize(given), unit)))
