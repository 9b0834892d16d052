"""Which keys a repair changes. `check` asks before it advises `fix`, and `fix` before it writes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tokparity.audit.loaded_model import LoadedModel
from tokparity.repair.trial import Trial
from tokparity.tokenizer.builtin.pre_names import CLEAN_SPACES, PROVEN_BUILD, TOO_NEW
from tokparity.tokenizer.builtin.stages import adds_bos, adds_eos
from tokparity.tokenizer.builtin.stops import stated_stops
from tokparity.vocab import Vocab, keys
from tokparity.vocab.graft import PER_TOKEN, comparable, differing_keys, fitted, graft

_EOS = keys.SPECIAL_IDS["eos"]
_MAX_TRIALS = 6
_OTHER_NAMES = 6


@dataclass(frozen=True)
class Repair:
    """The repaired keys, and why each named key that is `left` stays as it is."""

    vocab: Vocab
    left: dict[str, str]
    harmful: frozenset[str] = frozenset()
    """These keys are left because our value spoiled an input in the trial."""


def our_keys(loaded: LoadedModel, theirs: Vocab, asked: Sequence[str]) -> Vocab:
    """Give our conversion with as many tokens as the file has, since that number must match the embeddings."""
    ours, size = comparable(fitted(loaded.conversion().vocab, theirs), theirs), len(theirs.tokens)
    turn_end = loaded.reference.facts.turn_end
    # Any id of the model's list is a right EOS, so one that is asked for may as well be the one that is missing.
    endless = turn_end is not None and turn_end not in stated_stops(theirs) and ours.get(_EOS) == theirs.get(_EOS)
    if endless and set(asked) & set(keys.STOPS) == {_EOS} and not adds_eos(ours):
        moved = {key: ours.get(_EOS) for key in keys.OTHER_STOPS if ours.get(key) == turn_end}
        ours = ours.with_values({_EOS: turn_end, **moved})
    return ours.with_values({key: ours.get(key)[:size] for key in PER_TOKEN if len(ours.get(key, ())) > size})


class Planner:
    """This chooses the keys to change. The user has named those that are `asked`."""

    def __init__(self, loaded: LoadedModel, theirs: Vocab, trial: Trial, asked: Sequence[str]) -> None:
        self._model, self._theirs, self._trial, self._asked = loaded, theirs, trial, asked
        self._ours = our_keys(loaded, theirs, asked)
        self._settled = loaded.allowed_keys(theirs) - set(asked)

    def plan(self, named: Iterable[str]) -> Repair:
        """Change as many of the named keys as can be changed without harm."""
        left, taken = {}, []
        for key in dict.fromkeys([*self._asked, *named]):
            if reason := self._obstacle(key):
                left[key] = reason
            elif self._theirs.get(key) != self._ours.get(key):
                taken.append(key)
        for flag, role, adds in ((keys.ADD_BOS, "bos", adds_bos), (keys.ADD_EOS, "eos", adds_eos)):
            key = keys.SPECIAL_IDS[role]
            wrong_id = self._theirs.special_id(role) != self._ours.special_id(role) and self._ours.family != "bert"
            if flag in taken and adds(self._ours) and wrong_id and key not in taken:
                if reason := self._obstacle(key):
                    taken.remove(flag)
                    left[flag] = f"alone it would add the wrong token. It goes with {key}, and {reason}"
                else:
                    taken.append(key)
        return self._harmless(taken, left)

    def _obstacle(self, key: str) -> str | None:
        ours, theirs, whole = self._ours, self._theirs, self._model.conversion().vocab
        if theirs.is_foreign and not keys.is_in_every_family(key):
            return f"tokparity does not know how the family {theirs.family!r} stores it"
        if key.startswith(keys.EXTENSION) and key not in theirs.fields:
            return "an extension key would repair nothing in other runtimes"
        if key == keys.PRE and {keys.X_SPLIT, keys.X_IGNORE_MERGES} & whole.fields.keys():
            return f"no name fits this tokenizer, and {ours.get(key)!r} merely comes close"
        if key in keys.SPECIAL_IDS.values() and ours.get(key, 0) >= len(theirs.tokens):
            return "the right token lies beyond the file's embeddings"
        if key in keys.STOPS and (lost := self._lost_stops(self._repaired([key, *self._asked]))):
            return f"generation must go on stopping at {lost[0]}, and no key is free to say so"
        if key in self._asked:
            return None
        if key == keys.PRE and self._model.reference.under("auto").facts.doubts_its_split:
            return "transformers doubts this tokenizer's own split; --key pre changes it all the same"
        if key == keys.PRE and ours.get(key) in TOO_NEW and not self._trial.real_runtime:
            return (
                f"only {ours.get(key)!r} fits, which llama.cpp {PROVEN_BUILD} refuses to load; "
                "name a runtime that knows it with --impl, or write it with --key pre"
            )
        if keys.is_publishers_choice(key):
            return f"publishers set it on purpose; --key {key} changes it"
        return "the model's files leave it open" if key in self._settled else None

    def _lost_stops(self, repaired: Vocab) -> list[int]:
        """List the ids at which the model ends generation, and that a key names only before the repair."""
        facts = self._model.reference.facts
        return sorted(
            stated_stops(self._theirs).intersection({*facts.named_ids["eos"], *facts.stops}) - stated_stops(repaired)
        )

    def _repaired(self, taken: Sequence[str], name: str | None = None) -> Vocab:
        vocab, more = graft(self._theirs, self._ours, taken), dict[str, Any]()
        if name:
            vocab = vocab.with_values({keys.PRE: name})
        # Another name may have another default for an absent flag.
        if keys.ADD_BOS not in vocab.fields and adds_bos(vocab) != adds_bos(self._theirs):
            more[keys.ADD_BOS] = adds_bos(self._ours)
        more.update(
            zip((key for key in keys.OTHER_STOPS if key not in vocab.fields), self._lost_stops(vocab), strict=False)
        )
        return vocab.with_values(more)

    def _harmless(self, taken: list[str], left: dict[str, str]) -> Repair:
        name, harmful = None, frozenset[str]()
        for _ in range(_MAX_TRIALS):
            repaired = self._repaired(taken, name)
            if not taken or (harm := self._trial.harm(repaired)) is None:
                return Repair(repaired, left, harmful)
            cures = (other for other in self._others(taken, name) if not self._trial.harm(self._repaired(*other), harm))
            kept, other_name = next(cures, ([], None))
            if not set(taken) <= set(kept) and self._trial.outweigh(repaired, harm):
                continue
            name = other_name
            left |= {key: f"with our value, {harm}" for key in taken if key not in kept}
            taken, harmful = kept, harmful.union(taken).difference(kept)
        return Repair(self._theirs, left | dict.fromkeys(taken, "no way to change it without harm was found"), harmful)

    def _others(self, taken: list[str], name: str | None) -> Iterator[tuple[list[str], str | None]]:
        """Yield what to try instead: an equal name, then one more key, then one fewer."""
        if keys.PRE in taken and self._model.names and name is None:
            equal = [other for other in self._model.names.equal() if other not in TOO_NEW]
            # Names with one split part mostly in whether spaces are cleaned, so each way is tried early.
            by_cleaning = {other in CLEAN_SPACES: other for other in reversed(equal)}
            for other in list(dict.fromkeys([*by_cleaning.values(), *equal]))[:_OTHER_NAMES]:
                yield taken, other
        for key in differing_keys(self._ours.standard(), self._theirs.standard()):
            if key not in taken and not self._obstacle(key):
                yield [*taken, key], name
        for key in reversed(taken):
            yield [other for other in taken if other != key], name if key != keys.PRE else None
