"""A set of characters is mapped, classed or normalized otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from tokparity.core.cases import Case
from tokparity.core.shrinker import item_rank
from tokparity.diagnose.twin import Clue, Design, Deviation, Twin
from tokparity.diagnose.twin.character_sets import CharacterSet, size_of, values_met
from tokparity.diagnose.twin.normalizers import END, MAPPINGS, normalizer_of
from tokparity.diagnose.twin.punctuation import newer_punctuation, revision
from tokparity.diagnose.twin.set_effects import changed_by, kept_by
from tokparity.diagnose.twin.set_learning import learned_sets
from tokparity.diagnose.twin.set_naming import listing
from tokparity.diagnose.twin.set_words import NAMED, in_words
from tokparity.diagnose.twin.step_names import describe_step
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.charclass import Ranges
from tokparity.vocab.steps import BERT_SPLIT

CLASSES = {
    "unassigned": ("\U00050000", "neither letters, digits, spaces nor punctuation"),
    "letter": ("x", "letters"),
    "digit": ("1", "digits"),
    "white space": ("\t", "white space"),
    "punctuation": ("!", "punctuation"),
    "symbol": ("©", "symbols"),
}
"""Each class that a split can take a character for: one of its members, and its name in a sentence."""
_NEWER = "the runtime's Unicode tables are newer than the model's"
_MAX_DISTINCT = 20
_OF_ENCODINGS = ("16 bits", "Latin-1", "U+FFFD twice")
"""These mappings hold for whole planes. If one fits only a few characters, both sides just lack a token for them."""


@dataclass(frozen=True)
class Characters(Deviation):
    kind = "characters"

    action: str
    """They are `mapped` in the input, `normalized` first or `normalized last`, `skipped` by a step, or `classed`.

    If they are `revised`, the split takes them for the whole class, in the place of BERT's older list.
    """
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
        if self.action == "revised":
            gained, lost = revision(self.which)
            classed = (gained, CLASSES[self.how][0]), (lost, CLASSES["unassigned"][0])
            return replace(design, classed=(*design.classed, *classed))
        return replace(design, classed=(*design.classed, (ranges, CLASSES[self.how][0])))

    def sentence(self) -> str:
        return self._about(CharacterSet(self.which).ranges)

    def sentence_beside(self, model: Twin) -> str:
        """Say the same, but count only the characters that the model's tokenizer treats otherwise."""
        chars = CharacterSet(self.which)
        members = chars.ranges
        if self.action == "skipped":
            members = changed_by(normalizer_of(((self.how,),), (), model.parts.charsmap), chars)
        elif self.how == "nothing":
            members = kept_by(model.normalize, chars)
        return self._about(members or chars.ranges)

    def _about(self, members: Ranges) -> str:
        if self.action == "revised":
            gained, lost = map(in_words, revision(self.which))
            return f"{_NEWER}: it cuts words at {gained}, and no longer at {lost}"
        chars, size = in_words(members, CharacterSet(self.which)), size_of(members)
        if self.action == "skipped":
            return f"where it should {describe_step('normalizer', (self.how,))}, the runtime passes over {chars}"
        # Only newer tables would single out some of the code points that the model's leave unassigned.
        is_newer = self.is_narrow and size > NAMED and values_met("category", members) == ["Cn"]
        if self.action != "classed":
            if is_newer and self.how == "nothing":
                return f"{_NEWER}: it drops {chars}"
            fate = "taken for the end of the text" if self.how == END else MAPPINGS[self.how][1]
            return f"{chars} {'is' if size == 1 else 'are'} {fate}"
        if self.how == "unassigned" and len(self.which) == 1 and self.which[0].startswith("after="):
            return (
                f"the runtime's Unicode tables end at version {self.which[0].removeprefix('after=')}: "
                f"it cuts text into words as if {size:,} later characters were unassigned"
            )
        if is_newer and self.how != "unassigned":
            return f"{_NEWER}: when it cuts text into words, it takes {chars} for {CLASSES[self.how][1]}"
        return f"when it cuts text into words, the runtime takes {chars} for {CLASSES[self.how][1]}"

    @property
    def is_narrow(self) -> bool:
        return CharacterSet(self.which).is_list

    def widened(self, case: Case) -> Deviation | None:
        if self.action == "revised":
            return None
        rare = [ord(char) for char in case.given if not char.isalnum() or not char.isascii()]
        return replace(self, which=(listing(rare),)) if rare else None


def _revised_punctuation(clue: Clue) -> Characters | None:
    """Find the version of Unicode by whose punctuation the twin gives the runtime's answer to each revised mark."""
    versions = [Characters("revised", "punctuation", terms) for terms in newer_punctuation()]
    if BERT_SPLIT[1] not in clue.design.split or not clue.fits(versions[-1]):
        return None
    spans = charclass.union(revision(versions[-1].which))
    points = [low for low, _ in spans] if clue.is_dear else [at for low, high in spans for at in range(low, high + 1)]
    cases = [clue.case._replace(given=f"a{chr(point)}a") for point in points]
    told = clue.contrast(versions[-1], cases)
    answers = zip(told, clue.ask([case for case, _, _ in told]), strict=True)
    # An answer that is neither of the two has another cause.
    seen = [(case, answer) for (case, *either), answer in answers if answer in either]
    return next((one for one in versions if all(clue.also(one).gives(*pair) for pair in seen)), None)


def suggest(clue: Clue) -> Iterator[Characters]:
    text = clue.case.given
    if len(set(text)) > _MAX_DISTINCT or clue.is_long:
        return
    if revised := _revised_punctuation(clue):
        yield revised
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
