"""The stage that examines the setup: the prompts that Ollama writes for a model of its store."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from tokparity.audit.served import ServedPrompts, WrongPrompt
from tokparity.checks.chat import CONVERSATIONS, Chats
from tokparity.checks.coverage import Covered, State
from tokparity.core.answers import EncodeOptions, Failure
from tokparity.core.cases import Origin
from tokparity.core.chats import Chat
from tokparity.core.differences import Difference
from tokparity.core.errors import TokparityError, UnaskedError
from tokparity.core.notation import counted
from tokparity.core.places import Places
from tokparity.diagnose.cause import Example, SetupFault
from tokparity.diagnose.signature import SETUP, Signature
from tokparity.diagnose.tally import Key, Reach, Row
from tokparity.repair.modelfile import right_modelfile
from tokparity.run.context import Context
from tokparity.run.plan import own_shards
from tokparity.runtimes.ollama_api import OllamaApi
from tokparity.runtimes.ollama_prompts import prompts_of, prompts_under
from tokparity.runtimes.ollama_server import OllamaServer, ollama_program, serving
from tokparity.runtimes.spec import parse_spec
from tokparity.sources import ollama_store

_EVERYDAY, _OWN = Origin(fixed=True, sample=True), Origin(own=True)


class ExaminedSetup(NamedTuple):
    """This takes the place of the runtime's answers in the `chat` check."""

    faults: Sequence[SetupFault]
    covered: Covered
    checked: dict[str, int]
    notes: Sequence[str]


class _Met(NamedTuple):
    wrong: WrongPrompt
    number: int
    place: str | None = None
    """Where it is stored, if it is the user's."""


def examine_setup(context: Context) -> ExaminedSetup | None:
    """Give None if there is no Ollama to ask, or if the runtime under test is to be given every conversation."""
    gguf, spec, right = context.gguf, context.runtimes.spec, context.model.vocab_if_convertible()
    is_wanted = Chats.name in context.options.checks and not Chats().why_inapplicable(
        context.model.reference, gguf.vocab
    )
    if not (is_wanted and right and gguf.label.startswith(ollama_store.SCHEME)):
        return None
    stored, (row, address) = ollama_store.find(gguf.label), parse_spec(spec)
    is_running = row.form == "ollama:URL"
    if is_running and "?" in address:  # It names another model than the stored one.
        return None
    with ExitStack() as stack:
        program = ollama_program(spec, context.observer.say)
        server = stack.enter_context(serving(program)) if program else None
        if is_running:
            render = prompts_of(OllamaApi.at(address), stored.name, gguf.vocab)
        elif server:
            render = prompts_under(server, gguf.vocab, stored.setup)
        else:
            return None
        context.progress("comparing Ollama's prompts", 0.0)
        prompts = ServedPrompts(right, gguf.vocab, stored.setup, render)
        try:
            met = [_Met(wrong, number) for number, wrong in enumerate(prompts.wrong_everyday_prompts())]
        except UnaskedError as error:
            return ExaminedSetup([], Covered(State.CANNOT_ASK, str(error)), {}, [])
        if is_running and not stored.setup.has_a_preface and not any(one.wrong.is_plain for one in met):
            return None
        return _with_own_conversations(context, stored, server, prompts, met)


def _with_own_conversations(
    context: Context,
    stored: ollama_store.StoredModel,
    server: OllamaServer | None,
    prompts: ServedPrompts,
    met: list[_Met],
) -> ExaminedSetup:
    asked, own, cut = len(prompts.everyday_chats()), 0, 0
    unasked: Counter[str] = Counter()
    first_place: dict[str, str] = {}
    for chat, place in _own_conversations(context):
        own += 1
        try:
            if chat is None:
                raise UnaskedError("a runtime is given no images, sound or numbers of over 64 bits")
            cut += chat.before_the_answer() != chat
            if wrong := prompts.wrong_prompt(chat.before_the_answer()):
                met.append(_Met(wrong, len(met), place))
            asked += 1
        except UnaskedError as error:
            unasked[str(error)] += 1
            first_place.setdefault(str(error), place)
    reason = "; ".join(f"{first_place[why]} and {count - 1:,} more: {why}" for why, count in unasked.items()) or None
    covered = Covered(State.IN_PART if unasked else State.DONE, reason, len(met), asked, own_unasked=unasked.total())
    notes = ["chats were compared as the prompts that Ollama writes, for everyday conversations and yours"]
    if cut:
        notes.append(f"Ollama only opens a turn, so {counted(cut, 'conversation')} of yours lost the last answer")
    faults = list(_faults(context, stored, server, prompts, met))
    return ExaminedSetup(faults, covered, {Chats.counted: asked, **({CONVERSATIONS: own} if own else {})}, notes)


def _own_conversations(context: Context) -> Iterator[tuple[Chat | None, str]]:
    """Yield each with its place. One that cannot be sent is None."""
    for shard in own_shards(context.model.reference, context.options, [Chats.name]):
        chats = map(Chat.of, shard.inputs) if shard.inputs else [None] * len(shard.places)
        yield from zip(chats, shard.places, strict=True)


def _faults(
    context: Context,
    stored: ollama_store.StoredModel,
    server: OllamaServer | None,
    prompts: ServedPrompts,
    met: Sequence[_Met],
) -> Iterator[SetupFault]:
    """Lay every wrong prompt on the template if that gets a plain chat wrong. Else set apart what no template cures."""
    is_wrong = any(one.wrong.is_plain and one.place is None for one in met)
    of_the_template = [one for one in met if is_wrong or not one.wrong.is_ollamas_doing]
    if of_the_template:
        blame = "implementation" if stored.setup.renderer else "setup"
        fault = _fault(
            context, prompts.in_words([one.wrong for one in of_the_template]), blame, "template", of_the_template
        )
        yield _with_a_repair(fault, context, stored, server) if is_wrong and context.options.advise else fault
    if rest := [one for one in met if not is_wrong and one.wrong.is_ollamas_doing]:
        sentence = "Ollama trims no message and joins those of one role, where the model's template does otherwise"
        yield _fault(context, sentence, "implementation", "request", rest)


def _fault(context: Context, sentence: str, blame: str, part: str, met: Sequence[_Met]) -> SetupFault:
    everyday = [(one.wrong.chat.parts, str(one.wrong.result)) for one in met if one.place is None]
    told = everyday or [(one.wrong.chat.parts, str(one.wrong.result)) for one in met]
    digest = hashlib.sha256(ascii(told).encode()).hexdigest()[:12]
    signature = Signature(blame=blame, check=Chats.name, digest=digest, features=((SETUP, part),))
    rows = {}
    for origin in (_EVERYDAY, _OWN):
        if some := [one for one in met if (one.place is not None) == origin.own]:
            lines = [_line(context, one.wrong) for one in some[: context.options.max_errors + 1]]
            row = Row(len(some), lines[0], [(-1 - one.number, line) for one, line in zip(some, lines, strict=False)])
            row.places = Places.of([one.place for one in some if one.place])
            rows[Key(Chats.name, Chats.name, frozenset({signature}), origin)] = row
    first = next((one.wrong for one in met if one.wrong.is_plain), met[0].wrong)
    shown = [first.expected, first.result] if isinstance(first.result, str) else []
    example = Example(_line(context, first), prompts=shown)
    return SetupFault(
        signature=signature, sentence=sentence, example=example, reach=Reach(frozenset({signature}), rows)
    )


def _line(context: Context, wrong: WrongPrompt) -> Difference:
    """Give both prompts the reference's ids, so that only the rendering can differ."""
    prompts = [wrong.expected, str(wrong.result)]
    expected, result = context.model.reference.encode(prompts, EncodeOptions(add_special=False))
    answer = result if isinstance(wrong.result, str) else Failure("error", str(wrong.result))
    return Chats().difference(Chats().case(wrong.chat.parts), expected, answer)


def _with_a_repair(
    fault: SetupFault, context: Context, stored: ollama_store.StoredModel, server: OllamaServer | None
) -> SetupFault:
    right = context.model.vocab_if_convertible()
    if server is None or right is None:
        return fault
    try:
        right_modelfile(server, right, context.gguf.vocab, stored.setup)
    except TokparityError as error:
        return replace(fault, advice=f"No Modelfile is offered, because {error}")
    return replace(fault, is_repairable=True)
