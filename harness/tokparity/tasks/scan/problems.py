"""Put what an audit found into the plain words of a scan, which name no key."""

from collections.abc import Collection

from tokparity.audit.audit import Audit, KeyFault
from tokparity.audit.description import Description
from tokparity.audit.rules import RuleHit
from tokparity.checks.registry import check_of
from tokparity.core.differences import Difference, Effect
from tokparity.core.notation import counted, listing, show, show_parted
from tokparity.decide.scan import Problem, breaks_use, has_an_effect
from tokparity.reference import Reference
from tokparity.repair.by_rules import cures
from tokparity.vocab import keys

_SHOWN_CHARS = 40
_DOWNLOAD_NEWER = "Download a newer conversion of this model."


def of_rules(hits: Collection[RuleHit], file: Description) -> list[Problem]:
    """Return a problem for each rule hit that blames the file and is more than a note."""
    return [
        Problem(
            message=one.hit.message,
            breaks_use=one.hit.severity == "high",
            rule=one.rule.name,
            remedy=one.rule.remedy,
            fix_repairs_it=cures(one, file),
            keys=tuple(one.hit.keys),
        )
        for one in hits
        if one.blame == "file" and one.hit.severity
    ]


def of_keys(audit: Audit, reference: Reference) -> list[Problem]:
    """Return a problem for each difference from the model that has an effect. `audit.rule_hits` are faults found in the
    file, and `audit.model_hits` are faults of its model that make the expected values wrong.
    """
    problems = []
    for fault in audit.key_faults:
        if has_an_effect(fault, reference.facts.decodes):
            about = (one for one in (*audit.model_hits, *audit.rule_hits) if set(one.hit.keys) & set(fault.keys))
            model_fault = next((one for one in about if one.blame == "model"), None)
            message = _in_words(fault, reference)
            if model_fault and model_fault.rule.spoils_the_reference:
                message = f"it is right to differ from its model, where {model_fault.hit.message}"
            elif model_fault:
                message = f"{message}, because the model's own files give two answers"
            rule = model_fault.rule.name if model_fault else None
            problems.append(
                Problem(message, breaks_use(fault, audit), rule, remedy=_DOWNLOAD_NEWER, keys=tuple(fault.keys))
            )
    # Our conversion keeps a model's faulty stage in an extension key, which the file is right to lack.
    for one in audit.model_hits:
        if not any(problem.rule == one.rule.name for problem in problems):
            problems.append(
                Problem(
                    f"it is right to differ from its model, where {one.hit.message}",
                    breaks_use=False,
                    rule=one.rule.name,
                )
            )
    return problems


def _in_words(fault: KeyFault, reference: Reference) -> str:
    """Return a clause that describes the fault by its worst effect."""
    facts = reference.facts
    witness = fault.witness
    lines = sorted(fault.lines, key=lambda line: not line.origin.is_everyday)
    first = lines[0].difference
    is_required = lines[0].origin.is_everyday
    if fault.is_refused:
        return "its tokenizer is damaged, so it will not load"
    lost = dict.fromkeys(line.difference.token_id for line in lines if line.origin.required)
    if prompted := [
        show(facts.pieces[token_id]) for token_id in lost if token_id in facts.prompted and first.check != "stop"
    ]:
        noun = "token" if len(prompted) == 1 else "tokens"
        more = [f"{len(prompted) - 3:,} more"] if len(prompted) > 3 else []
        return f"it has lost the {noun} {listing(prompted[:3] + more)}, which its prompts use"
    if fault.broken_chat:
        return f"its chat template {fault.broken_chat}"
    shown = next((line.difference for line in lines if line.difference.check in ("stop", "pair", "infill")), None)
    if shown and not (witness and witness.is_everyday):
        return check_of(shown).sentence(Effect(**vars(shown)), facts)
    if witness:
        return _of_a_witness(
            witness.difference,
            is_everyday=witness.is_everyday,
            is_of_the_sample=witness.origin.is_everyday,
            reference=reference,
        )
    if pieces := [line.difference for line in lines if line.difference.check == "piece"]:
        example = show(pieces[0].expected, _SHOWN_CHARS)
        return f"it spells {counted(len(pieces), 'token')} otherwise than its model, such as {example}"
    if keys.ADD_BOS in fault.keys or keys.ADD_EOS in fault.keys:
        return "it tells a runtime not to put the model's special tokens around a text"
    return "its tokenizer is damaged, so it will not load" if is_required else "a special token is not the model's"


def _of_a_witness(line: Difference, is_everyday: bool, is_of_the_sample: bool, reference: Reference) -> str:
    """Return a clause on a wrong chat, decoding or encoding. A text of the everyday sample that is not in NFC has
    `is_of_the_sample` without `is_everyday`.
    """
    if line.messages is not None:
        if line.is_unanswered:
            return "its chat template rejects some unusual conversations that the model's takes"
        prompts = reference.decode([line.expected, line.result], cleaned=False).texts
        right, given = show_parted(prompts[0], prompts[1], _SHOWN_CHARS)
        return f"its chat template words some prompts otherwise: {given} for the model's {right}"
    if line.text is None:
        right, given = show_parted(line.expected, line.result, _SHOWN_CHARS)
        return f"decoded text differs: {given} for the model's {right}"
    bos = [reference.facts.special_ids.get("bos")]
    if not line.is_unanswered and line.result == bos + line.expected:
        return "it puts BOS before a text, unlike its model"
    if not line.is_unanswered and line.expected == bos + line.result:
        return "it does not put BOS before a text, unlike its model"
    if is_everyday:
        return f"everyday text gets wrong ids, such as {show(line.text[:_SHOWN_CHARS])}"
    if is_of_the_sample:
        return "text that is not in NFC, such as with decomposed accents, gets other ids"
    return f"some rare text gets other ids, such as {show(line.text[:_SHOWN_CHARS])}"
