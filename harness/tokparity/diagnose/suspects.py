"""The keys in which the user's file and our conversion part, and the twins that have them."""

import itertools
from collections.abc import Collection, Iterable
from functools import cached_property

from tokparity.core.answers import Failure, unportable
from tokparity.core.cases import Answer, Case
from tokparity.diagnose.twin import Twin, Twins
from tokparity.diagnose.twin.kinds.ignored_key import IgnoredKey, ignored_keys
from tokparity.diagnose.twin.kinds.wrong_key import WrongKey
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.graft import PER_TOKEN, comparable, differing_keys, fitted, graft, why_another_model

_STOPS = (*keys.OTHER_STOPS, *keys.INFILL_STOPS, keys.X_STOPS)
_OF_PAIRS = (keys.ADD_SEP, keys.TOKEN_TYPE_COUNT, keys.X_PAIR)
_INERT_KEYS = (*_STOPS, *_OF_PAIRS, *keys.INFILL, *keys.OLD_INFILL, keys.CHAT_TEMPLATE_NAMES, keys.X_VERSION)


class Suspects:
    """The keys in which a file differs from `good`: our conversion, with extension keys only if the file has some."""

    def __init__(
        self, ours: Vocab | None, theirs: Vocab, settled: Collection[str], patterns_ran: bool, reads_model: bool = False
    ) -> None:
        """Keys that are `settled` are not blamed, and the file's patterns run here only if a worker survived them.

        A library `reads_model`, so it has no key to ignore or to take wrongly, and `theirs` is `ours`.
        """
        self.reads_model = reads_model
        self.theirs, self._settled, self._patterns_ran = theirs, settled, patterns_ran
        self.ours = ours and fitted(ours, theirs)
        self.twins = Twins(self.ours, theirs) if self.ours else None
        self.good = self.ours and comparable(self.ours if theirs.extension_keys else self.ours.standard(), theirs)
        self.both = (theirs, self.good)
        self.differing = differing_keys(self.good, theirs) if self.good else []

    def __reduce__(self) -> tuple[object, ...]:
        return Suspects, (self.ours, self.theirs, self._settled, self._patterns_ran, self.reads_model)

    @property
    def identity(self) -> tuple[object, ...]:
        """With the reference, this settles all that the suspects and their twins do."""
        return self.theirs.hash, sorted(self._settled), self._patterns_ran, self.differing

    @cached_property
    def active(self) -> tuple[str, ...]:
        """List the differing keys that an answer could depend on."""
        named = self.good is not None and self.good.family == "gpt2"
        templates = " ".join(self.theirs.get(key) for key in self.theirs.fields if keys.is_template(key))
        unused = [keys.SPECIAL_IDS[role] for role in ("pad", "mask") if f"{role}_token" not in templates]
        return tuple(key for key in self.differing if key not in (*_INERT_KEYS, *unused) and (named or key != keys.PRE))

    @cached_property
    def blamable(self) -> tuple[str, ...]:
        return tuple(key for key in self.active if key not in self._settled)

    def mended(self, taken: Iterable[str]) -> Vocab:
        assert self.good is not None
        return graft(self.theirs, self.good, taken)

    @cached_property
    def another_model(self) -> str | None:
        differ = self.ours and self.ours.tokens != self.theirs.tokens
        return why_another_model(self.ours, self.theirs) if self.ours and differ else None

    @cached_property
    def _with_the_tokens(self) -> set[str]:
        """Find the keys that are wrong only because tokens are."""
        ours, theirs = self.good, self.theirs
        if ours is None or keys.TOKENS not in self.differing:
            return set()
        pairs = enumerate(itertools.zip_longest(ours.tokens, theirs.tokens))
        moved = {token_id for token_id, (right, stated) in pairs if right != stated}
        found = {keys.TOKENS, *(key for key in keys.SPECIAL_IDS.values() if ours.get(key) in moved)}
        for key in PER_TOKEN:
            right, stated = ours.get(key, ()), theirs.get(key, ())
            if len(ours.tokens) != len(theirs.tokens) or any(right[i : i + 1] != stated[i : i + 1] for i in moved):
                found.add(key)
        if any(ours.types[i : i + 1] == (TokenType.NORMAL,) for i in moved):
            found |= {keys.MERGES, keys.X_MERGES}
        return found

    def fault_of(self, key: str) -> str:
        """Name the key under which all that is wrong together with this one is told."""
        if key == keys.SPECIFIED_SEP and keys.SPECIAL_IDS["sep"] not in self.theirs.fields:
            key = keys.SPECIAL_IDS["sep"]  # It takes effect only because that one is absent.
        return keys.TOKENS if self.another_model or key in self._with_the_tokens else key

    @cached_property
    def ignored(self) -> tuple[IgnoredKey, ...]:
        """List our extension keys as deviations. A foreign family may well do what they say without them."""
        return ignored_keys(self.ours) if self.ours and not (self.theirs.is_foreign or self.reads_model) else ()

    @cached_property
    def _faults(self) -> list[WrongKey]:
        # A stranger's pattern may backtrack without end, and a twin has no bound on its time.
        safe = [key for key in self.blamable if self._patterns_ran or key not in keys.WITH_PATTERNS]
        if self.another_model and self.ours:
            safe += [key for key in self.ours.extension_keys if key not in self.theirs.fields]
        by_fault = {self.fault_of(key): [k for k in safe if self.fault_of(k) == self.fault_of(key)] for key in safe}
        return [WrongKey(tuple(group)) for group in by_fault.values()]

    @cached_property
    def wrong_keys(self) -> tuple[WrongKey, ...]:
        """List the file's possible faults that the built-in tokenizer can run."""
        return tuple(fault for fault in self._faults if self.twins and self.twins.twin([fault]).runs)

    @cached_property
    def on_file(self) -> Twin | None:
        """Give `builtin:standard` on the file, if it can run that."""
        twin = None if self.reads_model else Twins(self.theirs.standard()).sound
        return twin if twin and twin.runs else None

    @property
    def background(self) -> tuple[IgnoredKey, ...]:
        """List the deviations that every runtime has on this file, for want of extension keys."""
        return () if self.theirs.extension_keys else self.ignored

    def is_right(self, twin: Twin, case: Case, expected: Answer) -> bool:
        """Tell whether a twin gives the expected answer. Broken UTF-8 is right only if our conversion gives it too."""
        answer = twin.answer(case)
        if type(answer) is bytes and self.twins:
            return bool(answer == self.twins.sound.answer(case))
        return twin.gives(case, unportable(expected)) if type(answer) in (bytes, Failure) else bool(answer == expected)

    def spoils(self, fault: WrongKey, case: Case, expected: Answer) -> bool:
        """Tell whether a runtime that reads these keys as they are meant gets the case wrong for them."""
        assert self.twins is not None
        if not fault.bears_on(case.operation):
            return False
        having = self.twins.twin((*self.background, fault))
        if self.is_right(having, case, expected):
            return False
        without = self.twins.twin(self.background)
        if self.is_right(without, case, expected):
            return True
        alone = self.twins.twin([fault])
        return having.answer(case) != without.answer(case) and not self.is_right(alone, case, expected)
