"""The `pre` names that give a byte-level BPE's ids, and which of them to write."""

import itertools
from functools import cached_property, lru_cache

from tokparity.core.edge_cases import EDGE_CASES
from tokparity.reference import Facts
from tokparity.reference.merge_order import first_unreachable
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.memo import Memo
from tokparity.tokenizer.builtin.pre_names import ADD_BOS_UNLESS_TOLD, CLEAN_SPACES, PRE_NAMES, TOO_NEW, USUAL
from tokparity.tokenizer.convert.components import split_steps
from tokparity.tokenizer.convert.front import Front, behave_alike, classes_of, differences, words_of
from tokparity.tokenizer.convert.tokens import added_words
from tokparity.vocab.pieces import from_byte_chars
from tokparity.vocab.steps import BYTES, PREFIX_SPACE

_BYTE_LEVEL = [name for name, pre in PRE_NAMES.items() if pre.byte_level]


def front_of(name: str) -> Front:
    return Front((), (*PRE_NAMES[name].split, BYTES))


@lru_cache(64)
def _edge_case_words(front: Front) -> list[list[str]]:
    return [words_of(front)(text, True) for text in EDGE_CASES]


def _cuts(words: list[str]) -> set[int]:
    return set(itertools.accumulate(map(len, words)))


class Names:
    def __init__(self, facts: Facts) -> None:
        self._facts, split = facts, split_steps(facts)
        self.prefixed = split[0] == PREFIX_SPACE
        self.ours = Front((), split[1:] if self.prefixed else split)
        self.ignore_merges = bool(facts.model.get("ignore_merges"))
        self._distances, self._harmless = Memo(self._split_distance), Memo(self._parts_only_between_pieces)

    @cached_property
    def right(self) -> str | None:
        """The best name that gives the right ids. It has another split only if llama.cpp refuses the rest."""
        names = sorted(_BYTE_LEVEL, key=self._preference)
        exact = next(filter(self._fits, names), None)
        if exact in TOO_NEW:
            return next((name for name in names if name not in TOO_NEW and self.gives_the_ids(name)), exact)
        return exact

    def closest(self) -> str:
        names = sorted((name for name in _BYTE_LEVEL if name not in TOO_NEW), key=self._preference)
        return min(names, key=self._distance)

    def equal(self) -> list[str]:
        """List the names that have this tokenizer's split and a way of merging that gives its ids, the best first."""
        return sorted(filter(self._fits, _BYTE_LEVEL), key=self._preference)

    def fitting(self) -> list[str]:
        """List the names to offer: the one that we would write, and all that have this tokenizer's split."""
        return list(dict.fromkeys(filter(None, [self.right, *self.equal()])))

    def gives_the_ids(self, name: str) -> bool:
        """Whether a name gives the model's ids, as another split does if no piece could show the difference."""
        if name not in _BYTE_LEVEL:
            return False
        return (self._splits_alike(name) or self._harmless[front_of(name)]) and self.merges_alike(name)

    def merges_alike(self, name: str) -> bool:
        return PRE_NAMES[name].ignore_merges == self.ignore_merges or self.unreachable is None

    @cached_property
    def unreachable(self) -> str | None:
        """A piece that is not what the merges make of its characters. Without one, `ignore_merges` changes nothing."""
        facts = self._facts
        never_words = facts.added.keys() - {i for i in added_words(facts) if facts.added[i].special}
        pieces = (piece for i, piece in enumerate(facts.pieces) if piece and i not in never_words)
        return first_unreachable(pieces, facts.pieces, facts.merges)

    def _splits_alike(self, name: str) -> bool:
        return behave_alike(self.ours, front_of(name))

    def _fits(self, name: str) -> bool:
        return self._splits_alike(name) and self.merges_alike(name)

    def _preference(self, name: str) -> tuple[bool, ...]:
        return (
            name in TOO_NEW,
            name not in USUAL,
            PRE_NAMES[name].ignore_merges != self.ignore_merges,
            (name in CLEAN_SPACES) != self._facts.clean_spaces,
            (name in ADD_BOS_UNLESS_TOLD) != bool(self._facts.prefix),
        )

    @cached_property
    def _joined(self) -> set[str]:
        """The pairs of neighbouring bytes that some merge joins."""
        return {left[-1:] + right[:1] for left, right in self._facts.merges}

    def _distance(self, name: str) -> tuple[int, int, bool]:
        return (*self._distances[front_of(name)], not self.merges_alike(name))

    def _split_distance(self, front: Front) -> tuple[int, int]:
        pairs = zip(_edge_case_words(self.ours), _edge_case_words(front), strict=True)
        differing = [(ours, theirs) for ours, theirs in pairs if ours != theirs]
        return sum(itertools.starmap(self._may_change_ids, differing)), len(differing)

    def _may_change_ids(self, ours: list[str], theirs: list[str]) -> bool:
        """Whether two splits of a text may give other ids: a merge crosses a cut, or words are looked up whole."""
        text = "".join(ours)
        if self.ignore_merges or text != "".join(theirs):
            return True
        return any(text[at - 1 : at + 1] in self._joined for at in _cuts(ours) ^ _cuts(theirs))

    def _parts_only_between_pieces(self, front: Front) -> bool:
        """Whether another split differs from the model's only between classes of characters that no merge joins."""
        classes = classes_of(self.ours, front)
        kind = Memo[str, tuple[bool, ...]](lambda char: charclass.membership(classes, char))
        # A byte beyond ASCII may be part of any such character.
        beyond = {kind[chr(edge)] for ranges in classes for low, high in ranges for edge in (low, high) if edge > 0x7F}
        beyond.add(kind["\U00050000"])
        kinds = [{kind[chr(byte)]} if byte < 0x80 else beyond for byte in range(256)]
        bytes_joined = [pair for pair in map(from_byte_chars, self._joined) if len(pair) == 2]
        between = (pair for pair in bytes_joined if not 0x80 <= pair[1] < 0xC0)
        joined = {classed for left, right in between for classed in itertools.product(kinds[left], kinds[right])}
        for text in differences(self.ours, front):
            ours, theirs = (
                [from_byte_chars(word).decode(errors="replace") for word in words_of(side)(text, True)]
                for side in (self.ours, front)
            )
            if "".join(ours) != text or "".join(theirs) != text:
                return False
            if any((kind[text[at - 1]], kind[text[at]]) in joined for at in _cuts(ours) ^ _cuts(theirs)):
                return False
        return not self.ignore_merges or self.unreachable is None
