"""What is fixed, new and unchanged between two reports. A finding is fixed only if its inputs ran again."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tokparity.checks.registry import ASKING, case_of, found_by
from tokparity.core.differences import DAMAGE, REFUSAL
from tokparity.decide.baseline import owner_of
from tokparity.decide.changes import covers, status_of_change
from tokparity.decide.outcome import Policy
from tokparity.diagnose.signature import Signature
from tokparity.report.contrast import Contrast
from tokparity.report.results import Finding, Report, Run
from tokparity.runtimes.spec import what_it_loads

_SUITES = ("none", "tiny", "small", "quick", "full")
"""Each suite has the seed-independent inputs of those before it, but that `small` has its own."""

# From the closest likeness to the loosest.
_PAIRINGS: tuple[Callable[[Run], object], ...] = (
    lambda run: (owner_of(run), run.gguf),
    owner_of,
    lambda run: (owner_of(run).model, run.gguf),
    lambda run: (owner_of(run).model, owner_of(run).gguf),
    lambda run: (owner_of(run).model, run.impl),
    lambda run: owner_of(run).model,
)


def paired(old: Report, new: Report) -> Iterator[tuple[Run | None, Run | None]]:
    before, after = list(old.runs), list(new.runs)
    for key in _PAIRINGS:
        for run in list(after):
            if match := next((other for other in before if key(other) == key(run)), None):
                before.remove(match)
                after.remove(run)
                yield match, run
    yield from ((run, None) for run in before)
    yield from ((None, run) for run in after)


def contrasts(old: Report, new: Report, baselined: bool = False) -> list[Contrast]:
    """Pair and compare the runs. If `baselined`, the new ones had the old findings as a baseline, which is exacter."""
    return [_contrast(before, after, old, new, baselined) for before, after in paired(old, new)]


def statuses(found: Sequence[Contrast], policy: Policy) -> Iterator[str]:
    for contrast in found:
        has_file = bool(contrast.new and "--gguf" in contrast.new.command)
        yield status_of_change(contrast.added, contrast.error, policy, has_file)


def _identity(signature: dict[str, object]) -> str:
    return Signature.of(signature).identity()


def _whole(finding: Finding, run: Run) -> Finding:
    """Join the findings that an unexplained cause was parted into, since two runs may part it otherwise."""
    if not finding.signature.get("unexplained"):
        return finding
    parts = [one for one in run.every_finding if (one.signature, one.known) == (finding.signature, finding.known)]
    extent = sum((Counter(one.extent) for one in parts), Counter[str]())
    pins = [pin for one in parts for pin in one.pins]
    return replace(finding, count=sum(one.count for one in parts), extent=dict(extent), pins=pins)


def _contrast(before: Run | None, after: Run | None, old: Report, new: Report, baselined: bool) -> Contrast:
    contrast = Contrast(before, after)
    if after is None:
        return replace(contrast, error="the new side has no run of it")
    for side, run in (("old", before), ("new", after)):
        if run and run.error:
            return replace(contrast, error=f"the {side} run did not finish: {run.error}")
    if before is None:
        return replace(contrast, added=after.findings, notes=["The old side has no run of it, so all counts as new."])
    if len({finding.proven is None for run in (before, after) for finding in run.findings}) > 1:
        return replace(contrast, error="only one of the reports has proven causes. Make both with the same tokparity")
    same_inputs = _inputs(old, before) == _inputs(new, after)
    if not same_inputs:
        contrast.notes.append("The two sides did not get the same inputs, so what is new may have been there unseen.")
    for finding in after.every_finding:
        alike = [other for other in before.every_finding if _identity(other.signature) == _identity(finding.signature)]
        is_covered = any(covers(_whole(other, before), _whole(finding, after), same_inputs) for other in alike)
        is_old = finding.known if baselined else is_covered
        unasked = _checks(finding) and all(c in before.checks and before.checks[c].lacking for c in _checks(finding))
        (contrast.unchanged if is_old else contrast.unmatched if unasked else contrast.added).append(finding)
    still = {_identity(one) for finding in after.every_finding for one in (finding.signature, *finding.replaces)}
    for finding in before.every_finding:
        if _identity(finding.signature) not in still:
            tried = _was_tried(finding, after) and (same_inputs or _shows_again(finding, old, new, before, after))
            (contrast.fixed if tried else contrast.untried).append(finding)
    if any(finding.is_refusal for finding in contrast.unchanged):
        return replace(contrast, error=f"both sides refuse {what_it_loads(after.impl)}, so no text was compared")
    if any(finding.is_refusal for finding in after.findings):
        return contrast
    lost = [check for check in before.ran if check not in after.ran]
    if idle := [check for check in lost if check in after.checks and after.checks[check].lacking]:
        contrast.notes.append(f"WARN These checks do not apply to the new side: {', '.join(idle)}.")
    if lost := sorted(set(lost) - set(idle)):
        contrast.error = f"the new run lacks the checks {', '.join(lost)}"
    elif _width(new, after) < _width(old, before) or before.corpus_hash not in (None, after.corpus_hash):
        contrast.error = "the new run lacks texts that the old one had. Give both the same --suite and --corpus"
    return contrast


def _width(report: Report, run: Run) -> int:
    return _SUITES.index(report.suite_of(run))


def _inputs(report: Report, run: Run) -> tuple[object, ...]:
    return report.suite_of(run), report.suite_revision, report.seed, run.corpus_hash, run.reference, run.revision


def _was_tried(finding: Finding, run: Run) -> bool:
    """Tell whether a run tried a finding's flags, in every check that met it and that the runtime can be asked."""
    if finding.text is not None and any(f"{flag}={on}" in run.stuck for flag, on in finding.options._asdict().items()):
        return False
    idle = {check for check, result in run.checks.items() if result.lacking}
    return set(run.ran).issuperset(_checks(finding) - idle or _checks(finding))


def _checks(finding: Finding) -> set[str]:
    return set(finding.checks) - {DAMAGE, REFUSAL}


def _shows_again(finding: Finding, old: Report, new: Report, before: Run, after: Run) -> bool:
    """Tell whether the new run had the inputs that showed a finding, though not all inputs were the same."""
    if case_of(finding) is None:
        return True
    was_small, is_small = (suite in ("tiny", "small") for suite in (old.suite_of(before), new.suite_of(after)))
    alike = was_small == is_small
    is_exhaustive = not finding.is_death and ASKING[found_by(finding)].is_exhaustive
    if is_exhaustive and (alike or was_small):
        return True
    if finding.corpus_extent and before.corpus_hash == after.corpus_hash:
        return True
    as_wide = _width(new, after) >= _width(old, before) and new.suite_revision >= old.suite_revision
    return as_wide and bool((finding.extent and alike) or finding.sample_count)
