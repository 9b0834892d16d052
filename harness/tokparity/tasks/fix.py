"""Repair a GGUF's tokenizer keys in a copy, so that nobody has to convert and quantise again."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tokparity.audit.audit import audit_file, looks_like_a_fine_tune
from tokparity.audit.comparison import Comparison
from tokparity.audit.describe_model import describe_model
from tokparity.audit.description import describe_file
from tokparity.checks.readers import STANDARD, Runtimes
from tokparity.checks.registry import ASKING, applying
from tokparity.core.errors import TokparityError
from tokparity.diagnose.sentences import wrong_key
from tokparity.inputs.material import material_of
from tokparity.repair.by_rules import cures, repaired_by
from tokparity.repair.planner import Planner, Repair, our_keys
from tokparity.repair.trial import Trial
from tokparity.report.results import Report, Run
from tokparity.run import InnerObserver, LastModel, Observer, Options, run
from tokparity.run.plan import plan_shards
from tokparity.run.processes import local_workers
from tokparity.runtimes.spec import is_real, resolve
from tokparity.sources.ggufs import GgufFile, open_gguf
from tokparity.sources.ollama_store import SCHEME as OLLAMA_SCHEME
from tokparity.sources.outputs import VOCABULARY, local_ggufs, require_writable
from tokparity.vocab import Vocab, keys
from tokparity.vocab.graft import differing_keys, graft, why_another_model
from tokparity.vocab.rewrite import rewrite

_MAX_ROUNDS = 4


@dataclass(frozen=True)
class Fixed:
    """What a repair changed and left, and the check of its copy, which fails only on what may be the file's fault."""

    changed: list[str]
    left: list[str]
    warnings: list[str]
    split: bool
    statuses: list[str]
    check: Report | None = None
    """There is none without a model."""


class _Plan(NamedTuple):
    repair: Repair
    check: Report
    caveats: list[str]


class Fixer:
    """This repairs files of one model. Each distinct tokenizer is diagnosed once."""

    def __init__(self, asked: Sequence[str], spec: str | None, options: Options, observer: Observer) -> None:
        """The model is named in `options`. The keys that are `asked` change whether or not a finding names them."""
        self._asked, self._spec, self._observer = asked, spec, observer
        self.options, self._loaded = options.suited_to([spec or STANDARD]), LastModel()
        self._checked: dict[tuple[str, ...], dict[str, Report]] = {}
        """These are kept by what a runtime reads beside the tokenizer, then by the tokenizer's hash."""
        self._plans: dict[tuple[str, ...], tuple[str, _Plan | TokparityError]] = {}

    def fix(self, source: str, output: Path) -> Fixed:
        gguf, path = open_for_repair(source)
        require_output(output, source, self.options)
        key = gguf.identity(in_a_runtime=bool(self._spec and is_real(self._spec)))
        if key not in self._plans:
            try:
                self._plans[key] = str(output), self._plan(gguf, self._checked.setdefault(key[1:], {}))
            except TokparityError as error:
                self._plans[key] = source, error
        first, plan = self._plans[key]
        if isinstance(plan, TokparityError):
            raise plan if first == source else TokparityError(f"{source} has the same tokenizer as {first}: {plan}")
        repaired = plan.repair.vocab
        write_repaired(gguf, path, repaired, output, self._observer)
        return Fixed(
            [wrong_key(key, gguf.vocab, repaired, repaired=True) for key in differing_keys(repaired, gguf.vocab)],
            [f"{key}: {reason}" for key, reason in plan.repair.left.items()],
            [*gguf.warnings, *(f"with the repaired keys, {harm}" for harm in plan.caveats)],
            gguf.header.get("split.count") not in (None, 0, 1),
            [one.status for one in plan.check.runs],
            replace(plan.check, runs=[_renamed(one, str(output), first) for one in plan.check.runs]),
        )

    def _plan(self, gguf: GgufFile, reports: dict[str, Report]) -> _Plan:
        asked, spec, options, observer, loaded = self._asked, self._spec, self.options, self._observer, self._loaded
        source, theirs, plain = gguf.label, gguf.vocab, loaded.only(replace(options, ggufs=(gguf.label,)))
        if why := why_another_model(plain.conversion().vocab, theirs):
            raise TokparityError(
                f"{source} is plainly not {options.models[0]}: {why}. "
                "Pass --model the model that it was converted from."
            )
        if theirs.is_foreign and not (spec and is_real(spec)):
            raise TokparityError(
                f"{source} is of the family {theirs.family!r}, which tokparity's own tokenizer does not know, so no "
                "repair could be tried. Name a runtime that knows it, such as --impl llama.cpp@latest."
            )
        file = describe_file(gguf, serves_its_template=not source.startswith(OLLAMA_SCHEME))
        if looks_like_a_fine_tune(plain, file) and not asked:
            raise TokparityError(
                f"{source} looks like a fine-tune of {options.models[0]}: its EOS ends a turn in its own chat "
                "template, and that model has no template. Pass --model the model that it was converted from."
            )
        asked = [_full_key(name, plain.conversion().vocab, theirs) for name in asked]
        # A key that is asked for takes the model's side, even where the file's was no fault.
        model = plain.read_as(graft(theirs, our_keys(plain, theirs, asked), asked))
        specs = list(dict.fromkeys([STANDARD, spec or STANDARD]))[theirs.is_foreign :]
        options = replace(options, impls=specs, fail_on=("file",), advise=False, is_a_repair=True)
        material = material_of(model.reference, theirs, options.suite)
        checks = [check.name for check in applying(model.reference, theirs) if check.name in ASKING]
        shards = partial(plan_shards, model.reference, theirs, material, options, checks)
        spread = partial(local_workers, jobs=options.jobs, seconds=options.limits.seconds) if options.jobs > 1 else None
        with (
            tempfile.TemporaryDirectory(prefix="tokparity-") as scratch,
            Runtimes(resolve(specs[-1], observer.say), gguf, Path(scratch), options.limits) as runtimes,
        ):

            def checked(vocab: Vocab) -> Report:
                if vocab.hash not in reports:
                    observer.say(f"checking the tokenizer in {' and '.join(specs)}")
                    copy = str(gguf.loadable(Path(scratch), vocab))
                    report = run(replace(options, ggufs=(copy,)), InnerObserver(observer), loaded)
                    reports[vocab.hash] = _require_ran(report, source)
                return reports[vocab.hash]

            def is_flawless(vocab: Vocab) -> bool:
                """Let the check of a copy that is likely to be right serve as its trial too.

                A real runtime is first given a few inputs alone, in case the copy kills it.
                """
                comparison = Comparison(model.conversion().vocab, vocab, model.allowed_keys(vocab))
                if specs != [STANDARD] or comparison.deciding:
                    return False
                (result,) = checked(vocab).runs
                return not any(one.differences for name, one in result.checks.items() if name in ASKING)

            trial = Trial(model.reference, theirs, runtimes, specs, shards, observer.progress, spread, is_flawless)
            planner = Planner(model, theirs, trial, asked)
            audit = audit_file(model, file if model.is_a_gguf else replace(file, model=describe_model(model)))
            spoiled = {key for found in audit.model_hits for key in found.hit.keys}
            named = [key for fault in audit.key_faults for key in fault.keys if key not in spoiled]
            # Our conversion has a fault that the file inherits from its model, so only its rule knows the right value.
            by_rules = [found for found in audit.rule_hits if found.is_inherited and cures(found, file)]
            # One fault can hide another, so the check is repeated on the metadata alone until it names nothing new.
            for _ in range(_MAX_ROUNDS):
                if named or asked:
                    observer.say(f"trying our values for {', '.join(dict.fromkeys([*asked, *named]))}")
                repair = planner.plan(named)
                repair = replace(repair, vocab=repaired_by(by_rules, repair.vocab))
                _require_asked(repair, asked)
                report = checked(repair.vocab)
                faults = (finding for one in report.runs for finding in one.findings if finding.blame == "file")
                if not (new := [key for finding in faults for key in finding.keys if key not in named]):
                    break
                named = list(dict.fromkeys(named + new))
        return _Plan(repair, report, list(map(str, trial.caveats.get(repair.vocab.hash, {}).values())))


def _renamed(checked: Run, output: str, first: str) -> Run:
    command = [output if word == checked.gguf else word for word in checked.command]
    if checked.findings:  # What to do about those is said in the flags of `check`.
        checked = replace(checked, verdict=checked.state, action=None, commands=[])
    return replace(checked, gguf=output, command=command, same_as=None if output == first else first)


def require_output(output: Path, source: str, options: Options) -> None:
    """Raise if `output` is a file of `source` or of the model, or anything but an earlier vocabulary."""
    require_writable(output, VOCABULARY, [*local_ggufs(source), *options.input_files()], options.force)


def write_repaired(gguf: GgufFile, path: Path, repaired: Vocab, output: Path, observer: Observer) -> None:
    rewrite(path, gguf.header, repaired, output, partial(observer.progress, f"writing {output}"))
    if Vocab.read(output).hash != repaired.hash:
        raise TokparityError(f"{output} does not read back as it was written. Delete it, and check the disk.")


def open_for_repair(source: str) -> tuple[GgufFile, Path]:
    gguf = open_gguf(source)
    if gguf.path is None:
        raise TokparityError(f"{source} is not on this machine. Download it first.")
    if gguf.cut_off:
        raise TokparityError(f"{gguf.source} is cut off: {gguf.cut_off}. Download or copy it again, then repair it.")
    if gguf.misfit:
        raise TokparityError(f"{source} has {gguf.misfit}, which no change of keys repairs. Convert the model again.")
    return gguf, gguf.path


def _require_ran(report: Report, source: str) -> Report:
    """Require that the last runtime has checked the copy. Where our own tokenizer cannot, that one decides alone."""
    if error := report.runs[-1].error:
        raise TokparityError(f"cannot fix {source}: {error} To replace a key unseen, pass it with --key.")
    report.runs[-1].warnings += [
        f"the copy was not tried in {one.impl}: {one.error}" for one in report.runs if one.error
    ]
    return replace(report, runs=[one for one in report.runs if not one.error])


def _require_asked(repair: Repair, asked: Sequence[str]) -> None:
    for key in asked:
        if key in repair.left:
            raise TokparityError(f"--key {key}: {repair.left[key]}. Nothing was written.")


def _full_key(name: str, ours: Vocab, theirs: Vocab) -> str:
    for key in (name, f"tokenizer.{name}", f"tokenizer.ggml.{name}"):
        if keys.type_of(key) or key in theirs.fields or key in ours.fields:
            return key
    raise TokparityError(f"--key {name} is no tokenizer key. `tokparity inspect` lists a file's keys.")
