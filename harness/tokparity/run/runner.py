"""Plan the runs that the options ask for, and assemble their `Report`."""

import copy
import gc
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tokparity.checks.registry import CHECKS
from tokparity.core.errors import TokparityError, UnavailableError
from tokparity.decide.known_file import read_baseline
from tokparity.decide.verdict import concluded
from tokparity.diagnose.subject import LastModel, Subject, extension_warnings
from tokparity.inputs.generators import SUITE_REVISION
from tokparity.report.results import CheckResult, Report, Run
from tokparity.run.comparison import Comparison
from tokparity.run.options import Observer, Options, versions
from tokparity.runtimes.spec import Runtime, is_real, resolve
from tokparity.sources.ggufs import GgufFile, expand, is_accessory, open_gguf, wholeness_warnings
from tokparity.sources.models import Model, select_models, short_name
from tokparity.tokenizer.builtin.stages import adds_bos


def run(options: Options, observer: Observer | None = None, loaded: LastModel | None = None) -> Report:
    """Bad options raise. A model, file or runtime that fails becomes a run with an error, and the others go on."""
    options.validate()
    observer = observer or Observer()
    suite = options.suited_to(options.impls[:1]).suite
    report = Report(seed=options.seed, suite=suite, suite_revision=SUITE_REVISION, versions=versions())
    with tempfile.TemporaryDirectory(prefix="tokparity-") as scratch:
        for finished in _Runner(options, observer, loaded or LastModel(), Path(scratch)).runs():
            report.runs.append(finished)
            observer.finished(finished)
    return report


class _Runner:
    def __init__(self, options: Options, observer: Observer, loaded: LastModel, scratch: Path) -> None:
        self._options, self._observer, self._loaded, self._scratch = options, observer, loaded, scratch
        self._known = read_baseline(options.known) if options.known else None
        self._runtimes: dict[str, Runtime] = {}
        self._accessories: set[str] = set()
        self._done: dict[tuple[object, ...], Run] = {}
        self._has_garbage = False

    def runs(self) -> Iterator[Run]:
        options = self._options
        models = select_models(options.models, options.models_file) if options.models or not options.ggufs else []
        if options.ggufs and len(models) > 1:
            raise TokparityError("--gguf goes with at most one MODEL. Check each model in a run of its own.")
        if not options.ggufs and not models:
            raise TokparityError("there is nothing to check. Name a MODEL, or pass --models or --gguf.")
        for model in [] if options.ggufs else models:
            yield from self._pairing(model, None)
        for source in options.ggufs:
            try:
                names = expand(source)
            except TokparityError as error:
                yield from (
                    self._failed(self._blank(next(iter(models), None), source, spec), error) for spec in options.impls
                )
                continue
            for name in names:
                yield from self._pairing(next(iter(models), None), name, folder=source if names != [source] else None)
            if self._accessories.issuperset(names):
                none = TokparityError(f"{source} holds no GGUF with a tokenizer. Pass the language model's.")
                yield from (self._failed(self._blank(None, source, spec), none) for spec in options.impls)

    def _blank(self, model: Model | None, gguf: str | None, spec: str) -> Run:
        checks = {
            check: CheckResult(reason="the run did not start") for check in CHECKS if check in self._options.checks
        }
        return Run(
            model=model.source if model else "",
            reference=self._options.reference,
            gguf=gguf,
            impl=spec,
            checks=checks,
            suite=self._options.suited_to([spec]).suite,
        )

    @staticmethod
    def _failed(run: Run, error: TokparityError) -> Run:
        run.status, run.error, run.unavailable = "error", str(error), isinstance(error, UnavailableError)
        run.verdict = concluded(run).verdict
        return run

    def _pairing(self, model: Model | None, source: str | None, folder: str | None = None) -> Iterator[Run]:
        """One model and one file, in every implementation. Without `source` the file is our conversion."""
        warnings, own_warnings = [], []
        try:
            gguf = open_gguf(source) if source else None
            if gguf and folder and is_accessory(gguf.header):
                self._observer.say(f"{source} is a projector, an adapter or the like, with no tokenizer to check")
                self._accessories.add(gguf.label)
                return
            if model is None:
                assert gguf is not None
                model, warning = _inferred_model(gguf)
                warnings.append(warning)
            self._observer.progress(f"{model.name}: loading", 0.0)
            subject = self._loaded.subject(model, self._options)
            if gguf is None:
                gguf = subject.write(self._options.vocab_dir)
                warnings += subject.conversion().warnings
            warnings += subject.warnings + extension_warnings(gguf.vocab)
            own_warnings = wholeness_warnings(gguf)
            if source:
                subject = subject.read_as(gguf.vocab)
                warnings += [doubt.warning for doubt in subject.doubts(gguf.vocab)]
        except TokparityError as error:
            yield from (self._failed(self._blank(model, source, spec), error) for spec in self._options.impls)
            return
        for spec in self._options.impls:
            run, files = self._blank(model, gguf.label, spec), subject.reference.files
            run.model, run.revision = files.hub_id or model.source, files.revision
            run.expected_from, run.assumed = subject.reference.facts.expected_from, subject.is_a_gguf
            run.vocab_hash, run.extension_keys, run.warnings = (
                gguf.vocab.hash,
                gguf.vocab.extension_keys,
                list(warnings),
            )
            run.command, run.adds_bos = self._command(run, given=source is not None), adds_bos(gguf.vocab)
            run = self._compare(run, subject, gguf)
            run = replace(run, file_warnings=own_warnings, warnings=run.warnings + own_warnings)
            yield concluded(run, folder, beside_real=any(map(is_real, self._options.impls)))

    def _command(self, run: Run, given: bool) -> list[str]:
        flags = {
            "--gguf": given and run.gguf,
            "--impl": run.impl,
            "--reference": run.reference != "auto" and run.reference,
        }
        named = [word for flag, value in flags.items() if value for word in (flag, value)]
        return [
            "@".join(filter(None, (run.model, run.revision))),
            *named,
            *(["--trust-remote-code"] if self._options.trust_remote_code else []),
        ]

    def _compare(self, run: Run, subject: Subject, gguf: GgufFile) -> Run:
        identity = (subject.model, run.impl, bool(gguf.cut_off), *gguf.identity(is_real(run.impl)))
        if identity in self._done:
            twin = copy.deepcopy(self._done[identity])
            twin.same_as, twin.gguf, twin.command = twin.gguf, run.gguf, run.command
            return twin
        self._done[identity] = run
        if self._has_garbage:
            gc.collect()  # Twins hold whole vocabularies, in cycles.
        try:
            if run.impl not in self._runtimes:
                self._runtimes[run.impl] = resolve(run.impl, self._observer.say, self._options.cwd, self._options.env)
            Comparison(run, subject, gguf, self._options.suited_to([run.impl]), self._observer).carry_out(
                self._runtimes[run.impl], self._scratch, self._known
            )
        except TokparityError as error:
            self._failed(run, error)
        self._has_garbage = bool(run.findings)
        return run


def _inferred_model(gguf: GgufFile) -> tuple[Model, str]:
    _ = gguf.vocab  # A file without a tokenizer has a worse problem.
    origin = gguf.origin()
    if origin is None:
        raise TokparityError(
            f"{gguf.label} does not say which model it was made from. Name it: tokparity check MODEL --gguf FILE."
        )
    repo, key = origin
    doubt = ", which may be the parent of a fine-tune" if "base_model" in key else ""
    return Model(short_name(repo), repo), f"no MODEL was given, so {repo} was inferred from {key}{doubt}"
