"""The repairs that rules know, which need no model: what the file and the known vocabularies prove."""

from collections.abc import Sequence
from dataclasses import replace

from tokparity.audit.description import Description
from tokparity.audit.rules import RuleHit
from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import ask, case_of, found_by, is_right
from tokparity.diagnose.cause import Cause, Diagnosis, FileFault, RuleFault
from tokparity.reference import Reference
from tokparity.runtimes.client import Client
from tokparity.tokenizer.builtin.stops import stops_of
from tokparity.vocab import Vocab


def repaired_by(hits: Sequence[RuleHit], vocab: Vocab) -> Vocab:
    return vocab.with_values({key: value for found in hits for key, value in found.hit.repair.items()})


def cures(found: RuleHit, file: Description) -> bool:
    """Try a rule's own repair: the rule must then find no fault."""
    if not found.hit.repair or found.blame != "file":
        return False
    vocab = repaired_by([found], file.vocab)
    repaired = replace(file, vocab=vocab, stops=frozenset(stops_of(vocab.standard())))
    return not any(hit.severity for hit in found.rule.find(repaired))


def with_rule_repairs(diagnosis: Diagnosis, file: Description, reference: Reference, runtimes: Runtimes) -> Diagnosis:
    """Offer each rule's repair that cures its fault, and put under that fault what the repair ends in the runtime."""
    causes = list(diagnosis.causes)
    for place, fault in enumerate(diagnosis.causes):
        found = fault.origin
        if found is None or not cures(found, file):
            continue
        if isinstance(fault, RuleFault):
            causes[place] = replace(fault, repair=[])
        effects = [at for at, cause in enumerate(causes) if _may_be_an_effect(cause, found)]
        if effects and (client := runtimes.other(None, repaired_by([found], file.vocab))):
            for at in effects:
                if _is_right_in(client, causes[at], reference):
                    causes[at] = replace(causes[at], part_of=fault.signature)
    return replace(diagnosis, causes=causes)


def _may_be_an_effect(cause: Cause, found: RuleHit) -> bool:
    return not isinstance(cause, FileFault | RuleFault) and found_by(cause.difference) in found.hit.shows_in


def _is_right_in(client: Client, cause: Cause, reference: Reference) -> bool:
    case = case_of(cause.difference)
    return case is not None and is_right(reference, case, ask(client, [case])[0])
