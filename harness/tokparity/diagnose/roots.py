"""Join what the audit found with the causes of a run, so that one root cause is one finding.

A hit is a fault that a rule found in the file or the model. A witness is an input that is wrong with the file, and
right with our value for a key. A cause's `reach` holds its tags, and its differences in rows.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from tokparity.audit.audit import Audit
from tokparity.audit.rules import RuleHit
from tokparity.core.differences import DAMAGE, Difference
from tokparity.diagnose.cause import Cause, Example, FileFault, RuleFault
from tokparity.diagnose.signature import Signature
from tokparity.diagnose.stages import stage_of_keys
from tokparity.diagnose.tally import Reach
from tokparity.diagnose.twin.kinds.ignored_key import IgnoredKey
from tokparity.diagnose.twin.kinds.retyped import Retyped
from tokparity.diagnose.twin.kinds.token import OneToken


def with_witness(cause: Cause, audit: Audit) -> Cause:
    """Return a file fault with the audit's witness, and whether one could be sought. Other causes are unchanged."""
    for fault in audit.key_faults:
        if isinstance(cause, FileFault) and fault.keys[0] == cause.keys[0]:
            return replace(cause, audited=fault.witness, is_weighed=fault.could_be_asked)
    if isinstance(cause, FileFault):
        # Seeking a witness needs a file (`theirs`) whose family we can run, and our conversion (`good`).
        return replace(cause, is_weighed=not audit.comparison.theirs.is_foreign and bool(audit.comparison.good))
    return cause


def with_rules(causes: Sequence[Cause], audit: Audit) -> list[Cause]:
    """Return a new cause for each rule hit that matches no cause, followed by `causes` with their rules attached.

    A cause takes the first hit that is about its keys, and that hit's blame replaces its own. An unmatched hit is
    dropped if it is in `model_hits` or its rule `blames_the_model`, since those only reassign blame.
    """
    # A rule that finds the file at fault comes before one that would blame the model.
    hits = sorted([*audit.rule_hits, *audit.model_hits], key=lambda one: one.blame != "file")
    named = [_with_rule(cause, next((hit for hit in hits if _is_about(hit, cause)), None)) for cause in causes]
    unmatched = (hit for hit in audit.rule_hits if not any(_is_about(hit, cause) for cause in causes))
    alone = [hit for hit in unmatched if not hit.rule.blames_the_model]
    return [*map(rule_fault, alone), *named]


def _is_about(found: RuleHit, cause: Cause) -> bool:
    """Tell whether a rule hit concerns the cause: a file fault's keys, or an extension key the runtime ignores."""
    if isinstance(cause, FileFault):
        return not set(found.hit.keys).isdisjoint(cause.keys)
    # Our conversion keeps a model's faulty stage in an extension key, and the runtime is right to lack it.
    lacking = [key for tag in cause.reach.tags if isinstance(tag, IgnoredKey) for key in tag.keys]
    return found.blame == "model" and found.rule.spoils_the_reference and not set(found.hit.keys).isdisjoint(lacking)


def _with_rule(cause: Cause, found: RuleHit | None) -> Cause:
    """Return the cause with the hit's rule, blame and message, or unchanged if there is no hit."""
    if found is None:
        return cause
    signature = replace(cause.signature, blame=found.blame, rule=found.rule.name)
    cause = replace(cause, signature=signature, origin=found)
    if found.blame == "file":
        return replace(cause, illustration=_capitalized(found.hit.message))
    if isinstance(cause, FileFault):
        return replace(cause, sentence=_sentence(found))
    return replace(cause, sentence=_sentence(found), illustration="", advice="")


def _sentence(found: RuleHit) -> str:
    """Return the hit's message, with "in the model" before it if a general rule found the fault there."""
    is_of_the_model = found.blame == "model" and not found.rule.blames_the_model
    return f"in the model, {found.hit.message}" if is_of_the_model else found.hit.message


def _capitalized(text: str) -> str:
    return text[0].upper() + text[1:]


def rule_fault(found: RuleHit) -> RuleFault:
    """Build a cause from a rule hit alone."""
    digest = hashlib.sha256(ascii(found.hit.values).encode()).hexdigest()[:12]
    signature = Signature(blame=found.blame, check=DAMAGE, rule=found.rule.name, digest=digest)
    line = Difference(check=DAMAGE, result=found.hit.message)
    reach = Reach.of_one(line, signature)
    fault = RuleFault(signature=signature, sentence=found.hit.message, example=Example(line), reach=reach, origin=found)
    return replace(fault, stage=stage_of_keys(found.hit.keys))


def join_stops(causes: Sequence[Cause]) -> list[Cause]:
    """Return the causes, with "treats these tokens as special" made `part_of` "wrongly stops at the same tokens".

    Both come from the runtime taking those tokens for control tokens.
    """
    joined = list(causes)
    for stop in causes:
        if stop.blame == "implementation" and dict(stop.signature.features).get("stops") == "wrongly":
            for at, cause in enumerate(causes):
                if cause.blame == stop.blame and (retyped := _retyped_pieces(cause)) and retyped <= stop.reach.tokens:
                    joined[at] = replace(cause, part_of=stop.signature)
    return joined


def _retyped_pieces(cause: Cause) -> set[str]:
    """Give the tokens that the runtime takes for special ones, if that is what the cause is."""
    for tag in cause.reach.tags:
        if isinstance(tag, OneToken | Retyped) and tag.way == "special":
            return {tag.piece} if isinstance(tag, OneToken) else set(tag.pieces)
    return set()
