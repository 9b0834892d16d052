"""The twins of one tokenizer. They share their parts, so that a new one costs little."""

from collections.abc import Iterable
from functools import cached_property, lru_cache, partial

from tokparity.core.answers import Ids
from tokparity.core.cases import Answer, Case
from tokparity.diagnose.twin.design import Design, ModelDesign
from tokparity.diagnose.twin.deviation import Deviation, KeyDeviation
from tokparity.diagnose.twin.models import model_of
from tokparity.diagnose.twin.parts import Parts
from tokparity.diagnose.twin.twin import UNFIT, NoTwin, Twin
from tokparity.tokenizer.builtin.memo import Memo
from tokparity.vocab import Vocab, keys
from tokparity.vocab.pieces import to_byte_chars

_KEPT_MODELS = 10
_KEPT_TWINS = 64
_MODEL_KEYS = (
    *(keys.MODEL, keys.TOKENS, keys.TOKEN_TYPE, keys.SCORES, keys.MERGES, keys.SPECIAL_IDS["unk"]),
    *(keys.X_MERGES, keys.X_SCORES, keys.X_IN_MODEL, keys.X_IGNORE_MERGES),
)


def _edited(design: Design, deviations: Iterable[Deviation]) -> Design:
    """Apply deviations in a fixed order. One that edits a step which another adds waits for that one."""
    waiting = sorted(deviations, key=repr)
    at = 0
    while at < len(waiting):
        if (edited := waiting[at].edit(design)) == design:
            at += 1
        else:
            design = edited
            del waiting[at]
            at = 0
    return design


def _size(case: Case) -> int:
    return sum(map(len, case.given)) if case.operation == "chat" else len(case.given)


class Twins:
    def __init__(self, ours: Vocab, theirs: Vocab | None = None) -> None:
        """`ours` is our conversion, and `theirs` the file whose keys a twin may take."""
        self.vocab, self.theirs = ours, theirs or ours
        self._parts: dict[frozenset[KeyDeviation], Parts] = {}
        self._twin = lru_cache(_KEPT_TWINS)(self._new_twin)
        self._model = lru_cache(_KEPT_MODELS)(self._new_model)
        # A key holds the deviations and not the twin, which would keep its models alive.
        self._memory = Memo[tuple[frozenset[Deviation], Case], Answer](
            lambda key: self._twin(key[0]).work_out(key[1]), lambda key: 1 + _size(key[1]) // 60
        )

    def __reduce__(self) -> tuple[object, ...]:
        return Twins, (self.vocab, self.theirs)

    def twin(self, deviations: Iterable[Deviation] = ()) -> Twin:
        return self._twin(frozenset(deviations))

    @cached_property
    def sound(self) -> Twin:
        return self.twin()

    def _new_twin(self, deviations: frozenset[Deviation]) -> Twin:
        rekeying = frozenset(one for one in deviations if isinstance(one, KeyDeviation))
        of_model = frozenset(one for one in rekeying if not set(one.keys).isdisjoint(_MODEL_KEYS))
        try:
            parts = self._parts_with(rekeying)
            models = partial(self._model, of_model)
            design = _edited(parts.design, deviations)
            return Twin(parts, design, of_model, models, lambda case: self._memory[deviations, case])
        except UNFIT:
            return NoTwin()

    def _parts_with(self, rekeying: frozenset[KeyDeviation]) -> Parts:
        if rekeying not in self._parts:
            vocab = self.vocab
            # A key that is ignored is gone, whatever the file has for it.
            for one in sorted(rekeying, key=repr, reverse=True):
                vocab = one.rekey(vocab, self.theirs)
            self._parts[rekeying] = Parts(vocab)
        return self._parts[rekeying]

    def _new_model(
        self, rekeying: frozenset[KeyDeviation], design: ModelDesign, parse_special: bool, to_bytes: bool
    ) -> Memo[str, Ids]:
        model = model_of(self._parts_with(rekeying).tables, design, parse_special)
        return Memo((lambda word: model(to_byte_chars(word))) if to_bytes else model)
