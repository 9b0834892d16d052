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
from tokparity.run.own_stage import ChatResults, Mismatch, compare_each, reach_of, signature_of
from tokparity.runtimes.ollama_api import OllamaApi
from tokparity.runtimes.ollama_prompts import prompts_of, prompts_under
from tokparity.runtimes.ollama_server import OllamaServer, ollama_program, serving
from tokparity.runtimes.spec import parse_spec
from tokparity.sources import ollama_store

_AS_TEXTS = "chats were compared as the prompts that Ollama writes, for everyday conversations and yours"


def examine_setup(context: Context) -> ChatResults | None:
    """Compare Ollama's prompts for a model of its store with those of the model's template. Return None if that does
    not apply, if there is no Ollama to ask, or if the ordinary `chat` check is to do it.
    """
    gguf = context.gguf
    spec = context.runtimes.spec
    if Chats.name not in context.options.checks or not gguf.label.startswith(ollama_store.SCHEME):
        return None
    right = context.model.vocab_if_convertible()
    if not right or Chats().why_inapplicable(context.model.reference, gguf.vocab):
        return None
    stored = ollama_store.find(gguf.label)
    (row, address) = parse_spec(spec)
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
        mismatches, results = compare_each(context, prompts.everyday_chats(), prompts.wrong_prompt)
        if is_running and not stored.setup.has_a_preface and not any(map(_shows_a_wrong_template, mismatches)):
            return None
        faults = list(_faults(context, stored, server, prompts, mismatches))
        return results._replace(causes=faults, notes=[_AS_TEXTS, *results.notes])


def _shows_a_wrong_template(mismatch: Mismatch[WrongPrompt]) -> bool:
    """Tell whether this is one of our own plain chats, which every template must get right."""
    return mismatch.wrong.is_plain and mismatch.place is None


def _faults(
    context: Context,
    stored: ollama_store.StoredModel,
    server: OllamaServer | None,
    prompts: ServedPrompts,
    mismatches: Sequence[Mismatch[WrongPrompt]],
) -> Iterator[SetupFault]:
    """Yield the causes. If a plain chat is wrong, the template is blamed for every mismatch; otherwise those that no
    template could avoid are a separate cause.
    """
    is_wrong = any(map(_shows_a_wrong_template, mismatches))
    of_the_template = [one for one in mismatches if is_wrong or not one.wrong.is_ollamas_doing]
    if of_the_template:
        blame = "implementation" if stored.setup.renderer else "setup"
        fault = _fault(
            context, prompts.in_words([one.wrong for one in of_the_template]), blame, "template", of_the_template
        )
        yield _with_a_repair(fault, context, stored, server) if is_wrong and context.options.advise else fault
    if rest := [one for one in mismatches if not is_wrong and one.wrong.is_ollamas_doing]:
        sentence = "Ollama trims no message and joins those of one role, where the model's template does otherwise"
        yield _fault(context, sentence, "implementation", "request", rest)


def _fault(
    context: Context, sentence: str, blame: str, part: str, mismatches: Sequence[Mismatch[WrongPrompt]]
) -> SetupFault:
    """Build the cause of these mismatches. `part` is "template" or "request", and goes into its signature."""
    signature = signature_of(blame, (SETUP, part), mismatches)
    reach = reach_of(signature, mismatches, partial(_line, context), context.options.max_errors)
    first = next((one.wrong for one in mismatches if one.wrong.is_plain), mismatches[0].wrong)
    shown = [first.expected, first.result] if isinstance(first.result, str) else []
    example = Example(_line(context, first), prompts=shown)
    return SetupFault(signature=signature, sentence=sentence, example=example, reach=reach)


def _line(context: Context, wrong: WrongPrompt) -> Difference:
    """Return the two prompts as a difference in ids. The reference encodes both, so only rendering can differ."""
    prompts = [wrong.expected, str(wrong.result)]
    expected, result = context.model.reference.encode(prompts, EncodeOptions(add_special=False))
    answer = result if isinstance(wrong.result, str) else Failure("error", str(wrong.result))
    return Chats().difference(Chats().case(wrong.chat.parts), expected, answer)


def _with_a_repair(
    fault: SetupFault, context: Context, stored: ollama_store.StoredModel, server: OllamaServer | None
) -> SetupFault:
    """Return the fault marked as repairable if a correct Modelfile can be made, or else with the reason."""
    right = context.model.vocab_if_convertible()
    if server is None or right is None:
        return fault
    try:
        right_modelfile(server, right, context.gguf.vocab, stored.setup)
    except TokparityError as error:
        return replace(fault, advice=f"No Modelfile is offered, because {error}")
    return replace(fault, is_repairable=True)
