"""One text, stage by stage through the reference, or one conversation, beside what the implementation gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tokparity.checks.chat import Chats
from tokparity.checks.chat_data import oddities, why_rejected
from tokparity.checks.encode import Encode
from tokparity.core.answers import EncodeOptions, Failure, Ids
from tokparity.core.differences import Difference
from tokparity.core.errors import TokparityError
from tokparity.inputs.stored.conversations import Conversation
from tokparity.reference import Reference
from tokparity.reference.chats import chat_ids, prompt_for
from tokparity.report.results import Run
from tokparity.run import LastModel, Observer, Options, run
from tokparity.sources.ggufs import open_gguf


@dataclass(frozen=True)
class Explanation:
    """What each stage of the reference hands on, as stretches of text and ids, and what each side ends with."""

    stages: dict[str, list[str | int]]
    expected: Ids
    result: Any
    """These are ids, unless the implementation gave none."""
    pieces: list[str | None]
    run: Run
    prompts: Sequence[str] = ()
    """For a conversation, these are the texts that the two lists of ids spell."""


def _run_on(given: Difference, options: Options, observer: Observer) -> tuple[Run, Reference]:
    loaded = LastModel()
    (checked,) = run(
        replace(options, suite="none", checks=(given.check,), inputs=(given,), max_errors=1, audit=False),
        observer,
        loaded,
    ).runs
    if checked.error:
        raise TokparityError(checked.error)
    # One input alone does not tell how much a cause matters.
    checked.findings = [replace(finding, severity=None, repair=None) for finding in checked.findings]
    model = loaded.only(options)
    return checked, (model.read_as(open_gguf(options.ggufs[0]).vocab) if options.ggufs else model).reference


def explain(text: str, flags: EncodeOptions, options: Options, observer: Observer) -> Explanation:
    checked, reference = _run_on(Difference(check=Encode.name, text=text, **flags._asdict()), options, observer)
    if stuck := " or ".join(checked.stuck):
        raise TokparityError(
            f"{checked.impl} cannot encode with {stuck}, so it has no answer to show. "
            "Change --no-add-special or --no-parse-special, or choose another --impl."
        )
    flags = reference.nearest(flags)
    (expected,) = reference.encode([text], flags)
    result = checked.differences[0].result if checked.differences else expected
    return Explanation(_stages(reference, text, flags), expected, result, reference.facts.pieces, checked)


def explain_chat(conversation: Conversation, options: Options, observer: Observer) -> Explanation:
    if not conversation.is_plain():
        raise TokparityError(
            f"{conversation.place} has images, sound or numbers of over 64 bits, which a runtime is not given. "
            "Take those out of a copy, and explain that."
        )
    chat, check = conversation.chat, Chats()
    checked, reference = _run_on(check.line(check.case(chat.parts), []), options, observer)
    (expected,) = chat_ids(reference, [chat.parts])
    rejected = [why_rejected(chat, expected, partial(prompt_for, reference))] if isinstance(expected, Failure) else []
    if not checked.findings and check.name not in checked.ran:
        why = rejected[0] if rejected else checked.checks[check.name].reason
        raise TokparityError(f"{conversation.place} could not be compared in {checked.impl}: {why}.")
    checked.warnings += rejected + oddities(chat, partial(prompt_for, reference, chat))
    ids, pieces = [] if isinstance(expected, Failure) else expected, reference.facts.pieces
    result = checked.differences[0].result if checked.differences else ids
    is_spelled = isinstance(result, list) and all(0 <= token_id < len(pieces) for token_id in result)
    prompts = reference.decode([ids, result], cleaned=False).texts if is_spelled else []
    return Explanation({}, ids, result, pieces, checked, prompts)


def _stages(reference: Reference, text: str, flags: EncodeOptions) -> dict[str, list[str | int]]:
    parts = reference.cut_added_tokens(text, flags.parse_special)
    return {
        "added tokens": parts,
        "normalizer": [reference.normalize(part) if isinstance(part, str) else part for part in parts],
        "pre-tokenizer": [
            word for part in parts for word in (reference.pre_tokenize(part) if isinstance(part, str) else [part])
        ],
        "model": list(reference.encode([text], flags._replace(add_special=False))[0]),
        "post-processor": list(reference.encode([text], flags)[0]),
    }
