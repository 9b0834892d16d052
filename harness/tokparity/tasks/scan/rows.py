"""Put what was found of a file into its line: a status, why, and what to do."""

from tokparity.core.errors import DamagedError, TokparityError
from tokparity.core.notation import counted, shell_command
from tokparity.decide.exit import file_status
from tokparity.decide.remedies import DOWNLOAD_AGAIN, repair_with
from tokparity.report.results import Finding, Run, ScannedFile
from tokparity.run.identify import Identity
from tokparity.runtimes.spec import is_real
from tokparity.sources.discovery import Found
from tokparity.sources.stores import OLLAMA
from tokparity.tasks.scan.survey import Survey

_MAX_CAUSE = 200
_NEWER = "Download a newer conversion of this model"


def _sentence(words: str) -> str:
    return (
        f"{words[0].upper() if words.startswith(('it ', 'its ', 'the ', 'a ')) else words[0]}{words[1:].rstrip('.')}."
    )


def _row(found: Found, status: str, reason: str, action: str | None, model: str | None = None) -> ScannedFile:
    return ScannedFile(found.path, found.name, found.store, status, model, _sentence(reason), action)


def _download_again(found: Found) -> str:
    if found.store != OLLAMA:
        return DOWNLOAD_AGAIN
    # Ollama fetches no file that its store has already.
    delete = "Run" if found.error else f"Delete {found.path}, then run"
    return f"{delete} `{shell_command(['ollama', 'pull', found.name])}`."


def unread(found: Found, error: TokparityError) -> ScannedFile:
    """Give the line of a file that could not be opened."""
    if isinstance(error, DamagedError):
        return _row(found, file_status(is_faulty=True), error.fault, _download_again(found))
    return _row(found, file_status(), f"it was not checked: {error}", None)


def not_whole(found: Found, survey: Survey) -> ScannedFile:
    if survey.damage:
        return _row(found, file_status(is_faulty=True), f"it will not load: {survey.damage}", _download_again(found))
    return _row(found, file_status(is_faulty=True), f"it will not load: it has {survey.misfit}", f"{_NEWER}.")


def _repair(found: Found, run: Run, faults: list[Finding]) -> str | None:
    """Give the one `fix` command that cured all the faults in its trial, if there is one."""
    if not faults or any(fault.repair is None for fault in faults):
        return None
    flags = [fault.repair or () for fault in faults]
    pairs = dict.fromkeys(pair for words in flags for pair in zip(words[::2], words[1::2], strict=True))
    command = repair_with([word for pair in pairs for word in pair], found.source, run.command)
    if found.store != OLLAMA:
        return command
    show, create = ["ollama", "show", "--modelfile", found.name], ["ollama", "create", f"{found.name}-fixed"]
    return (
        f"{command} ; then write `{shell_command(show)}` to Modelfile, set its first FROM to ./fixed.gguf, "
        f"and run `{shell_command(create)}`."
    )


def _in_words(fault: Finding) -> str:
    cause = fault.cause if len(fault.cause) <= _MAX_CAUSE else f"it is wrong in {', '.join(fault.keys)}"
    return f"it goes wrong in everyday use: {cause}" if fault.severity == "high" and fault.witness else cause


def _of_the_runtime(run: Run | None) -> str:
    others = [one for one in run.findings if one.blame != "file"] if run and is_real(run.impl) else []
    if not (run and others):
        return ""
    return f"; {run.impl} differs in {counted(len(others), 'way')}, at worst ({others[0].severity}): {others[0].cause}"


def checked(found: Found, survey: Survey, identity: Identity, run: Run | None) -> ScannedFile:
    """Give the line of a whole file. `run` is its check against the model of `identity`, if there is one."""
    model, faults = identity.model, [one for one in run.findings if one.blame == "file"] if run else []
    is_vouched = bool(model and model.is_own and run and run.status == "pass")
    # Its own model may have the same oddity, so a check against that has the last word.
    is_settled = is_vouched or bool(model and model.is_own and faults)
    causes = [*(flaw.sentence for flaw in survey.flaws if flaw.is_fault and not is_settled), *map(_in_words, faults)]
    status, own = file_status(bool(causes), is_vouched), model.repo if model and model.is_own else None

    def checking(name: str = "MODEL") -> str:
        return f"`{shell_command(['tokparity', 'check', name, '--gguf', found.source])}`"

    if causes:
        count = max(len(faults), len(causes) - len(faults))
        more = f", and it has {counted(count - 1, 'more fault')}" if count > 1 else ""
        otherwise = f"{_NEWER}." if own else f"{_NEWER}, or name it for a repair: {checking()}."
        action = (_repair(found, run, faults) if run else None) or otherwise
        return _row(found, status, causes[0].rstrip(".") + more + _of_the_runtime(run), action, own)
    if run and is_vouched:
        reason = f"its tokenizer agrees with that of {own}"
        if not is_real(run.impl) and any(one.severity == "high" for one in run.findings):
            reason += ", as far as GGUF can express it, though some everyday text still gets other ids"
        reason += f"; not checked: {', '.join(run.unchecked)}" if run.unchecked else ""
        return _row(found, status, reason + _of_the_runtime(run), None, own)
    if run and own:
        why = run.error or "whose fault some differences are could not be told"
        action = f"For the details, run {checking(own)}."
        return _row(found, status, f"the check against {own} came to no verdict: {why}", action, own)
    reason, action = "it shows no fault by itself", f"To be sure, name its model: {checking()}."
    if model and run and run.ran:
        reason += f" or in what it must share with its relative {model.repo}"
        action = f"If it was made from that very model, run {checking(model.repo)}; else name its own there."
    notes = "".join(f"; {flaw.sentence}" for flaw in survey.flaws)
    action = next(iter(identity.obstacles), action)
    return _row(found, status, f"{reason}, but its own model was not at hand{notes}{_of_the_runtime(run)}", action)
