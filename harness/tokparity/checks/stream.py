"""The `stream` check: generated ids, piece by piece, to the text that a user sees."""

from collections.abc import Iterator, Sequence
from typing import Any

from tokparity.checks.check import Words
from tokparity.checks.decode import Decode, single_ids
from tokparity.checks.ids import EveryId
from tokparity.checks.visit import Batch, Visit
from tokparity.core import passes
from tokparity.core.answers import EncodeOptions, Failure, Ids
from tokparity.core.cases import SHARD_ITEMS, Answer, Case, Origin, Shard, is_unasked
from tokparity.core.differences import Difference
from tokparity.core.id_lists import IdLists
from tokparity.reference import Reference
from tokparity.reference.streams import streamed, visible
from tokparity.runtimes.client import Client
from tokparity.vocab import Vocab

# `parse_special` stands for whether special tokens are shown.
_SHOWN, _HIDDEN = EncodeOptions(), EncodeOptions(parse_special=False)


def _is_as_decoded(stream: Answer, decoded: Answer) -> bool:
    """Return whether the streamed answer equals the decoded one but for a leading space, or both fail alike."""
    if Failure in (type(stream), type(decoded)):
        return type(stream) is type(decoded) and stream.kind == decoded.kind
    return decoded in (stream, stream.removeprefix(" " if type(stream) is str else b" "))


class Stream(Decode):
    """Compares the text that the runtime streams token by token with the reference's."""

    name = operation = "stream"
    topic = "decoding"
    counted = "streams"
    takes_texts = False
    is_optional = True
    harm = "streamed text differs"
    in_llama_cpp = "`llama_token_to_piece`"
    words = Words(inputs="lists of ids", items="ids", differ="are streamed as other text", does="streams")
    passes = (*Decode.passes, passes.default_flags)

    def why_inapplicable(self, reference: Reference, vocab: Vocab) -> str | None:
        """Return why the check does not apply to this model, or None if it does."""
        return None if reference.facts.generates else "the model is an encoder, which generates no text"

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        """Yield the inputs of the `ids` and `decode` checks, with special tokens shown or hidden.

        `fixed`: the same inputs for every seed. A shard with `origin.sample` is everyday text, and is streamed only
        with special tokens hidden.
        """
        every = single_ids(reference, suite)
        origin = Origin(fixed=True)
        for start in range(0, len(every), SHARD_ITEMS):
            yield self._shard(EveryId.name, IdLists.each_alone(every[start : start + SHARD_ITEMS]), [_HIDDEN], origin)
        yield self._shard(EveryId.name, [[token_id] for token_id in reference.facts.added], [_SHOWN], origin)
        for shard in super().shards(reference, suite, seed):
            options = [_HIDDEN] if shard.origin.sample else [_SHOWN, _HIDDEN]
            yield self._shard(Decode.name, shard.sequences, options, shard.origin)

    def _shard(self, decoder: str, inputs: Sequence[Ids], options: Sequence[EncodeOptions], origin: Origin) -> Shard:
        """Make a shard that is named after the check which decodes the same inputs."""
        return Shard(decoder, progress=0.2, only=self.name, inputs=inputs, options=options, origin=origin)

    def observe(self, visit: Visit) -> None:
        """Stream the shard's id lists, and record the differences that decoding does not already report."""
        shard = visit.shard
        for options in shard.options if shard.inputs else ():
            batch = self.compare(visit, IdLists.of(shard.inputs), options)
            unasked = visit.count(self.name, batch.answers)
            visit.batches.append(batch.without(unasked | self._found_by_decoding(batch, visit)))

    def _found_by_decoding(self, batch: Batch, visit: Visit) -> set[int]:
        """Return the indexes of wrong streams that only repeat the runtime's wrong decoded text."""
        # The shard is named after the check that decodes its inputs, and `visit.counts` has the checks that run.
        if not batch.wrong or visit.shard.name not in visit.counts:
            return set()
        places = list(batch.wrong)
        inputs = [batch.inputs[at] for at in batch.wrong]
        decoded = visit.client.decode(inputs)
        wrong = Decode().wrong(visit.reference, inputs, _SHOWN, decoded)
        if (shown := visible(visit.reference, inputs, batch.options.parse_special)) != inputs:
            decoded = visit.client.decode(shown)
        return {places[at] for at in wrong if _is_as_decoded(batch.answers[places[at]], decoded[at])}

    def ask(self, client: Client, inputs: Sequence[Ids], options: EncodeOptions) -> list[Answer]:
        """Return the runtime's streamed text for each list of ids. `parse_special` shows special tokens."""
        return client.stream(inputs, options.parse_special)

    def wrong(
        self, reference: Reference, inputs: Sequence[Ids], options: EncodeOptions, answers: Sequence[Answer]
    ) -> dict[int, tuple[Any, Answer]]:
        """Return {index: (expected, answer)} for each wrong stream. Cleaning up spaces is optional.

        `answers` are the runtime's, one for each of `inputs`.
        """
        shown = visible(reference, inputs, options.parse_special)
        expected = streamed(reference, shown, cleaned=False)
        places = (
            [] if expected.texts == answers else [at for at, one in enumerate(answers) if not expected.accepts(at, one)]
        )
        if reference.outline.cleans_spaces and places:
            cleaned = streamed(reference, [shown[at] for at in places], cleaned=True)
            places = [at for index, at in enumerate(places) if not cleaned.accepts(index, answers[at])]
        return {at: (expected.texts[at], answers[at]) for at in places if not is_unasked(answers[at])}

    def case(self, given: Ids, options: EncodeOptions = _SHOWN) -> Case:
        """Return the case for the ids `given`. `options.parse_special` says whether special tokens are shown."""
        return Case(self.operation, tuple(given), options)

    def case_of(self, difference: Difference) -> Case | None:
        """Return the ids of a difference, with special tokens shown or hidden, as a case to replay."""
        return self.case(difference.ids or [], _SHOWN if difference.show_special else _HIDDEN)

    def line(self, case: Case, expected: str) -> Difference:
        """Return a difference with the ids and their expected text, and no result yet."""
        return Difference(
            check=self.name, ids=list(case.given), show_special=case.options.parse_special, expected=expected
        )

    def shard_of(self, case: Case) -> Shard:
        """Return a shard that holds only the case's ids and flags."""
        return self._shard("given inputs", [list(case.given)], [case.options], Origin())

    def is_fair(self, case: Case, reference: Reference, client: Client) -> bool:
        """Return whether every id is in the vocabulary, and `add_special`, which streams ignore, is left on."""
        return case.options.add_special and super().is_fair(case, reference, client)

    def controls(self, reference: Reference) -> Iterator[Case]:
        """Yield the decode check's controls and the last added tokens, with special tokens shown and hidden."""
        added = [self.case([token_id]) for token_id in list(reference.facts.added)[-40:]]
        for case in (*super().controls(reference), *added):
            yield from (case, case._replace(options=_HIDDEN))
