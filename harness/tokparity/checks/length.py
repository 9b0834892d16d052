"""The `length` check: how much of an input an embedder or a reranker is given, beside what its own library gives it."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from tokparity.checks.check import RuntimeCheck, answered
from tokparity.checks.coverage import Coverage
from tokparity.checks.pair import expected_for
from tokparity.checks.specimens import Specimen
from tokparity.checks.visit import Stored, Visit
from tokparity.core.answers import EncodeOptions, Failure, Ids
from tokparity.core.cases import Origin, Shard, is_death, is_unasked
from tokparity.core.differences import Difference, Effect
from tokparity.core.notation import show
from tokparity.core.pairs import Encoded, Pair, cut_pair
from tokparity.inputs.shards import batches
from tokparity.inputs.stored.fields import Item
from tokparity.inputs.stored.records import Remarks
from tokparity.reference import Reference
from tokparity.reference.facts import Facts
from tokparity.vocab import Vocab

PAST_THE_LIMIT = "past the limit"
"""Under this name, a report counts the user's inputs that the model's own library would cut."""
_INPUTS_PER_REQUEST = 8
_NO_SPECIAL_TOKENS = EncodeOptions(add_special=False)
_FAR_PAST = 1024
"""One probe has at least this many tokens, which is more than a server takes in one batch by default."""
Input = str | Pair


def with_prompt(facts: Facts, text: str) -> str:
    """Return the text with the model's default prompt in front, unless it already starts with that."""
    return text if text.startswith(facts.usage.prompt) else facts.usage.prompt + text


def whole_ids(reference: Reference, vocab: Vocab, inputs: Sequence[Input]) -> list[Encoded]:
    """Return the reference's ids before truncation: of the pairs if there are any, or else of the prompted texts."""
    if pairs := [one for one in inputs if isinstance(one, Pair)]:
        return expected_for(reference, vocab, pairs)
    texts = [with_prompt(reference.facts, str(text)) for text in inputs]
    return [Encoded(ids, types=None) for ids in reference.encode(texts, reference.nearest(EncodeOptions()))]


def cut_ids(facts: Facts, ids: Ids) -> Ids:
    """Cut a text's ids as the model's own library does, which keeps the special tokens at the end."""
    limit = facts.usage.limit or len(ids)
    return ids if len(ids) <= limit else ids[: limit - len(facts.suffix)] + facts.suffix


def _of_yours(count: int, noun: str) -> str:
    """Return the start of a phrase, such as "3 of your texts are"."""
    return f"{count:,} of your {noun}s {'is' if count == 1 else 'are'}"


class Length(RuntimeCheck):
    """Compares how many tokens of an input the runtime gives the model with how many its own library keeps."""

    name = operation = "length"
    fits_a_library = False
    takes_records = is_optional = is_high = True
    needs_its_operation = False
    least = "medium"
    harm = "an input is not cut or prompted as in the model's own library"
    in_llama_cpp = "`usage.prompt_tokens` of llama-server's `/v1/embeddings` or `/rerank`"
    ways: ClassVar[dict[str, str]] = {
        "uncut": "the runtime does not cut an input at the model's limit of {limit} tokens, as the model's own library "
        "does. GGUF has no key for that limit",
        "refused past the limit": "the runtime refuses a long input, "
        "which the model's own library would cut at {limit} tokens",
        "refused": "the runtime refuses an input that is within the model's limit of {limit} tokens",
        "no prompt": "the runtime does not put {prompt} before a text, as the model's own library does. "
        "GGUF has no key for that prompt",
    }

    def why_inapplicable(self, reference: Reference, vocab: Vocab) -> str | None:
        """Return why the check does not apply to this model, or None if it does."""
        return None if reference.facts.usage.limit else "the model is no embedder or reranker with a limit"

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        """Yield one shard: a short input, one just within the limit, one just past it, and one far past it.

        `fixed`: the same inputs for every seed. A model with a `usage.frame` is a reranker, and gets pairs.
        """
        usage = reference.facts.usage
        limit = usage.limit or 0
        margin = 8 + len(usage.prompt)
        tokens_per_word = len(reference.encode(["a " * 100], reference.nearest(_NO_SPECIAL_TOKENS))[0]) / 100 or 1
        texts = [
            "a " * max(int(count / tokens_per_word), 1)
            for count in (1, limit - margin, limit + margin, 2 * limit + _FAR_PAST)
        ]
        inputs = [Pair("a", text) for text in texts] if usage.frame else texts
        yield Shard("long inputs", progress=0.2, only=self.name, inputs=inputs, origin=Origin(fixed=True))

    def own_shards(self, items: Sequence[Item], remarks: Remarks) -> Iterator[Shard]:
        """Yield the user's texts, and then their pairs, in shards.

        `items` are the records of the user's files, each with the labels of the groups that it is counted in. `own`
        marks the inputs as the user's.
        """
        texts = [text for one, _ in items if isinstance(one, list) for text in one]
        for inputs in (texts, [one for one, _ in items if isinstance(one, Pair)]):
            for batch in batches(inputs, lambda one: len("".join(one))):
                yield Shard("your long inputs", progress=0.2, only=self.name, inputs=batch, origin=Origin(own=True))

    def observe(self, visit: Visit) -> None:
        """Ask how many tokens the runtime takes of each input, longest first, and record each wrong count."""
        facts = visit.reference.facts
        limit = facts.usage.limit or 0
        inputs = [one for one in visit.shard.inputs if isinstance(one, Pair) == bool(facts.usage.frame)]
        whole = zip(inputs, whole_ids(visit.reference, visit.vocab, inputs), strict=True)
        longest = sorted(whole, key=lambda one: -len(one[1].ids))
        past_limit = sum(len(ids.ids) > limit for _, ids in longest)
        visit.checked[PAST_THE_LIMIT] += past_limit if visit.shard.origin.own else 0
        if self.operation not in visit.client.greeting.answers:
            why = visit.client.greeting.unanswered.get(self.operation, "the runtime cannot be asked how much it takes")
            visit.counts[self.name].unasked[str(why)] += len(inputs)
            return
        for start in range(0, len(longest), _INPUTS_PER_REQUEST):
            some = longest[start : start + _INPUTS_PER_REQUEST]
            answers = visit.client.length([one for one, _ in some])
            visit.count(self.name, answers)
            rows = (row for row in zip(some, answers, strict=True) if not is_unasked(row[1]))
            wrong = [self._compare(visit, *one, answer) for one, answer in rows]
            # What takes an input whole takes any shorter one too.
            if not (any(wrong) or facts.usage.prompt) and len(some[-1][1].ids) <= limit:
                return

    def _compare(self, visit: Visit, given: Input, whole: Encoded, answer: int | Failure) -> bool:
        """Return whether `answer`, the runtime's token count for `given`, is wrong, and record it if so.

        `whole` holds the reference's ids before truncation.
        """
        facts, usage = visit.reference.facts, visit.reference.facts.usage
        limit = usage.limit or 0
        texts = [given] if isinstance(given, str) else list(given)
        # The runtime's own ids are the measure, since whether those are right is the business of other checks.
        own = visit.client.encode(texts, visit.client.nearest(EncodeOptions(add_special=len(texts) == 1)))
        count = sum(len(ids) for ids in own if type(ids) is list)
        is_past = len(whole.ids) > limit
        ways = []
        if isinstance(answer, Failure):
            if not is_death(answer):
                ways.append("refused past the limit" if is_past else "refused")
        else:
            is_unprompted = isinstance(given, str) and with_prompt(facts, given) != given and answer == count != limit
            if answer >= count and answer != limit and (is_past or answer > limit):
                ways.append("uncut")
            if is_unprompted:
                ways.append("no prompt")
            if not ways and min(count, limit) <= answer <= limit:
                return False
        line = Difference(check=self.name, expected=min(len(whole.ids), limit))
        line.text, line.texts = (given, None) if isinstance(given, str) else (None, texts)
        for way in ways or [""]:
            told = {"prompt": show(usage.prompt)} if way == "no prompt" else {"limit": str(limit)}
            features = {"way": way, **told} if way else {"length": "other"}
            # No key is wrong. `features` pick and fill in the message in `ways`; `lacks_a_key`: GGUF cannot say it.
            stored = Stored(answered(line, answer), key=None, origin=visit.shard.origin, features=features)
            visit.stored.append(stored._replace(lacks_a_key=way in ("uncut", "no prompt")))
        if visit.shard.origin.own:
            self._measure(visit, given, whole, None if isinstance(answer, Failure) else own[0], is_past)
        return True

    def _measure(self, visit: Visit, given: Input, whole: Encoded, own: Ids | Failure | None, is_past: bool) -> None:
        """Add a wrongly truncated input of the user's to the impact counts and the samples.

        `own` holds the runtime's ids for the text, or is None if the request failed.
        """
        facts = visit.reference.facts
        labels = ((self.name, PAST_THE_LIMIT if is_past else "within the limit"),)
        if isinstance(given, Pair):
            halves = visit.reference.encode(given, visit.reference.nearest(_NO_SPECIAL_TOKENS))
            right = cut_pair(facts.usage.frame, halves[0], halves[1], facts.usage.limit or 0)
            result = None if own is None else whole
        else:
            right = Encoded(cut_ids(facts, whole.ids), types=None)
            result = Encoded(own, types=None) if type(own) is list else None
        visit.measure(labels, right.ids, result.ids if result else Failure("error"), differs=True)
        visit.keep([(labels, Specimen(given, expected=right, result=result))])

    def sentence(self, example: Effect, facts: Facts) -> str:
        """Return the message for a long input that crashes the runtime or is truncated at the wrong place."""
        fate = "kills the runtime" if example.is_death else "is cut elsewhere than in the model's own library"
        return f"a long input {fate}"

    def clauses(self, coverage: Coverage, blames: set[str]) -> list[str]:
        """Return phrases for the run's closing sentence, on the user's inputs past the limit, or wrong within it.

        `blames`, who is at fault for the check's differences, is not used: the counts in `coverage` decide. There,
        "corpus" means the user's inputs.
        """
        usage = coverage.pairing.usage
        past = coverage.checked.get(PAST_THE_LIMIT, 0)
        noun = "pair" if usage.frame else "text"
        rows = coverage.groups("corpus", self.name)
        differing = {row.group == PAST_THE_LIMIT: row.differing for row in rows}  # By whether past the limit.
        clauses = []
        if past:
            told = f"{_of_yours(past, noun)} past the model's limit of {usage.limit} tokens"
            fate = "does not cut there" if differing.get(True) else "cuts there too"
            clauses.append(
                f"{told}, and the runtime {fate if self.name in coverage.ran else 'was not asked about that'}"
            )
        if within := differing.get(False):
            fate = "refused, or given without the model's prompt" if usage.prompt else "refused or cut"
            clauses.append(f"though within the limit, {_of_yours(within, noun)} {fate}")
        return clauses
