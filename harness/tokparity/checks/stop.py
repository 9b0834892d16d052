"""The `stop` check: the ids at which a runtime ends generation. Every id is asked, so nothing is left to shrink."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tokparity.checks.check import RuntimeCheck, answered
from tokparity.checks.coverage import Coverage
from tokparity.checks.visit import Stored, Visit
from tokparity.core.answers import Failure
from tokparity.core.cases import Origin, Shard, is_unasked
from tokparity.core.differences import Difference, Effect
from tokparity.core.notation import counted, show
from tokparity.reference import Facts, Reference
from tokparity.tokenizer.builtin.stops import is_known, keys_for, stated_stops, stops_of
from tokparity.vocab import Vocab, keys
from tokparity.vocab.pieces import is_bracketed

_EOS = keys.SPECIAL_IDS["eos"]

_LOOKS_SPECIAL = re.compile(r"(?s)<\|.*\|>|<｜.*｜>|<unused.*>|<pad>|<mask>|<2mass>|\[@BOS@\]|</assistant>")


def looks_special(content: str) -> bool:
    """Tell whether llama.cpp's converter types an added token as control for its spelling alone."""
    return bool(_LOOKS_SPECIAL.fullmatch(content))


def blank_line_stop(vocab: Vocab) -> int | None:
    """Give the id of the blank line, if the file ends turns there as llama.cpp's converter has RWKV models do."""
    stop: int = vocab.get(keys.OTHER_STOPS[0], len(vocab.tokens))
    return stop if vocab.family == "rwkv" and vocab.tokens[stop : stop + 1] == (r"\n\n",) else None


def _dropped_eos(facts: Facts, vocab: Vocab) -> int | None:
    """Return the tokenizer's EOS id if the file uses another of the model's EOS ids instead, or else None.

    It is also None if that EOS ends a turn, or if the file still stops at it.
    """
    ours = facts.special_ids.get("eos")
    stated = vocab.get(_EOS)
    chosen = stated != ours and stated in facts.named_ids["eos"] and ours in facts.stops
    return ours if chosen and ours != facts.turn_end and ours not in stops_of(vocab.standard()) else None


def required_stops(facts: Facts, vocab: Vocab) -> list[int]:
    """Return the ids at which generation must stop: the model's, less an EOS that the file may drop."""
    dropped_eos = _dropped_eos(facts, vocab)
    return [token_id for token_id in facts.stops if token_id != dropped_eos]


def is_text(facts: Facts, token_id: int) -> bool:
    """Tell whether the model may write this token in the middle of an answer."""
    if token_id in facts.stops or token_id in facts.named_ids["eos"] or not any(facts.pieces[token_id : token_id + 1]):
        return False
    token = facts.added.get(token_id)
    return token is None or not (token.special or looks_special(token.content))


def _describe_stop(facts: Facts, token_id: int) -> str:
    """Return a stop token's text and id, with the reason why it ends generation, for a message."""
    return f"{show(facts.pieces[token_id])} (id {token_id}), which {facts.stops[token_id]}"


def _way(line: Difference) -> str:
    """Return how a stop is wrong: "fails" (no answer), "never" (it does not stop) or "wrongly" (it stops at text)."""
    if line.is_unanswered:
        return "fails"
    return "never" if line.expected else "wrongly"


def _message(example: Effect, facts: Facts) -> str:
    """Return the message for a wrong stop, with the number of other tokens that have the same fault."""
    token = f"{show(example.token)} (id {example.token_id})"
    way = _way(example)
    more = f", and the same holds for {counted(example.count - 1, 'more token')}" if example.count > 1 else ""
    if way == "never":
        return f"generation does not stop at {token}, which {facts.stops[example.token_id or 0]}{more}"
    if way == "wrongly":
        return f"generation stops at {token}, which is ordinary text to the model{more}"
    return f"the runtime fails when it is asked whether {token} ends generation{more}"


class Stop(RuntimeCheck):
    """Compares the ids at which the runtime ends generation with the model's."""

    name = operation = "stop"
    topic = "stopping"
    fits_a_library = False
    is_optional = is_high = True
    least = "medium"
    harm = "generation does not stop just where the model does"
    in_llama_cpp = "`llama_vocab_is_eog`"

    def why_inapplicable(self, reference: Reference, vocab: Vocab) -> str | None:
        """Return why the check does not apply to this model, or None if it does."""
        if not reference.facts.generates:
            return "the model is an encoder, which generates no text"
        return None if reference.facts.stops else "no file of the model names a token that ends generation"

    def warnings(self, facts: Facts, vocab: Vocab) -> list[str]:
        """Return warnings about stop tokens that no key of the file names."""
        found = []
        if (dropped_eos := _dropped_eos(facts, vocab)) is not None:
            found.append(
                f"the file takes its EOS from the model's own list, which is no fault; but no key then names "
                f"{_describe_stop(facts, dropped_eos)}. Generation may run on after that token"
            )
        by_spelling = stops_of(vocab) - stated_stops(vocab)
        if facts.turn_end is not None and facts.turn_end in by_spelling:
            found.append(
                f"no key names {_describe_stop(facts, facts.turn_end)}. llama.cpp stops there because it knows that "
                "spelling; other runtimes may not"
            )
        return found

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        """Yield one empty shard, since `observe` takes its ids from the vocabulary.

        `required` marks the inputs as tokens that generation cannot do without. `only` keeps a shard from the other
        checks.
        """
        yield Shard("stop tokens", progress=0.2, only=self.name, origin=Origin(required=True))

    def observe(self, visit: Visit) -> None:
        """Ask of every id whether it ends generation, and add the differences to `visit`."""
        facts, vocab = visit.reference.facts, visit.vocab
        ids = list(range(len(vocab.tokens)))
        answers = dict(zip(ids, visit.client.stops(ids), strict=True))
        lacking = [token_id for token_id in required_stops(facts, vocab) if token_id not in answers]
        answers.update(zip(lacking, visit.client.stops(lacking), strict=True))
        visit.count(self.name, list(answers.values()))
        asked = {token_id: answer for token_id, answer in answers.items() if not is_unasked(answer)}
        visit.stored += self._differences(facts, vocab, asked)

    def by_the_keys(self, reference: Reference, vocab: Vocab) -> Iterator[Stored]:
        """Return the missing and extra stops that follow from a wrong standard key of the file.

        No runtime is asked: the answer is predicted from `vocab`, the file's keys. Each result holds a difference and
        the key at fault; one with no such key is left out.
        """
        stops = stops_of(vocab.standard())
        ids = sorted(stops.union(required_stops(reference.facts, vocab)))
        found = self._differences(reference.facts, vocab, {token_id: token_id in stops for token_id in ids})
        return (stored for stored in found if stored.key)

    def _differences(self, facts: Facts, vocab: Vocab, answers: Mapping[int, bool | Failure]) -> Iterator[Stored]:
        """Yield a difference for each missing or extra stop. `answers` maps an id to whether it stops.

        Each comes with the key at fault, or None if the file's standard keys are not to blame, and with `features`,
        which tell one cause from another in a baseline.
        """
        required = required_stops(facts, vocab)
        # The ids at which the file stops, without our extension keys.
        on_file = stops_of(vocab.standard())
        missed = [token_id for token_id in required if answers.get(token_id, True) is not True]
        stopping = (i for i, answer in answers.items() if answer is not False)
        too_many = [i for i in stopping if is_text(facts, i) and i != blank_line_stop(vocab)]
        # Without a template, an answer may end at any of them.
        high = list(missed) if facts.turn_end is None and missed == required else [facts.turn_end]
        # A runtime that stops at a marker such as '</s>' cuts off only the rare answer that holds one.
        high += [i for i in too_many if i in on_file or not is_bracketed(facts.pieces[i] or "")]
        for token_id in sorted(missed + too_many):
            expected = token_id in required
            line = Difference(check=self.name, token_id=token_id, token=facts.pieces[token_id], expected=expected)
            line = answered(line, answers[token_id])
            # `fixed`: the same inputs for every seed. `required`: generation depends on this token, so the fault is
            # high.
            origin = Origin(fixed=True, required=token_id in high)
            key = None if (token_id in on_file) == expected else self._key_at_fault(facts, vocab, token_id, expected)
            features = {"check": self.name, "stops": _way(line)}
            # Only our extension key could name this stop, so the file lacks a key and has no wrong one.
            if key == keys.X_STOPS:
                yield Stored(line, key=None, origin=origin, features=features | {"needs": key}, lacks_a_key=True)
            else:
                yield Stored(line, key=key, origin=origin, features=features)

    def persists(self, difference: Difference, facts: Facts, vocab: Vocab) -> bool:
        """Return whether `vocab`, the repaired keys, is still wrong about stopping at the difference's token."""
        return bool((difference.token_id in stops_of(vocab)) != difference.expected)

    def sentence(self, example: Effect, facts: Facts) -> str:
        """Return the message for a token at which generation wrongly stops or fails to stop.

        `example` holds the token, and in `count` how many tokens have the same fault.
        """
        return _message(example, facts)

    def deviation(self, example: Difference) -> dict[str, Any] | None:
        """Return the stored form of the cause (a missing or an extra stop), or None if there was no answer."""
        return None if example.is_unanswered else {"kind": self.name, "stops": _way(example)}

    def consequence(self, example: Effect, facts: Facts) -> str:
        """Return the ", so ..." clause that ends the message about a wrong key.

        `example` is a wrong answer that the key causes.
        """
        return f", so {self.sentence(example, facts)}"

    def clauses(self, coverage: Coverage, blames: set[str]) -> list[str]:
        """Return no phrase, so that the verdict uses the finding's own sentence, which names the token."""
        return []

    def _key_at_fault(self, facts: Facts, vocab: Vocab, token_id: int, expected: bool) -> str:
        """Return the GGUF key to blame for a missing stop (if `expected`) or an extra one at `token_id`."""
        if token_id >= len(vocab.tokens):
            return keys.TOKENS
        if not expected:
            stated = {key: vocab.get(key) for key in keys.STOPS} | {_EOS: vocab.special_id("eos")}
            return next((key for key, value in stated.items() if value == token_id), keys.TOKEN_TYPE)
        eos = facts.special_ids.get("eos")
        ours = {_EOS: eos, **keys_for(facts.stops, eos, facts.pieces, facts.types)}
        if key := next((key for key, value in ours.items() if value == token_id), None):
            return key
        # It has no key of ours, so it is a control token of a known spelling, or one too many.
        if vocab.tokens[token_id] != facts.pieces[token_id] and not vocab.is_foreign:
            return keys.TOKENS
        return keys.TOKEN_TYPE if is_known(facts.pieces[token_id], facts.types[token_id]) else keys.X_STOPS
