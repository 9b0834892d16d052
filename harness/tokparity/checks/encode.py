"""The `encode` check: a text and two flags, to ids."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tokparity.checks.check import AskingCheck, Words
from tokparity.checks.coverage import Coverage
from tokparity.checks.impact import STORAGE, impact_of, of_own_inputs, of_the_sample, specimens_of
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
_SETTINGS = ("{} and more", "The {}", "a{}b", "1{}2", "{}{}", "{} {}", "é中🙂{}.", "{}\n{}")


def _wrong(expected: Sequence[Ids], answers: Sequence[Answer]) -> dict[int, tuple[Any, Answer]]:
    if expected == answers:
        return {}
    pairs = enumerate(zip(expected, answers, strict=True))
    return {at: pair for at, pair in pairs if pair[0] != pair[1] and not is_unasked(pair[1])}


class Encode(AskingCheck):
    name = operation = "encode"
    takes_texts = vouches_for_the_file = is_high = True
    words = Words("texts", "characters", "get other ids", "encodes")
    passes = (passes.cut_ends, passes.delete_stretches, passes.default_flags, passes.plainer_characters)

    def observe(self, visit: Visit) -> None:
        shard = visit.shard
        for options, expected in visit.expected_ids.items():
            answers = self.ask(visit.client, shard.texts, options)
            whole = Batch(self.name, options, shard.texts, answers, _wrong(expected, answers), shard.origin)
            batch = whole.without(unasked := visit.count(self.name, answers))
            visit.batches.append(self._news(batch, visit) if shard.beyond_default and batch.wrong else batch)
            if shard.labels:
                grouped = self._by_storage(whole, visit) if shard.origin.sample else shard
                visit.impact += impact_of(grouped, expected, whole.wrong, unasked, visit.reference.facts.unknown_id)
                visit.keep(specimens_of(grouped, whole.wrong))
            if shard.labels and shard.origin.own and visit.reference.departs_from_transformers:
                theirs = visit.reference.under("transformers").encode_flat(shard.texts, options)
                visit.checked[TRAINED_OTHERWISE] += len(_wrong(expected, theirs))
        for options in map(visit.reference.nearest, shard.options):
            if options not in visit.expected_ids:
                visit.counts[self.name].stuck += len(shard.texts)

    def _by_storage(self, batch: Batch, visit: Visit) -> Shard:
        """Label the shard anew. A wrong text that is right without some way of storing counts only under that way."""
        plainer = [undone(text) for text in batch.inputs]
        texts = [text for at in batch.wrong for text in plainer[at].values()]
        answers = zip(texts, self.ask(visit.client, texts, batch.options), strict=True) if texts else ()
        expected = dict(zip(texts, visit.reference.encode_flat(texts, batch.options), strict=True))
        right = {text for text, answer in answers if answer == expected[text]}
        labels = []
        for at, (language, forms) in enumerate(zip(visit.shard.labels, plainer, strict=True)):
            if at in batch.wrong:
                cure = next((ways for ways, text in forms.items() if text in right), ())
                labels.append(tuple((STORAGE, way) for way in cure) or language)
            else:
                labels.append((*language, *((STORAGE, way) for way in max(forms, key=len, default=()))))
        return replace(visit.shard, labels=labels)

    def clauses(self, coverage: Coverage, blames: set[str]) -> list[str]:
        wrong, spec = "other ids" if blames <= {"reference"} else "wrong ids", coverage.pairing.impl
        where = short_spec(spec) if is_real(spec) else "tokparity's own tokenizer"
        sample = coverage.groups("sample", "language")
        clauses = [f"in {where}, {of_the_sample(coverage.impact, wrong)}" if sample else "everyday text was not tried"]
        clauses += of_own_inputs(coverage.groups("corpus", "script"), "text", wrong)
        if blames and not any(row.differing for row in coverage.impact if row.by == "script"):
            clauses.append(f"but with add_special or parse_special off, such text gets {wrong}")
        if otherwise := coverage.checked.get(TRAINED_OTHERWISE):
            clauses.append(
                f"a model fine-tuned with this transformers, though, saw other ids for {otherwise:,} of your texts, "
                "and --reference transformers checks against those"
            )
        return clauses

    def _news(self, batch: Batch, visit: Visit) -> Batch:
        """Leave out the texts that are wrong in the same way under the default flags."""
        default, facts = visit.possible(EncodeOptions()), visit.reference.facts
        places = list(batch.wrong)
        texts = [batch.inputs[at] for at in places]
        shown = self.wrong(visit.reference, texts, default, self.ask(visit.client, texts, default))

        def as_under_default(side: Answer) -> Answer:
            if type(side) is Failure:
                return side.kind, side.signal
            return facts.prefix + side + facts.suffix if default.add_special and not batch.options.add_special else side

        def is_the_same(now: tuple[Any, Answer], before: tuple[Any, Answer]) -> bool:
            if type(before[1]) is Failure:
                return bool(as_under_default(now[1]) == as_under_default(before[1]))
            return tuple(map(as_under_default, now)) == before

        return batch.without(
            {places[at] for at, before in shown.items() if is_the_same(batch.wrong[places[at]], before)}
        )

    def ask(self, client: Client, inputs: Sequence[str], options: EncodeOptions) -> Sequence[Answer]:
        return client.encode_flat(inputs, options)

    def wrong(
        self, reference: Reference, inputs: Sequence[str], options: EncodeOptions, answers: Sequence[Answer]
    ) -> dict[int, tuple[Any, Answer]]:
        return _wrong(reference.encode_flat(inputs, options), answers)

    def case(self, given: str, options: EncodeOptions) -> Case:
        return Case(self.operation, given, options)

    def case_of(self, difference: Difference) -> Case | None:
        return self.case(difference.text or "", difference.options)

    def line(self, case: Case, expected: Ids) -> Difference:
        return Difference(check=self.name, text=case.given, expected=expected, **case.options._asdict())

    def shard_of(self, case: Case) -> Shard:
        return Shard("given inputs", 0.2, texts=[case.given], options=[case.options])

    def pack(self, batch: Batch) -> Batch:
        if isinstance(batch.answers, IdLists):
            return batch
        answers = list(batch.answers)
        for place in batch.wrong:
            answers[place] = []
        return replace(batch, answers=IdLists.of(answers))

    def is_fair(self, case: Case, reference: Reference, client: Client) -> bool:
        return client.nearest(reference.nearest(case.options)) == case.options

    def believes(self, view: Reference, facts: Facts, case: Case) -> bool:
        present = [token for token in facts.added.values() if token.content in case.given]
        if not view.knows_added_tokens:
            return bool(case.given) and not present
        # Only `auto` keeps a Unigram model from finding special tokens that are not to be parsed.
        corrected = facts.scores and not case.options.parse_special and any(token.special for token in present)
        return view.name == "auto" or not corrected

    def variations(self, case: Case, reference: Reference) -> Iterator[Case]:
        yield from (case._replace(given=setting.replace("{}", case.given)) for setting in _SETTINGS)
        yield from (case._replace(options=options) for options in ALL_OPTIONS)
        # So that one odd character does not pass for all of its class.
        for char in (
            [char for char in dict.fromkeys(case.given) if not char.isascii()][:2] if len(case.given) < 20 else ()
        ):
            yield from (case._replace(given=case.given.replace(char, other)) for other in _STAND_INS)

    def controls(self, reference: Reference) -> Iterator[Case]:
        added = [token.content for token in reference.facts.added.values()]
        marked = [f"a {token} b{token}" for token in dict.fromkeys(added[:4] + added[-4:])]
        yield from (self.case(text, options) for options in ALL_OPTIONS for text in [*marked, *EDGE_CASES[:20]])
        yield from (self.case(text, reference.nearest(EncodeOptions())) for text in EDGE_CASES)
