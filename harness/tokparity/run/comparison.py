"""One run: one GGUF in one implementation, against one model."""

import hashlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import orjson

from tokparity.checks.metadata import metadata_differences, newer_differences, unstated_ids
from tokparity.corpus.generators import SHORTENED_RUN, SUITE_REVISION, Material
from tokparity.diagnose import Classifier, Origin, Probe, Tally, findings_of
from tokparity.diagnose.probe import Cause, Signature, signature
from tokparity.errors import RefusedError, TokparityError, UnavailableError
from tokparity.impls.client import Client
from tokparity.impls.spec import Runtime
from tokparity.known import Known, Record, record_for
from tokparity.known.baseline import Baseline
from tokparity.observe.cluster import bundle_of, open_cluster
from tokparity.observe.runtimes import Refusing, Runtimes
from tokparity.plan.material import material_of
from tokparity.plan.options import Observer, Options
from tokparity.plan.shards import Shard, plan_shards
from tokparity.plan.subject import Subject
from tokparity.repair.advice import advise
from tokparity.report.notation import show
from tokparity.report.results import CheckResult, Difference, Finding, Run
from tokparity.run.compare import Outcome, compare_shard
from tokparity.sources.ggufs import GgufFile
from tokparity.vocab import keys

Item = TypeVar("Item")
Result = TypeVar("Result")
Compare = Callable[[Shard], Outcome]

_NEEDS = {"ids": "decode", "encode": "encode", "decode": "decode"}
_COUNTED_BY = {"ids": "ids", "encode": "encode", "decode": "sequences"}


def _in_order(work: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> Iterator[Result]:
    """Threads do: the reference works outside the interpreter's lock, and the implementation in other processes."""
    pool = ThreadPoolExecutor(jobs + 2)
    started: deque[Future[Result]] = deque()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > 2 * jobs:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class Comparison:
    """Fills in a `Run` as it goes, so that what was found survives an error later on."""

    def __init__(self, run: Run, subject: Subject, gguf: GgufFile, options: Options, observer: Observer) -> None:
        self._run, self._subject, self._gguf, self._options, self._observer = run, subject, gguf, options, observer
        self._tally = Tally(options.max_errors)
        self._checked: Counter[str] = Counter()

    def carry_out(self, runtime: Runtime, scratch: Path, known: Known | None) -> None:
        run, reference = self._run, self._subject.reference
        with Runtimes(runtime, self._gguf, scratch, self._options) as runtimes:
            client, refusal = self._open(runtimes)
            vocab, subject = self._gguf.vocab, self._subject
            settled = partial(subject.settled_keys, vocab)
            probe = Probe(reference, vocab, client or Refusing(), subject.vocab_if_convertible, runtimes.other, settled)
            classifier = Classifier(probe, self._options.diagnose)
            if refusal:
                self._count([refusal], classifier.classify([refusal]))
            if "metadata" in run.checks:
                self._metadata(classifier)
            checks = self._answerable(client) if client else []
            record = Record([], SUITE_REVISION) if known is None else record_for(known, run)
            baseline = Baseline(record, [*checks, *{"metadata"} & run.checks.keys()], self._options.suite)
            try:
                if client and checks:
                    self._behaviour(client, classifier, checks, *self._comparer(runtimes, client, checks))
                    baseline.replay(classifier, self._tally)
            except TokparityError as error:
                self._fail(error)
            self._conclude(classifier, baseline, runtimes)

    @cached_property
    def _material(self) -> Material:
        return material_of(self._subject.reference, self._gguf.vocab, self._options.suite)

    def _count(self, differences: list[Difference], causes: list[list[Cause]], origin: Origin = Origin()) -> None:
        self._tally.add(differences, causes, origin)
        self._observer.differed(differences, causes)

    def _fail(self, error: TokparityError) -> None:
        self._run.error = self._run.error or str(error)
        self._run.unavailable |= isinstance(error, UnavailableError)

    def _open(self, runtimes: Runtimes) -> tuple[Client | None, Difference | None]:
        try:
            client = runtimes.under_test()
        except TokparityError as error:
            for check in self._run.checks.keys() - {"metadata"}:
                self._run.checks[check].reason = "the implementation did not load the file"
            if isinstance(error, RefusedError):
                return None, Difference(check="load", result=str(error))
            self._fail(error)
            return None, None
        self._run.impl_version = client.greeting.version
        self._run.notes += client.greeting.notes
        return client, None

    def _metadata(self, classifier: Classifier) -> None:
        facts, vocab = self._subject.reference.facts, self._gguf.vocab
        differences = list(metadata_differences(facts, vocab))
        self._count(differences, classifier.classify(differences))
        newer = list(newer_differences(facts, vocab))
        causes = [[Cause(signature(check="metadata", blame="file", key=d.key, since=2), d)] for d in newer]
        self._count(newer, causes, Origin(since=2))
        count = len(differences) + len(newer)
        self._run.checks["metadata"] = CheckResult("fail" if count else "pass", count)
        self._run.warnings += unstated_ids(facts, vocab)

    def _answerable(self, client: Client) -> list[str]:
        wanted = [check for check in self._run.checks if check in _NEEDS]
        for check in wanted:
            if _NEEDS[check] not in client.greeting.answers:
                self._run.checks[check].reason = f"{self._run.impl} cannot {_NEEDS[check]}"
        checks = [check for check in wanted if _NEEDS[check] in client.greeting.answers]
        if "ids" in checks and "piece" not in client.greeting.answers:
            self._run.notes.append(f"{self._run.impl} has no call for stored pieces, so detokenize=False read the file")
        return checks

    def _comparer(self, runtimes: Runtimes, client: Client, checks: list[str]) -> tuple[Compare, int]:
        """What compares a shard, and how many it can take at once."""
        options, reference = self._options, self._subject.reference
        if options.cluster is None:
            return partial(
                compare_shard, reference=reference, client=client, vocab=self._gguf.vocab, checks=checks
            ), options.jobs
        bundle = bundle_of(reference, client.gguf, self._run.impl, client.greeting.version, options.limits, checks)
        cluster = runtimes.enter_context(open_cluster(options.cluster, bundle))
        return cluster.compare, cluster.threads

    def _behaviour(
        self, client: Client, classifier: Classifier, checks: list[str], compare: Compare, jobs: int
    ) -> None:
        run, reference, vocab = self._run, self._subject.reference, self._gguf.vocab

        def work(shard: Shard) -> tuple[Shard, Outcome, dict[str, list[list[Cause]]]]:
            outcome = compare(shard)
            return (
                shard,
                outcome,
                {check: classifier.classify(found) for check, found in outcome.differences.items() if found},
            )

        for check in checks:
            run.checks[check].reason = "it was stopped before its end"
        corpus = hashlib.sha256()
        if self._material.slow_runs:
            run.warnings.append(
                f"Hugging Face's time grows with the square of a run of {show(self._material.slow_runs)} in this "
                f"tokenizer, so the suite's long runs of that have only {SHORTENED_RUN:,} characters"
            )
        shards = plan_shards(reference, vocab, self._material, self._options, checks)
        for shard, outcome, causes in _in_order(work, shards, jobs):
            self._observer.progress(f"{self._subject.model.name} in {run.impl}: {shard.source}", shard.progress)
            self._checked += outcome.checked
            if shard.origin.own and not shard.origin.again:
                corpus.update(orjson.dumps(shard.texts)[1:-1] + b",")  # The same however they are cut.
            for check, found in causes.items():
                run.checks[check].differences += len(found)
                self._count(outcome.differences[check], found, shard.origin)
        run.corpus_hash = corpus.hexdigest()[:12] if self._checked["corpus"] else None
        for check in checks:
            result = run.checks[check]
            result.reason = None if self._checked[_COUNTED_BY[check]] else "it has no input"
            result.status = "not run" if result.reason else "fail" if result.differences else "pass"
        if self._checked["unanswered"]:
            stuck = " and ".join(f"{flag}={not value}" for flag, value in client.greeting.fixed.items())
            reason = (
                f"{run.impl} cannot encode with {stuck}, so {self._checked['unanswered']:,} such encodings were not run"
            )
            run.checks[f"encode {stuck}"] = CheckResult(reason=reason)
            run.warnings.append(reason)
        if client.quarantine.unsent:
            run.warnings.append(
                "inputs that hold a stretch which had already crashed it were counted as crashes, and not sent"
            )

    def _excuse(self, findings: dict[Signature, Finding], probe: Probe, baseline: Baseline) -> list[Finding]:
        """Returns the known differences that no longer occur."""
        subject, vocab = self._subject, self._gguf.vocab
        fixed = baseline.mark(findings, self._tally, self._run.corpus_hash)
        changed = fixed or not all(finding.known for finding in findings.values())
        if changed and baseline.revision < SUITE_REVISION and not self._run.error:
            rejudged = {key for doubt in subject.doubts(vocab) for key in doubt.keys}
            if keys.PRE in subject.settled_keys(vocab):
                rejudged.add(keys.PRE)
            former = subject.former_conversion(vocab)
            side = probe.open(None, former) if former else None
            baseline.mark_upgrades(findings, fixed, self._tally, rejudged, probe, side)
        return fixed

    def _conclude(self, classifier: Classifier, baseline: Baseline, runtimes: Runtimes) -> None:
        run, options = self._run, self._options
        findings = findings_of(classifier, self._tally, polished=run.error is None)
        run.findings = list(findings.values())
        fixed = self._excuse(findings, classifier.probe, baseline)
        run.warnings += baseline.warnings
        run.fixed = [] if run.error else fixed
        run.differences, run.omitted = self._tally.lines(
            {cause for cause, finding in findings.items() if finding.known or finding.newer}
        )
        run.checked = {name: self._checked[name] for name in ("ids", "texts", "bytes", "sequences", "corpus")}
        for finding in run.findings:
            finding.fails = not (finding.known or finding.newer) and finding.blame in (*options.fail_on, "unknown")
        faults = [finding for finding in run.findings if finding.blame == "file" and not finding.known]
        if faults and options.advise and not run.error:
            advise(faults, self._subject, self._gguf, run.impl, runtimes, self._material, self._observer)
        cured = any(not finding.newer for finding in run.fixed)
        failing = [finding for finding in run.findings if finding.fails]
        unrun = [check for check in options.checks if run.checks[check].status == "not run"]
        # A refused file is a difference, not a missing check; unless excusing it would pass checks that never ran.
        if unrun and not run.error and not any(finding.check == "load" for finding in failing):
            rest = ",".join(check for check in options.checks if check not in unrun)
            reasons = "; ".join(f"the {check} check did not run: {run.checks[check].reason}" for check in unrun)
            run.error = f"{reasons}. " + (
                f"--checks {rest} leaves it out." if rest else "Choose other --checks, or give it input."
            )
        run.status = "error" if run.error else "fail" if failing or (cured and options.fixed_fails) else "pass"
