"""The one or two sentences that a run ends with. They claim only what ran."""

from collections.abc import Iterator, Sequence

from tokparity.checks.coverage import Coverage, State
from tokparity.checks.registry import BY_NAME, check_of
from tokparity.core.differences import Harm, Impact
from tokparity.core.harm_words import in_a_verdict, size_of
from tokparity.core.notation import counted, listing
from tokparity.decide.libraries import of_a_library
from tokparity.decide.outcome import Judged, Outcome
from tokparity.decide.remedies import CONVERT_AGAIN, DOWNLOAD_AGAIN, remedy, repair_with
from tokparity.diagnose.cause import Cause, FileFault
from tokparity.inputs.everyday import is_language
from tokparity.runtimes.spec import is_real, reads_model, short_spec, what_it_loads
from tokparity.vocab import keys

_MAX_CAUSE = 160


def untold_in_words(coverage: Coverage, untold: Sequence[str]) -> str:
    return (
        f"{coverage.pairing.model} may be only the parent of this model, so it cannot be told whether the file is "
        f"right to differ from it in {listing(untold)}."
    )


def _beside_a_relative(coverage: Coverage, outcome: Outcome) -> str:
    """Say what a guessed model has shown. It has no say on what the whole file does."""
    untold = untold_in_words(coverage, outcome.untold)
    if _faults(outcome.judged):
        return f"{_of_the_file(coverage, outcome.judged)}. {untold}"
    if _is_vouched(coverage) and {keys.TOKENS, keys.MERGES, keys.SCORES}.isdisjoint(outcome.untold):
        return f"The ordinary tokens and their merges are right. {untold}"
    return untold


def _is_vouched(coverage: Coverage) -> bool:
    return all(name in coverage.ran for name, check in BY_NAME.items() if check.vouches_for_the_file)


def state_of(coverage: Coverage, outcome: Outcome) -> str:
    """Say whether the file is sound, what gets the right ids, and what was not checked."""
    pairing, unchecked = coverage.pairing, ", ".join(_unchecked(coverage))
    causes = [one.cause for one in outcome.judged]
    if outcome.untold and not coverage.error:
        return _beside_a_relative(coverage, outcome)
    if outcome.error:
        rest = f" Not checked: {unchecked}." if unchecked else ""
        return f"There is no verdict, because not everything could be checked.{rest}"
    if refusal := next((cause for cause in causes if cause.difference.is_refusal), None):
        fault = ", which is at fault" if refusal.blame == "file" else ""
        name, loaded = short_spec(pairing.impl), what_it_loads(pairing.impl)
        return f"The runtime {name} refuses to load {loaded}{fault}, so no text was checked."
    clauses = [_of_the_file(coverage, outcome.judged)]
    for name, check in BY_NAME.items():
        clauses += check.clauses(coverage, {cause.blame for cause in causes if name in cause.reach.weighed_in})
    clauses += _of_the_harm(coverage)
    state = f"{'; '.join(clauses)}{unchecked and f'; not checked: {unchecked}'}."
    assumed = f"If {pairing.model} is right, which is only assumed: {state[0].lower()}{state[1:]}"
    return assumed if pairing.assumed else state


def _of_the_harm(coverage: Coverage) -> Iterator[str]:
    """Say what the wrong ids cost the worst of the user's groups, and the worst of ours. Pairs and prose go first."""

    def order(row: Impact, harm: Harm) -> tuple[bool, bool, float]:
        return (
            row.by == "pair",
            is_language(row.group),
            size_of(harm) * (row.differing if row.of == "corpus" else row.text_share),
        )

    for of, sorts in (("corpus", ("script", "pair", "length")), ("sample", ("language", "storage", "pair"))):
        rows = (row for by in sorts for row in coverage.groups(of, by))
        if measured := [(row, row.harm) for row in rows if row.harm and (row.harm.texts or row.harm.lost)]:
            yield in_a_verdict(*max(measured, key=lambda one: order(*one)))


def _unchecked(coverage: Coverage) -> list[str]:
    """List what did not run though the model has a use for it, the work that every run needs first."""
    checks = coverage.checks.items()
    unrun = [name for name, one in checks if not one.ran and one.state is not State.NO_USE]
    needed = [name for name in unrun if not BY_NAME[name].is_optional or coverage.checks[name].state is State.BROKE]
    needed += [f"{name} {one.stuck[0]}" for name, one in checks if one.stuck]
    parts = [f"part of {name}" for name, one in checks if one.ran and one.reason]
    return list(dict.fromkeys([*needed, *unrun, *parts]))


def _faults(judged: Sequence[Judged]) -> list[FileFault]:
    return [one.cause for one in judged if isinstance(one.cause, FileFault)]


def _of_the_file(coverage: Coverage, judged: Sequence[Judged]) -> str:
    if reads_model(coverage.pairing.impl):
        return of_a_library(coverage.pairing.impl, judged)
    if faults := [fault for fault in _faults(judged) if fault.keys]:
        cause = faults[0].sentence if len(faults[0].sentence) <= _MAX_CAUSE else f"in {', '.join(faults[0].keys)}"
        more = f", and {counted(len(faults) - 1, 'more fault')}" if len(faults) > 1 else ""
        return f"The file is at fault ({cause}{more})"
    if _faults(judged):
        return "The file is not whole and will not load, though no fault was found in its tokenizer"
    if any(one.cause.blame == "unknown" for one in judged):
        return "Whether the file is at fault could not be told"
    if not _is_vouched(coverage) or not coverage.groups("sample", "language"):
        return "No fault of the file was found in the part that was checked"
    if lacking := coverage.pairing.lacking_head:
        return f"The file's tokenizer is sound, but it lacks {listing(lacking)}, so its results are not the model's"
    if coverage.pairing.extension_keys and coverage.pairing.impl == "builtin":
        return "The file is sound only with tokparity's extension keys, which other runtimes ignore"
    if any(one.cause.blame == "format" and one.severity == "high" for one in judged):
        return "The file is as sound as GGUF allows"
    return "The file is sound"


def action_for(coverage: Coverage, outcome: Outcome) -> str:
    """Say what to do next, if there is anything."""
    pairing, new = coverage.pairing, [one for one in outcome.judged if not one.known]
    if any(not fault.keys for fault in _faults(outcome.judged)):
        return DOWNLOAD_AGAIN
    if faults := _faults(new):
        return _for_the_file(faults, coverage)
    if not new:
        if ended := sum(not one.newer for one in outcome.fixed):
            return f"Run `tokparity accept` to take out {counted(ended, 'known difference')} that ended."
        is_tried = pairing.beside_real or is_real(pairing.impl)
        untried = "" if is_tried else "To try a real runtime, add --impl llama.cpp@latest."
        return "Every difference is a known one." if outcome.judged else untried
    action = remedy(new[0].cause, pairing, bool(new[0].cause.advice), in_full=False)
    if new[0].severity == "high":
        return action or "Leave the file as it is, and ask the model's makers which ids it was trained on."
    if new[0].severity == "medium":
        harms = dict.fromkeys(_harm(one.cause) for one in new if one.severity == "medium")
        action = action or "Leave the file as it is."
        return f"Still, {listing(list(harms))}: {action[0].lower()}{action[1:]}"
    if not coverage.groups("sample", "language"):
        return "Run the encode check on the default suite to learn whether the differences matter."
    remain = "remains" if len(new) == 1 else "remain"
    return f"{counted(len(new), 'rare difference')} {remain}, which --severity high or medium lets pass."


def _harm(cause: Cause) -> str:
    if cause.difference.is_death:
        return f"some input {'crashes' if cause.difference.check == 'crash' else 'hangs'} the runtime"
    return "some answers do not repeat" if cause.signature.varies else check_of(cause.difference).harm


def _for_the_file(faults: Sequence[FileFault], coverage: Coverage) -> str:
    """Give one command that repairs all the faults, if there is one."""
    if beyond := next((fault for fault in faults if fault.repair is None), None):
        if beyond.repair_harms:  # A new conversion would have the same value.
            return "The repair would spoil what is right now, as the finding says, so none is advised for this runtime."
        return "Name the model that it was converted from." if beyond.needs_its_model else CONVERT_AGAIN
    flags = [fault.repair or () for fault in faults]
    pairs = dict.fromkeys(pair for words in flags for pair in zip(words[::2], words[1::2], strict=True))
    pairing = coverage.pairing
    return repair_with([word for pair in pairs for word in pair], pairing.gguf, pairing.command, pairing.folder)
