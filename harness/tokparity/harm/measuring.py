"""Take each group's sample of differing inputs through the real model, and put the harm into the run's damage."""

import itertools
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tokparity.checks.coverage import Coverage
from tokparity.checks.length import Length, cut_ids
from tokparity.checks.pair import expected_for
from tokparity.checks.readers import Runtimes
from tokparity.checks.specimens import Group, Specimen
from tokparity.core.answers import EncodeOptions, Failure, Ids, shared_start
from tokparity.core.differences import Harm
from tokparity.core.notation import counted
from tokparity.core.pairs import Encoded, Pair
from tokparity.harm import measures
from tokparity.harm.measures import BITS, COSINE, SCORE, Measured
from tokparity.harm.model import RealModel
from tokparity.reference import Reference
from tokparity.runtimes.client import Client
from tokparity.sources.ggufs import GgufFile

_SUMS = {COSINE: measures.cosines, SCORE: measures.scores, BITS: measures.bits_per_byte}
_LONGEST = 1000
"""Of a text with more characters than this, a stretch of so many is measured, from just before its ids part."""
_EVERYDAY_TOKENS = 4000
"""Past this many tokens, no everyday group gives a language model a second text. A bad fault would take 50,000."""
_QUERY = 40
"""A reranker is given a lone text as a document, with so many of its first characters as the query."""


def measure_of(coverage: Coverage, gguf: GgufFile) -> str:
    pools = gguf.header.get(f"{gguf.header.get('general.architecture')}.pooling_type")
    return SCORE if coverage.pairing.ranks else BITS if coverage.pairing.decodes and not pools else COSINE


@dataclass(frozen=True)
class _Sides:
    """This puts a specimen into the form in which the model is run on it."""

    reference: Reference
    gguf: GgufFile
    client: Client
    measure: str

    def runnable(self, one: Specimen) -> Specimen:
        facts = self.reference.facts
        if isinstance(one.given, Pair) or one.result is None:
            return one
        text, expected, result = one.given, one.expected.ids, one.result.ids
        if len(text) > _LONGEST:
            same = self.reference.decode([expected[len(facts.prefix) : shared_start(expected, result)]]).texts[0]
            start = max(min(len(same) - _LONGEST // 10, len(text) - _LONGEST), 0)
            text = text[start : start + _LONGEST]
            (expected,), (answer,) = self.reference.encode([text]), self.client.encode([text], EncodeOptions())
            if isinstance(answer, Failure):
                return one._replace(result=None)
            result = answer
        if self.measure == SCORE:
            pair = Pair(text[:_QUERY], text)
            (right,) = expected_for(self.reference, self.gguf.vocab, [pair])
            given = self.client.pair([pair])[0] if "pair" in self.client.greeting.answers else None
            # Wrong segment ids are another fault, so both sides do without them.
            return Specimen(
                pair, Encoded(right.ids, None), Encoded(given.ids, None) if isinstance(given, Encoded) else None
            )
        if self.measure == BITS:
            expected, result = self._led(expected), self._led(result)
        elif max(len(expected), len(result)) > self._context:
            expected, result = cut_ids(facts, expected), cut_ids(facts, result)
        return Specimen(text, Encoded(expected, None), Encoded(result, None))

    @property
    def _context(self) -> int:
        header = self.gguf.header
        return int(header.get(f"{header.get('general.architecture')}.context_length") or 0)

    def _led(self, ids: Ids) -> Ids:
        """Give a text's ids after one token from which the first is predicted, and without any that ends it."""
        facts = self.reference.facts
        ids = ids[: -len(facts.suffix)] if facts.suffix and ids[-len(facts.suffix) :] == facts.suffix else ids
        if facts.prefix:  # A runtime that leaves it out is to pay for that.
            return ids
        return [facts.special_ids.get("bos", facts.special_ids.get("eos", 0)), *ids]

    def loses_text(self, one: Specimen) -> bool:
        """Tell whether the runtime's ids spell less than the right ones, which would make them cheap to predict."""
        facts = self.reference.facts
        if self.measure != BITS or one.result is None:
            return False
        if not all(0 <= i < len(facts.pieces) for i in one.result.ids):
            return True
        marks = {*facts.prefix, *facts.suffix, *facts.special_ids.values()} - {facts.unknown_id}
        bare = [[i for i in side.ids if i not in marks] for side in (one.expected, one.result)]
        right, given = self.reference.decode(bare, cleaned=False).texts
        right, given, text = (unicodedata.normalize("NFC", its).strip(" ") for its in (right, given, one.unit))
        return given not in (right, text)


def within_budget(groups: Mapping[Group, list[Specimen]]) -> dict[Group, list[Specimen]]:
    """Keep the user's groups whole. Of ours, each gives its shortest text, and then more while the budget lasts."""

    def cost(one: Specimen) -> int:
        return len(one.expected.ids) + len(one.result.ids if one.result else ())

    ours = [sorted(its, key=cost) for (of, _, _), its in groups.items() if of == "sample"]
    taken: dict[str | Pair, int] = {}
    for turn, row in enumerate(itertools.zip_longest(*ours)):
        for one in filter(None, row):
            if not turn or sum(taken.values()) + cost(one) <= _EVERYDAY_TOKENS:
                taken[one.given] = cost(one)
    return {group: [one for one in its if group[0] != "sample" or one.given in taken] for group, its in groups.items()}


def with_harm(
    coverage: Coverage,
    specimens: Mapping[Group, Sequence[Specimen]],
    reference: Reference,
    gguf: GgufFile,
    runtimes: Runtimes,
    model: RealModel,
) -> Coverage:
    """Give the coverage with the harm to each group whose inputs differ. The user's groups are run first."""
    if not specimens:
        return replace(
            coverage, notes=[*coverage.notes, "--harm had nothing to measure: no input that it takes differs"]
        )
    measure = measure_of(coverage, gguf)
    sides, prepared = _Sides(reference, gguf, runtimes.under_test, measure), dict[str | Pair, Specimen]()
    groups: dict[Group, list[Specimen]] = {}
    for group in sorted(specimens):
        for one in specimens[group] if group[1] != Length.name else ():
            prepared[one.given] = prepared.get(one.given) or sides.runnable(one)
        groups[group] = [one if group[1] == Length.name else prepared[one.given] for one in specimens[group]]
    whole = {group: [one for one in its if not sides.loses_text(one)] for group, its in groups.items()}
    lost = {group: len(groups[group]) - len(its) for group, its in whole.items()}
    notes = []
    if measure == BITS and (fewer := within_budget(whole)) != whole:
        whole, notes = fewer, ["to save time, --harm ran only the shortest everyday texts of each group"]
    inputs = [
        (of, side)
        for (of, _, _), its in whole.items()
        for one in its
        if one.result
        for side in (one.expected, one.result)
    ]
    inputs.sort(key=lambda one: (one[0], len(one[1].ids)))  # Inputs of like length can share a batch.
    if inputs:
        model.run("bits" if measure == BITS else "vector", (side for _, side in inputs))
    harms, failures = dict[Group, Harm](), dict[str | Pair, str]()
    for group, its in whole.items():
        measured = []
        for one in its:
            result = model.result(one.result)
            expected = result if one.result is None else model.result(one.expected)
            if isinstance(result, Failure) or isinstance(expected, Failure):
                failures[one.given] = next(side.message for side in (result, expected) if isinstance(side, Failure))
            else:
                measured.append(Measured(one, expected, result))
        harms[group] = replace(
            _SUMS[measure](measured), lost=lost[group] or None, unmeasured=len(its) - len(measured) or None
        )
    why = next(iter(failures.values()), "")
    warnings = [f"--harm could not measure {counted(len(failures), 'input')}, the first because {why}"] * bool(failures)
    impact = [replace(row, harm=harms.get((row.of, row.by, row.group))) for row in coverage.impact]
    return replace(coverage, impact=impact, notes=[*coverage.notes, *notes], warnings=[*coverage.warnings, *warnings])
