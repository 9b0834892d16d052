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
"""The test inputs: the text before the gap, and the text after it."""
_PLAIN = EncodeOptions(add_special=False, parse_special=False)
_NAMES_A_FILE = re.compile("repo|file", re.IGNORECASE)


def _keys_at_fault(facts: Facts, vocab: Vocab) -> list[str]:
    """Return the GGUF keys (tokens, infill markers or BOS) whose values make the infill prompt wrong."""
    in_file = infill_ids(vocab)
    triples = infill_tokens(facts)  # The model may have several sets of prefix, suffix and middle ids.
    lacks_a_marker = any(vocab.tokens[i : i + 1] != (facts.pieces[i],) for i in triples[0])
    if lacks_a_marker and list(in_file.values()) not in triples:
        return [keys.TOKENS]
    mismatches = [[key for key, i in zip(in_file, triple, strict=True) if in_file[key] != i] for triple in triples]
    wrong = min(mismatches, key=len)
    if vocab.is_foreign and keys.ADD_BOS not in vocab.fields:
        return wrong
    # `facts.prefix` holds the ids that the model puts before every text, such as BOS.
    if adds_bos(vocab) != bool(facts.prefix):
        return wrong or [keys.ADD_BOS]
    return wrong or [keys.SPECIAL_IDS["bos"] for bos in facts.prefix[:1] if bos != vocab.special_id("bos")]


def _prompts(facts: Facts, prefix: Ids, suffix: Ids) -> Iterator[Ids]:
    """Yield the right prompts without their BOS, the usual one first. No file of a model says which part leads.

    `prefix` and `suffix` are the ids of the texts before and after the gap.
    """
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
    """Compares the fill-in-the-middle prompt that the runtime builds with those that the model allows."""

    name = operation = "infill"
    fits_a_library = False
    is_optional = is_high = True
    least = "medium"
    harm = "filling in the middle goes wrong"
    everyday = "everyday infill prompt"
    in_llama_cpp = "the prompt that llama-server's `/infill` builds from `input_prefix` and `input_suffix`"

    def why_inapplicable(self, reference: Reference, vocab: Vocab) -> str | None:
        """Return why the check does not apply to this model, or None if it does."""
        return None if infill_tokens(reference.facts) else "the model has no fill-in-the-middle tokens"

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        """Yield one shard of the test gaps, whatever the suite and the seed.

        `fixed`: the same inputs for every seed. `sample`: they count as everyday use. `only` keeps a shard from the
        other checks.
        """
        yield Shard("gaps to fill", progress=0.2, only=self.name, inputs=_GAPS, origin=Origin(fixed=True, sample=True))

    def notes(self, spec: str, client: Client) -> list[str]:
        """Return a note on what this check compares and what it leaves open.

        It is the same for every runtime, so `spec` and `client` are not used.
        """
        return [
            "infill compares BOS, the three markers and the ids of both texts. The model's files leave the rest open, "
            "so either text may come first, and a heading that names a repository or a file may lead"
        ]

    def observe(self, visit: Visit) -> None:
        """Request a prompt for each gap, and record each wrong one with the keys at fault, if any."""
        facts = visit.reference.facts
        gaps = visit.shard.inputs
        answers = visit.client.infill(gaps)
        visit.count(self.name, answers)
        for gap, answer in zip(gaps, answers, strict=True):
            prompts = list(_prompts(facts, *visit.reference.encode(gap, _PLAIN)))
            if is_unasked(answer) or _is_among(answer, prompts, facts) or self._blame_on_encode(visit, gap, answer):
                continue
            line = Difference(check=self.name, prefix=gap[0], suffix=gap[1], expected=facts.prefix[:1] + prompts[0])
            # A file that names all three markers gives the runtime no cause to refuse.
            may_be_the_file = type(answer) is list or (
                not is_death(answer) and None in infill_ids(visit.vocab).values()
            )
            wrong_keys = " ".join(_keys_at_fault(facts, visit.vocab)) if may_be_the_file else ""
            # `sample` counts it as everyday use. A refusal is not: it spoils no answer, and no other use of the model.
            origin = visit.shard.origin._replace(sample=type(answer) is list)
            features = {"prompt": "wrong" if type(answer) is list else "none"}  # Tells causes apart in a baseline.
            visit.stored.append(
                Stored(answered(line, answer), key=wrong_keys or None, origin=origin, features=features)
            )

    def by_the_keys(self, reference: Reference, vocab: Vocab) -> Iterator[Stored]:
        """Yield one difference if the file's infill marker ids are wrong or missing.

        No runtime is asked: the answer is predicted from `vocab`, the file's keys. The result holds the difference and
        the keys at fault, joined by spaces.
        """
        facts = reference.facts
        markers = list(infill_ids(vocab).values())
        # A wrong BOS or a lost token is found as that, and spoils more than this prompt.
        wrong_keys = [key for key in _keys_at_fault(facts, vocab) if key in (*keys.INFILL, *keys.OLD_INFILL)]
        if wrong_keys:
            prefix, suffix = reference.encode(_GAPS[0], _PLAIN)
            bos = facts.prefix[:1]
            pre, suf, mid = markers
            expected = bos + next(_prompts(facts, prefix, suffix))
            line = Difference(check=self.name, prefix=_GAPS[0][0], suffix=_GAPS[0][1], expected=expected)
            refusal = Failure("error", "the file names no tokens to fill in the middle with")
            answer = refusal if None in markers else [*bos, pre, *prefix, suf, *suffix, mid]
            # `fixed`: the same inputs for every seed. `sample`: it counts as everyday use, unless it is only a refusal.
            yield Stored(
                answered(line, answer), key=" ".join(wrong_keys), origin=Origin(fixed=True, sample=None not in markers)
            )

    def _blame_on_encode(self, visit: Visit, gap: Sequence[str], answer: Answer) -> bool:
        """Return whether the prompt is wrong only because the runtime encodes the two texts wrongly.

        If so, the `encode` differences are added to `visit`.
        """
        if type(answer) is Failure or "encode" not in visit.client.greeting.answers:
            return False
        facts = visit.reference.facts
        batch = Encode().compare(visit, gap, visit.client.nearest(_PLAIN))
        if Failure in map(type, batch.answers) or not _is_among(answer, list(_prompts(facts, *batch.answers)), facts):
            return False
        visit.batches.append(batch)
        return bool(batch.wrong)

    def persists(self, difference: Difference, facts: Facts, vocab: Vocab) -> bool:
        """Return whether `vocab`, the repaired keys, still has a key that makes the infill prompt wrong."""
        return bool(_keys_at_fault(facts, vocab))

    def sentence(self, example: Effect, facts: Facts) -> str:
        """Return the message for an infill request that crashes, is refused or gets wrong ids."""
        if example.is_death:
            fate = "kills the runtime"
        elif example.is_unanswered:
            fate = "is refused"
        else:
            fate = "gets wrong ids"
        return f"a request to fill in the middle, such as llama-server's /infill, {fate}"

    def consequence(self, example: Effect, facts: Facts) -> str:
        """Return the ", so ..." clause that ends the message about a wrong key.

        `example` is a wrong answer that the key causes.
        """
        return f", so {self.sentence(example, facts)}"
