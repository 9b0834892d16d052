"""The stage that examines the setup: the prompts that Ollama writes for a model of its store."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from tokparity.audit.served import ServedPrompts, WrongPrompt
from tokparity.checks.chat import Chats
from tokparity.core.answers import EncodeOptions, Failure
from tokparity.core.differences import Difference
from tokparity.core.errors import TokparityError
from tokparity.diagnose.cause import Example, SetupFault
from tokparity.diagnose.signature import SETUP
from tokparity.repair.modelfile import right_modelfile
from tokparity.run.context import Context
from tokparity.run.own_stage import ChatResults, Met, compare_each, reach_of, signature_of
from tokparity.runtimes.ollama_api import OllamaApi
from tokparity.runtimes.ollama_prompts import prompts_of, prompts_under
from tokparity.runtimes.ollama_server import OllamaServer, ollama_program, serving
from tokparity.runtimes.spec import parse_spec
from tokparity.sources import ollama_store

_AS_TEXTS = "chats were compared as the prompts that Ollama writes, for everyday conversations and yours"


def examine_setup(context: Context) -> ChatResults | None:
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
        prompts = ServedPrompts(right, gguf.vocab, stored.setup, render)
        met, results = compare_each(context, prompts.everyday_chats(), prompts.wrong_prompt)
        if is_running and not stored.setup.has_a_preface and not any(map(_shows_a_wrong_template, met)):
            return None
        faults = list(_faults(context, stored, server, prompts, met))
        return results._replace(causes=faults, notes=[_AS_TEXTS, *results.notes])


def _shows_a_wrong_template(met: Met[WrongPrompt]) -> bool:
    return met.wrong.is_plain and met.place is None


def _faults(
    context: Context,
    stored: ollama_store.StoredModel,
    server: OllamaServer | None,
    prompts: ServedPrompts,
    met: Sequence[Met[WrongPrompt]],
) -> Iterator[SetupFault]:
    """Lay every wrong prompt on the template if that gets a plain chat wrong. Else set apart what no template cures."""
    is_wrong = any(map(_shows_a_wrong_template, met))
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


def _fault(context: Context, sentence: str, blame: str, part: str, met: Sequence[Met[WrongPrompt]]) -> SetupFault:
    signature = signature_of(blame, (SETUP, part), met)
    reach = reach_of(signature, met, partial(_line, context), context.options.max_errors)
    first = next((one.wrong for one in met if one.wrong.is_plain), met[0].wrong)
    shown = [first.expected, first.result] if isinstance(first.result, str) else []
    example = Example(_line(context, first), prompts=shown)
    return SetupFault(signature=signature, sentence=sentence, example=example, reach=reach)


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
