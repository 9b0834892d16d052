"""Entries of version 1 have an example and counts, but no deviation. The example is replayed to learn their causes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tokparity.checks.check import AskingCheck
from tokparity.checks.coverage import Coverage
from tokparity.checks.registry import case_of
from tokparity.decide.baseline import FAR_SHORTER, Entry, counting_checks
from tokparity.diagnose.cause import Cause, Diagnosis, Shown, Unexplained
from tokparity.diagnose.signature import Signature, Tag, digest_of, observed
from tokparity.diagnose.twin.character_sets import CharacterSet
from tokparity.diagnose.twin.kinds.characters import Characters
from tokparity.inputs.generators import SUITE_REVISION
from tokparity.tokenizer.builtin import charclass

_FIRST_SUITE_REVISION = 1
_ASCII_SIZE = 0x80
_UNCOUNTED = "some known differences {} is not checked; accept this run's report to check it from now on"


class EntryMatch(NamedTuple):
    """The entries that a cause stands for, and why they do not excuse it, if they do not."""

    entries: Sequence[Entry] = ()
    objection: str | None = None
    warnings: Sequence[str] = ()


def _names_a_character(entry: Entry) -> bool:
    """Return whether the entry's signature has a `character` feature."""
    return "character" in dict(entry.signature.features)


@dataclass(frozen=True)
class FirstVersion:
    """Matches a baseline's entries of version 1 with the causes of one run."""

    entries: Sequence[Entry]
    diagnosis: Diagnosis
    coverage: Coverage

    def matched(self, cause: Cause) -> EntryMatch:
        """Find the entries whose examples show this cause, and whether they excuse all of it."""
        shown = [entry for entry in self.entries if self._shows(entry, cause.reach.tags)]
        if not shown:
            return EntryMatch()
        if objection := self._objection(shown, cause):
            return EntryMatch(entries=shown, objection=objection)
        return self._check_spread(shown, cause)._replace(entries=shown)

    def _replay(self, entry: Entry) -> Shown | None:
        """Return the difference that the entry's example gives now, or None if it is right or was not run."""
        case = case_of(entry.example)
        return self.diagnosis.replays.get(case) if case else None

    def _is_unchanged(self, entry: Entry) -> bool:
        """Return whether the example still gets the stored result, or is not one that can be replayed."""
        now = self._replay(entry)
        before = entry.example
        if now is None:
            return case_of(before) is None
        # A crash's message holds addresses and paths.
        return before.is_unanswered if now.difference.is_unanswered else bool(now.difference.result == before.result)

    def _shows(self, entry: Entry, tags: Collection[Tag]) -> bool:
        """Return whether the entry's example is counted under any of `tags`, which are those of a cause."""
        now = self._replay(entry)
        return bool(now and not now.tags.isdisjoint(tags)) or any(self._is_stored_as(entry, tag) for tag in tags)

    def _is_stored_as(self, entry: Entry, tag: Tag) -> bool:
        """Return whether an entry for a key, a piece or a refusal has signature `tag` and the same values."""
        if case_of(entry.example) or replace(entry.signature, digest="") != tag:
            return False
        digest = self.diagnosis.digests.get(observed(tag))
        return entry.signature.digest == digest if digest else self._has_the_values(entry)

    def _has_the_values(self, entry: Entry) -> bool:
        """Return whether the keys that the entry names, if any, still have the accepted values."""
        keys = entry.signature.keys
        return not keys or entry.signature.digest == digest_of(keys, self.diagnosis.vocab)

    def _objection(self, shown: Sequence[Entry], cause: Cause) -> str | None:
        """Return why the matching entries `shown` do not excuse the cause, or None. Counts are not compared."""
        if not any(map(self._is_unchanged, shown)):
            return "its known example now gives another wrong result"
        if not all(self._has_the_values(entry) for entry in shown if case_of(entry.example)):
            return "the key is now wrong in another way"
        for key, row in cause.reach.rows.items():
            is_stored = not (row.smallest.is_refusal or row.smallest.is_death or case_of(row.smallest))
            stored = key.tags & cause.reach.tags if is_stored else ()
            if not all(any(self._is_stored_as(entry, tag) for entry in shown) for tag in stored):
                return "more is wrong in the file than was accepted"
        shortest = min((len(entry.example.text or "") for entry in shown), default=0)
        if cause.difference.is_death and len(cause.difference.text or "") * FAR_SHORTER < shortest:
            return "a far shorter input than its known example is now enough"
        example_characters = "".join(entry.example.text or "" for entry in self.entries)
        for tag in cause.reach.tags if shown and all(map(_names_a_character, shown)) else ():
            if isinstance(tag, Characters) and tag.is_narrow:
                members = CharacterSet(tag.which).ranges
                unlisted = (char for char in map(chr, range(_ASCII_SIZE)) if char not in example_characters)
                if any(charclass.contains(members, char) for char in unlisted):
                    return "it holds for more characters than were accepted"
        return None

    def _accepted_count(self, entry: Entry, check: AskingCheck, cause: Cause) -> int | None:
        """Return how many differences the entry accepted in `check`, or None if it has no such count.

        A fully identified cause uses the count for the current suite. Any other is held to the first, smaller suite's.
        """
        revision = SUITE_REVISION if self._is_fully_identified(cause) else _FIRST_SUITE_REVISION
        return entry.accepted_count(self.coverage.pairing.suite, check, revision)

    def _is_fully_identified(self, cause: Cause) -> bool:
        """Return whether the cause is explained, and the examples hold every character it names.

        Only deviations on a small set of characters name any.
        """
        narrow = (tag for tag in cause.reach.tags if isinstance(tag, Characters) and tag.is_narrow)
        members = {
            chr(point)
            for tag in narrow
            for low, high in CharacterSet(tag.which).ranges
            for point in range(low, high + 1)
        }
        example_characters = set("".join(entry.example.text or "" for entry in self.entries))
        return not isinstance(cause, Unexplained) and members <= example_characters

    def _check_spread(self, entries: Sequence[Entry], cause: Cause) -> EntryMatch:
        """Return a match with an objection if the cause has more differences than the entries' sum.

        Where an explained cause has no accepted count to compare with, the match has a warning instead. `cause.reach`
        counts its differences: `extent()` those on the suite's fixed inputs, by kind, and `origin.own` marks the
        user's.
        """
        reach = cause.reach
        checks = counting_checks(Signature(check=cause.signature.check))
        warnings = []
        if cause.signature.key or not checks or not all(counting_checks(entry.signature) for entry in entries):
            return EntryMatch()
        for check in (check for check in checks if check.kind in reach.extent()):
            counts = [self._accepted_count(entry, check, cause) for entry in entries]
            now = reach.extent(lambda key: key.tags <= reach.tags).get(check.kind, 0)
            accepted = sum(filter(None, counts))
            if None in counts and not isinstance(cause, Unexplained):
                warnings.append(_UNCOUNTED.format("were accepted under another suite, so whether they have spread"))
            elif now > accepted:
                message = f"it has spread: {now:,} of the suite's fixed inputs differ, where {accepted:,} were accepted"
                return EntryMatch(entries=(), objection=message, warnings=warnings)
        corpus_counts = [entry.accepted_in_corpus(self.coverage.corpus_hash) for entry in entries]
        now = reach.count(lambda key: key.origin.own and key.tags <= reach.tags)
        accepted = sum(filter(None, corpus_counts))
        if reach.in_corpus and None in corpus_counts and not isinstance(cause, Unexplained):
            message = "were accepted without these texts of yours, so whether they have spread in them"
            warnings.append(_UNCOUNTED.format(message))
        elif now > accepted:
            message = f"it has spread: {now:,} differences in your texts, where {accepted:,} were accepted"
            return EntryMatch(entries=(), objection=message, warnings=warnings)
        return EntryMatch(warnings=warnings)
