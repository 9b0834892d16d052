"""The runtime puts other special tokens around a text than the model's tokenizer, or at other times."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.diagnose.twin import Clue, Design, Deviation

WAYS = {
    "always": "special tokens are put around the text even with add_special off",
    "not to empty": "an empty text gets no special tokens around it",
    "not twice": "a special token is not added where the text itself has it in that place",
}
_MAX_AROUND = 8


@dataclass(frozen=True)
class Around(Deviation):
    kind = "special tokens"

    way: str
    """This is one of `WAYS`, or `other` if the runtime adds the ids `before` and `after`."""
    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()

    def edit(self, design: Design) -> Design:
        if self.way == "other":
            return replace(design, around=(self.before, self.after))
        return replace(design, adding=design.adding | {self.way})

    def sentence(self) -> str:
        if self.way != "other":
            return WAYS[self.way]
        before, after = (str(list(ids)) if ids else "nothing" for ids in (self.before, self.after))
        return f"the runtime puts {before} before a text and {after} after it, unlike the model's tokenizer"


def suggest(clue: Clue) -> Iterator[Around]:
    if not clue.is_answered:
        return
    yield from map(Around, WAYS)
    around, bare = clue.ask([clue.case._replace(given=text) for text in ("", "a")])
    # A runtime may add nothing to an empty text, so what it puts around a letter counts too.
    body = clue.twin.encode("a", clue.case.options._replace(add_special=False))
    for ids, inner in ((around, []), (bare, body)):
        if isinstance(ids, list) and len(ids) <= len(inner) + _MAX_AROUND and clue.case.options.add_special:
            for at in range(len(ids) - len(inner) + 1):
                if ids[at : at + len(inner)] == inner:
                    yield Around("other", tuple(ids[:at]), tuple(ids[at + len(inner) :]))
