"""Write a file's line: its status, why, and for a faulty one what to do."""

from collections.abc import Sequence
from typing import NamedTuple

from tokparity.core.errors import DamagedError, TokparityError
from tokparity.core.notation import counted, shell_command
from tokparity.decide.outcome import Advice
from tokparity.decide.remedies import fix_command, modelfile_command
from tokparity.decide.scan import Problem, file_status
from tokparity.report.results import ScannedFile
from tokparity.sources.discovery import Found
from tokparity.sources.stores import DOCKER, OLLAMA

_DOWNLOAD_AGAIN = "Download or copy it again."


class Result(NamedTuple):
    """All that a scan found of one file."""

    problems: Sequence[Problem] = ()
    not_compared: str | None = None
    """A sentence on what could not be compared, and why."""
    model: str | None = None
    """Its own model, or one that it agrees with in everything."""
    repair: Sequence[str] | None = None
    """The flags with which `fix` repairs its faults: empty if none are needed, and None if `fix` cannot."""
    remarks: Sequence[str] = ()
    """Further sentences, such as on the runtime that the user named."""


def unread(found: Found, error: TokparityError) -> Result:
    """Give the result of a file that could not be opened."""
    if isinstance(error, DamagedError):
        return Result([Problem(error.fault, breaks_use=True, remedy=_DOWNLOAD_AGAIN)])
    return Result(not_compared=f"It could not be checked: {str(error).rstrip('.')}.")


def line_of(found: Found, result: Result, output: str) -> ScannedFile:
    """Return the file's entry in the scan report. `output` is the path that a suggested `fix` command would write."""
    status = file_status(result.problems, was_all_compared=result.not_compared is None)
    problems = sorted(result.problems, key=lambda problem: not problem.breaks_use)
    action = None
    commands = list[str]()
    if status == "faulty":
        others = sum(problem.breaks_use for problem in problems) - 1
        reason = _sentence(problems[0].message + (f", and it has {counted(others, 'more fault')}" if others else ""))
        action, commands = _what_to_do(found, problems[0], result, output)
    elif status == "unsure":
        lesser = [f"Also, {problem.message}." for problem in problems[:1]]
        reason = " ".join(["No fault found.", str(result.not_compared), *lesser])
    elif status == "differs":
        more = f", and it differs in {counted(len(problems) - 1, 'more way')}" if len(problems) > 1 else ""
        reason = f"Ordinary use is intact, but {problems[0].message}{more}."
    else:
        reason = f"It agrees with {result.model}."
    return ScannedFile(
        path=found.path,
        name=found.name,
        store=found.store,
        status=status,
        model=result.model,
        reason=" ".join([reason, *result.remarks]),
        action=action,
        commands=commands,
        rules=list(dict.fromkeys(problem.rule for problem in problems if problem.rule)),
    )


def _sentence(words: str) -> str:
    """End the words with a full stop, and capitalize them unless they start with a path."""
    starts_with_a_word = words.partition(" ")[0].isalpha()
    return f"{words[0].upper() if starts_with_a_word else words[0]}{words[1:].rstrip('.')}."


def _what_to_do(found: Found, problem: Problem, result: Result, output: str) -> tuple[str, list[str]]:
    """Give the advice for a faulty file, and the commands in it."""
    if problem.is_of_the_setup:
        fix = modelfile_command(found.source, output, ["--model", result.model] if result.model else [])
        return (str(fix), [fix.command]) if problem.fix_repairs_it else (problem.remedy, [])
    repair = result.repair
    is_damaged = problem.rule == "truncated-file" or not (problem.rule or problem.keys)
    if is_damaged and found.store in (OLLAMA, DOCKER):
        pull = shell_command([*(["ollama"] if found.store == OLLAMA else ["docker", "model"]), "pull", found.name])
        # Neither fetches a file that its store has already.
        return str(Advice("Run:" if found.error else f"Delete {found.path}, then run:", pull)), [pull]
    if repair is None or found.shards:
        return problem.remedy, []
    fix = fix_command(found.source, output, repair)
    if found.store != OLLAMA:
        return str(fix), [fix.command]
    show = shell_command(["ollama", "show", "--modelfile", found.name])
    create = shell_command(["ollama", "create", f"{found.name}-fixed"])
    steps = f"then write {show} to Modelfile, set its first FROM to ./{output}, and run {create}"
    return f"{fix} ; {steps}", [fix.command, show, create]
