"""Whose fault a difference is, by the experiments that docs/findings.md lists."""

import itertools
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from tokparity.diagnose.edits import edits
from tokparity.diagnose.probe import Probe, Symptom, by_input, ids_of
from tokparity.errors import UnsupportedError
from tokparity.impls.interface import Side
from tokparity.reference import Reference
from tokparity.report.results import Difference, is_failure, portable
from tokparity.vocab import Vocab, keys
from tokparity.vocab.graft import differing_keys, fitted, graft

_STANDARD = "builtin:standard"
_INERT_KEYS = (
    keys.CHAT_TEMPLATE,
    keys.SPECIAL_IDS["pad"],
    keys.SPECIAL_IDS["mask"],
    *keys.OTHER_STOPS,
    keys.TOKEN_TYPE_COUNT,
    keys.X_VERSION,
)


class Verdict(NamedTuple):
    blame: str
    keys: tuple[str, ...] = ()
    view: str | None = None


class Judge:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe

    @cached_property
    def ours(self) -> Vocab | None:
        """Our conversion, as long as the file under test."""
        converted = self._probe.conversion()
        return converted and fitted(converted, self._probe.vocab)

    @cached_property
    def good(self) -> Vocab | None:
        """The same, but with extension keys only if the file has some."""
        return self.ours if self.ours is None or self._probe.vocab.extension_keys else self.ours.standard()

    @cached_property
    def _suspects(self) -> tuple[str, ...]:
        differing = differing_keys(self.good, self._probe.vocab) if self.good else []
        named = self.good is not None and self.good.family == "gpt2"
        settled = self._probe.settled() if differing else ()
        return tuple(
            key
            for key in differing
            if not (key.startswith(_INERT_KEYS) or key in settled) and (named or key != keys.PRE)
        )

    @property
    def has_suspects(self) -> bool:
        """Whether the file differs from our conversion in anything that a text could depend on."""
        return bool(self._suspects)

    def verdicts(self, cases: Sequence[Symptom]) -> list[tuple[Verdict, ...]]:
        """Two for a case where both the file and the runtime are wrong."""
        found: dict[int, tuple[Verdict, ...]] = {at: (verdict,) for at, verdict in self.file_or_view(cases).items()}
        rest = _without(range(len(cases)), found)
        if self.ours is not None and rest:
            faithful = self._right(_STANDARD, self.ours, cases, rest)
            found |= dict.fromkeys(faithful, (Verdict("implementation"),))
            found |= dict.fromkeys(
                self._right("builtin", self.ours, cases, _without(rest, found)), (Verdict("format"),)
            )
            if self._suspects:
                also = _without(faithful, set(self._right(_STANDARD, self._probe.vocab, cases, faithful)))
                for index, guilty in self._keys(_STANDARD, cases, also).items():
                    found[index] += (Verdict("file", guilty),)
        return list(map(found.get, range(len(cases)), itertools.repeat((Verdict("unknown"),))))

    def file_or_view(self, cases: Sequence[Symptom]) -> dict[int, Verdict]:
        """The first two experiments, for the cases that they decide."""
        found: dict[int, Verdict] = {}
        for view in self._probe.reference.other_views() if cases else ():
            agreeing = self._agreeing(view, cases, _without(range(len(cases)), found))
            found |= dict.fromkeys(agreeing, Verdict("reference", view=view.name))
        if len(found) == len(cases) or not self._suspects:
            return found
        rest = _without(range(len(cases)), found)
        if side := self._probe.open(None, self._grafted(self._suspects)):
            # Keys are tried one by one only where all of ours together make any difference.
            now = _results(side, _differences(cases, rest))
            rest = [index for index, result in zip(rest, now, strict=True) if result != cases[index].difference.result]
        return found | {index: Verdict("file", guilty) for index, guilty in self._keys(None, cases, rest).items()}

    def refusal(self) -> Verdict:
        """For a file that the implementation will not load."""

        def loading(taken: tuple[str, ...], among: list[int]) -> list[int]:
            return among if among and self._probe.open(None, self._grafted(taken)) else []

        if guilty := _guilty_keys(self._suspects, loading, [0]):
            return Verdict("file", guilty[0])
        return Verdict("implementation" if self.ours and self._probe.open(_STANDARD, self.ours) else "unknown")

    def _grafted(self, taken: Sequence[str]) -> Vocab:
        assert self.good is not None
        return graft(self._probe.vocab, self.good, taken)

    def _keys(self, spec: str | None, cases: Sequence[Symptom], among: list[int]) -> dict[int, tuple[str, ...]]:
        def right(taken: tuple[str, ...], places: list[int]) -> list[int]:
            return self._right(spec, self._grafted(taken), cases, places) if places else []

        return _guilty_keys(self._suspects, right, among)

    def _right(self, spec: str | None, vocab: Vocab, cases: Sequence[Symptom], among: list[int]) -> list[int]:
        side = self._probe.open(spec, vocab) if among else None
        if side is None:
            return []
        right, unclear, given = [], [], _differences(cases, among)
        for index, difference, result in zip(among, given, _results(side, given), strict=True):
            # Where the question is a crash or an error, any answer is right.
            if result == difference.expected or (difference.is_unanswered and not is_failure(result)):
                right.append(index)
            elif cases[index].edit and result != difference.result:
                unclear.append(index)
        again = self._probe.again(_differences(cases, unclear), side)
        pairs = zip(unclear, again, strict=True)
        return sorted(right + [index for index, now in pairs if not (now and self._repeats(cases[index], now))])

    def _repeats(self, case: Symptom, now: Difference) -> bool:
        found = edits(now, self._probe.reference.facts)
        return any(e == case.edit or e.of == "error" or (case.edit and e.of == case.edit.of == "text") for e in found)

    def _agreeing(self, view: Reference, cases: Sequence[Symptom], among: list[int]) -> list[int]:
        """The cases whose result is what `view` says, where that view is to be believed."""
        # Ids come in great numbers and no view fails on them, so they are weighed only once the view agrees.
        decodes = view.name != "sentencepiece"
        pairs = zip(among, _differences(cases, among), strict=True)
        among = [index for index, d in pairs if (decodes and d.text is None) or self._is_believed(view, d)]
        given = _differences(cases, among)
        try:
            said: list[object] = by_input(given, view.encode, lambda batch: view.decode(batch).texts)
        except UnsupportedError:
            return []
        answers = zip(among, given, said, strict=True)
        return [index for index, d, answer in answers if d.result == answer and self._is_believed(view, d)]

    def _is_believed(self, view: Reference, difference: Difference) -> bool:
        facts, text = self._probe.reference.facts, difference.text
        if difference.is_unanswered:
            return False
        if view.name == "sentencepiece":
            return bool(text) and not any(token.content in (text or "") for token in facts.added.values())
        if text is None and max(ids_of(difference), default=0) >= len(view.facts.pieces):
            return False
        if view.name == "auto":
            return True
        if text is None:
            return facts.garbled.keys().isdisjoint(ids_of(difference))
        controls = (token.content for token in facts.added.values() if token.special)
        return difference.parse_special or not facts.scores or not any(token in text for token in controls)


def _without(places: Iterable[int], decided: Container[int]) -> list[int]:
    return list(itertools.filterfalse(decided.__contains__, places))


def _differences(cases: Sequence[Symptom], among: list[int]) -> list[Difference]:
    return [cases[index].difference for index in among]


def _results(side: Side, given: list[Difference]) -> list[object]:
    answers: list[object] = by_input(given, side.encode, side.decode)
    return list(map(portable, answers))


def _guilty_keys(
    suspects: tuple[str, ...], right: Callable[[tuple[str, ...], list[int]], list[int]], among: list[int]
) -> dict[int, tuple[str, ...]]:
    """For each case that our keys put right: one key that does, else a set from which none can be spared."""
    found: dict[int, tuple[str, ...]] = {}
    for key in suspects:
        found |= dict.fromkeys(right((key,), [index for index in among if index not in found]), (key,))
    if len(suspects) < 2:
        return found
    needed = dict.fromkeys(right(suspects, [index for index in among if index not in found]), suspects)
    for key in suspects:
        for taken in sorted(set(needed.values())):
            fewer = tuple(other for other in taken if other != key)
            if len(fewer) > 1:
                needed |= dict.fromkeys(right(fewer, [index for index in needed if needed[index] == taken]), fewer)
    return found | needed
