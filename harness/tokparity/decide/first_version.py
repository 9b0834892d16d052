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

_UNCOUNTED = "some known differences {} is not checked; accept this run's report to check it from now on"


class EntryMatch(NamedTuple):
    """The entries that a cause stands for, and why they do not excuse it, if they do not."""

    entries: Sequence[Entry] = ()
    objection: str | None = None
    warnings: Sequence[str] = ()


def _names_a_character(entry: Entry) -> bool:
    return "character" in dict(entry.signature.features)


@dataclass(frozen=True)
class FirstVersion:
    entries: Sequence[Entry]
    diagnosis: Diagnosis
    coverage: Coverage

    def matched(self, cause: Cause) -> EntryMatch:
        """Find the entries whose examples show this cause, and whether they excuse all of it."""
        shown = [entry for entry in self.entries if self._shows(entry, cause.reach.tags)]
        if not shown:
            return EntryMatch()
        if objection := self._objection(shown, cause):
            return EntryMatch(shown, objection)
        return self._spread(shown, cause)._replace(entries=shown)

    def _replay(self, entry: Entry) -> Shown | None:
        case = case_of(entry.example)
        return self.diagnosis.replays.get(case) if case else None

    def _is_unchanged(self, entry: Entry) -> bool:
        now, before = self._replay(entry), entry.example
        if now is None:
            return case_of(before) is None
        # A crash's message holds addresses and paths.
        return before.is_unanswered if now.difference.is_unanswered else bool(now.difference.result == before.result)

    def _shows(self, entry: Entry, tags: Collection[Tag]) -> bool:
        now = self._replay(entry)
        return bool(now and not now.tags.isdisjoint(tags)) or any(self._is_stored_as(entry, tag) for tag in tags)

    def _is_stored_as(self, entry: Entry, tag: Tag) -> bool:
        """Match an entry for a key, a piece or a refusal, whose tag is the signature that version 1 gave it."""
        if case_of(entry.example) or replace(entry.signature, digest="") != tag:
            return False
        digest = self.diagnosis.digests.get(observed(tag))
        return entry.signature.digest == digest if digest else self._has_the_values(entry)

    def _has_the_values(self, entry: Entry) -> bool:
        keys = entry.signature.keys
        return not keys or entry.signature.digest == digest_of(keys, self.diagnosis.vocab)

    def _objection(self, shown: Sequence[Entry], cause: Cause) -> str | None:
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
        spelled = "".join(entry.example.text or "" for entry in self.entries)
        for tag in cause.reach.tags if shown and all(map(_names_a_character, shown)) else ():
            if isinstance(tag, Characters) and tag.is_narrow:
                members = CharacterSet(tag.which).ranges
                if any(charclass.contains(members, char) and char not in spelled for char in map(chr, range(0x80))):
                    return "it holds for more characters than were accepted"
        return None

    def _accepted_count(self, entry: Entry, check: AskingCheck, cause: Cause) -> int | None:
        """Give an entry's count. One for the first, smaller suite bounds only a cause that nothing else pins down."""
        revision = SUITE_REVISION if self._is_pinned_down(cause) else 1
        return entry.accepted_count(self.coverage.pairing.suite, check, revision)

    def _is_pinned_down(self, cause: Cause) -> bool:
        """Tell whether the examples settle what a cause is. They do not for a few characters that none of them has."""
        narrow = (tag for tag in cause.reach.tags if isinstance(tag, Characters) and tag.is_narrow)
        members = {
            chr(point)
            for tag in narrow
            for low, high in CharacterSet(tag.which).ranges
            for point in range(low, high + 1)
        }
        spelled = set("".join(entry.example.text or "" for entry in self.entries))
        return not isinstance(cause, Unexplained) and members <= spelled

    def _spread(self, entries: Sequence[Entry], cause: Cause) -> EntryMatch:
        """Compare with the sum of the entries' counts, which bounds the texts from above."""
        reach, checks, warnings = cause.reach, counting_checks(Signature(check=cause.signature.check)), []
        if cause.signature.key or not checks or not all(counting_checks(entry.signature) for entry in entries):
            return EntryMatch()
        for check in (check for check in checks if check.kind in reach.extent()):
            counts = [self._accepted_count(entry, check, cause) for entry in entries]
            now = reach.extent(lambda key: key.tags <= reach.tags).get(check.kind, 0)
            accepted = sum(filter(None, counts))
            if None in counts and not isinstance(cause, Unexplained):
                warnings.append(_UNCOUNTED.format("were accepted under another suite, so whether they have spread"))
            elif now > accepted:
                told = f"it has spread: {now:,} of the suite's fixed inputs differ, where {accepted:,} were accepted"
                return EntryMatch((), told, warnings)
        mine = [entry.accepted_in_corpus(self.coverage.corpus_hash) for entry in entries]
        now, accepted = reach.count(lambda key: key.origin.own and key.tags <= reach.tags), sum(filter(None, mine))
        if reach.in_corpus and None in mine and not isinstance(cause, Unexplained):
            told = "were accepted without these texts of yours, so whether they have spread in them"
            warnings.append(_UNCOUNTED.format(told))
        elif now > accepted:
            told = f"it has spread: {now:,} differences in your texts, where {accepted:,} were accepted"
            return EntryMatch((), told, warnings)
        return EntryMatch(warnings=warnings)
