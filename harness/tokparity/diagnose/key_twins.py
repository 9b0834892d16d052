"""The twins that have the keys in which the user's file and our conversion differ.

`ours` is our conversion of the model, and `theirs` is the user's file. Extension keys (`tokenizer.tokparity.*`) are
those that we add to state what standard GGUF keys cannot. A file is foreign if its tokenizer family
(`tokenizer.ggml.model`) is one that the built-in tokenizer does not implement.

A twin is the built-in tokenizer with some deviations (small edits), and the `sound` twin has none. The `deciding` keys
differ from ours, can change its answers, and are not `allowed` to differ. `another_model` is set if the file is plainly
of another model.
"""

from collections.abc import Collection, Sequence
from functools import cached_property

from tokparity.audit.comparison import Comparison
from tokparity.checks.registry import OPERATIONS
from tokparity.core.answers import Failure, unportable
from tokparity.core.cases import Answer, Case
from tokparity.diagnose.twin import Twin, Twins
from tokparity.diagnose.twin.kinds.ignored_key import IgnoredKey, ignored_keys
from tokparity.diagnose.twin.kinds.wrong_key import WrongKey
from tokparity.diagnose.twin.parting import Parting
from tokparity.vocab import Vocab, keys


class KeyTwins(Comparison):
    """A comparison of the file's keys with ours, and the built-in tokenizer with any mixture of the two."""

    def __init__(
        self, ours: Vocab | None, theirs: Vocab, allowed: Collection[str], patterns_ran: bool, reads_model: bool = False
    ) -> None:
        """`patterns_ran` says that a worker survived the file's own regexes, so they are safe to run here.

        `reads_model` says that the runtime reads the model's files and no GGUF, so `theirs` is `ours`.
        """
        super().__init__(ours, theirs, allowed)
        self.reads_model, self._patterns_ran = reads_model, patterns_ran
        self.twins = Twins(self.ours, theirs) if self.ours else None

    def __reduce__(self) -> tuple[object, ...]:
        return KeyTwins, (self.ours, self.theirs, self.allowed, self._patterns_ran, self.reads_model)

    @property
    def identity(self) -> tuple[object, ...]:
        """A cache key: for one reference, equal values mean that the twins behave the same."""
        return self.theirs.hash, sorted(self.allowed), self._patterns_ran, self.differing

    @cached_property
    def ignored(self) -> tuple[IgnoredKey, ...]:
        """Return one deviation, "the runtime ignores this key", for each extension key of our conversion.

        There are none if the runtime reads no GGUF, or for a foreign file, whose family may do the same unasked.
        """
        return ignored_keys(self.ours) if self.ours and not (self.theirs.is_foreign or self.reads_model) else ()

    @cached_property
    def _faults(self) -> list[WrongKey]:
        """One deviation, "the file's values are used", for each group of keys that are wrong together."""
        # A stranger's pattern may backtrack without end, and a twin has no bound on its time.
        safe = [key for key in self.deciding if self._patterns_ran or key not in keys.WITH_PATTERNS]
        if self.another_model and self.ours:
            safe += [key for key in self.ours.extension_keys if key not in self.theirs.fields]
        return [WrongKey(tuple(group)) for group in self.grouped(safe).values()]

    @cached_property
    def wrong_keys(self) -> tuple[WrongKey, ...]:
        """List the file's possible faults that the built-in tokenizer can run."""
        return tuple(fault for fault in self._faults if self.twins and self.twins.twin([fault]).runs)

    @cached_property
    def on_file(self) -> Twin | None:
        """The built-in tokenizer on the file's standard keys, or None if it cannot run them or no GGUF is read."""
        twin = None if self.reads_model else Twins(self.theirs.standard()).sound
        return twin if twin and twin.runs else None

    @cached_property
    def background(self) -> tuple[IgnoredKey, ...]:
        """The deviations that every runtime has on this file: all of `ignored` if it has no extension keys."""
        return () if self.theirs.extension_keys else self.ignored

    def is_right(self, twin: Twin, case: Case, expected: Answer) -> bool:
        """Tell whether a twin gives the expected answer. Broken UTF-8 is right only if our conversion gives it too."""
        answer = twin.answer(case)
        if type(answer) is bytes and self.twins:
            return bool(answer == self.twins.sound.answer(case))
        return twin.gives(case, unportable(expected)) if type(answer) in (bytes, Failure) else bool(answer == expected)

    @cached_property
    def _spoilable(self) -> dict[tuple[WrongKey, str], tuple[Twin, Twin, Twin]]:
        """For each wrong key and operation that it bears on: a correct runtime with it and without it, and it alone."""
        if (twins := self.twins) is None:
            return {}
        return {
            (fault, operation): (
                twins.twin((*self.background, fault)),
                twins.twin(self.background),
                twins.twin([fault]),
            )
            for fault in self.wrong_keys
            for operation in OPERATIONS
            if fault.bears_on(operation)
        }

    def spoils(self, fault: WrongKey, case: Case, expected: Answer) -> bool:
        """Tell whether the file's values for the keys of `fault` make a correct runtime get the case wrong."""
        twins = self._spoilable.get((fault, case.operation))
        return twins is not None and self._spoils(*twins, case, expected)

    def spoiled(self, fault: WrongKey, cases: Sequence[Case], expected: Sequence[Answer], asked: Twin) -> set[int]:
        """Return the indexes of one operation's cases that the fault `spoils`.

        The twin `asked` has been given the cases before, and its answers serve wherever they are sure to be the same.
        """
        if (twins := self._spoilable.get((fault, cases[0].operation))) is None:
            return set()
        having, without, alone = twins
        parted = set(Parting.of_cases(asked, cases).places(having))
        return {
            at
            for at, case in enumerate(cases)
            if self._spoils(having if at in parted else asked, without, alone, case, expected[at])
        }

    def _spoils(self, having: Twin, without: Twin, alone: Twin, case: Case, expected: Answer) -> bool:
        if self.is_right(having, case, expected):
            return False
        if self.is_right(without, case, expected):
            return True
        return having.answer(case) != without.answer(case) and not self.is_right(alone, case, expected)
