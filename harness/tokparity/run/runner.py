"""Pair the models, files and runtimes that the options name, and take each pairing to its place in a `Report`."""

import gc
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tokparity.checks.coverage import Coverage, Covered, Pairing, State
from tokparity.checks.pair import scores_pairs
from tokparity.checks.readers import Runtimes
from tokparity.checks.recording import Recording
from tokparity.checks.registry import CHECKS
from tokparity.core.errors import CancelledError, TokparityError, UnavailableError
from tokparity.core.notation import listing
from tokparity.decide.baseline import Baseline, baseline_for, owner_of
from tokparity.decide.known_file import read_baselines
from tokparity.decide.rules import decide
from tokparity.diagnose.cause import Diagnosis
from tokparity.diagnose.diagnosis import damage_of
from tokparity.diagnose.subject import Subject, extension_warnings
from tokparity.harm.model import require_runnable
from tokparity.inputs.generators import SUITE_REVISION
from tokparity.report.results import Report, Run
from tokparity.report.writing import run_of
from tokparity.run.bench import Bench, LastModel
from tokparity.run.identify import identify, why_unrelated
from tokparity.run.model_files import given_the_model, unconverted
from tokparity.run.ollama_model import as_ollama_runs
from tokparity.run.options import Observer, Options, versions
from tokparity.run.stages import examine
from tokparity.runtimes.spec import Runtime, is_real, is_slow, reads_model, resolve, short_spec
from tokparity.sources.ggufs import GgufFile, expand, is_accessory, open_gguf
from tokparity.sources.models import Model, select_models
from tokparity.sources.nominees import Nominee, in_order, in_the_header, on_the_card
from tokparity.sources.stores import repository_of
from tokparity.tokenizer.builtin.stages import adds_bos


def run(options: Options, observer: Observer | None = None, loaded: LastModel | None = None) -> Report:
    """Make every run. Bad options raise, but a model, file or runtime that fails is a run with an error."""
    options.validate()
    observer, runs = observer or Observer(), []
    with tempfile.TemporaryDirectory(prefix="tokparity-") as scratch:
        runner = _Runner(options, observer, loaded or LastModel(), Path(scratch))
        for finished in runner.runs():
            runs.append(finished)
            observer.finished(finished)
            if runner.is_cancelled:
                raise KeyboardInterrupt
    suite = options.suited_to(options.impls[:1]).suite
    return Report(seed=options.seed, suite=suite, suite_revision=SUITE_REVISION, versions=versions(), runs=runs)


class _Examined(NamedTuple):
    coverage: Coverage
    diagnosis: Diagnosis
    decided: object


class _Runner:
    def __init__(self, options: Options, observer: Observer, loaded: LastModel, scratch: Path) -> None:
        self._options, self._observer, self._loaded, self._scratch = options, observer, loaded, scratch
        self._known = read_baselines(options.known) if options.known else {}
        self.is_cancelled = False
        self._runtimes: dict[str, Runtime] = {}
        self._examined: dict[tuple[object, ...], _Examined] = {}
        """Files with one tokenizer, and with the same things to try, share what was found. Each is decided alone."""

    def runs(self) -> Iterator[Run]:
        options = self._options
        models = select_models(options.models, options.models_file) if options.models or not options.ggufs else []
        if options.ggufs and len(models) > 1:
            raise TokparityError("--gguf goes with at most one MODEL. Check each model in a run of its own.")
        if not options.ggufs and not models:
            raise TokparityError("there is nothing to check. Name a MODEL, or pass --models or --gguf.")
        for model in [] if options.ggufs else models:
            for _, specs in itertools.groupby(options.impls, reads_model):
                yield from self._runs_of(model, None, list(specs))
            self._examined.clear()
        for source in options.ggufs:
            yield from self._runs_in(next(iter(models), None), source)

    def _runs_in(self, model: Model | None, source: str) -> Iterator[Run]:
        try:
            names, count = expand(source), 0
        except TokparityError as error:
            yield from self._failed(model, source, error, self._options.impls)
            return
        for name in names:
            for one in self._runs_of(model, name, self._options.impls, folder=source if names != [source] else None):
                count += 1
                yield one
        if not count:
            none = TokparityError(f"{source} holds no GGUF with a tokenizer. Pass the language model's.")
            yield from self._failed(None, source, none, self._options.impls)

    def _pairing(self, model: Model | None, gguf: str | None, spec: str) -> Pairing:
        suite, view = self._options.suited_to([spec]).suite, self._options.reference
        named, real = model.source.removeprefix("hf://") if model else "", any(map(is_real, self._options.impls))
        return Pairing(model=named, impl=spec, suite=suite, reference=view, gguf=gguf, beside_real=real)

    def _unstarted(self, pairing: Pairing, error: TokparityError) -> Coverage:
        checks = {
            name: Covered(State.BROKE, "the run did not start") for name in CHECKS if name in self._options.checks
        }
        return Coverage(pairing, checks, error, is_unavailable=isinstance(error, UnavailableError))

    def _failed(
        self, model: Model | None, gguf: str | None, error: TokparityError, specs: Sequence[str]
    ) -> Iterator[Run]:
        for spec in specs:
            coverage = self._unstarted(self._pairing(model, gguf, spec), error)
            yield run_of(coverage, Diagnosis(), decide(coverage, Diagnosis(), Baseline(), self._options.policy), 0)

    def _runs_of(
        self, model: Model | None, source: str | None, specs: Sequence[str], folder: str | None = None
    ) -> Iterator[Run]:
        """Check one file against one model in these runtimes. Without `source`, the file is our conversion.

        Either all of them are libraries, which are given no file, or none is.
        """
        options, warnings, inferred, has_file = self._options, [], None, not reads_model(specs[0])
        try:
            gguf = open_gguf(source) if source else None
            if gguf and folder and is_accessory(gguf.header):
                self._observer.say(f"{source} is a projector, an adapter or the like, with no tokenizer to check")
                return
            if model is None:
                assert gguf is not None
                inferred = options.inferred or self._inferred_model(gguf)
                model, doubt = (
                    inferred.model,
                    "" if inferred.is_own else ", which may be the parent of a fine-tune",
                )
                warnings.append(f"no MODEL was given, so {inferred.repo} was inferred from {inferred.by}{doubt}")
            self._observer.progress(f"{model.name}: loading", 0.0)
            subject = self._loaded.subject(model, options)
            expected_from = subject.reference.facts.expected_from
            if not has_file:
                gguf = unconverted(subject.reference.facts)
            elif gguf is None:
                gguf = subject.write(options.vocab_dir, options.force)
                warnings += subject.conversion().warnings
            later = extension_warnings(gguf.vocab)
            vocab_hash = gguf.vocab.hash
            gguf, in_ollama = as_ollama_runs(gguf, subject.reference)
            file_warnings = gguf.warnings + in_ollama
            if source:
                subject = subject.read_as(gguf.vocab)
                later += [doubt.warning for doubt in subject.doubts(gguf.vocab)]
        except TokparityError as error:
            yield from self._failed(model, source, error, specs)
            return
        files, facts = subject.reference.files, subject.reference.facts
        if lacking := gguf.lacking(facts.usage.head):
            file_warnings.append(
                f"the file lacks {listing(lacking)}, which the model has after its last layer. So its "
                f"{'vectors' if facts.usage.embeds else 'scores'} will differ from the model's, whatever the ids"
            )
        for spec in specs:
            name, view = files.hub_id or model.source, options.reference
            flags = {"--gguf": source and gguf.label, "--impl": spec, "--reference": view != "auto" and view}
            command = ["@".join(filter(None, (name, files.revision)))]
            command += [word for flag, value in flags.items() if value for word in (flag, value)]
            pairing = replace(
                self._pairing(model, gguf.label or None, spec),
                model=name,
                revision=files.revision,
                expected_from=expected_from,
                assumed=subject.is_a_gguf,
                vocab_hash=vocab_hash,
                adds_bos=adds_bos(gguf.vocab) if has_file else None,
                extension_keys=gguf.vocab.extension_keys,
                command=command + ["--trust-remote-code"] * options.trust_remote_code,
                warnings=warnings,
                file_warnings=file_warnings,
                folder=folder,
                usage=facts.usage,
                ranks=(ranks := scores_pairs(facts, gguf.vocab)),
                decodes=facts.decodes and not ranks,
                lacking_head=lacking,
                is_guessed=bool(inferred and not inferred.is_own),
                is_unnamed=bool(inferred and not inferred.is_named),
            )
            yield self._decided(pairing, subject, gguf, later)

    def _inferred_model(self, gguf: GgufFile) -> Nominee:
        def compare(nominee: Nominee) -> str | None:
            return why_unrelated(nominee, self._loaded.subject(nominee.model, self._options), gguf.vocab)

        nominees = in_the_header(gguf)
        if not any(one.is_own for one in nominees) and (repo := repository_of(gguf.label)):
            with suppress(TokparityError):
                nominees += on_the_card(repo)
        nominees = in_order(nominees)
        found, obstacles = identify(nominees, compare)
        # If a model that is named cannot be had or is another, the check says so.
        named = [one for one in nominees if one.is_named]
        if chosen := named[0] if named and (named[0].is_own or not (found and found.is_named)) else found:
            return chosen
        raise TokparityError(
            f"{gguf.label} does not say which model it was made from. Name it: tokparity check MODEL --gguf FILE."
            + "".join(f" {obstacle}" for obstacle in obstacles[:1])
        )

    def _decided(self, pairing: Pairing, subject: Subject, gguf: GgufFile, warnings: list[str]) -> Run:
        """Examine and decide one pairing. The `warnings` follow the model's, found while the runtime loads."""
        baseline = baseline_for(self._known, owner_of(pairing, self._options.known))
        tried = ascii(baseline.prior(CHECKS)), baseline.revision, pairing.is_guessed, self._options.harm and gguf.label
        identity = (subject.model, pairing.impl, gguf.will_load, *gguf.identity(is_real(pairing.impl)), *tried)
        first = self._examined.get(identity)
        found, shared = first[:2] if first else self._examine(pairing, subject, gguf, baseline)
        self.is_cancelled = isinstance(found.error or shared.error, CancelledError)
        try:
            of_the_model = [] if self.is_cancelled else subject.plain.warnings
        except TokparityError as error:
            of_the_model, found, shared = [], self._unstarted(pairing, error), Diagnosis()
        coverage = replace(found, pairing=replace(pairing, warnings=[*pairing.warnings, *of_the_model, *warnings]))
        diagnosis = replace(shared, causes=[*damage_of(gguf), *shared.causes])
        outcome = decide(coverage, diagnosis, baseline, self._options.policy)
        decided = outcome.status, outcome.warnings, [(one.cause.signature, one.known) for one in outcome.judged]
        self._examined.setdefault(identity, _Examined(found, shared, decided))
        same_as = found.pairing.gguf if first and first.decided == decided else None
        return replace(run_of(coverage, diagnosis, outcome, self._options.max_errors), same_as=same_as)

    def _examine(
        self, pairing: Pairing, subject: Subject, gguf: GgufFile, baseline: Baseline
    ) -> tuple[Coverage, Diagnosis]:
        spec, observer = pairing.impl, self._observer
        options = self._options.suited_to([spec])
        if self._runtimes:
            gc.collect()  # The twins of an earlier run hold whole vocabularies, in cycles.
        if is_slow(spec) and options.suite not in ("small", "none"):
            observer.say(f"{spec} takes few inputs a second, so any --suite but small may take hours")

        def progress(step: str, fraction: float) -> None:
            observer.progress(f"{subject.model.name} in {short_spec(spec)}: {step}", fraction)

        def so_far(found: str) -> None:
            observer.so_far(f"{subject.model.name} in {short_spec(spec)}: {found}")

        try:
            if options.harm:
                require_runnable(gguf, spec, options.limits)
            if spec not in self._runtimes:
                self._runtimes[spec] = resolve(spec, observer.say, options.cwd, options.env)
            runtime = given_the_model(self._runtimes[spec], subject.reference, self._scratch)
            with (
                Runtimes(runtime, gguf, self._scratch, options.limits) as runtimes,
                closing(Recording(self._scratch)) as recording,
            ):
                coverage, diagnosis = examine(
                    Bench(subject, gguf, runtimes, recording, options, progress, so_far, observer.say),
                    pairing,
                    baseline,
                )
        except TokparityError as error:
            return self._unstarted(pairing, error), Diagnosis()
        return replace(coverage, notes=[*filter(None, [self._runtimes[spec].note]), *coverage.notes]), diagnosis
