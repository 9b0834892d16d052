"""What one step gives for each input, and which inputs tell two steps apart."""

from collections import Counter
from dataclasses import replace

from tokparity.checks.registry import case_of, found_by
from tokparity.core.differences import REFUSAL, Difference
from tokparity.diagnose.tally import smallest
from tokparity.report.results import Finding, Run

LOAD = Difference(check=REFUSAL)


def key_of(difference: Difference) -> str:
    """Name a difference's input alone, whatever came of it."""
    d = difference
    return ascii(case_of(d) or (d.during or d.check, d.key, d.token_id, d.expected if d.token_id is None else None))


def outcome(difference: Difference | None) -> object:
    """Give what is equal for two steps that behave alike. The wording of a crash or a refusal is no part of that."""
    if difference is None:
        return None
    if difference.is_refusal or difference.is_death:
        return difference.check
    return "error" if difference.is_unanswered else [difference.result]


def seen_in(run: Run) -> dict[str, Difference]:
    """Index the differences of a run that lists them all, so that an input which is absent was right."""
    return {key_of(difference): difference for difference in reversed(run.differences)}


def _examples(finding: Finding) -> list[Difference]:
    """List a finding's small inputs. The length that crashes varies by build, so a crash has none."""
    if finding.is_death:
        return []
    return [effect.as_difference() for effect in finding.effects] or [finding.as_difference()]


def candidates(old: Run, new: Run) -> list[list[Difference]]:
    """List, for each cause that the ends do not share, inputs that may show it, the smallest first.

    The last of each list is an input on which the ends are known to part.
    """
    before, after = seen_in(old), seen_in(new)
    if (key_of(LOAD) in before) != (key_of(LOAD) in after):
        return [[LOAD]]
    # A check that does not apply at one end would look as if it had passed there.
    idle = {check for run in (old, new) for check, result in run.checks.items() if result.lacking}
    asked = {key: d for key, d in (after | before).items() if found_by(d) not in idle}
    parted = {key: d for key, d in asked.items() if outcome(before.get(key)) != outcome(after.get(key))}
    own: list[tuple[Finding, list[str]]] = []
    shared: list[tuple[Finding, list[str]]] = []
    for run, other in ((old, new), (new, old)):
        for finding in run.every_finding:
            # What is not explained may hide a change behind one signature, unless its example tells.
            same = any((f.signature, outcome(f)) == (finding.signature, outcome(finding)) for f in other.every_finding)
            keys = [key for at in finding.lines if (key := key_of(run.differences[at])) in parted]
            (shared if same else own).append((finding, keys))
    groups = [
        [*(d for d in _examples(finding) if found_by(d) not in idle), smallest(map(parted.__getitem__, keys))]
        for finding, keys in own
        if keys
    ]
    covered = {key for _, keys in own for key in keys}
    for _, keys in shared:
        if rest := [key for key in keys if key not in covered]:
            groups.append([smallest(map(parted.__getitem__, rest))])
            covered.update(rest)
    return groups


def abridged(run: Run, max_errors: int) -> Run:
    """Keep only the first few differences of each kind."""
    counts: Counter[str] = Counter()
    places: dict[int, int] = {}
    for at, difference in enumerate(run.differences):
        counts[difference.check] += 1
        if counts[difference.check] <= max_errors:
            places[at] = len(places)
    return replace(
        run,
        differences=[run.differences[at] for at in places],
        omitted={kind: count - max_errors for kind, count in counts.items() if count > max_errors},
        findings=[replace(f, lines=[places[at] for at in f.lines if at in places]) for f in run.findings],
    )


def as_passing(difference: Difference) -> Difference:
    """Write the same input as it is at a step that gets it right."""
    check = difference.during or difference.check
    return replace(difference, check=check, signal=None, during=None, result=difference.expected)
