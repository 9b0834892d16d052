"""The keys in which a file differs from our conversion of its model."""

import itertools
from collections.abc import Collection, Iterable
from functools import cached_property

from tokparity.core.errors import TokparityError
from tokparity.tokenizer.builtin.stages import stages_of
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.graft import PER_TOKEN, comparable, differing_keys, fitted, graft, why_another_model

_STOPS = (*keys.OTHER_STOPS, *keys.INFILL_STOPS, keys.X_STOPS)
_OF_PAIRS = (keys.ADD_SEP, keys.TOKEN_TYPE_COUNT, keys.X_PAIR)
_NOT_FOR_TEXT = (*_STOPS, *_OF_PAIRS, *keys.INFILL, *keys.OLD_INFILL, keys.CHAT_TEMPLATE_NAMES, keys.X_VERSION)
_OF_STAGES_ALONE = (keys.ADD_SPACE_PREFIX, keys.REMOVE_EXTRA_WHITESPACES, keys.NFC)


class Comparison:
    """The file's keys, `theirs`, beside `good`: our conversion, with extension keys only if the file has some."""

    def __init__(self, ours: Vocab | None, theirs: Vocab, allowed: Collection[str]) -> None:
        """`ours` is our conversion, or None if there can be none; it is resized to the file's padding. The `allowed`
        keys may differ without blame. `differing` lists every key in which `theirs` differs from `good`.
        """
        self.theirs = theirs
        self.allowed = allowed
        self.ours = ours and fitted(ours, theirs)
        self.good = self.ours and comparable(self.ours if theirs.extension_keys else self.ours.standard(), theirs)
        self.differing = differing_keys(self.good, theirs) if self.good else []

    @cached_property
    def active(self) -> tuple[str, ...]:
        """List the differing keys that the answer to a text, a list of ids or a chat could depend on."""
        templates = " ".join(self.theirs.get(key) for key in self.theirs.fields if keys.is_template(key))
        irrelevant = [
            *_NOT_FOR_TEXT,
            *(keys.SPECIAL_IDS[role] for role in ("pad", "mask") if f"{role}_token" not in templates),
        ]
        if self.good is None or self.good.family != "gpt2":
            irrelevant.append(keys.PRE)
        return tuple(key for key in self.differing if key not in irrelevant)

    @cached_property
    def blamable(self) -> tuple[str, ...]:
        """The differing keys that can affect an answer, and that are not allowed to differ."""
        return tuple(key for key in self.active if key not in self.allowed)

    @cached_property
    def deciding(self) -> tuple[str, ...]:
        """The blamable keys that can change an answer of the built-in tokenizer."""
        return tuple(key for key in self.blamable if not self.changes_no_stage(key))

    def changes_no_stage(self, key: str) -> bool:
        """Tell whether the built-in tokenizer is the same with either value of a flag, as where one omits a default."""
        if self.good is None or key not in _OF_STAGES_ALONE:
            return False
        sides = (self.good, self.theirs)
        try:
            return all(stages_of(graft(one, other, [key])) == stages_of(one) for one, other in (sides, sides[::-1]))
        except TokparityError:
            return False

    def mended(self, taken: Iterable[str]) -> Vocab:
        """Return the file's vocabulary with our values for the keys in `taken`."""
        assert self.good is not None
        return graft(self.theirs, self.good, taken)

    @cached_property
    def another_model(self) -> str | None:
        """Say why the file is plainly of another model, if it is."""
        if self.ours is None or self.ours.tokens == self.theirs.tokens:
            return None
        return why_another_model(self.ours, self.theirs)

    @cached_property
    def _wrong_with_the_tokens(self) -> set[str]:
        """Find the keys that are wrong only because tokens are."""
        ours = self.good
        theirs = self.theirs
        if ours is None or keys.TOKENS not in self.differing:
            return set()
        pairs = enumerate(itertools.zip_longest(ours.tokens, theirs.tokens))
        changed_ids = {token_id for token_id, (right, stated) in pairs if right != stated}
        found = {keys.TOKENS, *(key for key in keys.SPECIAL_IDS.values() if ours.get(key) in changed_ids)}
        for key in PER_TOKEN:
            right = ours.get(key, ())
            stated = theirs.get(key, ())
            if len(ours.tokens) != len(theirs.tokens) or any(
                right[i : i + 1] != stated[i : i + 1] for i in changed_ids
            ):
                found.add(key)
        if any(ours.types[i : i + 1] == (TokenType.NORMAL,) for i in changed_ids):
            found |= {keys.MERGES, keys.X_MERGES}
        return found

    def fault_of(self, key: str) -> str:
        """Name the key under which all that is wrong together with this one is reported."""
        if key == keys.SPECIFIED_SEP and keys.SPECIAL_IDS["sep"] not in self.theirs.fields:
            key = keys.SPECIAL_IDS["sep"]  # It takes effect only because that one is absent.
        if key in (keys.MERGES, keys.SCORES) and keys.MODEL in self.differing and not self.another_model:
            return keys.MODEL  # Each family has only one of these tables.
        return keys.TOKENS if self.another_model or key in self._wrong_with_the_tokens else key

    def grouped(self, some: Iterable[str]) -> dict[str, list[str]]:
        """Sort keys into those that are wrong together, under `fault_of`."""
        groups: dict[str, list[str]] = {}
        for key in some:
            groups.setdefault(self.fault_of(key), []).append(key)
        return groups
