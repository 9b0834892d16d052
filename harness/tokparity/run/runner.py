"""Pair the models, files and runtimes that the options name, and take each pairing to its place in a `Report`."""

import gc
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tokparity.audit.audit import looks_like_a_fine_tune
from tokparity.audit.describe_model import describe_model
from tokparity.audit.description import Description, describe_file
from tokparity.audit.loaded_model import LoadedModel, extension_warnings
from tokparity.checks.coverage import Coverage, Covered, Pairing, State
from tokparity.checks.pair import scores_pairs
from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import CHECKS
from tokparity.core.errors import CancelledError, TokparityError, UnavailableError
from tokparity.core.notation import listing
from tokparity.decide.baseline import Baseline, baseline_for, owner_of
from tokparity.decide.decide import decide
from tokparity.decide.known_file import read_known
from tokparity.diagnose.cause import Diagnosis
from tokparity.harm.model import require_runnable
from tokparity.inputs.generators import SUITE_REVISION
from tokparity.report.results import Report, Run
from tokparity.report.writing import run_of
from tokparity.run.context import Context
from tokparity.run.identify import infer_model
from tokparity.run.last_model import LastModel
from tokparity.run.model_files import given_the_model, in_place_of_a_file
from tokparity.run.ollama_model import as_ollama_runs
from tokparity.run.options import LabelledObserver, Observer, Options, versions
from tokparity.run.stages import examine
from tokparity.runtimes.spec import Runtime, is_real, is_slow, reads_model, resolve, short_spec
from tokparity.sources.candidates import Candidate, own_model, remember
from tokparity.sources.ggufs import GgufFile, expand, is_accessory, open_gguf
from tokparity.sources.models import Model, select_models
from tokparity.sources.ollama_store import SCHEME as OLLAMA_SCHEME
from tokparity.sources.outputs import FreeNames
from tokparity.tokenizer.builtin.stages import adds_bos


def run(options: Options, observer: Observer | None = None, loaded: LastModel | None = None) -> Report:
    """Make every run. Bad options raise, but a model, file or runtime that fails is a run with an error."""
    options.validate()
    observer = observer or Observer()
    runs = []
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
    """The findings for one file. `decided` sums up its verdict, to tell whether a later file's is the same."""

    coverage: Coverage
    diagnosis: Diagnosis
    decided: object


class _Prepared(NamedTuple):
    """A model and a file that are ready to be checked in any runtime."""

    model: LoadedModel
    gguf: GgufFile
    file: Description | None
    """This describes the GGUF, if the user gave one."""
    pairing: Pairing
    """What holds in every runtime. `impl`, `suite` and `command` are yet to be set."""
    later_warnings: list[str]
    """These follow the model's own warnings, which are found while the runtime loads."""


class _Runner:
    """The state of one `run` call. `is_cancelled` is set once the user has interrupted a run."""

    def __init__(self, options: Options, observer: Observer, loaded: LastModel, scratch: Path) -> None:
        self._options = options
        self._observer = observer
        self._loaded = loaded
        self._scratch = scratch
        self._known = read_known(options.known) if options.known else {}
        self._outputs = FreeNames()
        self._runtimes: dict[str, Runtime] = {}
        self._examined: dict[tuple[object, ...], _Examined] = {}
        """Files with one tokenizer, and with the same things to try, share what was found. Each is decided alone."""
        self.is_cancelled = False

    def runs(self) -> Iterator[Run]:
        """Yield a finished run for each model or GGUF in each runtime."""
        options = self._options
        models = select_models(options.models, options.models_file) if options.models or not options.ggufs else []
        if options.ggufs and len(models) > 1:
            raise TokparityError("--gguf goes with at most one MODEL. Check each model in a run of its own.")
        if not options.ggufs and not models:
            raise TokparityError("there is nothing to check. Name a MODEL, or pass --models or --gguf.")
        for source in options.ggufs:
            yield from self._runs_of_source(next(iter(models), None), source)
        for model in [] if options.ggufs else models:
            for _, specs in itertools.groupby(options.impls, reads_model):
                yield from self._runs_of_file(model, source=None, specs=list(specs))
            self._examined.clear()

    def _runs_of_source(self, model: Model | None, source: str) -> Iterator[Run]:
        """Check each GGUF that one `--gguf` stands for."""
        specs = self._options.impls
        count = 0
        try:
            names = expand(source)
        except TokparityError as error:
            yield from self._failed(model, source, error, specs)
            return
        for name in names:
            for one in self._runs_of_file(model, name, specs, folder=source if names != [source] else None):
                count += 1
                yield one
        if not count:
            none = TokparityError(f"{source} holds no GGUF with a tokenizer. Pass the language model's.")
            yield from self._failed(None, source, none, specs)

    def _runs_of_file(
        self, model: Model | None, source: str | None, specs: Sequence[str], folder: str | None = None
    ) -> Iterator[Run]:
        """Check one file against one model in these runtimes. Without `source`, the file is our conversion.

        Either all of the runtimes are libraries, which are given no file, or none is.
        """
        try:
            gguf = open_gguf(source) if source else None
            if gguf and folder and is_accessory(gguf.header):
                self._observer.say(f"{source} is a projector, an adapter or the like, with no tokenizer to check")
                return
            inferred = None
            if model is None:
                assert gguf is not None
                inferred = infer_model(gguf, partial(self._loaded.load, options=self._options))
                model = inferred.model
            self._observer.progress(f"{model.name}: loading", 0.0)
            loaded = self._loaded.load(model, self._options)
            if gguf:
                prepared = self._with_the_users_file(loaded, gguf, inferred, folder)
            else:
                prepared = self._with_our_conversion(loaded, is_library=reads_model(specs[0]))
        except TokparityError as error:
            yield from self._failed(model, source, error, specs)
            return
        for spec in specs:
            yield self._run(prepared, spec)

    def _with_our_conversion(self, model: LoadedModel, is_library: bool) -> _Prepared:
        """Prepare a model that has no GGUF: write our conversion, or for a library make an in-memory stand-in."""
        if is_library:
            gguf = in_place_of_a_file(model.reference.facts)
            warnings = []
        else:
            gguf = model.write(self._options.vocab_dir, self._options.force)
            warnings = model.conversion().warnings
        pairing = replace(self._pairing(model, gguf), warnings=warnings, is_converted=True)
        if is_library:
            pairing = replace(pairing, adds_bos=None)
        return _Prepared(model, gguf, file=None, pairing=pairing, later_warnings=extension_warnings(gguf.vocab))

    def _with_the_users_file(
        self, model: LoadedModel, stored: GgufFile, inferred: Candidate | None, folder: str | None
    ) -> _Prepared:
        """Prepare the user's GGUF. `inferred` is set if they named no model, and `folder` if they gave a folder."""
        gguf, ollama_warnings = as_ollama_runs(stored, model.reference)
        model = model.read_as(gguf.vocab)
        file = describe_file(gguf, serves_its_template=not gguf.label.startswith(OLLAMA_SCHEME))
        is_fine_tune = inferred is None and looks_like_a_fine_tune(model, file)
        is_guessed = is_fine_tune or bool(inferred and not inferred.is_own)
        if not is_guessed and not model.is_a_gguf:
            file = replace(file, model=describe_model(model))
        warnings = []
        if inferred:
            doubt = "" if inferred.is_own else ", which may be the parent of a fine-tune"
            warnings.append(f"no MODEL was given, so {inferred.repo} was inferred from {inferred.by}{doubt}")
        pairing = self._pairing(model, gguf)
        pairing = replace(
            pairing,
            vocab_hash=stored.vocab.hash,
            stated_model=own_model(stored),
            warnings=warnings,
            file_warnings=[*gguf.warnings, *ollama_warnings, *pairing.file_warnings],
            folder=folder,
            output=self._outputs.after(gguf.label),
            folder_output=self._outputs.after(folder, is_folder=True) if folder else "",
            is_guessed=is_guessed,
            is_fine_tune=is_fine_tune,
            is_unnamed=bool(inferred and not inferred.is_named),
        )
        later = [*extension_warnings(stored.vocab), *(one.warning for one in model.allowances(gguf.vocab))]
        return _Prepared(model, gguf, file, pairing, later)

    def _pairing(self, model: LoadedModel, gguf: GgufFile) -> Pairing:
        """Fill in what follows from the model and the file alone."""
        files = model.reference.files
        facts = model.reference.facts
        ranks = scores_pairs(facts, gguf.vocab)
        lacking = gguf.lacking(facts.usage.head)
        warnings = []
        if lacking:
            warnings.append(
                f"the file lacks {listing(lacking)}, which the model has after its last layer. So its "
                f"{'vectors' if facts.usage.embeds else 'scores'} will differ from the model's, whatever the ids"
            )
        return Pairing(
            model=files.hub_id or model.entry.source,
            impl="",
            revision=files.revision,
            may_be_stale=files.may_be_stale,
            reference=self._options.reference,
            expected_from=facts.expected_from,
            assumed=model.is_a_gguf,
            gguf=gguf.label or None,
            vocab_hash=gguf.vocab.hash,
            adds_bos=adds_bos(gguf.vocab),
            extension_keys=gguf.vocab.extension_keys,
            file_warnings=warnings,
            beside_real=any(map(is_real, self._options.impls)),
            has_baseline=self._options.known is not None,
            usage=facts.usage,
            ranks=ranks,
            decodes=facts.decodes and not ranks,
            lacking_head=lacking,
        )

    def _in_runtime(self, pairing: Pairing, spec: str) -> Pairing:
        """Complete a pairing with its runtime, and with the arguments of `check` that name all of it."""
        command = [f"{pairing.model}@{pairing.revision}" if pairing.revision else pairing.model]
        if pairing.gguf and not pairing.is_converted:
            command += ["--gguf", pairing.gguf]
        command += ["--impl", spec]
        if pairing.reference != "auto":
            command += ["--reference", pairing.reference]
        if self._options.trust_remote_code:
            command.append("--trust-remote-code")
        return replace(pairing, impl=spec, suite=self._options.suited_to([spec]).suite, command=command)

    def _unstarted(self, pairing: Pairing, error: TokparityError) -> Coverage:
        """Return the coverage of a run that this error kept from starting, with every check marked as broken."""
        names = (name for name in CHECKS if name in self._options.checks)
        checks = dict.fromkeys(names, Covered(State.BROKE, "the run did not start"))
        return Coverage(pairing, checks, error, is_unavailable=isinstance(error, UnavailableError))

    def _failed(
        self, model: Model | None, gguf: str | None, error: TokparityError, specs: Sequence[str]
    ) -> Iterator[Run]:
        """Yield a run with this error for each runtime."""
        options = self._options
        for spec in specs:
            name = model.source if model else ""
            suite = options.suited_to([spec]).suite
            pairing = Pairing(model=name, impl=spec, suite=suite, reference=options.reference, gguf=gguf)
            coverage = self._unstarted(pairing, error)
            yield run_of(coverage, Diagnosis(), decide(coverage, Diagnosis(), Baseline(), options.policy), max_errors=0)

    def _run(self, prepared: _Prepared, spec: str) -> Run:
        """Examine one pairing, unless a file with the same tokenizer was, and decide it."""
        pairing = self._in_runtime(prepared.pairing, spec)
        baseline = baseline_for(self._known, owner_of(pairing, self._options.known))
        key = self._sharing_key(prepared, pairing, baseline)
        first = self._examined.get(key)
        if first:
            found = first.coverage
            diagnosis = first.diagnosis
        else:
            found, diagnosis = self._examine(prepared, pairing, baseline)
        self.is_cancelled = isinstance(found.error or diagnosis.error, CancelledError)
        try:
            model_warnings = [] if self.is_cancelled else prepared.model.plain.warnings
        except TokparityError as error:
            model_warnings = []
            found = self._unstarted(pairing, error)
            diagnosis = Diagnosis()
        warnings = [*pairing.warnings, *model_warnings, *prepared.later_warnings]
        coverage = replace(found, pairing=replace(pairing, warnings=warnings))
        outcome = decide(coverage, diagnosis, baseline, self._options.policy)
        decided = outcome.status, outcome.warnings, [(one.cause.signature, one.known) for one in outcome.judged]
        if outcome.status == "pass" and prepared.file and prepared.file.model and self._options.remembers:
            remember(str(pairing.vocab_hash), prepared.model.reference.files)
        self._examined.setdefault(key, _Examined(found, diagnosis, decided))
        same_as = found.pairing.gguf if first and first.decided == decided else None
        return replace(run_of(coverage, diagnosis, outcome, self._options.max_errors), same_as=same_as)

    def _sharing_key(self, prepared: _Prepared, pairing: Pairing, baseline: Baseline) -> tuple[object, ...]:
        """Give what is equal for two files that are examined alike."""
        gguf = prepared.gguf
        return (
            prepared.model.entry,
            pairing.impl,
            pairing.is_guessed,
            gguf.identity(is_real(pairing.impl)),
            prepared.file and prepared.file.beside_the_tokenizer,
            ascii(baseline.prior(CHECKS)),
            # Harm is measured on each file's own weights, and each model of Ollama's has its own setup.
            gguf.label if self._options.harm or gguf.label.startswith(OLLAMA_SCHEME) else None,
        )

    def _examine(self, prepared: _Prepared, pairing: Pairing, baseline: Baseline) -> tuple[Coverage, Diagnosis]:
        """Start the runtime and run the stages. A `TokparityError` is returned in the coverage, and is not raised."""
        model = prepared.model
        gguf = prepared.gguf
        spec = pairing.impl
        options = self._options.suited_to([spec])
        observer = LabelledObserver(self._observer, f"{model.entry.name} in {short_spec(spec)}")
        if self._runtimes:
            gc.collect()  # The twins of an earlier run hold whole vocabularies, in cycles.
        if is_slow(spec) and options.suite in ("quick", "full"):
            observer.say(f"{spec} takes few inputs a second, so any --suite but small may take hours")
        try:
            if options.harm:
                require_runnable(gguf, spec, options.limits)
            if spec not in self._runtimes:
                self._runtimes[spec] = resolve(spec, observer.say, options.cwd, options.env)
            runtime = given_the_model(self._runtimes[spec], model.reference, self._scratch)
            with Runtimes(runtime, gguf, self._scratch, options.limits) as runtimes:
                context = Context(
                    model=model, gguf=gguf, runtimes=runtimes, options=options, observer=observer, scratch=self._scratch
                )
                coverage, diagnosis = examine(context, pairing, prepared.file, baseline)
        except TokparityError as error:
            return self._unstarted(pairing, error), Diagnosis()
        return replace(coverage, notes=[*filter(None, [runtime.note]), *coverage.notes]), diagnosis
