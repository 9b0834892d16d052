"""For `diff` of two saved reports: whether an old finding excuses a new one, and whether a change fails."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from tokparity.decide.baseline import FAR_SHORTER
from tokparity.decide.exit import status_of
from tokparity.decide.outcome import Policy
from tokparity.diagnose.signature import Signature, by_input


class StoredFinding(Protocol):
    """What is read here of a finding in a report."""

    signature: dict[str, Any]
    blame: str
    severity: str | None
    count: int
    pins: list[str]
    """Digests of the differing inputs and their answers, each as `input:answer`."""

    @property
    def extent(self) -> Mapping[str, int]: ...
    @property
    def size(self) -> int: ...
    @property
    def is_death(self) -> bool: ...
    @property
    def is_refusal(self) -> bool: ...


def covers(old: StoredFinding, new: StoredFinding, same_inputs: bool) -> bool:
    """Return whether `new` is no worse than `old`, which has the same signature.

    It is worse if it has other answers, more differences, or a crash on a far shorter input.
    """
    signature = Signature.of(new.signature)
    if signature.unclassified:
        return False
    if new.is_death and not signature.is_exact:
        return new.size * FAR_SHORTER >= old.size
    if signature.is_exact or signature.varies or new.is_refusal:
        return True
    before = by_input(old.pins)
    if any(before.get(given, answer) != answer for given, answer in by_input(new.pins).items()):
        return False
    if same_inputs:
        is_pinned = old.count > len(old.pins) or set(new.pins) <= set(old.pins)
        return is_pinned and new.count <= old.count
    return all(count <= old.extent.get(kind, 0) for kind, count in new.extent.items())


def status_of_change(added: Sequence[StoredFinding], error: str | None, policy: Policy, has_file: bool) -> str:
    """Give the status of one pair of runs. Only what is new fails, and a refusal that passes compared nothing."""
    fails = any(policy.gates(finding.blame, finding.severity, has_file) for finding in added)
    is_refused = any(finding.is_refusal for finding in added)
    return status_of(error or (is_refused and not fails), fails)
