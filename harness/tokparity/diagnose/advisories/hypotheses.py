"""Turn an advisory into inputs that may show it, and into deviations of the tokenizer at hand."""

import dataclasses
from collections.abc import Iterator
from dataclasses import replace

from tokparity.checks.registry import case_of
from tokparity.core.cases import Case
from tokparity.diagnose.advisories import Advisory
from tokparity.diagnose.twin import Clue, Design, Deviation
from tokparity.diagnose.twin.deviation import KeyDeviation
from tokparity.diagnose.twin.kinds import KINDS, from_plain, retyped
from tokparity.diagnose.twin.kinds.pattern import PatternEdit

_FIELDS = {
    kind.deviation.kind: {field.name for field in dataclasses.fields(kind.deviation)}
    for kind in KINDS
    if not issubclass(kind.deviation, KeyDeviation)
}
"""The fields of each kind of deviation. Those of a file's keys are left out, since a search starts from them."""


def probes(advisory: Advisory) -> list[Case]:
    """Return the advisory's example, and the same with each of its tokens as the text, parsed or not."""
    example = advisory.difference
    lines = [example, *(replace(example, text=token) for token in advisory.tokens)]
    lines += [replace(example, text=token, parse_special=False) for token in advisory.tokens]
    return list(filter(None, map(case_of, lines)))


def stated(advisory: Advisory, design: Design) -> Iterator[Deviation]:
    """Yield the deviations that the advisory states in full. An edit of a pattern is made to each of the split's."""
    for form in advisory.deviations:
        forms = [dict(form)]
        if form.get("kind") == PatternEdit.kind:
            forms = [{**form, "pattern": step[1]} for step in design.split if step[0] == "split"]
        for plain in forms:
            if plain.keys() - {"kind"} == _FIELDS.get(plain.get("kind", "")):
                yield from_plain(plain)


def on_its_tokens(advisory: Advisory, clue: Clue) -> Iterator[Deviation]:
    """Yield the deviations that give the advisory's tokens another type, for those of them that show it here."""
    several = (one for one in retyped.suggest(clue) if advisory.describes(one.to_plain()))
    yield from several
    for form in advisory.deviations:
        if form.get("kind") == "token" and clue.case.given in advisory.tokens:
            yield from_plain({**form, "piece": clue.case.given})
