"""What a user can do today about a cause that no repair of the file ends. Each is tried on the cause's own inputs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from tokparity.audit.loaded_model import LoadedModel
from tokparity.checks.coverage import Pairing
from tokparity.checks.length import cut_ids, whole_ids
from tokparity.checks.pair import expected_for
from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import Mark, ask, case_of, judge
from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.cases import Case
from tokparity.core.chats import Chat
from tokparity.core.differences import Difference, Remedy
from tokparity.core.errors import TokparityError
from tokparity.core.notation import show
from tokparity.core.pairs import Pair
from tokparity.diagnose.cause import Cause
from tokparity.diagnose.sentences import with_our
from tokparity.diagnose.twin.deviation import Deviation
from tokparity.diagnose.twin.twins import Twins
from tokparity.inputs.everyday import everyday_texts, wider_texts
from tokparity.reference.chats import chat_ids
from tokparity.repair import snippets
from tokparity.repair.preparations import preparations_for
from tokparity.runtimes.client import Client
from tokparity.runtimes.interface import BATCH
from tokparity.runtimes.llama_builds import age_of, installed_specs
from tokparity.runtimes.spec import is_llama_cpp, is_real, reads_model, takes_files
from tokparity.vocab import Vocab
from tokparity.vocab.graft import fitted, graft

_MAX_TRIED = 200
_MAX_SENT = 4000
"""A prompt of more ids than this is not sent, since a running server would take minutes on it."""
_BARE = EncodeOptions(add_special=False)


def wants_a_remedy(cause: Cause, pairing: Pairing) -> bool:
    """Tell whether to try remedies. Of the causes that lie in the reference, only SentencePiece's may get any."""
    if not (is_real(pairing.impl) and cause.is_high):
        return False
    if cause.blame != "reference":
        return True
    has_other_advice = reads_model(pairing.impl) or pairing.reference == "transformers"
    return cause.signature.view == "sentencepiece" and not has_other_advice


def inputs_of(cause: Cause) -> list[Difference]:
    """List a cause's differences on the user's inputs, or else on everyday ones, under the default flags if any are."""
    rows = cause.reach.rows.items()
    ranks = {key: (not key.origin.own, key.origin.again) for key, row in rows if row.weighed}
    best = [one for key, row in rows if key in ranks and ranks[key] == min(ranks.values()) for one in row.weighed]
    return sorted(best, key=lambda one: one.text is None)[:_MAX_TRIED]


@dataclass(frozen=True)
class Remedies:
    loaded: LoadedModel
    vocab: Vocab
    runtimes: Runtimes
    pairing: Pairing
    own: Sequence[Case]
    """These are some of the user's texts that get the right ids."""

    def for_cause(self, cause: Cause) -> list[Remedy]:
        """List what cures any of the cause's inputs and spoils none, by how many it cures and then by its ease."""
        if not (inputs := inputs_of(cause)):
            return []
        inputs = [one for one in inputs if one.check == inputs[0].check]
        cases = list(filter(None, map(case_of, inputs)))
        found = [
            *self._prepared(cause, cases),
            *self._shortened(inputs),
            *self._flags(inputs),
            *self._keys(cause, cases),
        ]
        found += [*self._other_builds(inputs, cases), *self._ids_sent(inputs, cases)]
        return sorted((one for one in found if one.cured), key=lambda one: -one.cured / one.tried)

    def _are_right(self, cases: Sequence[Case], answers: Sequence[object]) -> int:
        return judge(self.loaded.reference, cases, answers).count(Mark.RIGHT)

    @cached_property
    def _controls(self) -> list[Case]:
        """List the everyday texts and those of the user's that are right now, which a remedy must leave so."""
        if "encode" not in self.runtimes.under_test.greeting.answers:
            return []
        options = self.runtimes.under_test.nearest(self.loaded.reference.nearest(EncodeOptions()))
        cases = [Case("encode", text, options) for text, _ in (*everyday_texts(()), *wider_texts())]
        marks = judge(self.loaded.reference, cases, self.runtimes.ask(cases))
        return [*(case for case, mark in zip(cases, marks, strict=True) if mark is Mark.RIGHT), *self.own]

    def _prepared(self, cause: Cause, cases: Sequence[Case]) -> list[Remedy]:
        """Give the best of the preparations that the cause's deviation suggests."""
        ours, found = self.loaded.vocab_if_convertible(), []
        deviations = [tag for tag in cause.reach.tags if isinstance(tag, Deviation)]
        if not (ours and deviations and cases and cases[0].operation == "encode"):
            return []

        def right_after(prepare: Callable[[str], str], some: Sequence[Case]) -> int:
            return self._are_right(some, self.runtimes.ask([case._replace(given=prepare(case.given)) for case in some]))

        for one in preparations_for(deviations[0], Twins(ours, self.vocab)):
            if (cured := right_after(one.apply, cases)) and right_after(one.apply, self._controls) == len(
                self._controls
            ):
                code = "import unicodedata\n" * ("unicodedata" in one.expression) + f"text = {one.expression}"
                action = f"{one.action} before you send it"
                found.append(Remedy(kind="prepare", action=action, code=code, tried=len(cases), cured=cured))
        return sorted(found, key=lambda one: -one.cured)[:1]

    def _view_giving(self, are_right: Callable[[str], bool]) -> str | None:
        """Name the library's view that a snippet can load, and that gives the right ids without our corrections."""
        for view in ("transformers", "tokenizers") if not self.pairing.assumed else ():
            with suppress(TokparityError):
                if are_right(view):
                    return view
        return None

    def _shortened(self, inputs: Sequence[Difference]) -> Iterator[Remedy]:
        """Try to give the runtime what the model's own library makes of a text: its prompt first, and no more."""
        reference, usage = self.loaded.reference, self.pairing.usage
        backend, texts = (
            reference.view.backend if inputs[0].check == "length" else None,
            [one.text for one in inputs if one.text],
        )
        if not (backend and texts and usage.limit):
            return
        room, wanted = usage.limit - len(reference.facts.prefix + reference.facts.suffix), self._given_ids(texts)
        whole = [usage.prompt + text.removeprefix(usage.prompt) for text in texts]
        spans = [backend.encode(text, add_special_tokens=False).offsets for text in whole]
        cut = [text[: its[room][0]] if len(its) > room else text for text, its in zip(whole, spans, strict=True)]
        client = self.runtimes.under_test
        rows = zip(wanted, client.encode(cut, client.nearest(EncodeOptions())), client.length(cut), strict=True)
        start = f"Put {show(usage.prompt)} before the text, and cut it" if usage.prompt else "Cut the text"
        action = f"{start} at {usage.limit} tokens before you send it"
        code = f"text = {usage.prompt!a} + text\n" * bool(usage.prompt) + snippets.cutting(
            self.pairing, "transformers", room
        )
        cured = sum(ids == given and count == len(ids) for ids, given, count in rows)
        yield Remedy(kind="prepare", action=action, code=code, tried=len(texts), cured=cured)

    def _given_ids(self, texts: Sequence[str], view: str | None = None) -> list[Ids]:
        reference = self.loaded.reference.under(view or self.loaded.reference.name)
        return [cut_ids(reference.facts, one.ids) for one in whole_ids(reference, self.vocab, texts)]

    def _flags(self, inputs: Sequence[Difference]) -> Iterator[Remedy]:
        """Try a server with room for the model's whole limit, where it refuses inputs."""
        limit, spec = self.pairing.usage.limit, self.runtimes.spec
        refused = [one for one in inputs if one.check == "length" and one.is_unanswered]
        if refused and is_llama_cpp(spec) and takes_files(spec):
            with self.runtimes.with_env({BATCH: str(limit)}) as roomy:
                counts = roomy.length([one.text or Pair(*one.texts or ()) for one in refused])
            action = f"Start llama-server with -c {limit} -b {limit} -ub {limit} -np 1"
            yield Remedy(kind="flag", action=action, tried=len(refused), cured=sum(type(n) is int for n in counts))

    def _cured_in(self, client: Client, cases: Sequence[Case]) -> int:
        """Count the cases that another reader gets right, or give 0 if it spoils a text that is right now."""
        cured = self._are_right(cases, ask(client, cases))
        return (
            cured
            if cured and self._are_right(self._controls, ask(client, self._controls)) == len(self._controls)
            else 0
        )

    def _keys(self, cause: Cause, cases: Sequence[Case]) -> Iterator[Remedy]:
        """Try our values for the keys with which the runtime got the cause's example right."""
        if not (cause.workaround and (ours := self.loaded.vocab_if_convertible())):
            return
        if client := self.runtimes.other(None, graft(self.vocab, fitted(ours, self.vocab), cause.workaround)):
            values = " and ".join(with_our(key, ours) for key in cause.workaround)
            action = f"Use a copy {values}, which `tokparity fix` writes with --key {' --key '.join(cause.workaround)}"
            yield Remedy(kind="key", action=action, tried=len(cases), cured=self._cured_in(client, cases))

    @cached_property
    def _newer_build(self) -> tuple[str, Client] | None:
        """Start the newest libllama in the cache on the file, if it is newer than the one under test."""
        if is_llama_cpp(self.runtimes.spec):
            now = age_of(self.runtimes.under_test.greeting.version)
            for spec in [spec for spec, age in installed_specs().items() if age > now > (0,)][-1:]:
                with suppress(TokparityError):
                    return (spec, client) if (client := self.runtimes.other(spec, self.vocab)) else None
        return None

    def _other_builds(self, inputs: Sequence[Difference], cases: Sequence[Case]) -> Iterator[Remedy]:
        if (
            not (newer := self._newer_build)
            or (cases[0].operation if cases else inputs[0].check) not in newer[1].greeting.answers
        ):
            return
        spec, client = newer
        if pairs := [Pair(*one.texts) for one in inputs if one.texts and one.check == "pair"]:
            wanted = expected_for(self.loaded.reference, self.vocab, pairs)
            cured = sum(right == answer for right, answer in zip(wanted, client.pair(pairs), strict=True))
        else:
            cured = self._cured_in(client, cases)
        yield Remedy(kind="build", action=f"Use {spec}", tried=len(cases or pairs), cured=cured)

    def _ids_sent(self, inputs: Sequence[Difference], cases: Sequence[Case]) -> Iterator[Remedy]:
        """Try whether a server takes the ids that a snippet would send, and gives the model just as many."""
        client, reference = self.runtimes.under_test, self.loaded.reference
        texts, chats = (
            [one.text for one in inputs if one.text],
            [case.given for case in cases if case.operation == "chat"],
        )
        if (
            self.pairing.ranks
            or not (texts or chats)
            or not is_llama_cpp(self.runtimes.spec)
            or "length" not in client.greeting.answers
        ):
            return

        def ids_in(view: str) -> Sequence[object]:
            return chat_ids(reference.under(view), chats) if chats else self._given_ids(texts, view)

        wanted = ids_in(reference.name)
        if view := self._view_giving(lambda view: ids_in(view) == wanted):
            sent = [ids for ids in wanted if isinstance(ids, list) and 0 < len(ids) <= _MAX_SENT]
            with suppress(TokparityError):
                counts = self.runtimes.serving("length").length(sent, as_prompts=self.pairing.decodes)
                yield Remedy(
                    kind="ids",
                    action=f"Send ids from Hugging Face's tokenizer instead of {'messages' if chats else 'text'}",
                    code=snippets.sending_ids(
                        self.pairing, view, bool(chats), any(Chat.of(one).template_variables for one in chats)
                    ),
                    tried=len(sent),
                    cured=sum(count == len(ids) for ids, count in zip(sent, counts, strict=True)),
                )
