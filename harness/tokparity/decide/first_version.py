"""Entries of version 1. They have an example and counts, and no deviation; the example is replayed to learn that."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from tokparity.checks.registry import case_of
from tokparity.decide.known import FAR_SHORTER, Entry, counted_kinds
from tokparity.diagnose.cause import Cause, features_of
from tokparity.diagnose.findings import digest_of
from tokparity.diagnose.inquiry import Explanation, Shown
from tokparity.diagnose.twin.character_sets import CharacterSet
from tokparity.diagnose.twin.kinds.characters import Characters
from tokparity.diagnose.twin.kinds.cleaning import Cleaning
from tokparity.report.results import Finding
from tokparity.tokenizer.builtin import charclass
from tokparity.vocab import Vocab

_CLEANED = ("before punctuation", "beside an apostrophe")


class Standing(NamedTuple):
    entries: Sequence[Entry] = ()
    objection: str | None = None


def _classes(text: str | None) -> set[str]:
    return {charclass.category(char)[0] for char in text or "" if not (char.isascii() and char.isprintable())}


class FirstVersion:
    def __init__(
        self, entries: Sequence[Entry], explanation: Explanation, vocab: Vocab, suite: str, corpus: str | None
    ) -> None:
        self._entries, self._explanation, self._tally = entries, explanation, explanation.tally
        self._vocab, self._suite, self._corpus = vocab, suite, corpus
        self.warnings: list[str] = []

    def _replay(self, entry: Entry) -> Shown | None:
        case = case_of(entry.example)
        return self._explanation.replays.get(case) if case else None

    def _is_unchanged(self, entry: Entry) -> bool:
        now, before = self._replay(entry), entry.example
        if now is None:
            return case_of(before) is None
        # A crash's message holds addresses and paths.
        return before.is_unanswered if now.difference.is_unanswered else bool(now.difference.result == before.result)

    def _shows(self, entry: Entry, causes: Collection[Cause]) -> bool:
        if (now := self._replay(entry)) and not now.causes.isdisjoint(causes):
            return True
        return any(self._is_stored_as(entry, cause) for cause in causes)

    def _is_stored_as(self, entry: Entry, cause: Cause) -> bool:
        """For keys, pieces and refusals, whose causes have the features that version 1 gave them."""
        features = features_of(cause)
        if case_of(entry.example) or {**entry.signature, "digest": None} != {**features, "digest": None}:
            return False
        digest = self._explanation.digests.get(tuple(features.items()))
        return entry.signature.get("digest") == digest if digest else self._has_the_values(entry)

    def _has_the_values(self, entry: Entry) -> bool:
        stated = str(entry.signature.get("key", "")).split()
        return not stated or entry.signature.get("digest") == digest_of(stated, self._vocab)

    def _took_in(self, entry: Entry, finding: Finding) -> bool:
        """Version 1 grouped texts by a class of character, so one entry may have stood for several causes."""
        features = entry.signature
        if features.get("check") != finding.signature["check"] or features.keys() & {"character", "key"}:
            return False
        if not self._is_unchanged(entry) or finding.blame == "file":
            return False
        if finding.deviation and finding.deviation["kind"] == Cleaning.kind:
            return features.get("of") == "space" and features.get("place") in _CLEANED
        classes = _classes(finding.text)
        return bool(classes) and (features.get("class") == "recent" or bool(classes & _classes(entry.example.text)))

    def standing(self, finding: Finding, causes: frozenset[Cause], revision: int) -> Standing:
        shown = [entry for entry in self._entries if self._shows(entry, causes)]
        alike = [entry for entry in self._entries if entry not in shown and self._took_in(entry, finding)]
        if not shown and not alike:
            return Standing()
        objection = self._objection(shown, finding, causes, revision) or self._spread([*shown, *alike], finding, causes)
        # An entry that only resembles the finding is no reason to call it changed.
        return Standing(shown or ([] if objection else alike), objection if shown else None)

    def _objection(
        self, shown: Sequence[Entry], finding: Finding, causes: frozenset[Cause], revision: int
    ) -> str | None:
        if shown and not any(map(self._is_unchanged, shown)):
            return "its known example now gives another wrong result"
        if not all(self._has_the_values(entry) for entry in shown if case_of(entry.example)):
            return "the key is now wrong in another way"
        for key, _ in self._tally.of(causes):
            stored = [cause for cause in key.causes & causes if key.kind in ("metadata", "piece")]
            if key.origin.since <= revision and not all(any(self._is_stored_as(e, c) for e in shown) for c in stored):
                return "more is wrong in the file than was accepted"
        shortest = min((len(entry.example.text or "") for entry in shown), default=0)
        if finding.check in ("crash", "timeout") and len(finding.text or "") * FAR_SHORTER < shortest:
            return "a far shorter input than its known example is now enough"
        spelled = "".join(entry.example.text or "" for entry in self._entries)
        for cause in causes if shown and all("character" in entry.signature for entry in shown) else ():
            if isinstance(cause, Characters) and cause.is_narrow:
                members = CharacterSet(cause.which).ranges
                if any(charclass.contains(members, char) and char not in spelled for char in map(chr, range(0x80))):
                    return "it holds for more characters than were accepted"
        return None

    def _spread(self, entries: Sequence[Entry], finding: Finding, causes: frozenset[Cause]) -> str | None:
        """A text with two causes was counted in both, so the sum of the counts bounds the texts from above."""
        check = finding.signature["check"]
        if "key" in finding.signature or not (kinds := counted_kinds({"check": check})):
            return None
        if not all(counted_kinds(entry.signature) for entry in entries):
            return None
        for kind in filter(finding.extent.__contains__, kinds):
            counts = [entry.accepted_count(self._suite, kind) for entry in entries]
            if None in counts:
                self._warn("were accepted under another suite, so whether they have spread")
                continue
            revision, accepted = min(c[0] for c in counts if c), sum(c[1] for c in counts if c)
            if (now := self._tally.extent(causes, revision, alone=True).get(kind, 0)) > accepted:
                return f"it has spread: {now:,} of the suite's fixed inputs differ, where {accepted:,} were accepted"
        if finding.corpus_extent:
            mine = [entry.accepted_in_corpus(self._corpus) for entry in entries]
            now = self._tally.count(causes, lambda key: key.origin.own and key.causes <= causes)
            if None in mine:
                self._warn("were accepted without these texts of yours, so whether they have spread in them")
            elif now > (accepted := sum(filter(None, mine))):
                return f"it has spread: {now:,} differences in your texts, where {accepted:,} were accepted"
        return None

    def _warn(self, why: str) -> None:
        warning = f"some known differences {why} is not checked; accept this run's report to check it from now on"
        if warning not in self.warnings:
            self.warnings.append(warning)
