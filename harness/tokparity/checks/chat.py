"""The `chat` check: a conversation, to the ids that the model is given."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from tokparity.checks import chat_passes, passes
from tokparity.checks.check import AskingCheck, Batch, Stored, Visit, Words
from tokparity.core.answers import EncodeOptions, Failure, portable
from tokparity.core.cases import Answer, Case, Origin, Shard, is_death, is_unasked
from tokparity.core.chats import Chat, Parts, says
from tokparity.core.differences import Difference
from tokparity.core.notation import show
from tokparity.inputs.chats import everyday_chats, odd_chats, plain_chats
from tokparity.reference import Facts, Reference
from tokparity.reference.chats import chat_ids, prompt_of
from tokparity.runtimes.client import Client
from tokparity.tokenizer.builtin.stages import adds_bos
from tokparity.vocab import Vocab, keys

_SINCE = 3
_AT_ONCE = 100


class Chats(AskingCheck):
    name = operation = "chat"
    counted = "chats"
    takes_texts, is_optional, is_grave = False, True, True
    words = Words("conversations", "turns", "get other ids", "renders")
    crash_passes = (passes.down_the_ladder, chat_passes.contents_down_the_ladder)
    passes = (passes.cut_ends, chat_passes.delete_rounds, passes.delete_stretches, chat_passes.smaller_parts)

    def why_inapplicable(self, reference: Reference) -> str | None:
        if not reference.facts.chat_templates:
            return "the model has no chat template"
        return None if reference.knows_added_tokens else f"the view {reference.name} knows no added tokens"

    def warnings(self, facts: Facts, vocab: Vocab) -> list[str]:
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
        if suite != "none":
            templates, added = reference.facts.chat_templates, [t.content for t in reference.facts.added.values()]
            yield from self.shards_of(everyday_chats(templates), Origin(fixed=True, sample=True))
            yield from self.shards_of(odd_chats(templates, added), Origin(fixed=True))

    def shards_of(self, chats: Iterable[Chat], origin: Origin) -> Iterator[Shard]:
        parts = [chat.parts for chat in chats]
        for start in range(0, len(parts), _AT_ONCE):
            inputs = parts[start : start + _AT_ONCE]
            yield Shard("conversations", 0.2, only=self.name, inputs=inputs, origin=origin._replace(since=_SINCE))

    def observe(self, visit: Visit) -> None:
        inputs, options, origin = list(visit.shard.inputs), EncodeOptions(), visit.shard.origin
        answers = self.ask(visit.client, inputs, options)
        batch = Batch(
            self.name, options, inputs, answers, self.wrong(visit.reference, inputs, options, answers), origin
        )
        unasked = visit.unasked_in(batch)
        # One that both sides reject has no ids to compare.
        idle = sum(type(answer) is Failure and at not in batch.wrong for at, answer in enumerate(answers))
        visit.checked[self.counted] += len(inputs) - idle
        # What a runtime makes up for a template that the file lacks is no fault of its own.
        lacking = {
            at: key for at in batch.wrong if (key := _lacking_key(inputs[at], visit)) and not is_death(answers[at])
        }
        for at, key in lacking.items():
            visit.stored.append(Stored(self.difference(self.case(inputs[at]), *batch.wrong[at]), key, origin))
        # Where the model's template rejects a conversation, there are no right ids that users would miss.
        rejected = {at for at, (expected, _) in batch.wrong.items() if type(expected) is Failure} - lacking.keys()
        visit.batches.append(batch.without(unasked | lacking.keys() | rejected))
        if rejected:
            rest = batch.without(set(range(len(inputs))) - rejected)
            visit.batches.append(replace(rest, origin=origin._replace(sample=False, own=False)))

    def ask(self, client: Client, inputs: Sequence[Parts], options: EncodeOptions) -> list[Answer]:
        return client.chat(inputs)

    def wrong(
        self, reference: Reference, inputs: Sequence[Parts], options: EncodeOptions, answers: Sequence[Answer]
    ) -> dict[int, tuple[Any, Answer]]:
        def is_right(expected: Answer, answer: Answer) -> bool:
            both_reject = type(expected) is type(answer) is Failure and answer.kind == "error"
            return bool(expected == answer or both_reject or is_unasked(answer))

        pairs = zip(chat_ids(reference, inputs), answers, strict=True)
        return {at: pair for at, pair in enumerate(pairs) if not is_right(*pair)}

    def gist(self, case: Case) -> str:
        return "".join(str(message.get("content") or "") for message in Chat.of(case.given).messages)

    def as_text(self, case: Case, reference: Reference) -> Case | None:
        prompt = prompt_of(reference, case.given)
        return Case("encode", prompt, EncodeOptions(add_special=False)) if isinstance(prompt, str) else None

    def case(self, given: Parts, options: EncodeOptions = EncodeOptions()) -> Case:
        return Case(self.operation, tuple(given))

    def case_of(self, difference: Difference) -> Case | None:
        if difference.messages is None:
            return None
        return self.case(Chat(difference.messages, **difference.settings or {}).parts)

    def line(self, case: Case, expected: Any) -> Difference:
        chat = Chat.of(case.given)
        return Difference(
            check=self.name, messages=list(chat.messages), settings=chat.settings or None, expected=portable(expected)
        )

    def shard_of(self, case: Case) -> Shard:
        return next(self.shards_of([Chat.of(case.given)], Origin()))

    def pack(self, batch: Batch) -> Batch:
        return batch

    def is_fair(self, case: Case, reference: Reference, client: Client) -> bool:
        """Servers reject much that no caller sends, and a shrunk example must not end there."""
        roles = [message["role"] for message in Chat.of(case.given).messages]
        return next((role for role in roles if role not in ("system", "developer")), None) == "user"

    def believes(self, view: Reference, facts: Facts, case: Case) -> bool:
        return view.knows_added_tokens

    def variations(self, case: Case, reference: Reference) -> Iterator[Case]:
        chat = Chat.of(case.given)
        opening = [message for message in chat.messages[:1] if message["role"] == "system"]
        rest, reply = chat.messages[len(opening) :], says("assistant", "Yes.")
        varied = [
            [*opening, says("user", "Hi"), reply, *rest],
            [*chat.messages, reply, says("user", "Go on")],
            rest if opening else [says("system", "Be brief."), *rest],
        ]
        for setting in ("{}word{}", "{}é 中{}"):
            varied.append([_with_content(message, setting) for message in chat.messages])
        yield from (self.case(chat._replace(messages=messages).parts) for messages in varied)
        yield self.case(chat._replace(add_generation_prompt=not chat.add_generation_prompt).parts)

    def controls(self, reference: Reference) -> Iterator[Case]:
        return (self.case(chat.parts) for chat in plain_chats())


def _with_content(message: dict[str, Any], setting: str) -> dict[str, Any]:
    content = message.get("content")
    return {**message, "content": setting.replace("{}", content)} if isinstance(content, str) else message


def _lacking_key(parts: Parts, visit: Visit) -> str | None:
    """That of the template which the model has for this conversation, if the file has none for it."""
    chat, templates = Chat.of(parts), visit.reference.facts.chat_templates
    usual = ["tool_use", "default"] if chat.tools else ["default"]
    names = [name for name in ([chat.template] if chat.template else usual) if name in templates]
    return (
        keys.template_key(names[0])
        if names and not any(visit.vocab.get(keys.template_key(name)) for name in names)
        else None
    )
