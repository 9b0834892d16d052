"""One token is matched, decoded or merged otherwise."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.core.notation import show
from tokparity.diagnose.twin import Clue, Design, Deviation
from tokparity.vocab import keys

_MATCHED = {
    "special": "is matched as a special token: with parse_special on, and only then",
    "user-defined": "is matched as an added token wherever a text has it, even with parse_special off",
    "ordinary": "is not matched as an added token",
}
_FEW = 4


@dataclass(frozen=True)
class OneToken(Deviation):
    kind, is_narrow = "token", True

    way: str
    """This is the type that the piece is matched as, `written` if it is decoded as `text`, or `unmerged`."""
    piece: str
    text: str = ""

    def edit(self, design: Design) -> Design:
        if self.way == "written":
            return replace(design, written=(*design.written, (self.piece, self.text)))
        if self.way == "unmerged":
            return replace(design, model=replace(design.model, lost_merges=(*design.model.lost_merges, self.piece)))
        return replace(design, retyped=design.retyped | {(self.piece, self.way)})

    def sentence(self) -> str:
        if self.way == "written":
            return f"the token {show(self.piece)} is decoded as {show(self.text)}"
        if self.way == "unmerged":
            return f"the merge {show(self.piece)} is never applied"
        return f"the token {show(self.piece)} {_MATCHED[self.way]}"

    @property
    def operations(self) -> tuple[str, ...]:
        return ("decode",) if self.way == "written" else ("encode",) if self.way == "unmerged" else ("encode", "stream")


def suggest(clue: Clue) -> Iterator[OneToken]:
    given, pieces = clue.case.given, clue.twin.parts.pieces
    if not clue.is_answered:
        return
    if clue.case.operation != "encode":
        if clue.case.operation == "stream":
            yield from (OneToken(way, pieces[i]) for i in given[:_FEW] for way in ("special", "user-defined"))
        (twice,) = clue.ask([clue.case._replace(given=given * 2)])
        if len(given) == 1 and isinstance(clue.answer, str) and twice == clue.answer * 2:
            yield OneToken("written", pieces[given[0]], clue.answer)
        return
    theirs, ours = Counter[int](clue.answer), Counter[int](clue.predicted)
    odd = [i for i in sorted((theirs - ours) + (ours - theirs)) if 0 <= i < len(pieces) and len(pieces[i]) > 1]
    odd = sorted(odd, key=lambda i: -len(pieces[i]))[:_FEW]
    yield from (OneToken(way, pieces[i]) for i in odd if pieces[i] in given for way in _MATCHED)
    lost = {pieces[i] for i in odd if ours[i] > theirs[i]}
    making = (merge for merge in clue.vocab.get(keys.MERGES, ()) if merge.replace(" ", "") in lost)
    yield from (OneToken("unmerged", merge) for merge in list(making)[:_FEW])
