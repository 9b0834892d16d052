"""The `encode` check: a text and two flags, to ids."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tokparity.checks.check import AskingCheck, Words
from tokparity.checks.coverage import Coverage
from tokparity.checks.impact import (
    STORAGE,
    impact_of,
    of_own_inputs,
    right_in_the_sample,
    sample_damage,
    specimens_of,
    wrong_in_the_sample,
)
from tokparity.checks.visit import Batch, Visit
from tokparity.core import passes
from tokparity.core.answers import ALL_OPTIONS, EncodeOptions, Failure, Ids
from tokparity.core.cases import Answer, Case, Shard, is_unasked
from tokparity.core.differences import Difference
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.core.id_lists import IdLists
from tokparity.inputs.storage import undone
from tokparity.reference import Facts, Reference
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import is_real, short_spec

TRAINED_OTHERWISE = "otherwise in transformers"
"""Under this name, a report counts the user's texts to which transformers gives other ids than the reference."""
_STAND_INS = "٣５²ⅣéЖ中한क\u0301\u093e。’€🙂\xa0\u200b"
"""These are common characters of each class beyond ASCII."""
_CONTEXTS = ("{} and more", "The {}", "a{}b", "1{}2", "{}{}", "{} {}", "é中🙂{}.", "{}\n{}")
_SHORT_TEXT = 20
"""Characters are swapped for stand-ins only in a text that is shorter than this."""


def _wrong(expected: Sequence[Ids], answers: Sequence[Answer]) -> dict[int, tuple[Any, Answer]]:
    """Return {index: (expected, answer)} for each answer that differs, skipping unsupported inputs."""
    if expected == answers:
        return {}
    pairs = enumerate(zip(expected, answers, strict=True))
    return {at: pair for at, pair in pairs if pair[0] != pair[1] and not is_unasked(pair[1])}


def _in_the_runtime(coverage: Coverage, clauses: Sequence[str]) -> list[str]:
    """Return the clauses, with the name of the runtime before the first."""
    spec = coverage.pairing.impl
    where = short_spec(spec) if is_real(spec) else "tokparity's own tokenizer"
    return [f"in {where}, {clauses[0]}", *clauses[1:]] if clauses else []


class Encode(AskingCheck):
    """Compares the ids that the runtime and the reference give a text."""

    name = operation = "encode"
    topic = "text"
    takes_texts = vouches_for_the_file = is_high = True
    words = Words(inputs="texts", items="characters", differ="get other ids", does="encodes")
    passes = (passes.cut_ends, passes.delete_stretches, passes.default_flags, passes.plainer_characters)

    def observe(self, visit: Visit) -> None:
        """Encode the shard's texts on both sides under each set of flags, and add the results to `visit`.

        A shard with `labels` is also counted group by group. Its `origin` says whether the texts are our everyday
        sample (`sample`) or the user's (`own`).
        """
        shard = visit.shard
        for options, expected in visit.expected_ids.items():
            answers = self.ask(visit.client, shard.texts, options)
            whole = Batch(
                check=self.name,
                options=options,
                inputs=shard.texts,
                answers=answers,
                wrong=_wrong(expected, answers),
                origin=shard.origin,
            )
            batch = whole.without(unasked := visit.count(self.name, answers))
            visit.batches.append(
                self._without_default_repeats(batch, visit) if shard.beyond_default and batch.wrong else batch
            )
            if shard.labels:
                grouped = self._labelled_by_text_form(whole, visit) if shard.origin.sample else shard
                visit.impact += impact_of(grouped, expected, whole.wrong, unasked, visit.reference.facts.unknown_id)
                visit.keep(specimens_of(grouped, whole.wrong))
            if shard.labels and shard.origin.own and visit.reference.departs_from_transformers:
                theirs = visit.reference.under("transformers").encode_flat(shard.texts, options)
                visit.checked[TRAINED_OTHERWISE] += len(_wrong(expected, theirs))
        for options in map(visit.reference.nearest, shard.options):
            if options not in visit.expected_ids:
                visit.counts[self.name].stuck += len(shard.texts)

    def _labelled_by_text_form(self, batch: Batch, visit: Visit) -> Shard:
        """Return the shard with its texts also labelled by text form, such as NFD, CRLF or capitals.

        A wrong text that is right once a form is undone is labelled only with that form, and not with its language.
        """
        plainer = [undone(text) for text in batch.inputs]  # each maps names of forms to the text without those forms
        texts = [text for at in batch.wrong for text in plainer[at].values()]
        answers = zip(texts, self.ask(visit.client, texts, batch.options), strict=True) if texts else ()
        expected = dict(zip(texts, visit.reference.encode_flat(texts, batch.options), strict=True))
        right = {text for text, answer in answers if answer == expected[text]}
        labels = []
        for at, (language, forms) in enumerate(zip(visit.shard.labels, plainer, strict=True)):
            if at in batch.wrong:
                guilty_forms = next((names for names, text in forms.items() if text in right), ())
                labels.append(tuple((STORAGE, form) for form in guilty_forms) or language)
            else:
                labels.append((*language, *((STORAGE, form) for form in max(forms, key=len, default=()))))
        return replace(visit.shard, labels=labels)

    def clauses(self, coverage: Coverage, blames: set[str]) -> list[str]:
        """Return phrases for the run's closing sentence, on whether everyday and user texts get the right ids.

        `blames` holds who is at fault ("file", "implementation" and so on) for this check's differences on everyday
        inputs, the user's, or a token that generation needs. It is empty if there are none. In `coverage`, "sample"
        means our everyday texts, and "corpus" the user's.
        """
        wrong = "other ids" if blames <= {"reference"} else "wrong ids"
        damage = sample_damage(coverage.impact)
        own = coverage.groups("corpus", "script")
        clauses = _in_the_runtime(coverage, wrong_in_the_sample(damage, wrong)) if damage else []
        if blames and not any(row.differing for row in coverage.impact if row.by == "script"):
            clauses.append(f"with add_special or parse_special off, ordinary text gets {wrong}")
        clauses += of_own_inputs(own, "text", wrong)
        if not damage:
            clauses.append("everyday text was not tried")
        if otherwise := coverage.checked.get(TRAINED_OTHERWISE):
            clauses.append(
                f"a model fine-tuned with this transformers, though, saw other ids for {otherwise:,} of your texts, "
                "and --reference transformers checks against those"
            )
        return clauses

    def all_right(self, coverage: Coverage, blames: set[str]) -> list[str]:
        """Return a phrase if every language of the everyday sample gets the right ids."""
        damage = sample_damage(coverage.impact)
        if not damage:
            return []
        right = right_in_the_sample(damage)
        return right if damage.kinds or damage.forms else _in_the_runtime(coverage, right)

    def _without_default_repeats(self, batch: Batch, visit: Visit) -> Batch:
        """Return the batch without the texts that fail in the same way under the default flags."""
        default = visit.possible(EncodeOptions())
        facts = visit.reference.facts
        places = list(batch.wrong)
        texts = [batch.inputs[at] for at in places]
        wrong_by_default = self.wrong(visit.reference, texts, default, self.ask(visit.client, texts, default))

        def as_under_default(side: Answer) -> Answer:
            if type(side) is Failure:
                return side.kind, side.signal
            return facts.prefix + side + facts.suffix if default.add_special and not batch.options.add_special else side

        def is_the_same(now: tuple[Any, Answer], before: tuple[Any, Answer]) -> bool:
            if type(before[1]) is Failure:
                return bool(as_under_default(now[1]) == as_under_default(before[1]))
            return tuple(map(as_under_default, now)) == before

        return batch.without(
            {places[at] for at, before in wrong_by_default.items() if is_the_same(batch.wrong[places[at]], before)}
        )

    def ask(self, client: Client, inputs: Sequence[str], options: EncodeOptions) -> Sequence[Answer]:
        """Return the runtime's ids, or a failure, for each text."""
        return client.encode_flat(inputs, options)

    def wrong(
        self, reference: Reference, inputs: Sequence[str], options: EncodeOptions, answers: Sequence[Answer]
    ) -> dict[int, tuple[Any, Answer]]:
        """Return {index: (expected, answer)} for each text whose ids differ from the reference's.

        `answers` are the runtime's, one for each of `inputs`.
        """
        return _wrong(reference.encode_flat(inputs, options), answers)

    def case(self, given: str, options: EncodeOptions) -> Case:
        """Return the case for the text `given` under the flags `options`."""
        return Case(self.operation, given, options)

    def case_of(self, difference: Difference) -> Case | None:
        """Return the text and flags of a difference as a case to replay."""
        return self.case(difference.text or "", difference.options)

    def line(self, case: Case, expected: Ids) -> Difference:
        """Return a difference with the text, its flags and its expected ids, and no result yet."""
        return Difference(check=self.name, text=case.given, expected=expected, **case.options._asdict())

    def shard_of(self, case: Case) -> Shard:
        """Return a shard that holds only the case's text and flags."""
        return Shard("given inputs", progress=0.2, texts=[case.given], options=[case.options])

    def pack(self, batch: Batch) -> Batch:
        """Return the batch with its answers in flat arrays, for pickling. Wrong answers stay in `batch.wrong`."""
        if isinstance(batch.answers, IdLists):
            return batch
        answers = list(batch.answers)
        for place in batch.wrong:
            answers[place] = []
        return replace(batch, answers=IdLists.of(answers))

    def is_fair(self, case: Case, reference: Reference, client: Client) -> bool:
        """Return whether both the reference and the runtime support the case's flags."""
        return client.nearest(reference.nearest(case.options)) == case.options

    def believes(self, view: Reference, facts: Facts, case: Case) -> bool:
        """Return whether `view`, another tokenizer of the model, can be trusted to encode this text."""
        present = [token for token in facts.added.values() if token.content in case.given]
        if not view.knows_added_tokens:
            return bool(case.given) and not present
        # Only `auto` keeps a Unigram model from finding special tokens that are not to be parsed.
        corrected = facts.scores and not case.options.parse_special and any(token.special for token in present)
        return view.name == "auto" or not corrected

    def variations(self, case: Case, reference: Reference) -> Iterator[Case]:
        """Yield similar cases to test a cause on: the text in context, other flags, other characters."""
        yield from (case._replace(given=context.replace("{}", case.given)) for context in _CONTEXTS)
        yield from (case._replace(options=options) for options in ALL_OPTIONS)
        # So that one odd character does not pass for all of its class.
        if len(case.given) < _SHORT_TEXT:
            non_ascii = [char for char in dict.fromkeys(case.given) if not char.isascii()]
            for char in non_ascii[:2]:
                yield from (case._replace(given=case.given.replace(char, other)) for other in _STAND_INS)

    def controls(self, reference: Reference) -> Iterator[Case]:
        """Yield edge cases and texts with added tokens. Every cause is tested on these."""
        added = [token.content for token in reference.facts.added.values()]
        marked = [f"a {token} b{token}" for token in dict.fromkeys(added[:4] + added[-4:])]
        yield from (self.case(text, options) for options in ALL_OPTIONS for text in [*marked, *EDGE_CASES[:20]])
        yield from (self.case(text, reference.nearest(EncodeOptions())) for text in EDGE_CASES)
