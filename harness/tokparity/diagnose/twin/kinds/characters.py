"""A set of characters is mapped, classed or normalized otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from tokparity.core.cases import Case
from tokparity.core.shrinker import item_rank
from tokparity.diagnose.twin import Clue, Design, Deviation
from tokparity.diagnose.twin.character_sets import CharacterSet
from tokparity.diagnose.twin.normalizers import END, MAPPINGS
from tokparity.diagnose.twin.set_learning import learned_sets
from tokparity.diagnose.twin.set_naming import listing
from tokparity.diagnose.twin.step_names import describe_step

CLASSES = {
    "unassigned": ("\U00050000", "neither letters, digits, spaces nor punctuation"),
    "letter": ("x", "letters"),
    "digit": ("1", "digits"),
    "white space": ("\t", "white space"),
    "punctuation": ("!", "punctuation"),
    "symbol": ("©", "symbols"),
}
"""Each class that a split can take a character for: one of its members, and its name in a sentence."""
_MAX_DISTINCT = 20
_OF_ENCODINGS = ("16 bits", "Latin-1", "U+FFFD twice")
"""These mappings hold for whole planes. If one fits only a few characters, both sides just lack a token for them."""


@dataclass(frozen=True)
class Characters(Deviation):
    kind = "characters"

    action: str
    """They are `mapped` in the input, `normalized` first or `normalized last`, `skipped` by a step, or `classed`."""
    how: str
    """This names the mapping, the step or the class."""
    which: tuple[str, ...]
    """These are the terms of a `CharacterSet`."""

    def edit(self, design: Design) -> Design:
        ranges = CharacterSet(self.which).ranges
        if self.action == "mapped":
            return replace(design, before=(*design.before, ("map", ranges, self.how)))
        if self.action == "normalized":
            return replace(design, normalizer=(("map", ranges, self.how), *design.normalizer))
        if self.action == "normalized last":
            return replace(design, normalizer=(*design.normalizer, ("map", ranges, self.how)))
        if self.action == "skipped":
            return replace(design, skipped=(*design.skipped, (self.how, ranges)))
        return replace(design, classed=(*design.classed, (ranges, CLASSES[self.how][0])))

    def sentence(self) -> str:
        chars = CharacterSet(self.which)
        if self.action == "skipped":
            return f"where it should {describe_step('normalizer', (self.how,))}, the runtime passes over {chars}"
        if self.action != "classed":
            fate = "taken for the end of the text" if self.how == END else MAPPINGS[self.how][1]
            return f"{chars} {'is' if chars.size == 1 else 'are'} {fate}"
        if self.how == "unassigned" and len(self.which) == 1 and self.which[0].startswith("after="):
            return (
                f"the runtime's Unicode tables end at version {self.which[0].removeprefix('after=')}: "
                "it cuts text into words as if all later characters were unassigned"
            )
        return f"when it cuts text into words, the runtime takes {chars} for {CLASSES[self.how][1]}"

    @property
    def is_narrow(self) -> bool:
        return self.which[0].startswith("only=")

    def widened(self, case: Case) -> Deviation | None:
        rare = [ord(char) for char in case.given if not char.isalnum() or not char.isascii()]
        return replace(self, which=(listing(rare),)) if rare else None


def suggest(clue: Clue) -> Iterator[Characters]:
    text = clue.case.given
    if len(set(text)) > _MAX_DISTINCT or clue.is_long:
        return
    steps = dict.fromkeys(step[0] for step in clue.twins.sound.design.normalizer if len(step) == 1)
    ways = [("skipped", name) for name in steps] + [("classed", name) for name in CLASSES]
    ways += [("mapped", name) for name in (*MAPPINGS, END)]
    for char in sorted(set(text), key=item_rank, reverse=True):
        only = (listing([ord(char)]),)
        fitting = [partial(Characters, *way) for way in ways if clue.fits(Characters(*way, only))]
        for found in learned_sets(clue, char, fitting):
            if found.is_narrow and found.how in _OF_ENCODINGS:
                continue
            yield found
            if found.action == "mapped":
                yield from (replace(found, action=action) for action in ("normalized", "normalized last"))
        if fitting:
            return
