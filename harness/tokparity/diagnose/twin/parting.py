"""Tell from two twins' designs on which inputs they may part, so that neither need be run on the others.

A field of `Design` that is not dealt with here counts as changing every answer.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import cache, cached_property
from typing import Any

from tokparity.core.cases import Case
from tokparity.core.id_lists import IdLists
from tokparity.diagnose.twin.twin import UNFIT, NoTwin, Segment, Twin
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.lead import marks_the_first
from tokparity.vocab.pieces import BYTE_CHARS
from tokparity.vocab.steps import BYTES

Test = Callable[[str, int], object]
"""This takes a normalized stretch of text and its lead, and tells whether its ids may differ."""

_OF_SEGMENTS = {"before", "normalizer", "skipped", "matching", "retyped", "split"}
_OF_DECODING = {"decoder", "cleaning", "decoding", "streaming", "written"}
_ONLY_ON_ADDED = {
    *("added as stored", "added as bytes", "no space before added", "spaces around added"),
    *("special hidden", "special shown", "added hidden"),
}
_ONLY_ON_UNKNOWN = {"dropped after merging", "unknown bytes", "unknown each"}
_MOST_BYTES = 4


def _differing(one: Any, other: Any) -> set[str]:
    return {field.name for field in fields(one) if getattr(one, field.name) != getattr(other, field.name)}


@cache
def _finder(ranges: charclass.Ranges) -> Callable[[str], object]:
    return re.compile(charclass.to_re(ranges)).search


def _touched_ids(twin: Twin, other: Twin) -> frozenset[int]:
    """Find the ids that two twins may write otherwise, if their designs differ only as to added or named tokens."""
    ours, theirs, parts = twin.design, other.design, twin.parts
    named = parts.ids_of(frozenset(p for p, _ in (*ours.retyped, *theirs.retyped, *ours.written, *theirs.written)))
    if ours.streaming != theirs.streaming:
        return named | parts.added_ids
    added = parts.added_ids if ours.decoding != theirs.decoding else ()
    return named.union(i for i in added if twin.decoder.texts_of(i) != other.decoder.texts_of(i))


class Parting:
    """Some inputs of one operation, and a twin that others are held against."""

    def __init__(self, twin: Twin, operation: str, inputs: Sequence[Any], parsing: Iterable[bool]) -> None:
        """`parsing` gives each input's `parse_special`."""
        self._twin, self._operation, self._inputs, self._parsing = twin, operation, inputs, parsing

    @classmethod
    def of_cases(cls, twin: Twin, cases: Sequence[Case]) -> "Parting":
        """Hold cases of one operation."""
        operation = cases[0].operation if cases else ""
        return cls(twin, operation, [case.given for case in cases], (case.options.parse_special for case in cases))

    def places(self, other: Twin) -> Sequence[int]:
        """List the inputs to which the other twin may give another answer. It gives this twin's to all the rest."""
        twin, found = self._twin, None
        if not isinstance(twin, NoTwin) and not isinstance(other, NoTwin) and twin.model_keys == other.model_keys:
            differing = _differing(twin.design, other.design) - {"rendering", "edits", "endings"}
            with suppress(*UNFIT):
                if self._operation == "encode":
                    found = self._of_texts(other, differing - _OF_DECODING)
                elif self._operation in ("decode", "stream") and "sizes" not in differing:
                    found = self._of_ids(other, differing)
        return range(len(self._inputs)) if found is None else found

    def _of_ids(self, other: Twin, differing: set[str]) -> list[int] | None:
        ours, theirs = self._twin.design, other.design
        ways = (ours.decoding ^ theirs.decoding) | (ours.streaming ^ theirs.streaming)
        if differing & {"decoder", "cleaning"} or not ways <= _ONLY_ON_ADDED:
            return None
        if (ours, theirs) not in (known := self._twin.parts.touched_ids):
            known[ours, theirs] = _touched_ids(self._twin, other)
        touched = known[ours, theirs]
        if isinstance(self._inputs, IdLists) and touched.isdisjoint(self._inputs.ids):
            return []
        return [at for at, ids in enumerate(self._inputs) if not touched.isdisjoint(ids)]

    @cached_property
    def _texts(self) -> list[tuple[str, bool]]:
        return list(zip(self._inputs, self._parsing, strict=False))

    @cached_property
    def _segments(self) -> list[list[Segment]]:
        before, segments = self._twin.before, self._twin.segments
        return [segments(before(text), parse) for text, parse in self._texts]

    def _of_texts(self, other: Twin, differing: set[str]) -> list[int] | None:
        twin, sizes = self._twin, (*self._twin.design.sizes, *other.design.sizes)
        counts_tokens = any(unit == "tokens" or way == "word windows" for way, _, unit in sizes)
        tests = _tests(twin, other, differing)
        if tests is None or counts_tokens or not differing <= {*_OF_SEGMENTS, "classed", "model", "sizes"}:
            return None
        parted: set[int] = set()
        if sizes:
            short = min(size for _, size, _ in sizes) // _MOST_BYTES
            lengths = (max(len(twin.before(text)), len(other.before(text))) for text in self._inputs)
            parted.update(at for at, length in enumerate(lengths) if length >= short)
        has_other_parts = (twin.parts.added, twin.parts.charsmap) != (other.parts.added, other.parts.charsmap)
        stages = differing & _OF_SEGMENTS
        if not any(marks_the_first(one.design.split) for one in (twin, other)):
            stages.discard("split")  # It bears on the segments only through their lead.
        if stages == {"retyped"} and not has_other_parts and (few := _with_retyped(twin, other)):
            parted.update(at for at, text in enumerate(self._inputs) if few(twin.before(text)))
        elif stages or has_other_parts:
            theirs = (other.segments(other.before(text), parse) for text, parse in self._texts)
            parted.update(at for at, its in enumerate(theirs) if its != self._segments[at])
        for test in tests:
            left = ((at, its) for at, its in enumerate(self._segments) if at not in parted)
            parted.update([at for at, its in left for one in its if type(one) is tuple and test(*one)])
        return sorted(parted)


def _with_retyped(twin: Twin, other: Twin) -> Callable[[str], object] | None:
    """Build a search for the pieces that the twins match otherwise, if those are looked for only in the given text."""
    pieces = {piece for piece, _ in twin.design.retyped ^ other.design.retyped}
    late = {token.id for token in twin.parts.added[1].values()}
    if twin.design.matching or not late.isdisjoint(twin.parts.ids_of(frozenset(pieces))):
        return None
    return re.compile("|".join(map(re.escape, pieces))).search


def _tests(twin: Twin, other: Twin, differing: set[str]) -> list[Test] | None:
    """Build a test for each way in which the split or the model differs. Give None if any word may get other ids."""
    ours, theirs, tests = twin.design, other.design, list[Test]()
    if twin.parts.safe_cuts != other.parts.safe_cuts or twin.to_bytes != other.to_bytes:
        return None
    if "matching" in differing and twin.parts.vocab.family == "t5":
        return None
    # A step of the split sees the text, and what the steps before it have put in.
    put_in = "".join(step[1] for step in ours.split if step[0] == "metaspace") + BYTE_CHARS * (BYTES in ours.split[:-1])
    classed = _finder(charclass.union(ranges for ranges, _ in {*ours.classed} ^ {*theirs.classed}))
    if "split" in differing or classed(put_in):
        tests.append(lambda text, lead: twin.split(text, lead) != other.split(text, lead))
    elif "classed" in differing:
        tests.append(lambda text, _: classed(text))
    settings, ways = _differing(ours.model, theirs.model), ours.model.ways ^ theirs.model.ways
    if not (settings <= {"ways", "unknown", "word_limit"} and ways <= _ONLY_ON_UNKNOWN):
        return None
    if settings & {"ways", "unknown"}:
        lacking = twin.parts.finder_of_unknown(twin.to_bytes)
        if lacking(put_in) or (ours.model.ways | theirs.model.ways) - _ONLY_ON_UNKNOWN:
            return None
        tests.append(lambda text, _: lacking(text))
    if "word_limit" in settings:
        in_bytes = twin.to_bytes or "limit in bytes" in ours.model.ways
        limit = min(ours.model.word_limit, theirs.model.word_limit) // (_MOST_BYTES if in_bytes else 1)
        short = limit - len(ours.split) if BYTES not in ours.split[:-1] else 0  # A step puts in at most one character.
        tests.append(lambda text, lead: len(text) > short and max(map(len, twin.split(text, lead)), default=0) > limit)
    return tests
