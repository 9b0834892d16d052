"""Read a runtime's ids back as text, and find the splits of that text on which our model stage gives those ids.

With `▁un` and `do`, the ids of "undo" spell " undo". No decoder runs, since its own edits would hide the normalizer's.
"""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tokparity.core.answers import Ids
from tokparity.core.cases import Case
from tokparity.diagnose.twin import Twin
from tokparity.tokenizer.builtin.memo import Memo
from tokparity.vocab.pieces import SPACE, from_byte_chars

_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_ADDED_BOUNDARY_COST = 3
_LOST_BOUNDARY_COST = 2
"""Under `ignore_merges`, two words that are joined give the same ids as one that is cut, and the join is likelier."""


class Span(NamedTuple):
    """Some text, and the ids that spell it."""

    text: str
    ids: Ids


def is_partial(spelled: str) -> bool:
    """Tell whether some ids spell only a part of a character, or hold the unknown token, which spells a stray byte."""
    return bool(_STRAY_BYTE.search(spelled))


def ends_of(texts: Iterable[str]) -> list[int]:
    """List the offset at which each text ends, if they stand in a row."""
    return list(itertools.accumulate(map(len, texts)))


def text_of(spans: Iterable[Span]) -> str:
    return "".join(span.text for span in spans)


def ids_of(spans: Iterable[Span]) -> Ids:
    return [token_id for span in spans for token_id in span.ids]


class Speller:
    """The words of a twin and the tokens of a runtime, in one spelling."""

    def __init__(self, twin: Twin) -> None:
        self.twin = twin
        vocab = twin.parts.vocab
        self.unknown_id = vocab.special_id("unk")
        self.added_ids = twin.parts.added_ids - {self.unknown_id}
        self._is_wordpiece = vocab.family == "bert"
        self._bytes = Memo(self._bytes_of)

    def _bytes_of(self, token_id: int) -> bytes:
        parts = self.twin.parts
        piece = parts.pieces[token_id]
        if token_id == self.unknown_id:
            return b"\xff"
        if token_id in parts.bytes_by_id:
            return bytes([parts.bytes_by_id[token_id]])
        if token_id not in self.added_ids:
            if self.twin.to_bytes:
                return from_byte_chars(piece)
            if self._is_wordpiece:
                piece = piece[2:] if piece.startswith("##") else f" {piece}"
        return piece.encode("utf-8", "surrogateescape")

    def spell(self, ids: Iterable[int]) -> str:
        return b"".join(map(self._bytes.__getitem__, ids)).decode("utf-8", "surrogateescape")

    def plain(self, spelled: str) -> str:
        """Write the marks for spaces as spaces, as an input has them."""
        return spelled if self.twin.to_bytes else spelled.replace(SPACE, " ")

    def tokens(self, ids: Sequence[int]) -> Iterator[Span]:
        """Yield each token, together with the next ones if it ends inside a character."""
        decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        text, start = "", 0
        for end, spelled in enumerate(map(self._bytes.__getitem__, ids), 1):
            text += decoder.decode(spelled, final=end == len(ids))
            if not decoder.getstate()[0]:
                yield Span(text, list(ids[start:end]))
                text, start = "", end

    def words(self, case: Case) -> Iterator[Span]:
        """Yield the twin's words of a text, with each added token as one."""
        twin = self.twin
        word_ids = twin.word_ids(case.options.parse_special)
        for segment in twin.segments(twin.before(case.given), case.options.parse_special):
            if isinstance(segment, int):
                yield Span(twin.parts.pieces[segment], [segment])
            else:
                yield from (Span(word, word_ids[word]) for word in twin.split(*segment))

    def around(self, case: Case) -> tuple[Sequence[int], Sequence[int]]:
        """Return the ids that the twin's post-processor puts before and after a text."""
        twin = self.twin
        before, after = twin.design.around
        if twin.design.adding:
            added = len(twin.answer(case)) - len(ids_of(self.words(case)))
            is_added = added == len(before) + len(after)
        else:
            is_added = case.options.add_special
        return (before, after) if is_added else ((), ())

    def body(self, case: Case, answer: object) -> Ids | None:
        """Return an answer without the post-processor's ids, or None if it lacks them or is no list of valid ids."""
        if not self.is_valid(answer):
            return None
        assert isinstance(answer, list)
        before, after = self.around(case)
        body = answer[len(before) : len(answer) - len(after)]
        return body if [*before, *body, *after] == answer else None

    def is_valid(self, answer: object) -> bool:
        return isinstance(answer, list) and (
            not answer or 0 <= min(answer) <= max(answer) < len(self.twin.parts.pieces)
        )

    def is_one_word(self, tokens: Sequence[Span], case: Case) -> bool:
        """Tell whether our model stage gives these tokens for their text. An unknown token passes untried."""
        text, ids = text_of(tokens), ids_of(tokens)
        if not self.added_ids.isdisjoint(ids):
            return len(ids) == 1
        if is_partial(text):
            return True
        return self.twin.word_ids(case.options.parse_special)[text] == ids

    def nearest_split(self, case: Case, ids: Ids) -> list[Span] | None:
        """Find the split on which our model stage gives `ids`, and that moves the fewest of the twin's boundaries.

        Return None if there is no such split. This takes time in the square of the number of ids.
        """
        tokens = list(self.tokens(ids))
        ours = set(ends_of(word.text for word in self.words(case)))
        offsets = [0, *ends_of(token.text for token in tokens)]
        best: dict[int, tuple[int, list[Span]]] = {0: (0, [])}  # By the number of tokens that the words take up.
        for end in range(1, len(tokens) + 1):
            splits = []
            for start, (cost, words) in best.items():
                word = tokens[start:end]
                if self.is_one_word(word, case):
                    cost += _ADDED_BOUNDARY_COST * (offsets[end] not in ours)
                    cost += _LOST_BOUNDARY_COST * sum(offsets[start] < at < offsets[end] for at in ours)
                    splits.append((cost, [*words, Span(text_of(word), ids_of(word))]))
            if splits:
                best[end] = min(splits, key=lambda split: split[0])
        return best[len(tokens)][1] if len(tokens) in best else None
