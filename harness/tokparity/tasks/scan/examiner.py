"""Take one file from its header, through each model that it may be from, to its result."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tokparity.checks.metadata import Metadata
from tokparity.checks.readers import STANDARD
from tokparity.core.errors import GatedError, NoModelError, TokparityError, UnavailableError
from tokparity.core.notation import counted
from tokparity.decide.scan import Problem
from tokparity.reference.answers import Answers
from tokparity.report.results import Report, Run
from tokparity.run import LastModel, Options, run
from tokparity.runtimes.ollama_server import OllamaServer
from tokparity.sources.candidates import Candidate, in_order, named_so, publishers_to_ask, remembered
from tokparity.sources.client import is_offline
from tokparity.sources.discovery import Found
from tokparity.sources.scan_hub import ScanHub
from tokparity.sources.stores import repository_of
from tokparity.sources.waiting import RateLimitedError
from tokparity.tasks.scan.lines import Result, unread
from tokparity.tasks.scan.survey import Alone, Compared, ScannedGguf, Survey, to_plain


class Examined(NamedTuple):
    """The outcome of examining one file."""

    result: Result | None
    """This is None for a file that needs no tokenizer, and that the user did not name."""
    run: Run | None = None
    """The check against its model, if one was made: for a faulty file, or in the runtime that the user named."""


class _Match(NamedTuple):
    """A candidate model that has the file's vocabulary, and the comparison with it."""

    candidate: Candidate
    compared: Compared


class Examiner:
    """One process's share of a scan. It keeps the last model loaded, so give it the files of one model in a row."""

    def __init__(self, options: Options, ollama: OllamaServer | None) -> None:
        self._ollama = ollama
        self._options = options
        self._in_a_runtime = options.impls[0] != STANDARD
        self.hub = ScanHub()
        self._models = LastModel(self.hub.model)
        self._cache = Answers(files=None)
        self._answers: dict[str, Answers] = {}
        self._runs: dict[tuple[object, ...], Run] = {}

    def examine(self, found: Found) -> Examined:
        """Return the file's result. A `TokparityError` becomes part of the result, and is not raised."""
        try:
            if error := found.error or (self.hub.limited if found.source.startswith("hf://") else None):
                raise error
            file = ScannedGguf(found, self._in_a_runtime, self._ollama)
            return self._examine(file, self._survey(file))
        except NoModelError as error:
            return Examined(unread(found, error) if found.was_named else None)
        except TokparityError as error:
            if isinstance(error, RateLimitedError):
                self.hub.limited = error
            return Examined(unread(found, error))
        except Exception as error:  # A fault of ours on one odd file must not cost the others their lines.
            failure = TokparityError(f"tokparity itself failed on it ({error!r:.200}). Please report that")
            return Examined(unread(found, failure))

    def _survey(self, file: ScannedGguf) -> Survey:
        """Return what the file's header says, from the cache if the file is local and unchanged."""
        if (stamps := file.stamps()) is None:
            return file.survey()
        return Survey.from_plain(self._cache.get(("survey", stamps), lambda: to_plain(file.survey())))

    def _alone(self, file: ScannedGguf) -> Alone:
        """Return what the rules find with no model, from the cache if the file is local and unchanged."""
        if (stamps := file.stamps()) is None:
            return file.alone()
        return Alone.from_plain(self._cache.get(("alone", stamps), lambda: to_plain(file.alone())))

    def _examine(self, file: ScannedGguf, survey: Survey) -> Examined:
        """Judge the file against its best candidate model, or else by itself, and look for a repair of its faults."""
        if not survey.will_load:
            return Examined(Result(self._alone(file).problems))
        match, errors = self._best_match(file, survey)
        result = _result_with_model(match, file.is_in_ollama) if match else None
        if match is None or result is None:
            alone = self._alone(file)
            problems = _joined(alone.problems, match.compared.certain) if match else alone.problems
            not_compared = _why_not_compared(alone, errors, file.is_in_ollama, is_related=match is not None)
            not_compared += _if_it_were_the_model(match) if match else ""
            return Examined(Result(problems, not_compared, repair=_repair_without_a_model(problems)))
        files = self.hub.model(match.candidate.model.source)
        if files.may_be_stale:
            stale = f"The hub did not answer, so the model is the cached commit {files.revision}."
            result = result._replace(remarks=[stale])
        repair = _repair_without_a_model(result.problems)
        needs_a_repair = repair is None and any(problem.breaks_use and problem.keys for problem in result.problems)
        if not (needs_a_repair or self._in_a_runtime):
            return Examined(result._replace(repair=repair))
        checked = self._check(file, survey, match.candidate)
        if needs_a_repair:
            repair = _repair_with_its_model(checked, result.problems)
        return Examined(
            result._replace(repair=repair, remarks=[*result.remarks, *self._runtime_remarks(checked)]), checked
        )

    def _candidates(self, found: Found, survey: Survey) -> Iterator[Candidate]:
        """Yield the file's candidate models, likeliest first, with repeats. The hub is asked only as needed."""
        known = in_order([*survey.candidates, *remembered(survey.vocab_hash)])
        yield from (one for one in known if one.is_own)
        if not any(one.is_own for one in survey.candidates) and (repo := found.repo or repository_of(found.source)):
            known = in_order([*known, *self.hub.card(repo)])
        yield from (one for one in known if one.may_be_the_model)
        if survey.names and not any(one.may_be_the_model for one in known):
            for publisher in publishers_to_ask(known, survey.organization):
                yield from named_so(survey.names, self.hub.listing(publisher))
        yield from known

    def _best_match(self, file: ScannedGguf, survey: Survey) -> tuple[_Match | None, list[TokparityError]]:
        """Return a candidate that agrees in full, else the likeliest with the file's vocabulary, else None; and the
        errors from candidates that could not be loaded.
        """
        best: _Match | None = None
        tried = set()
        errors = []
        for candidate in self._candidates(file.found, survey):
            # A file that has lost what its own model has must not pass for that model's parent.
            is_overruled = best and _is_the_files_model(best) and not candidate.may_be_the_model
            if candidate.repo in tried or is_overruled:
                continue
            tried.add(candidate.repo)
            try:
                compared = self._compare(file, survey, candidate)
            except UnavailableError:  # It is Ollama that failed, and not this candidate.
                raise
            except TokparityError as error:
                if candidate.may_be_the_model or isinstance(error, RateLimitedError):
                    errors.append(error)
                continue
            if compared is None:
                continue
            match = _Match(candidate, compared)
            if compared.agrees or (file.is_in_ollama and compared._replace(chats_were_compared=True).agrees):
                return match, errors
            if best is None or (_is_the_files_model(match) and not _is_the_files_model(best)):
                best = match
        return best, errors

    def _cache_for(self, candidate: Candidate) -> Answers:
        """Give the cache whose entries last until the model's files change."""
        source = candidate.model.source
        if source not in self._answers:
            self._answers[source] = Answers(self.hub.model(source))
        return self._answers[source]

    def _compare(self, file: ScannedGguf, survey: Survey, candidate: Candidate) -> Compared | None:
        """Return the cached comparison with a candidate, or None if that has another vocabulary."""

        def compare() -> object:
            return to_plain(file.compare(candidate, self._models.load(candidate.model, self._options)))

        plain = self._cache_for(candidate).get(("scan", candidate.is_named, survey.identity), compare)
        return None if plain is None else Compared.from_plain(plain)

    def _check(self, file: ScannedGguf, survey: Survey, candidate: Candidate) -> Run:
        """Run `check`, which tries a repair. With no runtime named, that is the audit alone, which is cached."""
        options = replace(self._options, models=[candidate.model.source], ggufs=[file.found.source], jobs=1)
        key = (candidate.repo, survey.identity)

        def checked() -> str:
            return run(replace(options, checks=[Metadata.name]), loaded=self._models).to_json()

        def has_no_error(report: str) -> bool:
            return all(one["status"] != "error" for one in json.loads(report)["runs"])

        if key not in self._runs and self._in_a_runtime:
            self._runs[key] = run(options, loaded=self._models).runs[0]
        elif key not in self._runs:
            report = self._cache_for(candidate).get(
                ("repair", survey.identity, file.found.source), checked, has_no_error
            )
            self._runs[key] = Report.from_data(json.loads(report)).runs[0]
        return self._runs[key]

    def _runtime_remarks(self, checked: Run) -> list[str]:
        """Return a sentence on how the runtime that the user named failed or differed, or an empty list."""
        if not self._in_a_runtime:
            return []
        if checked.error:
            return [f"It could not be checked in {checked.impl}: {checked.error}"]
        others = [one for one in checked.findings if one.blame not in ("file", "model")]
        if not others:
            return []
        return [
            f"{checked.impl} differs in {counted(len(others), 'way')}, "
            f"at worst ({others[0].severity}): {others[0].cause}."
        ]


def _is_the_files_model(match: _Match) -> bool:
    """Tell whether the candidate is stated to be the file's own model, and does not look like its base model."""
    return match.candidate.is_own and not match.compared.is_base_model


def _result_with_model(match: _Match, is_in_ollama: bool) -> Result | None:
    """Return the result of the comparison, or None if the model is only a guess that does not agree in full."""
    compared = match.compared
    if not _is_the_files_model(match) and (compared.key_problems or not compared.text_was_compared):
        return None
    problems = _joined(compared.rule_problems, compared.key_problems)
    if not compared.text_was_compared:
        not_compared = "Its text was not compared, because tokparity cannot run this kind of tokenizer by itself."
    elif compared.chats_were_compared:
        not_compared = None
    elif is_in_ollama:
        not_compared = "Its text is right. Its chats were not compared, which takes Ollama on the PATH."
    elif _is_the_files_model(match):
        not_compared = "Its text is right. Its chat template was not compared, because the model has none."
    else:
        return None
    return Result(problems, not_compared, match.candidate.repo)


def _joined(by_rules: Sequence[Problem], by_keys: Sequence[Problem]) -> list[Problem]:
    """List each fault once, in a rule's words if one is about the same keys."""
    named = {key for problem in by_rules if problem.breaks_use for key in problem.keys}
    return [*by_rules, *(problem for problem in by_keys if named.isdisjoint(problem.keys))]


def _why_not_compared(alone: Alone, errors: Sequence[TokparityError], is_in_ollama: bool, is_related: bool) -> str:
    """Say what could not be compared, and why. No model is named, since the user gave none."""
    if any(isinstance(error, RateLimitedError) for error in errors):
        why = "the hub limits requests for now"
    elif any(isinstance(error, GatedError) for error in errors):
        why = "the original model is gated"
    elif is_offline():
        why = "HF_HUB_OFFLINE is set"
    elif errors:
        why = "the original model could not be fetched"
    else:
        why = "only a related model was found" if is_related else "the original model is not known"
    chats = "chats" if is_in_ollama else "chat template"
    if alone.text_is_as_in is None:
        return f"Its text{f' and its {chats}' if alone.has_chats else ''} could not be compared, because {why}."
    left = f"{chats} could" if alone.has_chats else "special tokens could"
    return f"Its text is right, as in {alone.text_is_as_in}. Only its {left} not be compared, because {why}."


def _if_it_were_the_model(match: _Match) -> str:
    """Name the fault that the file has if a likely guess is its model."""
    fault = next((problem for problem in match.compared.key_problems if problem.breaks_use), None)
    if fault is None or not match.candidate.may_be_the_model:
        return ""
    return f" But if its model is {match.candidate.repo}, {fault.message}."


def _repair_without_a_model(problems: Sequence[Problem]) -> list[str] | None:
    """Return an empty list of flags if the file has faults and `fix` needs no model for any, or else None."""
    faults = [problem for problem in problems if problem.breaks_use and not problem.is_of_the_setup]
    return [] if faults and all(problem.fix_repairs_it for problem in faults) else None


def _repair_with_its_model(checked: Run, problems: Sequence[Problem]) -> list[str] | None:
    """Give the flags of a `fix` that cures what is broken. A publisher's harmless edit is left as it is."""
    broken = {key for problem in problems if problem.breaks_use for key in problem.keys}
    faults = [one for one in checked.findings if not broken.isdisjoint(one.keys)]
    if not faults or any(one.repair is None for one in faults):
        return None
    flags_with_values: list[tuple[str, str]] = []
    for fault in faults:
        words = fault.repair or ()
        flags_with_values += zip(words[::2], words[1::2], strict=True)
    model = checked.command[0]
    return ["--model", model, *(word for pair in dict.fromkeys(flags_with_values) for word in pair)]
