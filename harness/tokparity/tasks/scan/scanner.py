"""Take each GGUF that was found from its header to its line, checking equal tokenizers once."""

import gc
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tokparity.checks.readers import STANDARD
from tokparity.core.errors import CancelledError, NoModelError, TokparityError
from tokparity.inputs.generators import SUITE_REVISION
from tokparity.reference.answers import Answers
from tokparity.report.results import Report, Run, ScannedFile
from tokparity.run import InnerObserver, LastModel, Observer, Options, run
from tokparity.run.identify import Identity, identify, why_unrelated
from tokparity.run.options import versions
from tokparity.runtimes.spec import is_real, reads_model, resolve, takes_files
from tokparity.sources.discovery import Found, discover
from tokparity.sources.ggufs import open_gguf
from tokparity.sources.nominees import Nominee, in_order
from tokparity.sources.stores import repository_of
from tokparity.sources.waiting import RateLimitedError
from tokparity.tasks.scan import rows
from tokparity.tasks.scan.shelf import Shelf
from tokparity.tasks.scan.survey import Survey, Surveyor

_WORST_FIRST = ("faulty", "unsure", "sound")


class Scanned(NamedTuple):
    report: Report
    is_cancelled: bool


class _Step(InnerObserver):
    """This shows the progress of one file's check as a part of the scan's."""

    def __init__(self, outer: Observer, label: str, start: float, share: float) -> None:
        super().__init__(outer)
        self._label, self._start, self._share = label, start, share

    def progress(self, label: str, fraction: float) -> None:
        super().progress(f"{self._label}: {label.rpartition(': ')[2]}", self._start + self._share * fraction)


class _Scanner:
    def __init__(self, options: Options) -> None:
        self._options, self._shelf = options, Shelf()
        self._surveyor, self._loaded = Surveyor(is_real(options.impls[0])), LastModel(self._shelf.model)
        self.checks: dict[tuple[object, ...], tuple[Identity, Run | None]] = {}

    def row(self, found: Found, observer: Observer) -> ScannedFile:
        try:
            if error := found.error or (self._shelf.limited if found.source.startswith("hf://") else None):
                raise error
            survey = self._surveyor.survey(found)
            if survey.damage or survey.misfit:
                return rows.not_whole(found, survey)
            repo = None if any(one.is_own for one in survey.nominees) else repository_of(found.source)
            nominees = in_order([*survey.nominees, *(self._shelf.card(repo) if repo else ())])
            key = (survey.identity, *(one._replace(by="") for one in nominees))
            if key not in self.checks:
                self.checks[key] = self._check(found, survey, nominees, observer)
            return rows.checked(found, survey, *self.checks[key])
        except NoModelError:
            raise
        except TokparityError as error:
            self._shelf.limited = error if isinstance(error, RateLimitedError) else self._shelf.limited
            return rows.unread(found, error)

    def _check(
        self, found: Found, survey: Survey, nominees: Sequence[Nominee], observer: Observer
    ) -> tuple[Identity, Run | None]:
        def kept(nominee: Nominee, what: object, compute: Callable[[], str | None]) -> str | None:
            """Keep a result under the model's files and the file's tokenizer."""
            question = ("scan", what, nominee.is_own, nominee.is_named, survey.identity)
            result: str | None = Answers(self._shelf.model(nominee.model.source)).get(
                question, compute, lambda it: it != ""
            )
            return result

        def compare(nominee: Nominee) -> str | None:
            def compute() -> str | None:
                subject = self._loaded.subject(nominee.model, self._options)
                return why_unrelated(nominee, subject, open_gguf(found.source).vocab)

            observer.progress(f"comparing with {nominee.repo}", 0.0)
            return kept(nominee, "unrelated", compute)

        identity = identify(nominees, compare)
        if (model := identity.model) is None:
            return identity, None
        options, made = replace(self._options, ggufs=[found.source], inferred=model), list[Run]()

        def check() -> str:
            gc.collect()  # The twins of an earlier check hold whole vocabularies, in cycles.
            made.extend(run(options, observer, self._loaded).runs)
            # What kept a check from running, or ended a worker, may be gone the next time.
            is_lasting = all(made[0].checks[name].lacking for name in made[0].unchecked)
            is_lasting &= not any(one.is_death or one.is_refusal for one in made[0].findings)
            return Report(runs=made).to_json() if is_lasting else ""

        # A runtime that the user names is always asked.
        written = kept(model, found.source, check) if options.impls[0] == STANDARD else check()
        return identity, made[0] if made else Report.from_data(json.loads(written or "")).runs[0]


def scan(places: Sequence[str], spec: str | None, options: Options, observer: Observer) -> Scanned:
    """Scan these places, or with none every store. `spec` names a runtime to check the files in."""
    options = replace(options, impls=[spec or STANDARD], suite="small", suite_named=True, fail_on=("file",))
    options.validate()
    if not takes_files(options.impls[0]):
        kind = "library" if reads_model(options.impls[0]) else "server"
        raise TokparityError(f"a {kind} cannot be given each file. Pass another --impl, such as llama.cpp@latest.")
    resolve(options.impls[0], observer.say)
    observer.progress("looking for GGUFs", 0.0)
    discovery, scanner, files = discover(places), _Scanner(options), list[ScannedFile]()
    is_cancelled = False
    for at, found in enumerate(discovery.files):
        share = 1 / len(discovery.files)
        step = _Step(observer, f"{at + 1} of {len(discovery.files)}, {found.name}", at * share, share)
        step.progress("reading", 0.0)
        try:
            row = scanner.row(found, step)
            # A model is listed once, unless it is worse off outside Ollama.
            listed = [_WORST_FIRST.index(file.status) for file in files if file.path == found.in_ollama]
            files += [row] if not listed or (row.status == "faulty" and min(listed) > 0) else []
        except NoModelError:
            observer.say(f"{found.name} is a projector, an adapter or the like, with no tokenizer to check")
        except KeyboardInterrupt:
            files += [rows.unread(left, CancelledError()) for left in discovery.files[at:]]
            is_cancelled = True
            break
    problems = discovery.problems
    if not files and not problems:
        searched = ", ".join(places or map(str, discovery.searched))
        problems = [f"no model's GGUF was found in {searched}. Name the folder that has yours: tokparity scan FOLDER."]
    report = Report(
        suite=options.suite,
        suite_revision=SUITE_REVISION,
        versions=versions(),
        runs=[one for _, one in scanner.checks.values() if one],
        files=sorted(files, key=lambda file: _WORST_FIRST.index(file.status)),
        problems=problems,
    )
    return Scanned(report, is_cancelled)
