"""Sort a wrong answer by the first stage that seems to differ, with no question to the runtime.

This is quick enough for every difference of a run, and only a guess: any ids are those of a split at every token.
`placing.py` tests each group that it makes.
"""

import itertools

from tokparity.core.answers import Ids, shared_start
from tokparity.core.cases import Answer, Case
from tokparity.diagnose.signature import Suspect
from tokparity.diagnose.spelling import Span, Speller, ends_of
from tokparity.diagnose.stages import ADDED_TOKENS, MODEL, NORMALIZER, POST_PROCESSOR, PRE_TOKENIZER
from tokparity.tokenizer.builtin import charclass

JOINS, CUTS = "joins", "cuts"
_MAX_TOKENS = 24
"""A boundary is looked for in this many tokens from the first wrong one."""
_CLASSES = {"L": "letter", "N": "digit", "M": "mark"}


def class_of(char: str) -> str:
    """Name the broad class of a character, by which boundaries are told apart."""
    if char.isspace() or char == "▁":
        return "white space"
    return _CLASSES.get(charclass.category(char)[0], "symbol")


def classes_at(text: str, offset: int) -> tuple[str, str]:
    """Name the classes of the characters on either side of a boundary."""
    return class_of(text[offset - 1]), class_of(text[offset])


def suspect_of(speller: Speller, case: Case, answer: Answer) -> Suspect | None:
    """Guess where the ids of a text go wrong. Return None if they are an error, or the twin's own."""
    predicted = speller.twin.answer(case)
    if answer == predicted or not speller.is_valid(answer) or not speller.is_valid(predicted):
        return None
    ours, theirs = speller.body(case, predicted), speller.body(case, answer)
    if ours is None or theirs is None:
        return Suspect(POST_PROCESSOR)
    if _added_in(speller, ours) != _added_in(speller, theirs):
        return Suspect(POST_PROCESSOR if _inner(speller, ours) == _inner(speller, theirs) else ADDED_TOKENS)
    text, read = speller.spell(ours), speller.spell(theirs)
    if text != read:
        at = shared_start(text, read)
        return Suspect(NORMALIZER, classes=(class_of((text[at:] or read[at:])[0]),))
    return _first_boundary(speller, case, text, ours, theirs)


def _added_in(speller: Speller, ids: Ids) -> Ids:
    return list(filter(speller.added_ids.__contains__, ids))


def _inner(speller: Speller, ids: Ids) -> Ids:
    """Return the ids without the added tokens at either end."""
    from_the_first = list(itertools.dropwhile(speller.added_ids.__contains__, ids))
    return list(itertools.dropwhile(speller.added_ids.__contains__, reversed(from_the_first)))[::-1]


def _first_boundary(speller: Speller, case: Case, text: str, ours: Ids, theirs: Ids) -> Suspect:
    """Find the first boundary that a token lies across, or the first two tokens that our model stage would merge."""
    first_wrong = shared_start(ours, theirs)
    words: list[Span] = []
    start = count = 0  # `words` begin at this id, and end at that.
    for word in speller.words(case):
        count += len(word.ids)
        if count <= first_wrong:
            start = count
        elif count - len(word.ids) > first_wrong + _MAX_TOKENS * 4:
            break
        else:
            words.append(word)
    text = text[len(speller.spell(ours[:start])) :]
    boundaries = ends_of(speller.spell(word.ids) for word in words)
    tokens = speller.tokens(theirs[start : first_wrong + _MAX_TOKENS])
    offset, before = 0, list[Span]()
    for token in tokens:
        end = offset + len(token.text)
        start += len(token.ids)
        if start > first_wrong:
            if before and offset not in boundaries and not speller.is_one_word([*before, token], case):
                is_whole = speller.is_one_word([token], case)
                return Suspect(PRE_TOKENIZER, CUTS, classes_at(text, offset)) if is_whole else Suspect(MODEL)
            if crossed := [at for at in boundaries if offset < at < end]:
                return Suspect(PRE_TOKENIZER, JOINS, classes_at(text, crossed[0]))
            if not speller.is_one_word([token], case):
                return Suspect(MODEL)
        offset, before = end, [token]
    return Suspect(PRE_TOKENIZER)
