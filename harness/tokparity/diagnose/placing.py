"""Place differences that no deviation predicts in the first stage that must differ, or leave them unplaced.

Workers have sorted them by `Suspect`. Here a few texts of each group are shrunk and tested in the runtime. A place is
no proof: it predicts no other answer, and only the examples of a group were tested.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import ASKING, differences_in
from tokparity.core.answers import Ids, shared_start
from tokparity.core.cases import Case, Seen
from tokparity.core.differences import Difference
from tokparity.core.notation import listing, read_as, show
from tokparity.core.shrinker import rank, shrink
from tokparity.diagnose.boundaries import Boundaries
from tokparity.diagnose.search import Prober
from tokparity.diagnose.signature import LONG, Suspect
from tokparity.diagnose.spelling import Span, Speller, ends_of, ids_of, is_partial, text_of
from tokparity.diagnose.stages import ADDED_TOKENS, MODEL, NORMALIZER, POST_PROCESSOR, PRE_TOKENIZER
from tokparity.diagnose.suspects import classes_at, suspect_of
from tokparity.diagnose.twin import Deviation, Twins
from tokparity.reference import Reference
from tokparity.runtimes.spec import is_slow
from tokparity.vocab.pieces import SPACE

_MAX_GROUPS = 24
_MAX_EXAMPLES = 3
_MAX_GROUPS_IF_SLOW = 3
_MAX_SHRINKS = 150
"""Shrinking one example asks the runtime at most this many texts."""
_MAX_TOKENS = 48
_MAX_FINDINGS_IN_A_STAGE = 3
_MAX_COMMON_WORDS = 2000


@dataclass(frozen=True)
class Place:
    """Some groups of differences that go wrong in one stage, and the example that shows it."""

    stage: str
    sentence: str
    reason: str
    """Why it is taken for that stage."""
    seen: Seen
    suspects: tuple[Suspect, ...] = ()
    traits: frozenset[tuple[str, ...]] = frozenset()
    """The classes at each boundary that differs, or what a text becomes. Groups that share one are one finding."""


class Placer:
    """Tests the groups of one run. `found` are the proven deviations, whose effects are no part of what is placed."""

    def __init__(self, reference: Reference, runtimes: Runtimes, twins: Twins, found: Sequence[Deviation]) -> None:
        self._prober = Prober(ASKING["encode"], reference, runtimes, twins, asked_before=lambda seen: [])
        self._speller = Speller(twins.twin(found))
        self._sound = Speller(twins.sound)
        self._boundaries = Boundaries(self._speller, self._prober.answers)
        self._is_slow = is_slow(runtimes.spec)
        design = self._speller.twin.design
        self._removes = any(step[0] == "split" and step[2] == "removed" for step in design.split)
        self._edits_spaces = self._removes or any(step[0] == "metaspace" for step in design.split)

    def places(self, groups: Mapping[Suspect, Sequence[Case]], shrinks: bool) -> list[Place]:
        """Place the groups, which are given with some of their inputs and in the order of their weight."""
        found = []
        for suspect, cases in itertools.islice(groups.items(), _MAX_GROUPS_IF_SLOW if self._is_slow else _MAX_GROUPS):
            examples = self._examples(suspect, cases, shrinks)
            shown = [place for seen in examples if (place := self._place(suspect.stage, seen))]
            if shown and 2 * len(shown) >= len(examples):
                traits = frozenset({suspect.classes}).union(*(place.traits for place in shown))
                found.append(replace(shown[0], suspects=(suspect,), traits=traits))
        return _joined(found)

    def difference(self, place: Place) -> Difference:
        return differences_in(self._prober.reference, [place.seen])[place.seen.case]

    def _examples(self, suspect: Suspect, cases: Sequence[Case], shrinks: bool) -> list[Seen]:
        """Return the runtime's wrong answers to a few of a group's short inputs, the smallest first."""
        by_text = {case.given: case for case in sorted(cases, key=rank, reverse=True) if len(case.given) < LONG}
        short = sorted(by_text.values(), key=rank)[: 1 if self._is_slow else _MAX_EXAMPLES]
        examples = [seen for seen in self._prober.answers(short) if suspect_of(self._speller, *seen) == suspect]
        if shrinks:
            examples = self._prober.answers(sorted((self._shrunk(suspect, seen.case) for seen in examples), key=rank))
        wrong = differences_in(self._prober.reference, examples)
        return [seen for seen in examples if seen.case in wrong and suspect_of(self._speller, *seen) == suspect]

    def _shrunk(self, suspect: Suspect, case: Case) -> Case:
        asked = itertools.count()

        def holds(smaller: Case) -> bool:
            answers = self._prober.answers([smaller]) if next(asked) < _MAX_SHRINKS else []
            return any(suspect_of(self._speller, *seen) == suspect for seen in answers)

        return shrink(case, holds, self._prober.check.passes)

    def _place(self, suspected: str, seen: Seen) -> Place | None:
        """Test one example. A sentence speaks of the model's own words, so the twin's must be the same."""
        case, answer = seen
        words = list(self._speller.words(case))
        is_modelled = not differences_in(self._prober.reference, [(case, self._sound.twin.answer(case))])
        if not is_modelled or words != list(self._sound.words(case)):
            return None
        if suspected == POST_PROCESSOR and (place := self._in_post_processor(seen, words)):
            return place
        ids = self._speller.body(case, answer)
        if ids is None or len(ids) > _MAX_TOKENS:
            return None
        if suspected in (ADDED_TOKENS, POST_PROCESSOR):
            return self._in_added_tokens(seen, words, ids)
        if suspected == NORMALIZER:
            return self._in_changed_text(seen, words, ids)
        return self._in_split(seen, words, ids)

    def _in_post_processor(self, seen: Seen, words: Sequence[Span]) -> Place | None:
        """Place a text that has no added tokens itself, and whose own ids are right between other ones."""
        case, answer = seen
        ours = ids_of(words)
        added = self._speller.added_ids
        if not added.isdisjoint(ours):
            plain = case._replace(options=case.options._replace(add_special=False))
            if self._prober.answers([plain]) != [Seen(plain, ours)]:
                return None
        elif [token_id for token_id in answer if token_id not in added] != ours:
            return None
        tokens, right = (self._tokens(ids) for ids in (answer, self._sound.twin.answer(case)))
        sentence = f"the post-processor turns {show(case.given)} into {tokens}; the model's gives {right}"
        return Place(POST_PROCESSOR, sentence, "the ids of the text itself are right", seen)

    def _in_added_tokens(self, seen: Seen, words: Sequence[Span], ids: Ids) -> Place | None:
        """Place a text that is kept, white space aside, but in which other added tokens are matched."""
        speller = self._speller
        ours = ids_of(words)
        if _squeezed(speller.spell(ours)) != _squeezed(speller.spell(ids)):
            return None
        matched, right = (self._tokens(filter(speller.added_ids.__contains__, some)) for some in (ids, ours))
        sentence = (
            f"matching added tokens finds {matched} in {show(seen.case.given)}; the model's tokenizer finds {right}"
        )
        return Place(ADDED_TOKENS, sentence, "the runtime's ids spell the same text", seen)

    def _in_changed_text(self, seen: Seen, words: Sequence[Span], ids: Ids) -> Place | None:
        """Place a text whose ids spell another, unless a later stage could have changed it so."""
        speller = self._speller
        if speller.unknown_id is not None and speller.twin.parts.pieces[speller.unknown_id] in seen.case.given:
            return None  # It is an added token too, which may not have been matched.
        read = speller.spell(ids)
        text = speller.spell(ids_of(words))
        if is_partial(text):  # Ours has an unknown token, which spells nothing.
            text = (" " if self._removes and read[:1] == " " else "").join(["", *(word.text for word in words)])
        if is_partial(read) or text == read:
            return None
        old, new = _changed(text, read)
        if not _squeezed(old + new):
            if self._edits_spaces or not speller.twin.to_bytes:
                return None
            if not speller.added_ids.isdisjoint(ids):
                return self._beside_added_tokens(seen, ids, text)
            if not old:  # A pre-tokenizer can put a space before a text too.
                return None
        if (not new and not self._is_dropped_early(seen.case, old)) or not self._later_stages_give(seen.case, ids):
            return None
        sentence = _two_readings(seen.case.given, speller.plain(read), speller.plain(text))
        reason = "the runtime's ids are the right ones for that text"
        return Place(NORMALIZER, sentence, reason, seen, traits=frozenset({("becomes", new)}))

    def _beside_added_tokens(self, seen: Seen, ids: Ids, text: str) -> Place | None:
        """Place white space that is lost or kept only where it touches an added token."""
        case = seen.case
        parts = [case.given]
        for token_id in self._speller.added_ids.intersection(ids):
            parts = [some for part in parts for some in part.split(self._speller.twin.parts.pieces[token_id])]
        cases = dict.fromkeys(case._replace(given=part) for part in parts if part)
        answers = self._prober.answers(cases)
        if len(answers) < len(cases) or not all(self._speller.twin.gives(*one) for one in answers):
            return None
        read = self._speller.spell(ids)
        sentence = f"beside an added token, the ids spell {show(read)}; the model's spell {show(text)}"
        return Place(ADDED_TOKENS, sentence, "the text around the token gets the right ids by itself", seen)

    def _is_dropped_early(self, case: Case, dropped: str) -> bool:
        """Tell whether some text is gone before the split, and not removed by it or lost for want of a token."""
        speller = self._speller
        tables = speller.twin.parts.tables
        if not speller.twin.to_bytes and not tables.ordinary.keys() >= set(dropped):
            return False
        tokens = (speller.spell([i]) for i in itertools.islice(tables.ordinary.values(), _MAX_COMMON_WORDS))
        word = next((token for token in tokens if len(token) > 1 and token.isascii() and token.isalpha()), None)
        if word is None:
            return False
        answers = self._prober.answers([case._replace(given=word[0] + dropped + word[1:])])
        return any(speller.twin.gives(case._replace(given=word), answer) for _, answer in answers)

    def _later_stages_give(self, case: Case, ids: Ids) -> bool:
        """Tell whether our pre-tokenizer and model stage give these ids for the text that they spell."""
        speller = self._speller
        word_ids = speller.twin.word_ids(case.options.parse_special)
        for is_added, group in itertools.groupby(ids, speller.added_ids.__contains__):
            some = list(group)
            text = speller.spell(some)
            if not is_added:
                words = speller.twin.split(speller.plain(text) if self._edits_spaces else text, 0)
                if [token_id for word in words for token_id in word_ids[word]] != some:
                    return False
        return True

    def _in_split(self, seen: Seen, words: Sequence[Span], ids: Ids) -> Place | None:
        """Place a text that is kept, in the model stage if no split gives its ids, or else in the pre-tokenizer."""
        case = seen.case
        text = text_of(words)
        if self._speller.twin.parts.vocab.family == "bert" or self._speller.spell(ids) != text:
            return None
        theirs = self._speller.nearest_split(case, ids)
        if theirs is None:
            tokens, right = self._tokens(ids), self._tokens(ids_of(words))
            sentence = f"the model stage makes {tokens} of {show(case.given)}; the model's own gives {right}"
            reason = "the text is kept, and no split of it gives those tokens"
            return Place(MODEL, sentence, reason, seen, traits=frozenset({(MODEL,)}))
        # Where the split removes spaces, a normalizer that adds or drops one has the same effect as another split.
        if self._removes or not self._boundaries.split_differs(case, theirs):
            return None
        moved = set(ends_of(word.text for word in words)) ^ set(ends_of(word.text for word in theirs))
        splits = [[self._speller.plain(word.text) for word in some] for some in (theirs, words)]
        reason = "that split gives the runtime's ids, and further texts rule out the merges"
        traits = frozenset(classes_at(text, at) for at in moved)
        return Place(PRE_TOKENIZER, two_splits(*splits), reason, seen, traits=traits)

    def _tokens(self, ids: Iterable[int]) -> str:
        """List tokens as text, or as bytes where one holds a part of a character."""
        speller = self._speller
        shown = []
        for token_id in ids:
            text = speller.spell([token_id]) if speller.twin.to_bytes else speller.twin.parts.pieces[token_id]
            shown.append(show(text.encode("utf-8", "surrogateescape") if is_partial(text) else text))
        return listing(shown) or "no token"


def _squeezed(text: str) -> str:
    return "".join(text.replace(SPACE, " ").split())


def _changed(text: str, read: str) -> tuple[str, str]:
    """Return what is left of two texts without their common start and end."""
    start = shared_start(text, read)
    end = shared_start(text[start:][::-1], read[start:][::-1])
    return text[start : len(text) - end], read[start : len(read) - end]


def _two_readings(given: str, theirs: str, ours: str) -> str:
    if theirs[:1] == ours[:1] == " " != given[:1]:  # Both sides mark the start of a text.
        theirs, ours = theirs[1:], ours[1:]
    if theirs == given:
        return f"the normalizer leaves a text as it is; in the model's, {read_as(given, ours)}"
    should = "leaves it as it is" if ours == given else f"gives {show(ours)}"
    return f"in the normalizer, {read_as(given, theirs)}; the model's {should}"


def two_splits(theirs: Sequence[str], ours: Sequence[str]) -> str:
    text = show("".join(ours))
    does = f"splits {text} into {listing(list(map(show, theirs)))}" if len(theirs) > 1 else f"leaves {text} whole"
    should = f"gives {listing(list(map(show, ours)))}" if len(ours) > 1 else "leaves it whole"
    return f"the pre-tokenizer {does}; the model's {should}"


def _joined(places: Sequence[Place]) -> list[Place]:
    """Join the places of a stage that share a trait, and those that are too many to read."""
    joined: list[Place] = []
    for place in places:
        in_stage = [other for other in joined if other.stage == place.stage]
        alike = [other for other in in_stage if not other.traits.isdisjoint(place.traits)]
        if not alike and len(in_stage) == _MAX_FINDINGS_IN_A_STAGE:
            alike = in_stage[-1:]
        members = [*alike, place]
        whole = replace(
            min(members, key=lambda one: rank(one.seen.case)),
            suspects=tuple(suspect for one in members for suspect in one.suspects),
            traits=frozenset().union(*(one.traits for one in members)),
        )
        joined = [*(other for other in joined if other not in alike), whole]
    return joined
