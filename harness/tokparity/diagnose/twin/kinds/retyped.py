"""The runtime takes several added tokens for special ones, or the other way round."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.core.answers import EncodeOptions
from tokparity.core.cases import Case
from tokparity.core.notation import listing, show
from tokparity.diagnose.twin import Clue, Design, Deviation
from tokparity.vocab import SPECIAL_TYPES, TokenType

_UNPARSED = EncodeOptions(parse_special=False)
_NAMED = 4
_WAYS = {
    "special": "special tokens, unlike the model: they match only with parse_special on, and vanish from streams",
    "user-defined": "plain added tokens, unlike the model: they always match, and show in streams",
}


@dataclass(frozen=True)
class Retyped(Deviation):
    kind, operations = "retyped", ("encode", "stream")

    way: str
    pieces: tuple[str, ...]

    def edit(self, design: Design) -> Design:
        return replace(design, retyped=design.retyped | {(piece, self.way) for piece in self.pieces})

    def sentence(self) -> str:
        more = [f"{len(self.pieces) - _NAMED:,} more"] if len(self.pieces) > _NAMED else []
        return f"the runtime takes {listing([*map(show, self.pieces[:_NAMED]), *more])} for {_WAYS[self.way]}"


def suggest(clue: Clue) -> Iterator[Retyped]:
    if clue.case.options.parse_special or not clue.is_answered:
        return
    pieces, types, streams = clue.twin.parts.pieces, clue.vocab.types, clue.case.operation == "stream"
    for way, kinds in (("special", {TokenType.USER_DEFINED}), ("user-defined", SPECIAL_TYPES)):
        ids = [i for i, kind in enumerate(types[: len(pieces)]) if kind in kinds]
        if not any((i if streams else pieces[i]) in clue.case.given for i in ids):
            continue
        cases = [Case("stream", (i,), _UNPARSED) if streams else Case("encode", pieces[i], _UNPARSED) for i in ids]
        answers = zip(ids, cases, clue.ask(cases), strict=True)
        parted = [(i, case, answer) for i, case, answer in answers if not clue.twins.sound.gives(case, answer)]
        # One token alone is another kind's, and so are all of them.
        if len(parted) > 1:
            twin = clue.also(Retyped(way, tuple(pieces[i] for i, _, _ in parted)))
            if len(fitting := [pieces[i] for i, case, answer in parted if twin.gives(case, answer)]) > 1:
                yield Retyped(way, tuple(fitting))
