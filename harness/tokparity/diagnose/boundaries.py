"""Tell a fault of the pre-tokenizer from one of the model stage, by asking the runtime more texts.

A lost merge gives the same ids as a cut between its two halves, so a split that fits shows nothing by itself. But the
model stage sees one word at a time, and goes by tokens and not by classes of characters. So the split must differ if:

- a token lies across one of our boundaries;
- a word gets wrong ids in one text, and the right ones in another;
- other tokens of the same classes are all cut at the same place, and tokens of other classes are not.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from tokparity.core.answers import Ids
from tokparity.core.cases import Case, Seen
from tokparity.diagnose.spelling import Span, Speller, ends_of, ids_of, is_partial, text_of
from tokparity.diagnose.suspects import class_of
from tokparity.tokenizer.builtin import charclass

_NEIGHBOURS = ("", "a", "1", ".", " ", "\n")
_MAX_LONGER = 8
_MIN_ALIKE = 4
_MAX_ALIKE = 10
_MAX_TRIED = 400
_CONTROLS = 20


def _shape(text: str) -> list[str]:
    """List the narrow class of each character. Patterns name the space and line ends one by one."""
    return [char if char in " ▁" else "\n" if char in "\r\n" else charclass.category(char) for char in text]


class Boundaries:
    """The experiments on one runtime. `ask` gives its answers to the cases that it can take."""

    def __init__(self, speller: Speller, ask: Callable[[Iterable[Case]], list[Seen]]) -> None:
        self._speller, self._ask = speller, ask

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        """Map the text of each ordinary token of several whole characters to its id, the commonest first."""
        ordinary = self._speller.twin.parts.tables.ordinary.values()
        texts = ((self._speller.spell([token_id]), token_id) for token_id in ordinary)
        return {text: token_id for text, token_id in texts if len(text) > 1 and not is_partial(text)}

    def split_differs(self, case: Case, theirs: Sequence[Span]) -> bool:
        """Tell whether the runtime's split must differ on a short text, for which `theirs` is one that fits."""
        ours = list(self._speller.words(case))
        if self._crossing(case, ids_of(theirs)) or self._is_right_elsewhere(case, ours, ids_of(theirs)):
            return True
        our_ends = ends_of(word.text for word in ours)
        cuts = [at for at in ends_of(word.text for word in theirs) if at not in our_ends]
        if not cuts:
            return False
        return self._joins_beside(case, ours, cuts[0]) or self._cuts_alike(case, ours, theirs, cuts[0])

    def _bodies(self, like: Case, texts: Iterable[str]) -> Iterator[tuple[Case, Ids]]:
        for case, answer in self._ask(self._case(like, text) for text in texts):
            if (body := self._speller.body(case, answer)) is not None:
                yield case, body

    def _case(self, like: Case, text: str) -> Case:
        return like._replace(given=self._speller.plain(text))

    def _crossing(self, case: Case, ids: Ids) -> list[str]:
        """List the tokens that lie across a boundary of ours, if the ids spell the twin's text."""
        words = list(self._speller.words(case))
        tokens = [token.text for token in self._speller.tokens(ids)]
        if "".join(tokens) != text_of(words):
            return []
        boundaries = ends_of(word.text for word in words)
        placed = zip(tokens, ends_of(tokens), strict=True)
        return [token for token, end in placed if any(end - len(token) < at < end for at in boundaries)]

    def _is_right_elsewhere(self, case: Case, ours: Sequence[Span], ids: Ids) -> bool:
        """Tell whether the first word with wrong ids gets the right ones beside other neighbours."""
        counts = itertools.accumulate(len(word.ids) for word in ours)
        right = ids_of(ours)
        wrong = next(word for word, count in zip(ours, counts, strict=True) if ids[:count] != right[:count])
        texts = (before + wrong.text + after for before, after in itertools.product(_NEIGHBOURS, repeat=2))
        having = (text for text in texts if wrong in self._speller.words(self._case(case, text)))
        return any(body == ids_of(self._speller.words(other)) for other, body in self._bodies(case, having))

    def _joins_beside(self, case: Case, ours: Sequence[Span], cut: int) -> bool:
        """Tell whether what is cut off a word forms one token with the next word, or the last, where one would fit."""
        text = text_of(ours)
        boundaries = [0, *ends_of(word.text for word in ours)]
        start, end = max(at for at in boundaries if at < cut), min(at for at in boundaries if at > cut)
        left, right = text[start:cut], text[cut:end]
        # Each is a text, the token that would lie across a boundary of ours in it, and that boundary.
        going_on = ((text[:cut] + token, token, end) for token in self._vocabulary if token.startswith(right))
        leading_up = (
            (token + text[cut:], token, len(token) - len(left)) for token in self._vocabulary if token.endswith(left)
        )
        longer: dict[str, str] = {}
        for found in (going_on, leading_up):
            tried = itertools.islice(found, _MAX_TRIED)
            across = ((other, token) for other, token, at in tried if at in self._boundaries_in(case, other))
            longer |= itertools.islice(across, _MAX_LONGER)
        tokens = set(longer.values())
        return any(tokens.intersection(self._crossing(*seen)) for seen in self._bodies(case, longer))

    def _boundaries_in(self, like: Case, text: str) -> list[int]:
        return ends_of(word.text for word in self._speller.words(self._case(like, text)))[:-1]

    def _cuts_alike(self, case: Case, ours: Sequence[Span], theirs: Sequence[Span], cut: int) -> bool:
        """Tell whether the runtime splits the same way with other tokens in the place of those that differ.

        One token takes the place of them all, since a greedy model would cut any two as it did these.
        """
        text = text_of(ours)
        our_tokens, their_tokens = (self._speller.tokens(ids_of(words)) for words in (ours, theirs))
        token_ends = {0, *ends_of(token.text for token in our_tokens)}
        token_ends &= {0, *ends_of(token.text for token in their_tokens)}
        start, end = max(at for at in token_ends if at < cut), min(at for at in token_ends if at > cut)
        shape = _shape(text[start:end])
        our_ends, their_ends = ends_of(word.text for word in ours), ends_of(word.text for word in theirs)
        word_ids = self._speller.twin.word_ids(case.options.parse_special)
        pairs = {text[cut - 1 : cut + 1]}
        predicted: dict[str, Ids] = {}
        latest = 0
        alike = (token for token in self._vocabulary if len(token) == len(shape) and _shape(token) == shape)
        for token in itertools.islice(alike, _MAX_TRIED):
            other = text[:start] + token + text[end:]
            words = list(self._speller.words(self._case(case, other)))
            # One lost merge can spoil many tokens, but only where they have the same two characters at the cut.
            is_new = other[cut - 1 : cut + 1] not in pairs
            if is_new and text_of(words) == other and ends_of(word.text for word in words) == our_ends:
                ids = [i for at, to in itertools.pairwise([0, *their_ends]) for i in word_ids[other[at:to]]]
                if self._vocabulary[token] in ids_of(words):
                    pairs.add(other[cut - 1 : cut + 1])
                    predicted[self._speller.plain(other)] = ids
                    latest = max(latest, self._vocabulary[token])
            if len(predicted) == _MAX_ALIKE:
                break
        answers = list(self._bodies(case, predicted))
        if len(answers) < _MIN_ALIKE or any(body != predicted[other.given] for other, body in answers):
            return False
        return self._merges_after(case, latest, class_of(text[cut]))

    def _merges_after(self, case: Case, token_id: int, cut_class: str) -> bool:
        """Tell whether the runtime still makes later tokens of other classes, and has not just lost merges."""
        later = (text for text, its in self._vocabulary.items() if its > token_id)
        unlike = (text for text in later if cut_class not in map(class_of, text[1:]))
        # A word that is one token may be looked up with no merges, so each is also tried as a part of a longer one.
        texts = [text * times for text in itertools.islice(unlike, _CONTROLS) for times in (1, 3)]
        fewest_ids = 2 if self._speller.twin.design.model.ignore_merges else 1
        for other, body in self._bodies(case, texts):
            words = list(self._speller.words(other))
            if body == ids_of(words) and any(len(ids) >= fewest_ids and max(ids) > token_id for _, ids in words):
                return True
        return False
