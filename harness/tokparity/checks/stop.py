"""The `stop` check: the ids at which a runtime ends generation. Every id is asked, so nothing is left to shrink."""

from collections.abc import Iterator

from tokparity.checks.check import RuntimeCheck, Stored, Visit, answered
from tokparity.checks.doubts import looks_special
from tokparity.core.answers import Failure
from tokparity.core.cases import Origin, Shard, is_unasked
from tokparity.core.differences import Difference
from tokparity.core.notation import show
from tokparity.reference import Facts, Reference
from tokparity.tokenizer.builtin.stops import is_known, keys_for, stated_stops, stops_of
from tokparity.vocab import Vocab, keys

_EOS = keys.SPECIAL_IDS["eos"]


def _given_up(facts: Facts, vocab: Vocab) -> int | None:
    """The tokenizer's EOS, where the file's is another from the model's list and no key names it."""
    ours, stated = facts.special_ids.get("eos"), vocab.get(_EOS)
    chosen = stated != ours and stated in facts.named_ids["eos"] and ours in facts.stops
    return ours if chosen and ours != facts.turn_end and ours not in stops_of(vocab.standard()) else None


def required_stops(facts: Facts, vocab: Vocab) -> list[int]:
    given_up = _given_up(facts, vocab)
    return [token_id for token_id in facts.stops if token_id != given_up]


def is_text(facts: Facts, token_id: int) -> bool:
    """Whether the model writes it in the middle of an answer."""
    if token_id in facts.stops or token_id in facts.named_ids["eos"] or not any(facts.pieces[token_id : token_id + 1]):
        return False
    token = facts.added.get(token_id)
    return token is None or not (token.special or looks_special(token.content))


def _spelled(facts: Facts, token_id: int) -> str:
    return f"{show(facts.pieces[token_id])} (id {token_id}), which {facts.stops[token_id]}"


class Stop(RuntimeCheck):
    name = operation = "stop"
    counted = "stops"
    takes_texts, is_optional, is_grave = False, True, True

    def why_inapplicable(self, reference: Reference) -> str | None:
        if not reference.facts.generates:
            return "the model is an encoder, which generates no text"
        return None if reference.facts.stops else "no file of the model names a token that ends generation"

    def warnings(self, facts: Facts, vocab: Vocab) -> list[str]:
        found = []
        if (given_up := _given_up(facts, vocab)) is not None:
            found.append(
                f"the file takes its EOS from the model's own list, which is no fault; but no key then names "
                f"{_spelled(facts, given_up)}. Generation may run on after that token"
            )
        by_spelling = stops_of(vocab) - stated_stops(vocab)
        if facts.turn_end is not None and facts.turn_end in by_spelling:
            found.append(
                f"no key names {_spelled(facts, facts.turn_end)}. llama.cpp stops there because it knows that "
                "spelling; other runtimes may not"
            )
        return found

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        yield Shard("stop tokens", 0.2, only=self.name)

    def observe(self, visit: Visit) -> None:
        facts, vocab = visit.reference.facts, visit.vocab
        required, on_file = required_stops(facts, vocab), stops_of(vocab.standard())
        ids = list(range(len(vocab.tokens)))
        answers = dict(zip(ids, visit.client.stops(ids), strict=True))
        lacking = [token_id for token_id in required if token_id not in answers]
        answers.update(zip(lacking, visit.client.stops(lacking), strict=True))
        visit.count_unasked(self.name, answers.values())
        answers = {token_id: answer for token_id, answer in answers.items() if not is_unasked(answer)}
        visit.checked[self.counted] += len(answers)
        missed = [token_id for token_id in required if answers.get(token_id, True) is not True]
        too_many = [i for i, answer in answers.items() if answer is not False and is_text(facts, i)]
        # Without a template, an answer may end at any of them.
        vital = missed if facts.turn_end is None and missed == required else [facts.turn_end]
        for token_id in sorted(missed + too_many):
            expected, answer = token_id in required, answers[token_id]
            line = Difference(check=self.name, token_id=token_id, token=facts.pieces[token_id], expected=expected)
            origin = Origin(fixed=True, since=3, vital=token_id in vital or not expected)
            key = None if (token_id in on_file) == expected else self._key_at_fault(facts, vocab, token_id, expected)
            features = {"stops": "fails" if type(answer) is Failure else "never" if expected else "wrongly"}
            if key == keys.X_STOPS:
                key, features = None, features | {"blame": "format", "needs": keys.X_STOPS}
            visit.stored.append(Stored(answered(line, answer), key, origin, tuple(features.items())))

    def _key_at_fault(self, facts: Facts, vocab: Vocab, token_id: int, expected: bool) -> str:
        if token_id >= len(vocab.tokens):
            return keys.TOKENS
        if not expected:
            naming = (
                key
                for key in keys.STOPS
                if vocab.get(key, vocab.special_id("eos") if key == _EOS else None) == token_id
            )
            return next(naming, keys.TOKEN_TYPE)
        eos = facts.special_ids.get("eos")
        ours = {_EOS: eos, **keys_for(facts.stops, eos, facts.pieces, facts.types)}
        if key := next((key for key, value in ours.items() if value == token_id), None):
            return key
        # It has no key of ours, so it is a control token of a known spelling, or one too many.
        if vocab.tokens[token_id] != facts.pieces[token_id]:
            return keys.TOKENS
        return keys.TOKEN_TYPE if is_known(facts.pieces[token_id], facts.types[token_id]) else keys.X_STOPS
