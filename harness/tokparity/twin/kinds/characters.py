"""A set of characters is mapped, classed or normalized otherwise."""

from dataclasses import dataclass, replace

from tokparity.twin.character_sets import CharacterSet
from tokparity.twin.design import Design
from tokparity.twin.deviation import Deviation
from tokparity.twin.normalizers import END
from tokparity.twin.step_names import describe_step

CLASSES = {
    "unassigned": "\U00050000",
    "letter": "x",
    "digit": "1",
    "white space": "\t",
    "punctuation": "!",
    "symbol": "©",
}
"""A character that stands for each class."""

_MAPPED = {
    "nothing": "dropped",
    "space": "read as a space",
    "isolated": "set apart as a word",
    "lowercase": "lowercased",
    "first of NFD": "read as the first part of their decomposition",
    "U+FFFD": "read as the replacement character U+FFFD",
    "U+FFFD twice": "read as two replacement characters U+FFFD",
    "question mark": "read as a question mark",
    "Latin-1": "read as if their bytes were Latin-1",
    "16 bits": "read as the character with the same last 16 bits",
    END: "taken for the end of the text",
}


@dataclass(frozen=True)
class Characters(Deviation):
    kind = "characters"

    action: str
    """`mapped` in the input, `normalized` after added tokens are cut out, `skipped` by a step, or `classed`."""
    how: str
    """What they are mapped to, the step's name, or the class."""
    which: tuple[str, ...]
    """The terms of a `CharacterSet`."""

    def edit(self, design: Design) -> Design:
        ranges = CharacterSet(self.which).ranges
        if self.action == "mapped":
            return replace(design, before=(*design.before, ("map", ranges, self.how)))
        if self.action == "normalized":
            return replace(design, normalizer=(("map", ranges, self.how), *design.normalizer))
        if self.action == "skipped":
            return replace(design, skipped=(*design.skipped, (self.how, ranges)))
        return replace(design, classed=(*design.classed, (ranges, CLASSES[self.how])))

    def sentence(self) -> str:
        chars = CharacterSet(self.which)
        if self.action == "skipped":
            return f"where it should {describe_step('normalizer', (self.how,))}, it passes over {chars}"
        if self.action != "classed":
            return f"{chars} {'is' if chars.is_one else 'are'} {_MAPPED.get(self.how, f'normalized to {self.how}')}"
        if self.how == "unassigned" and chars.newer_than:
            return f"its Unicode tables end at version {chars.newer_than}: it cuts words as if {chars} were unassigned"
        other = "neither letters, digits nor spaces" if self.how == "unassigned" else self.how.removesuffix("s")
        return f"when it cuts text into words, it takes {chars} for {other}"
