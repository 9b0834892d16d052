"""How much a cause matters, and the order in which causes are listed."""

from tokparity.checks.coverage import Coverage, State
from tokparity.checks.registry import check_named
from tokparity.core.differences import DEATHS, SEVERITIES
from tokparity.diagnose.cause import Cause, FileFault, RuleFault
from tokparity.vocab import keys


def rank(severity: str | None) -> int:
    """Return a severity's sort position, with 0 for the worst. A missing severity counts as the worst."""
    return SEVERITIES.index(severity) if severity in SEVERITIES else 0


def severity(cause: Cause, coverage: Coverage) -> str:
    """Return "high", "medium" or "low" for a cause. docs/verdict.md has the same table."""
    if isinstance(cause, RuleFault):
        return str(cause.origin.hit.severity)
    if cause.is_high or could_not_be_weighed(cause, coverage):
        return "high"
    if _only_decodes_an_encoder(cause, coverage):
        return "low"
    if isinstance(cause, FileFault):
        return "low" if changes_nothing_seen(cause) else "medium"
    # `reach` holds the cause's differences. Its `weighed_in` lists the checks in which they touch everyday inputs, the
    # user's, or a needed token.
    kills = any(key.kind in DEATHS for key in cause.reach.rows)
    # An answer that does not repeat may strike any text next time.
    if cause.reach.weighed_in or kills or cause.signature.varies:
        return "medium"
    # `least` is a check's severity for a difference on a rare input.
    return min((check_named(name).least for name in cause.reach.checks), key=rank)


def changes_nothing_seen(fault: FileFault) -> bool:
    """Return whether a fault is only in data copied from the model, and no known input is affected.

    `origin` is the rule finding behind the fault, if any, and `witness` an input that shows it.
    """
    is_plain_copy = all(map(keys.copies_the_model, fault.keys)) and fault.origin is None
    return is_plain_copy and fault.is_weighed and fault.witness is None


def _only_decodes_an_encoder(cause: Cause, coverage: Coverage) -> bool:
    """Tell whether a cause touches only decoding, in a model of which nothing is ever decoded."""
    if coverage.pairing.decodes:
        return False
    if isinstance(cause, FileFault):
        return list(cause.keys) == [keys.CLEAN_SPACES]
    return all(check_named(name).is_of_output for name in cause.reach.checks)


def could_not_be_weighed(cause: Cause, coverage: Coverage) -> bool:
    """Tell whether neither the built-in tokenizer nor the runtime could show all that a fault of the file does."""
    if not isinstance(cause, FileFault) or cause.is_weighed:
        return False
    unasked = (name for name, covered in coverage.checks.items() if covered.state in (State.CANNOT_ASK, State.IN_PART))
    return "encode" not in coverage.ran or any(check_named(name).is_high for name in unasked)


def order(cause: Cause, level: str, coverage: Coverage) -> tuple[float, ...]:
    """Return a cause's sort key: severity, then whether the user can repair it, then how many inputs it affects.

    `level` is its severity. The user's inputs (`own`) count before our everyday ones (`sample`).
    """
    reach = cause.reach
    is_mendable = isinstance(cause, RuleFault) or (isinstance(cause, FileFault) and not cause.is_ignored)
    return (
        rank(level),
        _only_decodes_an_encoder(cause, coverage),
        isinstance(cause, FileFault) and cause.is_ignored,
        not is_mendable,
        not (is_mendable and _spoils_every_prompt(cause)),
        -reach.texts(lambda origin: origin.own),
        -reach.texts(lambda origin: origin.sample),
        -reach.count(),
    )


def _spoils_every_prompt(cause: Cause) -> bool:
    """Tell whether a rule finds ordinary use broken, or the fault shows in a chat of a single message.

    `cause.origin` is the rule finding behind the cause, if any.
    """
    if cause.origin and cause.origin.hit.severity == "high" and cause.blame == "file":
        return True
    witness = cause.audited.difference if isinstance(cause, FileFault) and cause.audited else None
    return bool(witness and witness.messages and len(witness.messages) == 1 and not witness.settings)
