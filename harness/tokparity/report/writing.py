"""Write what was decided of a run in the report's flat form."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tokparity.checks.coverage import Coverage, State
from tokparity.checks.registry import BY_NAME, found_by
from tokparity.core.errors import UnaskedError, UnavailableError, UnsupportedError
from tokparity.decide.baseline import Entry
from tokparity.decide.outcome import Judged, Outcome
from tokparity.diagnose.cause import Deviates, Diagnosis, FileFault, RuleFault, SetupFault, Unexplained, Varies
from tokparity.diagnose.signature import Tag
from tokparity.diagnose.tally import lines_of
from tokparity.report.results import CheckResult, Finding, Run

_OF_THE_PAIRING = ("model", "revision", "reference", "expected_from", "assumed", "gguf", "vocab_hash", "impl", "suite")
_LACKING = {State.NO_USE: "model", State.CANNOT_ASK: "runtime", State.NO_INPUT: "suite"}


def finding_of(judged: Judged, line_tags: Sequence[frozenset[Tag]] = ()) -> Finding:
    """Flatten a cause of any type. `line_tags` are the tags of each of the run's `ERROR` lines."""
    cause, reach = judged.cause, judged.cause.reach
    finding = Finding(
        **vars(cause.difference),
        count=reach.count(),
        blame=cause.blame,
        signature=cause.signature.to_plain(),
        cause=". ".join(filter(None, (cause.sentence, cause.illustration))),
        rule=cause.signature.rule or None,
        advisory=cause.advisory,
        stage=cause.stage,
        proven=False,
        lines=[at for at, tags in enumerate(line_tags) if not tags.isdisjoint(reach.tags)],
        replaces=[signature.to_plain() for signature in judged.replaces],
        known=judged.known,
        fails=judged.fails,
        checks=reach.checks,
        severity=judged.severity,
        sample_count=reach.texts(lambda origin: origin.sample),
        weighed_in=reach.weighed_in,
        expected_by=None if judged.known else cause.example.expected_by,
        advice=judged.advice,
        remedy=judged.remedy,
        corpus_count=reach.texts(lambda origin: origin.own),
        corpus_extent=reach.in_corpus,
        conversations=reach.places.count or None,
        places=list(reach.places.first) or None,
        extent=reach.extent(),
        pieces=dict(cause.example.pieces),
        token_texts=dict(cause.example.token_texts),
        everyday=cause.example.everyday,
        prompts=list(cause.example.prompts),
        remedies=list(cause.remedies or ()),
        includes=[finding_of(part, line_tags) for part in judged.parts] or None,
    )
    match cause:
        case RuleFault():
            repair = None if cause.repair is None else list(cause.repair)
            return replace(finding, proven=True, witness=cause.difference, repair=repair)
        case SetupFault():
            return replace(finding, proven=True)
        case Deviates():
            return replace(finding, proven=not cause.overreaches, deviation=cause.deviation)
        case FileFault():
            repair = None if cause.repair is None else list(cause.repair)
            finding = replace(finding, keys=list(cause.keys), effects=list(cause.effects), witness=cause.witness)
            return replace(finding, proven=True, repair=repair)
        case Varies():
            return replace(finding, proven=cause.is_traced, pins=list(reach.pins))
    return replace(finding, pins=cause.pins, cores=list(cause.cores) if isinstance(cause, Unexplained) else [])


def _ended(entry: Entry) -> Finding:
    finding = Finding(**vars(entry.example), signature=entry.signature.to_plain(), cause=entry.cause, count=0)
    blame = entry.signature.blame or finding.blame
    return replace(
        finding, blame=blame, known=True, rule=entry.signature.rule or None, checks=[found_by(entry.example)]
    )


def _results(coverage: Coverage, outcome: Outcome) -> Iterator[tuple[str, CheckResult]]:
    for name, one in coverage.checks.items():
        status = "not run" if not one.ran else "fail" if one.differences else "pass"
        lacking = (
            _LACKING.get(one.state)
            if BY_NAME[name].is_optional or one.is_optional or one.state is State.NO_USE
            else None
        )
        reason, undone = None if one.ran else one.reason, name in outcome.undone or None
        yield name, CheckResult(status, one.differences, reason, lacking, undone, one.is_by_counts or None)
    for name, one in coverage.checks.items():
        if one.ran and one.reason:
            yield f"part of {name}", CheckResult(reason=one.reason, lacking="runtime")
        if one.stuck:
            yield f"{name} {one.stuck[0]}", CheckResult(reason=one.stuck[1])


def run_of(coverage: Coverage, diagnosis: Diagnosis, outcome: Outcome, max_errors: int) -> Run:
    pairing, error = coverage.pairing, coverage.error or diagnosis.error
    new = (some for one in outcome.judged if not one.known for some in (one, *one.parts))
    lines, omitted = lines_of((one.cause.reach for one in new), max_errors)
    line_tags = [tags for _, tags in lines]
    stuck = [word for one in coverage.checks.values() if one.stuck for word in one.stuck[0].split(" or ")]
    return Run(
        **{name: getattr(pairing, name) for name in _OF_THE_PAIRING},
        stated_model=pairing.stated_model,
        adds_bos=pairing.adds_bos,
        command=list(pairing.command),
        extension_keys=list(pairing.extension_keys),
        file_warnings=list(pairing.file_warnings),
        warnings=[*pairing.warnings, *coverage.warnings, *outcome.warnings, *pairing.file_warnings],
        stuck=stuck,
        impl_version=coverage.impl_version,
        status=outcome.status,
        error=outcome.error,
        severity=next((one.severity for one in outcome.judged), None),
        verdict=f"{outcome.state} {outcome.action}".strip(),
        state=outcome.state,
        headline=outcome.headline,
        action=str(outcome.action) or None,
        commands=[outcome.action.command] if outcome.action.command else [],
        impact=list(coverage.impact),
        checked=dict(coverage.checked),
        corpus_hash=coverage.corpus_hash,
        checks=dict(_results(coverage, outcome)),
        findings=[finding_of(one, line_tags) for one in outcome.judged],
        differences=[difference for difference, _ in lines],
        omitted=omitted,
        fixed=list(map(_ended, outcome.fixed)),
        notes=[*coverage.notes, *diagnosis.notes],
        unavailable=bool(outcome.error) and (coverage.is_unavailable or isinstance(error, UnavailableError)),
        unsupported=type(error) is UnsupportedError and coverage.impl_version is None,
        unasked=type(error) is UnaskedError and coverage.impl_version is None,
    )
