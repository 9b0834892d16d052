"""One run: one GGUF in one implementation, against one model, taken through the stages in turn."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path

import orjson

from tokparity.checks import recording as observing
from tokparity.checks.check import Stored
from tokparity.checks.encode import TRAINED_OTHERWISE
from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import AT_RUNTIME, BY_NAME, ask, case_of, judge
from tokparity.checks.sides import Sides, ThisProcess, Workers
from tokparity.core.cases import Origin, Shard
from tokparity.core.differences import Difference
from tokparity.core.errors import RefusedError, TokparityError, UnaskedError, UnavailableError, UnsupportedError
from tokparity.core.notation import counted, show
from tokparity.decide.baseline import Baseline, Excused
from tokparity.decide.known import Known, Record, record_for
from tokparity.decide.severity import in_order, is_gated, weighed
from tokparity.decide.upgrades import after_an_upgrade
from tokparity.diagnose.cause import signature
from tokparity.diagnose.experiments import plain_view_of
from tokparity.diagnose.findings import findings_of
from tokparity.diagnose.inquiry import Explanation, Inquiry, count_only
from tokparity.diagnose.subject import Subject
from tokparity.diagnose.suspects import Suspects
from tokparity.diagnose.verdicts import Judge
from tokparity.inputs.generators import SHORTENED_RUN, SUITE_REVISION, Material
from tokparity.inputs.material import material_of
from tokparity.inputs.stored.records import Remarks
from tokparity.repair.advice import advised
from tokparity.report.results import CheckResult, Run
from tokparity.run.cluster import bundle_of, open_cluster
from tokparity.run.options import Observer, Options
from tokparity.run.plan import plan_shards
from tokparity.run.processes import local_workers
from tokparity.runtimes.spec import Runtime, is_slow
from tokparity.sources.ggufs import GgufFile
from tokparity.vocab import keys


class Comparison:
    """Fills in a `Run` as it goes, so that what was found survives an error later on."""

    def __init__(self, run: Run, subject: Subject, gguf: GgufFile, options: Options, observer: Observer) -> None:
        self._run, self._subject, self._gguf, self._options, self._observer = run, subject, gguf, options, observer
        self._reference = subject.reference

    def carry_out(self, runtime: Runtime, scratch: Path, known: Known | None) -> None:
        run, options = self._run, self._options
        run.notes += filter(None, [runtime.note])
        if is_slow(run.impl) and options.suite != "small" and "ids" in options.checks:
            self._observer.say(f"{run.impl} takes few inputs a second, so any --suite but small may take hours")
        with (
            Runtimes(runtime, self._gguf, scratch, options.limits) as runtimes,
            closing(observing.Record(scratch)) as record,
        ):
            self._runtimes, self._record = runtimes, record
            self._sides = Sides(self._reference, self._gguf.vocab, runtimes.start)
            refusal, asking = self._open()
            stored = self._read_the_file()
            try:
                if asking:
                    self._observe(asking)
            except TokparityError as error:
                self._fail(error)
            ran = [
                name
                for name, result in run.checks.items()
                if name not in AT_RUNTIME or (name in asking and not result.lacking)
            ]
            baseline = Baseline(
                record_for(known, run) if known is not None else Record([], SUITE_REVISION), ran, options.suite
            )
            run.checked = {name: record.checked[name] for name in ("ids", "texts", "bytes", "sequences", "corpus")}
            run.checked |= {
                name: count for name in ("chats", "streams", TRAINED_OTHERWISE) if (count := record.checked[name])
            }
            stored += record.stored
            if refusal or stored or record.differences.total() or baseline.has_entries:
                self._account_for(refusal, stored, baseline)
        self._conclude()

    @cached_property
    def _material(self) -> Material:
        return material_of(self._reference, self._gguf.vocab, self._options.suite)

    @cached_property
    def _workers(self) -> Workers:
        options, client = self._options, self._runtimes.under_test
        if options.cluster is None:
            return local_workers(self._sides, options.jobs, options.limits.seconds)
        bundle = bundle_of(self._reference, client.gguf, self._run.impl, client.greeting.version, options.limits)
        return self._runtimes.enter_context(open_cluster(options.cluster, bundle))

    def _progress(self, step: str, fraction: float = 1.0) -> None:
        self._observer.progress(f"{self._subject.model.name} in {self._run.impl}: {step}", fraction)

    def _fail(self, error: TokparityError) -> None:
        self._run.error = self._run.error or str(error)
        self._run.unavailable |= isinstance(error, UnavailableError)

    def _open(self) -> tuple[Difference | None, list[str]]:
        """A refusal, or else the checks that the runtime can answer."""
        run = self._run
        wanted = []
        for check in (AT_RUNTIME[name] for name in run.checks if name in AT_RUNTIME):
            if why := check.why_inapplicable(self._reference):
                run.checks[check.name] = CheckResult(reason=why, lacking="model")
            else:
                wanted.append(check)
        try:
            client = self._runtimes.under_test
        except TokparityError as error:
            for check in wanted:
                run.checks[check.name].reason = "the implementation did not load the file"
            if isinstance(error, RefusedError):
                return Difference(check="load", result=str(error)), []
            self._fail(error)
            run.unsupported, run.unasked = type(error) is UnsupportedError, type(error) is UnaskedError
            return None, []
        run.impl_version = client.greeting.version
        run.notes += client.greeting.notes
        for check in wanted:
            if check.operation in client.greeting.answers:
                run.notes += check.notes(run.impl, client)
                run.warnings += check.warnings(self._reference.facts, self._gguf.vocab)
            elif check.is_optional:
                why = client.greeting.unanswered.get(check.operation, f"{run.impl} cannot be asked that")
                run.checks[check.name] = CheckResult(reason=str(why), lacking="runtime")
            else:
                run.checks[check.name].reason = f"{run.impl} cannot {check.operation}"
        return None, [check.name for check in wanted if check.operation in client.greeting.answers]

    def _read_the_file(self) -> list[Stored]:
        facts, vocab, stored = self._reference.facts, self._gguf.vocab, []
        for check in (BY_NAME[name] for name in self._run.checks if name not in AT_RUNTIME):
            found = list(check.in_the_file(facts, vocab))
            self._run.checks[check.name] = CheckResult("fail" if found else "pass", len(found))
            self._run.warnings += check.warnings(facts, vocab)
            stored += found
        return stored

    def _observe(self, checks: list[str]) -> None:
        run, record, corpus, remarks = self._run, self._record, hashlib.sha256(), Remarks()

        def shards() -> Iterator[Shard]:
            for shard in plan_shards(self._reference, self._gguf.vocab, self._material, self._options, checks, remarks):
                self._progress(shard.source, shard.progress)
                if shard.origin.own and not shard.origin.again:
                    corpus.update(orjson.dumps(shard.texts)[1:-1] + b",")  # The same however they are cut.
                yield shard

        for check in checks:
            run.checks[check].reason = "it was stopped before its end"
        if self._options.suite == "small":
            run.notes.append("the small suite has a few hundred texts, and decodes only a sample of the ids alone")
        if self._material.slow_runs:
            run.warnings.append(
                f"Hugging Face's time grows with the square of a run of {show(self._material.slow_runs)} in this "
                f"tokenizer, so the suite's long runs of that have only {SHORTENED_RUN:,} characters"
            )
        for outcome in self._workers.map(observing.observe, checks, shards()):
            record.add(outcome)
            for check in checks:
                run.checks[check].differences = record.differences[check]
        run.impact = record.damage.rows()
        run.warnings += remarks.lines()
        run.corpus_hash = corpus.hexdigest()[:12] if record.checked["corpus"] else None
        for check in checks:
            result = run.checks[check]
            unasked = {why: count for (its, why), count in record.unasked.items() if its == check}
            result.reason = (
                None if record.checked[AT_RUNTIME[check].counted] else "; ".join(unasked) or "it has no input"
            )
            result.status = "not run" if result.reason else "fail" if result.differences else "pass"
            if result.reason and AT_RUNTIME[check].is_optional:
                result.lacking = "runtime" if unasked else "suite"
            elif unasked:
                told = "; ".join(
                    f"{counted(count, 'input')} of the {check} check could not be asked: {why}"
                    for why, count in unasked.items()
                )
                run.checks[f"part of {check}"] = CheckResult(reason=told, lacking="runtime")
                run.warnings.append(told)
        if unanswered := record.checked["unanswered"]:
            stuck = " or ".join(
                f"{flag}={not value}" for flag, value in self._runtimes.under_test.greeting.fixed.items()
            )
            reason = f"{run.impl} cannot encode with {stuck}, so {unanswered:,} such encodings were not run"
            run.checks[f"encode {stuck}"] = CheckResult(reason=reason)
            run.warnings.append(reason)
        if record.unsent:
            run.warnings.append(
                "inputs that hold a stretch which had already crashed it were counted as crashes, and not sent"
            )

    def _account_for(self, refusal: Difference | None, stored: list[Stored], baseline: Baseline) -> None:
        run, options, subject, vocab = self._run, self._options, self._subject, self._gguf.vocab
        ours = subject.vocab_if_convertible()
        suspects = Suspects(ours, vocab, subject.settled_keys(vocab), patterns_ran=run.impl == "builtin")
        judging = Judge(self._reference, suspects, self._runtimes)
        explanation = self._explain(stored, suspects, baseline, loaded=not refusal)
        if refusal:
            verdict = judging.refusal()
            explanation.tally.add(
                refusal, [signature(check="load", blame=verdict.blame, key=" ".join(verdict.keys))], Origin()
            )
        excused = baseline.excuse(findings_of(explanation, judging), explanation, vocab, run.corpus_hash)
        changed = excused.fixed or not all(one.finding.known for one in excused.found)
        if changed and baseline.revision < SUITE_REVISION and not run.error:
            excused = self._after_an_upgrade(excused, explanation, baseline.revision)
        run.warnings += excused.warnings
        run.fixed = [] if run.error else excused.fixed
        silent = {cause for finding, causes in excused.found if finding.known or finding.newer for cause in causes}
        lines, run.omitted = explanation.tally.lines(silent)
        run.differences = [difference for difference, _ in lines]
        findings = []
        for found, causes in excused.found:
            finding = weighed(found, causes, explanation.tally)
            finding.fails = not (found.known or found.newer) and is_gated(finding, options.fail_on, options.severity)
            finding.lines = [at for at, (_, its) in enumerate(lines) if not its.isdisjoint(causes)]
            if finding.blame == "implementation" and not finding.known and options.diagnose:
                finding.expected_by = plain_view_of(self._reference, finding)
            findings.append(finding)
        run.findings = in_order(findings)
        if is_slow(run.impl) and any("which" in (finding.deviation or ()) for finding in findings):
            run.notes.append(f"{run.impl} was asked about few characters, so a named set of them may be a little off")
        if options.advise and not run.error:
            run.findings = advised(
                run.findings, subject, self._gguf, self._runtimes, lambda: self._material, self._observer
            )

    def _explain(self, stored: list[Stored], suspects: Suspects, baseline: Baseline, loaded: bool) -> Explanation:
        options = self._options
        if options.diagnose and loaded and not self._run.error:
            try:
                workers, prior = self._workers, baseline.prior
                inquiry = Inquiry(
                    self._reference,
                    suspects,
                    self._runtimes,
                    self._record,
                    workers,
                    prior,
                    self._progress,
                    options.max_errors,
                )
                return inquiry.explain(stored)
            except TokparityError as error:
                self._fail(error)
        return count_only(stored, self._reference.facts, self._record, ThisProcess(self._sides), options.max_errors)

    def _after_an_upgrade(self, excused: Excused, explanation: Explanation, revision: int) -> Excused:
        subject, vocab = self._subject, self._gguf.vocab
        rejudged, former = set[str](), None
        if revision == 1:  # Later revisions allow a file more, and choose `pre` otherwise.
            rejudged = {key for doubt in subject.doubts(vocab) for key in doubt.keys}
            rejudged |= {keys.PRE} & subject.settled_keys(vocab)
            former = subject.former_conversion(vocab)

        def differed_before(difference: Difference) -> bool | None:
            case, client = case_of(difference), self._runtimes.other(None, former) if former else None
            return judge(self._reference, [case], ask(client, [case])) != [None] if case and client else None

        return after_an_upgrade(excused, explanation.tally, revision, rejudged, differed_before)

    def _conclude(self) -> None:
        run, options = self._run, self._options
        if (options.texts or options.corpora) and not run.checked.get("corpus") and not run.error:
            run.warnings.append("your texts were neither encoded nor decoded")
        if options.severity != "low" and run.findings and not run.impact and not run.error:
            run.warnings.append("no everyday text was encoded, so a finding may matter more than its severity says")
        cured = any(not finding.newer for finding in run.fixed)
        failing = [finding for finding in run.findings if finding.fails]
        asked = [name for name in options.checks if options.checks_named or not BY_NAME[name].is_optional]
        unrun = [
            name for name in options.checks if name not in run.ran and (name in asked or not run.checks[name].lacking)
        ]
        # A refused file is a difference, not a missing check; unless excusing it would pass checks that never ran.
        if unrun and not run.error and not any(finding.check == "load" for finding in failing):
            rest = ",".join(check for check in options.checks if check in run.ran and check in asked)
            reasons = "; ".join(f"the {check} check did not run: {run.checks[check].reason}" for check in unrun)
            run.error = f"{reasons}. " + (
                f"--checks {rest} leaves it out." if rest else "Choose other --checks, or give it input."
            )
        run.status = "error" if run.error else "fail" if failing or (cured and options.fixed_fails) else "pass"
