"""The one or two sentences that a run ends with. They claim only what ran."""

from collections.abc import Iterator, Sequence

from tokparity.checks.coverage import Coverage, Pairing, State
from tokparity.checks.registry import BY_NAME, check_of
from tokparity.core.differences import Harm, Impact
from tokparity.core.harm_words import in_a_verdict, size_of
from tokparity.core.notation import counted, listing
from tokparity.decide.outcome import Advice, Judged, Outcome
from tokparity.decide.remedies import NAME_THE_MODEL, remedy, repair_of
from tokparity.diagnose.cause import Cause, Deviates, FileFault, Refusal, RuleFault
from tokparity.inputs.everyday import is_language
from tokparity.runtimes.spec import called, is_real, reads_model, short_spec, what_it_loads
from tokparity.vocab import keys

_MAX_CAUSE_LENGTH = 160
_ACCEPT = "The baseline does not list this; if it is expected, run `tokparity accept`."


def why_the_model_cannot_tell(pairing: Pairing, undetermined: Sequence[str]) -> str:
    """Return a sentence on why a guessed model cannot settle whether the keys `undetermined` are right."""
    if pairing.is_fine_tune:
        return (
            f"The file looks like a fine-tune of {pairing.model}: its EOS ends a turn in its own chat template, "
            "and that model has no template and does not stop there."
        )
    return (
        f"{pairing.model} may be only the parent of this model, so it cannot be told whether the file is "
        f"right to differ from it in {listing(undetermined)}."
    )


def _state_for_a_guessed_model(coverage: Coverage, outcome: Outcome) -> str:
    """Return the verdict's first part when the model may be only the parent of the file's own."""
    undetermined = why_the_model_cannot_tell(coverage.pairing, outcome.undetermined)
    if _faults(outcome.judged):
        return f"{_of_the_file(coverage, outcome.judged)}. {undetermined}"
    if _file_checks_ran(coverage) and {keys.TOKENS, keys.MERGES, keys.SCORES}.isdisjoint(outcome.undetermined):
        return f"The ordinary tokens and their merges are right. {undetermined}"
    return undetermined


def _file_checks_ran(coverage: Coverage) -> bool:
    """Return whether every check ran that is needed to call a file sound."""
    return all(name in coverage.ran for name, check in BY_NAME.items() if check.vouches_for_the_file)


def state_of(coverage: Coverage, outcome: Outcome) -> str:
    """Say whether the file is sound, what gets the right ids, and what was not checked."""
    state = _state(coverage, outcome)
    pairing = coverage.pairing
    if pairing.may_be_stale:
        state += f" The hub did not answer, so the model is the cached commit {pairing.revision}."
    return state


def _state(coverage: Coverage, outcome: Outcome) -> str:
    """Return the verdict's first part: why there is none, or else a clause on the file and those of the checks."""
    pairing = coverage.pairing
    unchecked = ", ".join(_unchecked(coverage))
    causes = [some.cause for one in outcome.judged for some in (one, *one.parts)]
    if (outcome.undetermined or pairing.is_fine_tune) and not coverage.error:
        return _state_for_a_guessed_model(coverage, outcome)
    if outcome.error and pairing.is_unnamed and not (outcome.undone or coverage.error):
        return f"There is no verdict, because {pairing.model} was only guessed from the file's vocabulary or name."
    if outcome.error:
        rest = f" Not checked: {unchecked}." if unchecked else ""
        own = [outcome.undone[name] for name in outcome.undone if coverage.checks[name].own_unasked]
        return f"There is no verdict, because {own[0] if own else 'not everything could be checked'}.{rest}"
    if refusal := next((cause for cause in causes if cause.difference.is_refusal), None):
        fault = ", which is at fault" if refusal.blame == "file" else ""
        name, loaded = short_spec(pairing.impl), what_it_loads(pairing.impl)
        return f"The runtime {name} refuses to load {loaded}{fault}, so no text was checked."
    clauses = [_of_the_file(coverage, outcome.judged)]
    for name, check in BY_NAME.items():
        # `weighed_in`: the checks in which a cause touches everyday inputs, the user's, or a needed token.
        clauses += check.clauses(coverage, {cause.blame for cause in causes if name in cause.reach.weighed_in})
    clauses += _of_the_harm(coverage)
    if unchecked:
        clauses.append(f"not checked: {unchecked}")
    state = "; ".join(clauses) + "."
    assumed = f"If {pairing.model} is right, which is only assumed: {state[0].lower()}{state[1:]}"
    return assumed if pairing.assumed else state


def _of_the_harm(coverage: Coverage) -> Iterator[str]:
    """Yield a clause on the measured harm to the worst group of the user's inputs, and one for the sample's."""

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
    """Return the names of the applicable checks, and parts of checks, that did not run. Required ones come first."""
    checks = coverage.checks.items()
    unrun = [name for name, one in checks if not one.ran and one.state is not State.NO_USE]
    needed = [name for name in unrun if not BY_NAME[name].is_optional or coverage.checks[name].state is State.BROKE]
    needed += [f"{name} {one.stuck[0]}" for name, one in checks if one.stuck]
    parts = [f"part of {name}" for name, one in checks if one.ran and one.reason]
    return list(dict.fromkeys([*needed, *unrun, *parts]))


def _faults(judged: Sequence[Judged]) -> list[Cause]:
    """List the causes that lie in the file or in the model."""
    return [one.cause for one in judged if one.cause.blame in ("file", "model")]


def _of_the_file(coverage: Coverage, judged: Sequence[Judged]) -> str:
    """Return the verdict's opening clause, on whether the file is sound. With a fault, the worst finding leads."""
    pairing = coverage.pairing
    if reads_model(pairing.impl):
        return _of_a_library(pairing.impl, judged)
    if faults := _faults(judged):
        more = f", and {counted(len(faults) - 1, 'more fault')}" if len(faults) > 1 else ""
        fault = f"({_briefly(faults[0])}{more})"
        worst = judged[0].cause
        if worst is faults[0]:
            return f"The {worst.blame} is at fault {fault}"
        return f"{_capitalized(_briefly(worst))}; the {faults[0].blame} has a lesser fault {fault}"
    if judged and judged[0].cause.blame == "setup":
        return f"The setup is at fault ({judged[0].cause.sentence})"
    if any(one.cause.blame == "unknown" for one in judged):
        return "Whether the file is at fault could not be told"
    is_whole = _file_checks_ran(coverage) and coverage.groups("sample", "language")
    needs_more = any(one.cause.blame == "format" and one.severity == "high" for one in judged)
    uses_extensions = pairing.extension_keys and pairing.impl == "builtin"
    if pairing.is_converted:
        found = "No fault was found in the model" + ("" if is_whole else ", in the part that was checked")
        if uses_extensions:
            return f"{found}, but its conversion needs tokparity's extension keys, which other runtimes ignore"
        return f"{found}, but GGUF cannot express all of it" if needs_more else found
    if not is_whole:
        return "No fault of the file was found in the part that was checked"
    if lacking := pairing.lacking_head:
        return f"The file's tokenizer is sound, but it lacks {listing(lacking)}, so its results are not the model's"
    if uses_extensions:
        return "The file is sound only with tokparity's extension keys, which other runtimes ignore"
    return "The file is as sound as GGUF allows" if needs_more else "The file is sound"


def _briefly(cause: Cause) -> str:
    """Return the cause's sentence, or only its keys if it is a fault of the file with a long sentence."""
    if isinstance(cause, FileFault) and len(cause.sentence) > _MAX_CAUSE_LENGTH and cause.blame == "file":
        return f"in {', '.join(cause.keys)}"
    return cause.sentence


def _capitalized(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]


def _of_a_library(spec: str, judged: Sequence[Judged]) -> str:
    """Return the opening clause for a library: its worst cause if that is short and proven, or else a count."""
    if not judged:
        return "No difference was found"
    worst = judged[0].cause
    if len(worst.sentence) > _MAX_CAUSE_LENGTH or not isinstance(worst, Deviates | Refusal):
        return (
            f"{called(spec).capitalize()} differs from the model's own tokenizer, for {counted(len(judged), 'cause')}"
        )
    more = f" (and {counted(len(judged) - 1, 'more cause')})" if len(judged) > 1 else ""
    return _capitalized(worst.sentence) + more


def action_for(coverage: Coverage, outcome: Outcome) -> Advice:
    """Say what to do next, if there is anything."""
    pairing = coverage.pairing
    new = [one for one in outcome.judged if not one.known]
    if outcome.undetermined or pairing.is_fine_tune:
        return Advice(NAME_THE_MODEL)
    if outcome.error:
        return Advice()
    if new:
        advice = _for_new_findings(new, coverage)
        if pairing.has_baseline and outcome.status == "fail":
            return advice._replace(words=f"{_ACCEPT} {advice.words}")
        return advice
    if outcome.fixed:
        return Advice(
            f"Run `tokparity accept` to take out {counted(len(outcome.fixed), 'known difference')} that ended."
        )
    if outcome.judged:
        return Advice("Every difference is a known one.")
    is_tried = pairing.beside_real or is_real(pairing.impl)
    return Advice("" if is_tried else "To try a real runtime, add --impl llama.cpp@latest.")


def _for_new_findings(new: Sequence[Judged], coverage: Coverage) -> Advice:
    """Give the remedy of the worst finding, and with it that of every fault which the same `fix` repairs."""
    pairing = coverage.pairing
    first = new[0]
    if isinstance(first.cause, FileFault | RuleFault) and first.cause.repair is not None:
        faults = (one.cause for one in new if isinstance(one.cause, FileFault | RuleFault))
        return repair_of([fault for fault in faults if fault.repair is not None], pairing)
    if first.cause.blame in ("file", "model", "setup"):
        return _without_a_repair(first.cause, pairing)
    words = str(remedy(first.cause, pairing, has_other_advice=bool(first.cause.advice), in_full=False))
    if first.severity == "high":
        return Advice(words or "Leave the file as it is, and ask the model's makers which ids it was trained on.")
    if first.severity == "medium":
        harms = dict.fromkeys(_harm(one.cause) for one in new if one.severity == "medium" and one.cause.blame != "file")
        words = words or "Leave the file as it is."
        return Advice(f"Still, {listing(list(harms))}: {words[0].lower()}{words[1:]}")
    if not coverage.groups("sample", "language"):
        return Advice("Run the encode check on the default suite to learn whether the differences matter.")
    remain = "remains" if len(new) == 1 else "remain"
    return Advice(f"{counted(len(new), 'rare difference')} {remain}, which --severity high or medium lets pass.")


def _without_a_repair(fault: Cause, pairing: Pairing) -> Advice:
    """Return the advice for a fault of the file, model or setup that has no tested `fix` of its keys."""
    if isinstance(fault, FileFault) and fault.repair_harms:  # A new conversion would have the same value.
        return Advice(
            "The repair would spoil what is right now, as the finding says, so none is advised for this runtime."
        )
    if isinstance(fault, FileFault) and fault.needs_its_model:
        return Advice("Name the model that it was converted from.")
    return remedy(fault, pairing, has_other_advice=False)


def _harm(cause: Cause) -> str:
    """Return a short phrase for what a cause does to users, such as "some input crashes the runtime"."""
    if cause.difference.is_death:
        return f"some input {'crashes' if cause.difference.check == 'crash' else 'hangs'} the runtime"
    return "some answers do not repeat" if cause.signature.varies else check_of(cause.difference).harm
