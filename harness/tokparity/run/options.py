"""What a run is asked to do, and how it tells of its progress."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path

from tokparity.checks.readers import STANDARD
from tokparity.checks.registry import CHECKS
from tokparity.core.differences import BLAMES, SEVERITIES, Difference
from tokparity.core.errors import TokparityError
from tokparity.decide.outcome import Policy
from tokparity.inputs.files import corpus_files
from tokparity.inputs.generators import SUITES
from tokparity.inputs.stored.records import FORMATS, UNITS, Layout, require_text
from tokparity.reference import VIEWS
from tokparity.report.results import Run
from tokparity.runtimes.client import why_no_gguf
from tokparity.runtimes.spec import is_slow, reads_model, runs_weights
from tokparity.runtimes.workers import Limits
from tokparity.sources.models import select_models
from tokparity.sources.outputs import local_ggufs, local_model_files


def versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("tokparity", "transformers", "tokenizers", "sentencepiece")}


def default_impl(ggufs: Sequence[object]) -> str:
    """Choose the runtime where none is named. A user's file must not pass by keys that only tokparity reads."""
    return STANDARD if ggufs else "builtin"


def default_jobs() -> int:
    """Give a worker to each core, up to eight. With more, the one process that plans their shards sets the pace."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 8)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The settings of a run. Most fields are the `tokparity check` flags of the same name."""

    models: Sequence[str] = ()
    models_file: Path | None = None
    ggufs: Sequence[str] = ()
    impls: Sequence[str] = ("builtin",)
    suite: str = "quick"
    suite_named: bool = False
    """The user has chosen the suite, so a slow runtime gets it too."""
    corpora: Sequence[Path] = ()
    layout: Layout = Layout()
    texts: Sequence[str] = ()
    inputs: Sequence[Difference] = ()
    """These texts with their flags, and these ids, are run as they are."""
    checks: Sequence[str] = CHECKS
    checks_named: bool = False
    """The user has chosen the checks, so none of them is optional."""

    seed: int = 0
    reference: str = "auto"
    trust_remote_code: bool = False
    audit: bool = True
    """If false, no rule is applied and no witness is looked for, as suits a run on a few given inputs."""
    diagnose: bool = True
    """Without this, differences are counted and left unclassified."""
    advise: bool = True
    """A repair is tried, and offered, for the faults of the file."""
    harm: bool = False
    """The real model is run on the ids that it gets, and on those that it should get."""
    known: Path | None = None
    """The file of known differences (the baseline)."""
    fixed_fails: bool = True
    """A known difference that no longer occurs fails the run."""

    is_a_repair: bool = False
    """The run is `fix`'s check of the copy that it wrote."""
    remembers: bool = False
    """A file that passes is noted with its model, for later scans."""
    fail_on: Sequence[str] = BLAMES
    severity: str = "low"

    max_errors: int = 10
    vocab_dir: Path | None = None
    force: bool = False
    """An output may replace a file of another kind, though never an input."""
    jobs: int = field(default_factory=default_jobs)
    cluster: str | None = None
    limits: Limits = Limits()
    cwd: Path | None = None
    """The implementation runs in this folder, with `env` added to its environment."""
    env: dict[str, str] | None = None

    @property
    def policy(self) -> Policy:
        """The settings that decide which findings fail the run."""
        return Policy(self.fail_on, self.severity, self.checks_named, self.fixed_fails, self.is_a_repair)

    def suited_to(self, specs: Sequence[str]) -> "Options":
        """Return these options with the suite settled: `small` replaces the default if any runtime is slow, and `tiny`
        if all run real weights.
        """
        too_large = self.suite == "quick" and not self.suite_named and any(map(is_slow, specs))
        smaller = "tiny" if all(map(runs_weights, specs)) else "small"
        return replace(self, suite=smaller if too_large else self.suite, suite_named=True)

    def input_files(self) -> Iterator[Path]:
        """Yield the files on this machine that a run with these options reads, and that no output may replace."""
        yield from filter(None, (self.models_file, self.known))
        for corpus in self.corpora:
            yield from corpus_files(corpus)
        for source in self.ggufs:
            yield from local_ggufs(source)
        for model in select_models(self.models, self.models_file):
            yield from local_model_files(model.source)

    def validate(self) -> None:
        """Raise `TokparityError` for a value, or a combination of values, that no run can use."""
        choices = (
            ("--suite", [self.suite], SUITES),
            ("--checks", self.checks or [""], CHECKS),
            ("--reference", [self.reference], VIEWS),
            ("--fail-on", self.fail_on or [""], BLAMES),
            ("--corpus-unit", [self.layout.unit or UNITS[0]], UNITS),
            ("--corpus-format", [self.layout.format or FORMATS[0]], FORMATS),
            ("--severity", [self.severity], SEVERITIES),
        )
        for flag, given, allowed in choices:
            if wrong := [value for value in given if value not in allowed]:
                raise TokparityError(f"{flag} takes {', '.join(allowed)}, not {wrong[0]!r}.")
        if self.jobs < 1 or self.max_errors < 0 or self.limits.seconds <= 0 or self.limits.megabytes <= 0:
            raise TokparityError(
                "-j, --timeout and --max-memory must be above 0, and --max-errors must not be below it."
            )
        if self.limits.requests is not None and self.limits.requests < 1:
            raise TokparityError("--max-requests must be above 0.")
        if not self.impls:
            raise TokparityError("there is no implementation to check. Name one, such as builtin.")
        for spec in self.impls:
            if reads_model(spec) and self.ggufs:
                raise TokparityError(why_no_gguf(spec))
        for text in self.texts:
            require_text(text, "--text")
        if not self.corpora and (self.layout.fields or self.layout.group_by or self.layout.format):
            raise TokparityError("--field, --group-by and --corpus-format say how to read a --corpus. Pass one.")
        for corpus in self.corpora:
            corpus_files(corpus)


class Observer:
    """This is told how a run goes, and ignores it all. A front end overrides what it shows."""

    def say(self, message: str) -> None:
        """Tell of something slow or surprising."""

    def progress(self, label: str, fraction: float) -> None:
        """Tell how far one run has come."""

    def so_far(self, found: str) -> None:
        """Tell what the everyday inputs have shown, while the rest of the run is still to come."""

    def finished(self, run: Run) -> None:
        """Tell of a run that has ended."""


class InnerObserver(Observer):
    """Forwards the messages and progress of a run that is one step of a task, and drops its results."""

    def __init__(self, outer: Observer) -> None:
        self._outer = outer

    def say(self, message: str) -> None:
        self._outer.say(message)

    def progress(self, label: str, fraction: float) -> None:
        self._outer.progress(label, fraction)


class LabelledObserver(InnerObserver):
    """This puts the name of one run before what that run tells."""

    def __init__(self, outer: Observer, label: str) -> None:
        super().__init__(outer)
        self._label = label

    def progress(self, label: str, fraction: float) -> None:
        self._outer.progress(f"{self._label}: {label}", fraction)

    def so_far(self, found: str) -> None:
        self._outer.so_far(f"{self._label}: {found}")
