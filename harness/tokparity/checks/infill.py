"""The `infill` check: the text before and after a gap, to the ids from which the model fills it."""

import re
from collections.abc import Iterator, Sequence

from tokparity.checks.check import RuntimeCheck, answered
from tokparity.checks.encode import Encode
from tokparity.checks.visit import Stored, Visit
from tokparity.core.answers import EncodeOptions, Failure, Ids
from tokparity.core.cases import Answer, Origin, Shard, is_death, is_unasked
from tokparity.core.differences import Difference, Effect
from tokparity.reference import Facts, Reference
from tokparity.reference.infill import infill_tokens
from tokparity.runtimes.client import Client
from tokparity.tokenizer.builtin.stages import adds_bos
from tokparity.vocab import Vocab, keys
from tokparity.vocab.infill import infill_ids

_GAPS = (
    *(("a", "b"), ("a", ""), ("", "b")),
    ("def area(r):\n    return ", "\n\nprint(area(2))\n"),
    ('if (n < 10) {\n\tname = "Gr', 'e 中";\n}'),
)
_PLAIN = EncodeOptions(add_special=False, parse_special=False)
_NAMES_A_FILE = re.compile("repo|file", re.IGNORECASE)


def _keys_at_fault(facts: Facts, vocab: Vocab) -> list[str]:
    """List the keys for which a runtime that follows the file builds a wrong prompt, or none."""
    read, rows = infill_ids(vocab), infill_tokens(facts)
    if any(vocab.tokens[i : i + 1] != (facts.pieces[i],) for i in rows[0]) and list(read.values()) not in rows:
        return [keys.TOKENS]
    wrong = min(([key for key, i in zip(read, row, strict=True) if read[key] != i] for row in rows), key=len)
    if vocab.is_foreign and keys.ADD_BOS not in vocab.fields:
        return wrong
    if adds_bos(vocab) != bool(facts.prefix):
        return wrong or [keys.ADD_BOS]
    return wrong or [keys.SPECIAL_IDS["bos"] for bos in facts.prefix[:1] if bos != vocab.special_id("bos")]


def _prompts(facts: Facts, prefix: Ids, suffix: Ids) -> Iterator[Ids]:
    """Yield the right prompts without their BOS, the usual one first. No file of a model says which part leads."""
    for pre, suf, mid in infill_tokens(facts):
        yield from ([pre, *prefix, suf, *suffix, mid], [suf, *suffix, pre, *prefix, mid])


def _is_among(answer: Answer, prompts: Sequence[Ids], facts: Facts) -> bool:
    """Tell whether the answer is one of the prompts, after BOS and any heading that names a repository or a file."""
    bos = facts.prefix[:1]
    for prompt in (prompt for prompt in prompts if type(answer) is list and answer[-len(prompt) :] == prompt):
        lead = answer[: -len(prompt)]
        heading = lead[len(bos) :] if lead[: len(bos)] == bos else lead[:-1]
        markers = {i: facts.added[i].content for i in heading if i in facts.added and facts.added[i].content.strip()}
        is_heading = not heading or (heading[0] in markers and all(map(_NAMES_A_FILE.search, markers.values())))
        if is_heading and lead in (bos + heading, heading + bos):
            return True
    return False


class Infill(RuntimeCheck):
    name = operation = "infill"
    fits_a_library = False
    is_optional = is_high = True
    least, harm = "medium", "filling in the middle goes wrong"
    everyday = "everyday infill prompt"
    in_llama_cpp = "the prompt that llama-server's `/infill` builds from `input_prefix` and `input_suffix`"

    def why_inapplicable(self, reference: Reference, vocab: Vocab) -> str | None:
        return None if infill_tokens(reference.facts) else "the model has no fill-in-the-middle tokens"

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        yield Shard("gaps to fill", 0.2, only=self.name, inputs=_GAPS, origin=Origin(fixed=True, sample=True))

    def notes(self, spec: str, client: Client) -> list[str]:
        return [
            "infill compares BOS, the three markers and the ids of both texts. The model's files leave the rest open, "
            "so either text may come first, and a heading that names a repository or a file may lead"
        ]

    def observe(self, visit: Visit) -> None:
        facts, gaps = visit.reference.facts, visit.shard.inputs
        answers = visit.client.infill(gaps)
        visit.count(self.name, answers)
        for gap, answer in zip(gaps, answers, strict=True):
            prompts = list(_prompts(facts, *visit.reference.encode(gap, _PLAIN)))
            if is_unasked(answer) or _is_among(answer, prompts, facts) or self._is_of_the_texts(visit, gap, answer):
                continue
            line = Difference(check=self.name, prefix=gap[0], suffix=gap[1], expected=facts.prefix[:1] + prompts[0])
            # A file that names all three markers gives the runtime no cause to refuse.
            is_read = type(answer) is list or (not is_death(answer) and None in infill_ids(visit.vocab).values())
            guilty = " ".join(_keys_at_fault(facts, visit.vocab)) if is_read else ""
            # A refusal spoils no answer, and leaves every other use of the model as it is.
            origin = visit.shard.origin._replace(sample=type(answer) is list)
            features = {"prompt": "wrong" if type(answer) is list else "none"}
            visit.stored.append(Stored(answered(line, answer), guilty or None, origin, features))

    def by_the_keys(self, reference: Reference, vocab: Vocab) -> Iterator[Stored]:
        facts, markers = reference.facts, list(infill_ids(vocab).values())
        # A wrong BOS or a lost token is found as that, and spoils more than this prompt.
        guilty = [key for key in _keys_at_fault(facts, vocab) if key in (*keys.INFILL, *keys.OLD_INFILL)]
        if guilty:
            prefix, suffix = reference.encode(_GAPS[0], _PLAIN)
            bos, (pre, suf, mid) = facts.prefix[:1], markers
            expected = bos + next(_prompts(facts, prefix, suffix))
            line = Difference(check=self.name, prefix=_GAPS[0][0], suffix=_GAPS[0][1], expected=expected)
            refusal = Failure("error", "the file names no tokens to fill in the middle with")
            answer = refusal if None in markers else [*bos, pre, *prefix, suf, *suffix, mid]
            yield Stored(answered(line, answer), " ".join(guilty), Origin(fixed=True, sample=None not in markers))

    def _is_of_the_texts(self, visit: Visit, gap: Sequence[str], answer: Answer) -> bool:
        """Tell whether the prompt is wrong only as the runtime's `encode` is, and then record it as that."""
        if type(answer) is Failure or "encode" not in visit.client.greeting.answers:
            return False
        facts, batch = visit.reference.facts, Encode().compare(visit, gap, visit.client.nearest(_PLAIN))
        if Failure in map(type, batch.answers) or not _is_among(answer, list(_prompts(facts, *batch.answers)), facts):
            return False
        visit.batches.append(batch)
        return bool(batch.wrong)

    def persists(self, difference: Difference, facts: Facts, vocab: Vocab) -> bool:
        return bool(_keys_at_fault(facts, vocab))

    def sentence(self, example: Effect, facts: Facts) -> str:
        fate = "kills the runtime" if example.is_death else "is refused" if example.is_unanswered else "gets wrong ids"
        return f"a request to fill in the middle, such as llama-server's /infill, {fate}"

    def consequence(self, example: Effect, facts: Facts) -> str:
        return f", so {self.sentence(example, facts)}"
