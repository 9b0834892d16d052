"""Find a machine's GGUFs, have each examined, and gather their lines into a report."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tokparity.checks.readers import STANDARD
from tokparity.core.errors import CancelledError, TokparityError
from tokparity.decide.exit import FILE_STATUSES
from tokparity.inputs.generators import SUITE_REVISION
from tokparity.report.results import Report, Run, ScannedFile
from tokparity.run import Observer, Options
from tokparity.run.options import versions
from tokparity.runtimes.ollama_server import ollama_program, serving
from tokparity.runtimes.spec import reads_model, resolve, takes_files
from tokparity.sources.discovery import Found, discover
from tokparity.sources.outputs import FreeNames
from tokparity.sources.stores import OLLAMA
from tokparity.tasks.scan.lines import Result, line_of, unread
from tokparity.tasks.scan.workers import examine_all
from tokparity.vocab.header import Glance, glance_at


class Scanned(NamedTuple):
    """The report of a scan, and whether the user interrupted it."""

    report: Report
    is_cancelled: bool


def scan(
    places: Sequence[str], spec: str | None, options: Options, observer: Observer, tell: Callable[[ScannedFile], None]
) -> Scanned:
    """Scan these places, or with none every store. `tell` is given each line as soon as it is known.

    `spec` names a runtime to check the files in as well.
    """
    options = replace(options, impls=[spec or STANDARD], suite="small", suite_named=True, fail_on=("file",))
    options.validate()
    if not takes_files(options.impls[0]):
        kind = "library" if reads_model(options.impls[0]) else "server"
        raise TokparityError(f"a {kind} cannot be given each file. Pass another --impl, such as llama.cpp@latest.")
    resolve(options.impls[0], observer.say)
    observer.progress("looking for GGUFs", 0.0)
    discovery = discover(places)
    lines = _Lines(discovery.files, tell)
    is_cancelled = False
    runs: dict[tuple[object, ...], Run] = {}
    has_ollamas = any(found.store == OLLAMA for found in discovery.files)
    program = ollama_program(spec, observer.say) if has_ollamas else None
    try:
        with serving(program) if program else nullcontext() as ollama:
            for found, (result, checked) in examine_all(_by_size_of_vocabulary(discovery.files), options, ollama):
                lines.add(found, result)
                if checked:
                    runs[checked.model, checked.gguf] = checked
                done = len(discovery.files) - len(lines.left)
                observer.progress(f"{done} of {len(discovery.files)} files are done", done / len(discovery.files))
    except KeyboardInterrupt:
        is_cancelled = True
        for found in list(lines.left.values()):
            lines.add(found, unread(found, CancelledError()))
    files = lines.finish()
    problems = discovery.problems
    if not files and not problems:
        searched = ", ".join(places or map(str, discovery.searched))
        problems = [f"no model's GGUF was found in {searched}. Name the folder that has yours: tokparity scan FOLDER."]
    report = Report(
        suite=options.suite,
        suite_revision=SUITE_REVISION,
        versions=versions(),
        runs=[runs[key] for key in sorted(runs, key=str)],
        files=files,
        problems=problems,
    )
    return Scanned(report, is_cancelled)


def _by_size_of_vocabulary(files: Sequence[Found]) -> list[list[Found]]:
    """Group the files that may be of one model. The largest vocabulary comes first, since it takes the longest."""
    is_local = (not found.error and "://" not in found.path for found in files)
    glances = [glance_at(Path(found.path)) if local else Glance() for found, local in zip(files, is_local, strict=True)]
    groups: dict[int, list[Found]] = {}
    for glance, found in sorted(zip(glances, files, strict=True), key=lambda pair: pair[0]):
        groups.setdefault(glance.size, []).append(found)
    return [groups[size] for size in sorted(groups, reverse=True)]


class _Lines:
    """The lines of a scan so far. They come in any order, and end in that in which their files were found."""

    def __init__(self, files: Sequence[Found], tell: Callable[[ScannedFile], None]) -> None:
        self._files = files
        self._tell = tell
        self.left = {_key(found): found for found in files}
        self._lines: dict[tuple[str, str], ScannedFile] = {}
        self._outputs = FreeNames()

    def add(self, found: Found, result: Result | None) -> None:
        """Mark the file as done, and record and announce its line. A link into Ollama's store waits for `finish`."""
        self.left.pop(_key(found), None)
        if result is not None:
            output = (
                self._outputs.after(found.source, name=found.name)
                if any(problem.breaks_use for problem in result.problems)
                else ""
            )
            self._lines[_key(found)] = line = line_of(found, result, output)
            if found.in_ollama is None:
                self._tell(line)

    def finish(self) -> list[ScannedFile]:
        """List the lines, the worst first. A link to a file of Ollama's gets one only if it is faulty there alone."""
        known = [(found, self._lines[_key(found)]) for found in self._files if _key(found) in self._lines]
        of_ollama = {line.path: line.status for found, line in known if found.in_ollama is None}
        kept = []
        for found, line in known:
            status = of_ollama.get(found.in_ollama or "")
            if status is None or (line.status == "faulty" and status != "faulty"):
                kept.append(line)
                if found.in_ollama:
                    self._tell(line)
        return sorted(kept, key=lambda line: FILE_STATUSES.index(line.status))


def _key(found: Found) -> tuple[str, str]:
    """Return what identifies a file within one scan."""
    return found.source, found.name
