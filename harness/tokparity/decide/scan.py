"""The status of a scanned file, from what it shows by itself and beside the models that it may be from."""

from collections.abc import Sequence
from typing import NamedTuple

from tokparity.audit.audit import Audit, KeyFault
from tokparity.audit.rules import RuleHit
from tokparity.checks.metadata import Metadata
from tokparity.vocab import keys


class Problem(NamedTuple):
    """One thing that is not as it should be, in the words of a scan. It is plain data, and is kept in the cache."""

    message: str
    breaks_use: bool
    rule: str | None = None
    remedy: str = ""
    fix_repairs_it: bool = False
    """`fix` needs no model for it, or for a setup, `fix --modelfile` cures it."""
    keys: Sequence[str] = ()
    is_of_the_setup: bool = False


def file_status(problems: Sequence[Problem], was_all_compared: bool) -> str:
    """Return "faulty" if a problem breaks use, or else "unsure" if not all was compared, "differs" or "sound"."""
    if any(problem.breaks_use for problem in problems):
        return "faulty"
    if not was_all_compared:
        return "unsure"
    return "differs" if problems else "sound"


def has_an_effect(fault: KeyFault, decodes: bool) -> bool:
    """Return whether a fault changes what the model receives or emits. `decodes` is False for an encoder.

    `witness` is an input that shows the fault, and `lines` are its differences. One is `required` if prompts or
    generation cannot do without its token.
    """
    if list(fault.keys) == [keys.CLEAN_SPACES]:
        return decodes and fault.witness is not None
    is_shown = fault.witness or any(
        line.difference.check != Metadata.name or line.origin.required for line in fault.lines
    )
    return bool(is_shown or fault.is_refused) or not all(map(keys.copies_the_model, fault.keys))


def breaks_use(fault: KeyFault, audit: Audit) -> bool:
    """Tell whether ordinary use is broken, as docs/my-models.md lists it."""
    if any(_is_about(one, fault) for one in audit.model_hits):
        return False  # The expected values are wrong, and not the file.
    is_disputed = any(one.blame == "model" and _is_about(one, fault) for one in audit.rule_hits)
    if is_disputed and fault.keys[0] == keys.ADD_BOS:
        return False
    if fault.is_refused or fault.broken_chat or any(line.origin.is_everyday for line in fault.lines):
        return True
    # llama.cpp's own tools then put neither CLS nor SEP around a text.
    if audit.comparison.theirs.family == "bert" and keys.ADD_BOS in fault.keys:
        return True
    return bool(fault.witness and fault.witness.is_everyday and fault.witness.difference.text is not None)


def _is_about(found: RuleHit, fault: KeyFault) -> bool:
    """Return whether the rule finding and the fault have a key in common."""
    return not set(found.hit.keys).isdisjoint(fault.keys)
