"""What one step gives for each input, and which inputs tell two steps apart."""

from collections.abc import Sequence
from dataclasses import replace

from tokparity.diagnose.order import rank
from tokparity.diagnose.probe import Cause, Signature
from tokparity.report.results import Difference
from tokparity.run import InnerObserver, Observer

LOAD = Difference(check="load")
_PER_CAUSE = 3


def key_of(difference: Difference) -> str:
    """The input alone, whatever came of it."""
    d = difference
    if d.check in ("load", "metadata", "piece"):
        return ascii((d.check, d.key, d.token_id, d.expected if d.token_id is None else None))
    return ascii((d.text, d.options) if d.text is not None else d.ids if d.token_id is None else [d.token_id])


def outcome(difference: Difference | None) -> object:
    """Equal for two steps that behave alike. The wording of a crash or a refusal is no part of that."""
    if difference is None:
        return None
    if difference.check in ("load", "crash", "timeout"):
        return difference.check
    return "error" if difference.is_unanswered else [difference.result]


class Observations(InnerObserver):
    """Every difference of one run. An input that is absent was right."""

    def __init__(self, observer: Observer) -> None:
        super().__init__(observer)
        self.seen: dict[str, Difference] = {}
        self.causes: dict[str, Sequence[Cause]] = {}

    def differed(self, differences: Sequence[Difference], causes: Sequence[Sequence[Cause]]) -> None:
        for difference, its in zip(differences, causes, strict=True):
            key = key_of(difference)
            self.seen.setdefault(key, difference)
            self.causes.setdefault(key, its)


def candidates(old: Observations, new: Observations) -> list[list[Difference]]:
    """For each cause that the ends do not share, inputs that may show it, the smallest first.

    The last of each list is an input on which the ends are known to part.
    """
    if (key_of(LOAD) in old.seen) != (key_of(LOAD) in new.seen):
        return [[LOAD]]
    groups: dict[Signature, tuple[dict[str, Difference], list[Difference]]] = {}
    old_cores, new_cores = _cores(old), _cores(new)
    for key, difference in (new.seen | old.seen).items():
        if outcome(old.seen.get(key)) == outcome(new.seen.get(key)):
            continue
        own = [
            cause
            for end, shared in ((old, new_cores), (new, old_cores))
            for cause in end.causes.get(key, ())
            if shared.get((cause.signature, key_of(cause.example))) != outcome(cause.example)
        ]
        crashes = any(key in end.seen and end.seen[key].check in ("crash", "timeout") for end in (old, new))
        for cause in own or (old.causes.get(key) or new.causes[key])[:1]:
            cores, whole = groups.setdefault(cause.signature, ({}, []))
            whole.append(difference)
            # The length that crashes varies by build, so a crash is probed as it came.
            if own and not crashes:
                cores[key_of(cause.example)] = cause.example
    return [[*sorted(cores.values(), key=rank)[:_PER_CAUSE], min(whole, key=rank)] for cores, whole in groups.values()]


def _cores(end: Observations) -> dict[tuple[Signature, str], object]:
    causes = {id(cause): cause for found in end.causes.values() for cause in found}.values()
    return {(cause.signature, key_of(cause.example)): outcome(cause.example) for cause in causes}


def as_passing(difference: Difference) -> Difference:
    """The same input, at a step that gets it right."""
    check = (
        ("decode" if difference.text is None else "encode")
        if difference.check in ("crash", "timeout")
        else difference.check
    )
    return replace(difference, check=check, signal=None, result=difference.expected)
