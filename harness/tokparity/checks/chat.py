"""The `chat` check: a conversation, to the ids that the model is given."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tokparity.checks.chat_data import oddities, why_rejected
from tokparity.checks.check import AskingCheck, Words
from tokparity.checks.coverage import Coverage, State
from tokparity.checks.impact import labelled_as, of_own_inputs
from tokparity.checks.visit import Batch, Stored, Visit
from tokparity.core import chat_passes, passes
from tokparity.core.answers import EncodeOptions, Failure, portable
from tokparity.core.cases import Answer, Case, Origin, Shard, is_death, is_unasked
from tokparity.core.chats import Chat, Parts, says
from tokparity.core.differences import Difference, Effect
from tokparity.core.notation import counted, show
from tokparity.core.places import first_places, of_yours
from tokparity.inputs.chats import everyday_chats, odd_chats, plain_chats, role_chats
from tokparity.inputs.stored.conversations import Conversation
from tokparity.inputs.stored.fields import Item
from tokparity.inputs.stored.records import Remarks
from tokparity.reference import Facts, Reference
from tokparity.reference.chats import chat_ids, prompt_for, prompt_of
from tokparity.runtimes.client import Client
from tokparity.tokenizer.builtin.stages import adds_bos
from tokparity.vocab import Vocab, keys

CONVERSATIONS = "conversations"
"""A report counts the user's conversations under this name, also those that could not be compared."""
_CHATS_PER_SHARD = 100
_MAX_KEYS_VARIED = 6
_GROUPED_BY = "conversation"
_UNSENDABLE_SHARD = "conversations that cannot be sent"
_STARTUP_SHARD = "starting on the template"
_NOT_PLAIN = "with images, sound or numbers of over 64 bits could not be given to the chat check"
_ONLY_OPENS = "this server can only open a turn, so the prompt before the last answer was compared"
_ALL_REJECTED = "the model's template rejects every conversation that was tried, as with {}; --corpus takes your own"


class Chats(AskingCheck):
    """Compares the prompt ids of conversations. An input is a conversation as `Parts`, its hashable form."""

    name = operation = "chat"
    topic = "chats"
    counted = "chats"
    takes_records = is_optional = is_high = True
    everyday = "everyday chat"
    words = Words(inputs="conversations", items="turns", differ="get other ids", does="renders")
    crash_passes = (passes.down_the_ladder, chat_passes.contents_down_the_ladder)
    passes = (passes.cut_ends, chat_passes.delete_rounds, passes.delete_stretches, chat_passes.smaller_parts)

    def why_inapplicable(self, reference: Reference, vocab: Vocab) -> str | None:
        """Return why the check does not apply to this model, or None if it does."""
        if not reference.facts.chat_templates:
            return "the model has no chat template"
        return None if reference.knows_added_tokens else f"the view {reference.name} knows no added tokens"

    def warnings(self, facts: Facts, vocab: Vocab) -> list[str]:
        """Return a warning if the chat template writes a BOS and `add_special` would add a second one."""
        bos = vocab.special_id("bos") if adds_bos(vocab) else None
        piece = vocab.tokens[bos] if bos is not None and bos < len(vocab.tokens) else ""
        if not piece or not any(chat.startswith(piece) for chat in facts.chats):
            return []
        return [
            f"the chat template starts with {show(piece)}, and add_special adds it again, so the model gets two BOS "
            "from a caller that renders the template itself and then tokenizes with add_special on, as llama-server's "
            "/completion does with a text. Such a caller must turn add_special off, or take the first one out. "
            "One that hands over messages, as to /v1/chat/completions, gets what the chat check compares"
        ]

    def shards(self, reference: Reference, suite: str, seed: int) -> Iterator[Shard]:
        """Yield the suite's conversations, then one that tests whether the runtime starts with the template.

        `fixed`: the same inputs for every seed. `sample`: they count as everyday use.
        """
        if suite != "none":
            templates = reference.facts.chat_templates
            added = [t.content for t in reference.facts.added.values()]
            usual = list(everyday_chats(templates))
            asked = (chat for chat in usual if chat.add_generation_prompt)
            yield from self._shards(asked, Origin(fixed=True, sample=True))
            # A server in use is asked to go on, so a finished conversation matters only if it is the user's own.
            finished = [chat for chat in usual if not chat.add_generation_prompt]
            yield from self._shards([*odd_chats(templates, added), *finished], Origin(fixed=True))
            roles = reference.remembered(
                ("roles",), lambda: [chat.parts for chat in role_chats(templates, partial(prompt_for, reference))]
            )
            yield from self._shards(map(Chat.of, roles), Origin(fixed=True, sample=True), "further roles")
        yield from self._shards([Chat([says("user", "a")])], Origin(fixed=True, sample=True), _STARTUP_SHARD)

    def own_shards(self, items: Sequence[Item], remarks: Remarks) -> Iterator[Shard]:
        """Yield the user's conversations. Those that no runtime can be sent go in a last shard, to be counted.

        `items` are the records of the user's files, each with the labels of the groups that it is counted in. `remarks`
        counts what had to be left out. `own` marks the inputs as the user's.
        """
        conversations = [(one, labels) for one, labels in items if isinstance(one, Conversation)]
        plain = [(one, labelled_as(_GROUPED_BY, labels)) for one, labels in conversations if one.is_plain()]
        for at, shard in enumerate(self._shards([one.chat for one, _ in plain], Origin(own=True))):
            some, groups = zip(*plain[at * _CHATS_PER_SHARD : (at + 1) * _CHATS_PER_SHARD], strict=True)
            yield replace(shard, labels=groups, places=[one.place for one in some])
        if unsendable := [one.place for one, _ in conversations if not one.is_plain()]:
            for _ in unsendable:
                remarks.count("conversation", _NOT_PLAIN)
            yield Shard(_UNSENDABLE_SHARD, progress=0.2, only=self.name, places=unsendable, origin=Origin(own=True))

    def _shards(self, chats: Iterable[Chat], origin: Origin, name: str = "conversations") -> Iterator[Shard]:
        """Yield the chats in shards for this check alone. `origin` says if they are everyday or the user's."""
        parts = [chat.parts for chat in chats]
        for start in range(0, len(parts), _CHATS_PER_SHARD):
            inputs = parts[start : start + _CHATS_PER_SHARD]
            yield Shard(name, progress=0.2, only=self.name, inputs=inputs, origin=origin)

    def _observe_startup(self, visit: Visit) -> None:
        """Record a difference if the runtime fails to start, on a conversation that the reference rejects too.

        Comparing answers would miss that, since both sides fail.
        """
        (parts,) = visit.shard.inputs
        key = keys.CHAT_TEMPLATE
        (expected,) = chat_ids(visit.reference, [parts])
        if type(expected) is Failure and type(answer := visit.client.chat([parts])[0]) is Failure and answer.unstarted:
            visit.count(self.name, [answer])
            is_models_template = visit.vocab.get(key) == visit.reference.facts.chat_templates.get("default")
            # No key is at fault if the file has the model's own template. `features` name the cause in a baseline.
            line = self.difference(self.case(parts), expected, answer)
            visit.stored.append(
                Stored(
                    line,
                    key=None if is_models_template else key,
                    origin=visit.shard.origin,
                    features={"starts": "never"},
                )
            )

    def sentence(self, example: Effect, facts: Facts) -> str:
        """Return the message for a runtime that fails to start with the model's chat template."""
        return "the runtime does not start with the model's own chat template, so it serves no conversation"

    def deviation(self, example: Difference) -> dict[str, Any] | None:
        """Return the stored form of the cause "the runtime never starts with this template"."""
        return {"kind": self.name, "starts": "never"}

    def observe(self, visit: Visit) -> None:
        """Compare the shard's conversations on both sides, and add the counts and differences to `visit`."""
        if visit.shard.name == _STARTUP_SHARD:
            self._observe_startup(visit)
            return
        visit.checked[CONVERSATIONS] += len(visit.shard.places)
        if visit.shard.name == _UNSENDABLE_SHARD:
            self._not_compared(
                visit, visit.shard.places, "a runtime is given no images, sound or numbers of over 64 bits"
            )
            return
        batch = replace(self._compared(visit), places=visit.shard.places)
        inputs, answers, origin = batch.inputs, batch.answers, batch.origin
        unasked = visit.count(self.name, answers)
        if batch.places:
            self._observe_own(visit, batch, unasked)
        # A conversation that both sides reject has no ids to compare.
        idle = {at for at, answer in enumerate(answers) if type(answer) is Failure and at not in batch.wrong}
        visit.counts[self.name].asked -= len(idle - unasked)
        for expected in chat_ids(visit.reference, [inputs[at] for at in sorted(idle - unasked)[:1]]):
            message = show(portable(expected)["error"])
            visit.counts[self.name].idle[_ALL_REJECTED.format(message)] += 1
            places = [batch.places[at] for at in sorted(idle - unasked) if batch.places]
            self._not_compared(visit, places, f"the model's template and the runtime both reject it, as with {message}")
        # What a runtime makes up for a template that the file lacks is no fault of its own.
        lacking = {
            at: key for at in batch.wrong if (key := _lacking_key(inputs[at], visit)) and not is_death(answers[at])
        }
        for at, key in lacking.items():
            right_ids, result = batch.wrong[at]
            line = self.difference(self.case(inputs[at]), right_ids, result)
            visit.stored.append(Stored(line, key=key, origin=origin))
        # Where the model's template rejects a conversation, there are no right ids that users would miss.
        rejected = {at for at, (expected, _) in batch.wrong.items() if type(expected) is Failure} - lacking.keys()
        visit.batches.append(batch.without(unasked | lacking.keys() | rejected))
        if rejected:
            rest = batch.without(set(range(len(inputs))) - rejected)
            # They count as neither everyday inputs (`sample`) nor the user's (`own`), so they weigh less.
            visit.batches.append(replace(rest, origin=origin._replace(sample=False, own=False)))

    def _compared(self, visit: Visit) -> Batch:
        """Return the shard's batch of answers.

        If the runtime cannot take a user's finished conversation, it is compared without its last answer instead.
        """
        inputs = list(visit.shard.inputs)
        batch = self.compare(visit, inputs)
        for at, place in enumerate(visit.shard.places):
            if (
                is_unasked(batch.answers[at])
                and (request := Chat.of(inputs[at]).before_the_answer().parts) != inputs[at]
            ):
                inputs = [*inputs[:at], request, *inputs[at + 1 :]]
                visit.remark(_ONLY_OPENS, place)
        return batch if inputs == list(visit.shard.inputs) else self.compare(visit, inputs)

    def _not_compared(self, visit: Visit, places: Sequence[str], why: str) -> None:
        """Count conversations of the user's as work that was not done. The first of each shard is named.

        `places` say where each is stored, and `why` is the reason for the report.
        """
        if places:
            visit.counts[self.name].unasked[f"{places[0]}: {why}"] += len(places)
            visit.counts[self.name].own_unasked += len(places)

    def _observe_own(self, visit: Visit, batch: Batch, unasked: set[int]) -> None:
        """Count the user's conversations in their groups, and remark on those that are odd in themselves.

        `unasked` holds the indexes of those that the runtime cannot be given. `batch.wrong` maps an index to (expected,
        answer).
        """
        for at, (parts, place, answer) in enumerate(zip(batch.inputs, batch.places, batch.answers, strict=True)):
            ids = batch.wrong[at][0] if at in batch.wrong else answer
            ids = chat_ids(visit.reference, [parts])[0] if isinstance(ids, Failure) else ids
            for odd in oddities(Chat.of(parts), partial(prompt_of, visit.reference, parts)):
                visit.remark(odd, place)
            if isinstance(ids, Failure):
                visit.remark(why_rejected(Chat.of(parts), ids, partial(prompt_for, visit.reference)), place)
            elif at not in unasked:
                visit.measure(visit.shard.labels[at], ids, answer, at in batch.wrong, place)

    def about_the_data(self, example: Difference, reference: Reference) -> str:
        """Return a sentence on the example's first malformed tool call arguments, or ""."""
        parts = Chat(example.messages or [], **example.settings or {}).parts
        odd = oddities(Chat.of(parts), partial(prompt_of, reference, parts))
        return f"In the example it is your data that is odd: {odd[0]}." if odd else ""

    def clauses(self, coverage: Coverage, blames: set[str]) -> list[str]:
        """Return phrases for the run's closing sentence, on whether the user's chats and ours get the right ids.

        `blames` holds who is at fault ("file", "implementation" and so on) for this check's differences on everyday
        inputs, the user's, or a token that generation needs. It is empty if there are none. In `coverage`, "corpus"
        means the user's inputs.
        """
        if self.name in coverage.ran and (covered := coverage.checks[self.name]).is_by_counts:
            chats = counted(covered.asked, "chat")
            if covered.differences:
                return [f"{covered.differences:,} of {chats} get another count of tokens"]
            return [f"{chats} get equal counts of tokens, which does not prove equal ids"]
        groups = coverage.groups("corpus", _GROUPED_BY)
        total = coverage.checked.get(CONVERSATIONS, 0)
        compared = sum(row.texts for row in groups)
        differing = sum(row.differing for row in groups)
        rest = []
        if compared < total:
            rest.append(f"{total - compared:,} of yours could not be compared")
        if differing:
            some = of_yours(differing, total, first_places(place for row in groups for place in row.places or ()))
            return [f"{some} {'gets' if differing == 1 else 'get'} wrong ids", *rest]
        own = of_own_inputs(groups, "conversation", "wrong ids")
        if compared < total:
            own = [f"{compared:,} of your {total:,} conversations {'gets' if compared == 1 else 'get'} the right ids"]
            own = [*own, *rest] if compared else ["none of your conversations could be compared"]
        if blames:
            return [*own, "other chats get wrong ids" if own else "chats get wrong ids"]
        return own

    def all_right(self, coverage: Coverage, blames: set[str]) -> list[str]:
        """Return a phrase if our chats get the right ids, unless `clauses` has more to say of chats."""
        if self.name not in coverage.ran or self.clauses(coverage, blames):
            return []
        return [f"{'ordinary ' if coverage.checks[self.name].differences else ''}chats get the right ids"]

    def advice(self, key: str, coverage: Coverage) -> str:
        """Return a sentence that the wrong template in `key` changed no ids, or "" if that was not shown.

        It is called for a finding that has no difference in this check.
        """
        covered = coverage.checks[self.name]
        if covered.state is State.DONE and keys.is_template(key):
            return f"It changes the ids of none of the {counted(covered.asked, 'conversation')} tried."
        return ""

    def ask(self, client: Client, inputs: Sequence[Parts], options: EncodeOptions) -> list[Answer]:
        """Return the runtime's prompt ids, or a failure, for each conversation."""
        return client.chat(inputs)

    def wrong(
        self, reference: Reference, inputs: Sequence[Parts], options: EncodeOptions, answers: Sequence[Answer]
    ) -> dict[int, tuple[Any, Answer]]:
        """Return {index: (expected, answer)} for each wrong answer. It is right to reject what the reference does.

        `answers` are the runtime's, one for each of `inputs`.
        """

        def is_right(expected: Answer, answer: Answer) -> bool:
            both_reject = type(expected) is type(answer) is Failure and answer.kind == "error"
            return bool(expected == answer or both_reject or is_unasked(answer))

        pairs = zip(chat_ids(reference, inputs), answers, strict=True)
        differing = {at: pair for at, pair in enumerate(pairs) if not is_right(*pair)}
        return {at: pair for at, pair in differing.items() if not _obeys_tool_choice(reference, inputs[at], pair[1])}

    def gist(self, case: Case) -> str:
        """Return the contents of all messages, joined. Crashes are told apart by this text."""
        return "".join(str(message.get("content") or "") for message in Chat.of(case.given).messages)

    def as_text(self, case: Case, reference: Reference) -> Case | None:
        """Return an `encode` case for the reference's rendered prompt, or None if the template fails."""
        prompt = prompt_of(reference, case.given)
        return Case("encode", prompt, EncodeOptions(add_special=False)) if isinstance(prompt, str) else None

    def case(self, given: Parts, options: EncodeOptions = EncodeOptions()) -> Case:
        """Return the case for the conversation `given`. A chat has no flags, so `options` is not used."""
        return Case(self.operation, tuple(given))

    def case_of(self, difference: Difference) -> Case | None:
        """Return the conversation of a difference as a case to replay."""
        return self.case(Chat(difference.messages or [], **difference.settings or {}).parts)

    def line(self, case: Case, expected: Any) -> Difference:
        """Return a difference with the conversation and its expected ids, and no result yet."""
        chat = Chat.of(case.given)
        return Difference(
            check=self.name, messages=list(chat.messages), settings=chat.settings or None, expected=portable(expected)
        )

    def shard_of(self, case: Case) -> Shard:
        """Return a shard that holds only the case's conversation."""
        return next(self._shards([Chat.of(case.given)], Origin()))

    def is_fair(self, case: Case, reference: Reference, client: Client) -> bool:
        """Return whether the user speaks first, after any system messages. Servers often reject other chats."""
        roles = [message["role"] for message in Chat.of(case.given).messages]
        return next((role for role in roles if role not in ("system", "developer")), None) == "user"

    def believes(self, view: Reference, facts: Facts, case: Case) -> bool:
        """Return whether `view` is a reliable reference for chats, for which it must know the added tokens."""
        return view.knows_added_tokens

    def variations(self, case: Case, reference: Reference) -> Iterator[Case]:
        """Yield similar conversations to test a cause on: other turns, contents, keys or generation prompt."""
        chat = Chat.of(case.given)
        opening = [message for message in chat.messages[:1] if message["role"] == "system"]
        rest = chat.messages[len(opening) :]
        reply = says("assistant", "Yes.")
        varied = [
            [*opening, says("user", "Hi"), reply, *rest],
            [*chat.messages, reply, says("user", "Go on")],
            rest if opening else [says("system", "Be brief."), *rest],
        ]
        for pattern in ("{}word{}", "{}é 中{}"):
            varied.append([_with_content(message, pattern) for message in chat.messages])
        # So that an edit to messages with some keys does not pass for one to all messages.
        optional = dict.fromkeys(key for message in chat.messages for key in message if key not in ("role", "content"))
        for key in [*optional][:_MAX_KEYS_VARIED]:
            worded = (_with_content(message, "{}word") for message in chat.messages)
            varied.append([{name: value for name, value in one.items() if name != key} for one in worded])
        yield from (self.case(chat._replace(messages=messages).parts) for messages in varied)
        yield self.case(chat._replace(add_generation_prompt=not chat.add_generation_prompt).parts)

    def controls(self, reference: Reference) -> Iterator[Case]:
        """Return the plain conversations on which every cause is tested."""
        return (self.case(chat.parts) for chat in plain_chats())


def _obeys_tool_choice(reference: Reference, parts: Parts, answer: Answer) -> bool:
    """Tell whether the answer is the model's prompt without the tools that the request forbids, which is right too."""
    chat = Chat.of(parts)
    narrowed = chat.with_only_callable_tools()
    return narrowed != chat and type(answer) is list and chat_ids(reference, [narrowed.parts]) == [answer]


def _with_content(message: dict[str, Any], pattern: str) -> dict[str, Any]:
    """Return the message with its text put in place of each `{}` in `pattern`.

    A content that is a list gets two text parts in front instead.
    """
    content = message.get("content")
    if isinstance(content, list):
        return {**message, "content": [{"type": "text", "text": pattern.replace("{}", "")}] * 2 + content}
    return {**message, "content": pattern.replace("{}", content)} if isinstance(content, str) else message


def _lacking_key(parts: Parts, visit: Visit) -> str | None:
    """Return the GGUF key of the template that this conversation needs if the file lacks it, or else None."""
    chat = Chat.of(parts)
    templates = visit.reference.facts.chat_templates
    usual = ["tool_use", "default"] if chat.tools else ["default"]
    names = [name for name in ([chat.template] if chat.template else usual) if name in templates]
    stored = list(map(keys.template_key, names))
    return stored[0] if stored and not any(map(visit.vocab.get, stored)) else None
