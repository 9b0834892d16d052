"""What a run is asked to do, and how it tells of its progress."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path

from tokparity.checks.registry import CHECKS
from tokparity.core.differences import BLAMES, SEVERITIES, Difference
from tokparity.core.errors import TokparityError
from tokparity.inputs.files import corpus_files
from tokparity.inputs.generators import SUITES
from tokparity.inputs.stored.records import FORMATS, UNITS, Layout, require_text
from tokparity.reference import VIEWS
from tokparity.report.results import Run
from tokparity.runtimes.spec import is_slow, kind_of
from tokparity.runtimes.workers import Limits


def versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("tokparity", "transformers", "tokenizers", "sentencepiece")}


def default_jobs() -> int:
    """With more workers than this, the one process that plans their shards sets the pace."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 8)


@dataclass(frozen=True, kw_only=True)
class Options:
    models: Sequence[str] = ()
    models_file: Path | None = None
    ggufs: Sequence[str] = ()
    impls: Sequence[str] = ("builtin",)
    suite: str = "quick"
    suite_named: bool = False
    """Whether the user has chosen it, so that a slow runtime gets it too."""
    corpora: Sequence[Path] = ()
    layout: Layout = Layout()
    texts: Sequence[str] = ()
    inputs: Sequence[Difference] = ()
    """Texts with their flags, and ids, to run as they are."""
    checks: Sequence[str] = CHECKS
    checks_named: bool = False
    """Whether the user has named them, so that one which does not apply is an error."""
    seed: int = 0
    reference: str = "auto"
    trust_remote_code: bool = False
    diagnose: bool = True
    """Without it, differences are counted and left unclassified."""
    advise: bool = True
    """Whether a repair is tried, and offered, for the faults of the file."""
    known: Path | None = None
    fixed_fails: bool = True
    """Whether a known difference that no longer occurs fails the run."""
    fail_on: Sequence[str] = BLAMES
    severity: str = "low"
    """The least that fails the run."""
    max_errors: int = 10
    vocab_dir: Path | None = None
    jobs: int = field(default_factory=default_jobs)
    cluster: str | None = None
    limits: Limits = Limits()
    cwd: Path | None = None
    """Where the implementation runs, with `env` added to its environment."""
    env: dict[str, str] | None = None

    def suited_to(self, specs: Sequence[str]) -> "Options":
        """With the one suite that all of these runtimes are to get."""
        too_large = self.suite == "quick" and not self.suite_named and any(map(is_slow, specs))
        return replace(self, suite="small" if too_large else self.suite, suite_named=True)

    def validate(self) -> None:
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
        if not self.impls:
            raise TokparityError("there is no implementation to check. Name one, such as builtin.")
        for spec in self.impls:
            kind_of(spec)
        for text in self.texts:
            require_text(text, "--text")
        if not self.corpora and (self.layout.fields or self.layout.group_by or self.layout.format):
            raise TokparityError("--field, --group-by and --corpus-format say how to read a --corpus. Pass one.")
        for corpus in self.corpora:
            corpus_files(corpus)


class Observer:
    """Ignores everything; front ends override what they show."""

    def say(self, message: str) -> None:
        """Something slow or surprising is going on."""

    def progress(self, label: str, fraction: float) -> None:
        """How far one run has come."""

    def finished(self, run: Run) -> None:
        """A run is complete."""


class InnerObserver(Observer):
    """For a run that is one step of a task: the user sees its progress, and not its result."""

    def __init__(self, outer: Observer) -> None:
        self._outer = outer

    def say(self, message: str) -> None:
        self._outer.say(message)

    def progress(self, label: str, fraction: float) -> None:
        self._outer.progress(label, fraction)
