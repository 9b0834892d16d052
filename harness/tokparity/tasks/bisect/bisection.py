"""Run both ends, keep the inputs that tell them apart, and follow each to where it changes."""

import dataclasses
import hashlib
import json
import sys
from dataclasses import replace

from filelock import FileLock, Timeout

from tokparity.checks.registry import AT_RUNTIME, CHECKS, case_of, found_by, loading_check
from tokparity.core.atomic import write_text
from tokparity.core.cache import cache_dir
from tokparity.core.differences import Difference
from tokparity.core.errors import TokparityError, UnavailableError, UnreachableError
from tokparity.inputs.files import corpus_files
from tokparity.report.results import Change, Report, merge_reports
from tokparity.run import InnerObserver, LastModel, Observer, Options, run
from tokparity.run.options import versions
from tokparity.runtimes.spec import reads_model, what_it_loads
from tokparity.sources.ggufs import open_gguf
from tokparity.tasks.bisect.observations import LOAD, abridged, as_passing, candidates, key_of, outcome, seen_in
from tokparity.tasks.bisect.search import first_new
from tokparity.tasks.bisect.timelines import Commits, Timeline

_MAX_FOLLOWED = 40

Seen = list[Difference | None]
"""This is what a step gives for each followed input, with None where it is right."""


def bisect(timeline: Timeline, options: Options, observer: Observer) -> Report:
    """Bisect a timeline, and report the runs of both ends and the changes between them."""
    options.validate()
    bisection = _Bisection(timeline, replace(options, known=None), observer)
    folder = timeline.folder if isinstance(timeline, Commits) else bisection.journal.with_suffix("")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock"), timeout=0):
            return bisection.carry_out()
    except Timeout:
        raise TokparityError("another bisect is using this repository or range. Wait for it to end.") from None


class _Bisection:
    def __init__(self, timeline: Timeline, options: Options, observer: Observer) -> None:
        self._timeline, self._observer, self._loaded = timeline, observer, LastModel()
        subject = self._loaded.only(options)
        if not (options.ggufs or timeline.converts or reads_model(options.impls[0])):
            options = replace(options, ggufs=(subject.write(options.vocab_dir, options.force).label,))
        self._options, self._model = options, subject.reference.files
        self._prepared: tuple[str, Options] | None = None
        self._ends = Report()
        self._followed: list[Difference] = []
        self._seen: dict[str, Seen | None] = {}
        self.journal = cache_dir() / "bisect" / f"{self._identity()}.json"

    def _identity(self) -> str:
        """Digest all that the journal's verdicts depend on, so that it is resumed only if none of that has changed."""
        options = self._options
        corpora = [file for corpus in options.corpora for file in corpus_files(corpus)]
        files = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in corpora + self._model.files()]
        ggufs = [open_gguf(source).vocab.hash for source in options.ggufs]
        everything = (self._timeline.identity, self._timeline.steps, replace(options, jobs=1), files, ggufs, versions())
        return hashlib.sha256(ascii(everything).encode()).hexdigest()[:16]

    def carry_out(self) -> Report:
        if not self._resume():
            self._compare_ends()
        found: dict[tuple[int, int], Change] = {}
        for index in range(min(len(self._followed), _MAX_FOLLOWED)):
            self._follow(index, found)
        self._ends.changes = [found[span] for span in sorted(found)]
        self._ends.remaining = self._followed[_MAX_FOLLOWED:]
        self.journal.unlink(missing_ok=True)
        return self._ends

    def _follow(self, index: int, found: dict[tuple[int, int], Change]) -> None:
        """Find every change of one input, which can change more than once on its way to the new result."""
        steps, given = self._timeline.steps, self._followed[index]

        def at(place: int) -> Difference | None:
            seen = self._seen[steps[place]]
            assert seen is not None
            return seen[index]

        def is_old(place: int) -> bool | None:
            return None if self._visit(steps[place]) is None else outcome(at(place)) == outcome(at(start))

        start, end = 0, len(steps) - 1
        while outcome(at(start)) != outcome(at(end)):
            last, start_next = first_new(start, end, is_old)
            change = found.setdefault(
                (last, start_next), Change(steps[last], steps[start_next], steps[last + 1 : start_next])
            )
            change.subject = self._timeline.subject(steps[start_next])
            change.old.append(at(last) or as_passing(at(start_next) or given))
            change.new.append(at(start_next) or as_passing(at(last) or given))
            start = start_next

    def _compare_ends(self) -> None:
        old, new = self._timeline.steps[0], self._timeline.steps[-1]
        ends = merge_reports([self._run_end(old), self._run_end(new)])
        self._ends = replace(ends, runs=[abridged(end, self._options.max_errors) for end in ends.runs])
        groups = candidates(*ends.runs)
        if not groups:
            raise TokparityError(
                f"{self._timeline.subject(old)} and {self._timeline.subject(new)} give the same results on "
                "every input, so there is nothing to bisect. Widen the range, or add the text that changed with --text."
            )
        # A shrunk input was found at one end only. It is followed if the other end really differs on it.
        self._followed = [difference for group in groups for difference in group]
        at_new, at_old = self._visit(new), self._visit(old)
        if at_old is None or at_new is None:
            raise TokparityError("an end that could be tested a moment ago cannot be now. Make the build repeatable.")
        places = iter(range(len(self._followed)))
        telling = [
            [at for at in [next(places) for _ in group] if outcome(at_old[at]) != outcome(at_new[at])]
            for group in groups
        ]
        kept = list({key_of(self._followed[group[0]]): group[0] for group in telling if group}.values())
        if not kept:
            raise TokparityError(
                "what differed between the ends does not differ when it is run again. Make it repeatable."
            )
        self._followed = [self._followed[at] for at in kept]
        self._seen = {old: [at_old[at] for at in kept], new: [at_new[at] for at in kept]}
        self._save()

    def _prepare(self, step: str) -> Options:
        if self._prepared is None or self._prepared[0] != step:
            self._prepared = None
            self._prepared = (step, self._timeline.prepare(step, self._options, self._model.folder, self._observer.say))
        return self._prepared[1]

    def _observe(self, options: Options) -> Report:
        """Run one step, and list every difference."""
        report = run(replace(options, max_errors=sys.maxsize, audit=False), InnerObserver(self._observer), self._loaded)
        if len(report.runs) != 1:
            raise TokparityError("a bisect follows one GGUF in one implementation. Pass one of each.")
        if report.runs[0].error:
            raise UnavailableError(report.runs[0].error)
        return report

    def _run_end(self, step: str) -> Report:
        self._observer.say(f"checking {self._timeline.subject(step)}")
        try:
            report = self._observe(self._prepare(step))
        except UnavailableError as error:
            raise TokparityError(
                f"{self._timeline.subject(step)} cannot be tested, and both ends must be: {error}"
            ) from error
        report.runs[0].impl_version = step
        return report

    def _visit(self, step: str) -> Seen | None:
        if step not in self._seen:
            self._seen[step] = self._test(step)
            if len(self._seen) > 2:
                self._save()
        return self._seen[step]

    def _test(self, step: str) -> Seen | None:
        asked = [d for d in self._followed if found_by(d) in AT_RUNTIME]
        wanted = {case.operation if (case := case_of(d)) else found_by(d) for d in self._followed}
        spec = self._options.impls[0]
        checks = [check for check in CHECKS if check in wanted] or [loading_check(spec)]
        try:
            options = replace(self._prepare(step), suite="none", corpora=(), texts=(), inputs=asked)
            options = replace(options, checks=checks, checks_named=True, diagnose=False)
            seen = seen_in(self._observe(options).runs[0])
            if key_of(LOAD) in seen and asked:
                raise UnavailableError(f"it refuses {what_it_loads(spec)}: {seen[key_of(LOAD)].result}")
        except UnreachableError as error:
            raise TokparityError(f"{error} The same command then resumes at {self._timeline.subject(step)}.") from error
        except UnavailableError as error:
            self._observer.say(f"skipping {self._timeline.subject(step)}: {error}")
            return None
        found = [seen.get(key_of(difference)) for difference in self._followed]
        self._observer.say(
            f"{self._timeline.subject(step)}: wrong on {len(found) - found.count(None)} of {len(found)} followed inputs"
        )
        return found

    def _save(self) -> None:
        def plain(differences: Seen | list[Difference] | None) -> object:
            return differences and [d and dataclasses.asdict(d) for d in differences]

        state = {
            "ends": json.loads(self._ends.to_json()),
            "followed": plain(self._followed),
            "seen": {step: plain(seen) for step, seen in self._seen.items()},
        }
        write_text(self.journal, json.dumps(state))

    def _resume(self) -> bool:
        try:
            state = json.loads(self.journal.read_bytes())
            ends, followed = Report.from_data(state["ends"]), [Difference(**d) for d in state["followed"]]
            seen = {step: found and [d and Difference(**d) for d in found] for step, found in state["seen"].items()}
        except (OSError, ValueError, KeyError, TypeError):
            return False
        self._ends, self._followed, self._seen = ends, followed, seen
        self._observer.say(f"resuming, with {len(seen)} steps already tested")
        return True
