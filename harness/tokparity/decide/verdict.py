"""The short sentences that a run ends with. The gravest finding comes first, and they claim only what ran."""

from collections.abc import Iterator, Mapping, Sequence

from tokparity.checks.coverage import Coverage, Pairing, State
from tokparity.checks.impact import every_wrong_language, sample_damage
from tokparity.checks.registry import BY_NAME, check_of
from tokparity.checks.stop import Stop
from tokparity.core.differences import Harm, Impact
from tokparity.core.harm_words import in_a_verdict, size_of
from tokparity.core.notation import as_sentence, counted, listing
from tokparity.decide.outcome import Advice, Judged, Outcome
from tokparity.decide.remedies import NAME_THE_MODEL, remedy, repair_of
from tokparity.decide.severity import rank
from tokparity.diagnose.cause import Cause, Deviates, FileFault, RuleFault
from tokparity.inputs.everyday import is_language
from tokparity.runtimes.spec import is_real, reads_model, short_spec, what_it_loads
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


def _state_for_a_guessed_model(coverage: Coverage, outcome: Outcome) -> list[str]:
    """Return the verdict's first part when the model may be only the parent of the file's own."""
    undetermined = why_the_model_cannot_tell(coverage.pairing, outcome.undetermined)
    if faults := _of_faults(outcome.judged):
        return [*faults, undetermined]
    if _file_checks_ran(coverage) and {keys.TOKENS, keys.MERGES, keys.SCORES}.isdisjoint(outcome.undetermined):
        return ["The ordinary tokens and their merges are right", undetermined]
    return [undetermined]


def _file_checks_ran(coverage: Coverage) -> bool:
    """Return whether every check ran that is needed to call a file sound."""
    return all(name in coverage.ran for name, check in BY_NAME.items() if check.vouches_for_the_file)


def state_of(coverage: Coverage, outcome: Outcome, in_full: bool = True) -> str:
    """Say what is wrong, whether the file is sound, what gets the right ids, and what was not checked.

    Unless `in_full`, only a few languages are named, and what gets the right ids is left out if a high or medium
    finding fails the run.
    """
    clauses = _without_a_verdict(coverage, outcome) or _with_a_verdict(coverage, outcome, in_full)
    pairing = coverage.pairing
    if pairing.may_be_stale:
        clauses.append(f"The hub did not answer, so the model is the cached commit {pairing.revision}")
    return " ".join(map(as_sentence, clauses))


def _without_a_verdict(coverage: Coverage, outcome: Outcome) -> list[str]:
    """Say why the run cannot tell what is right and wrong, or return [] if it can."""
    pairing = coverage.pairing
    if (outcome.undetermined or pairing.is_fine_tune) and not coverage.error:
        return _state_for_a_guessed_model(coverage, outcome)
    if outcome.error and pairing.is_unnamed and not (outcome.undone or coverage.error):
        return [f"There is no verdict, because {pairing.model} was only guessed from the file's vocabulary or name"]
    if outcome.error:
        own = [outcome.undone[name] for name in outcome.undone if coverage.checks[name].own_unasked]
        why = own[0] if own else "not everything could be checked"
        return [f"There is no verdict, because {why}", *_not_checked(coverage)]
    if refusal := next((cause for cause in _causes(outcome.judged) if cause.difference.is_refusal), None):
        fault = ", which is at fault" if refusal.blame == "file" else ""
        name, loaded = short_spec(pairing.impl), what_it_loads(pairing.impl)
        return [f"The runtime {name} refuses to load {loaded}{fault}, so no text was checked"]
    return []


def _with_a_verdict(coverage: Coverage, outcome: Outcome, in_full: bool) -> list[str]:
    """Return the clauses of a run that was checked to its end. A new finding leads before a known one."""
    pairing = coverage.pairing
    judged = sorted(outcome.judged, key=lambda one: one.known)
    causes = _causes(judged)
    # `weighed_in`: the checks in which a cause touches everyday inputs, the user's, or a needed token.
    blames = {name: {cause.blame for cause in causes if name in cause.reach.weighed_in} for name in BY_NAME}
    by_check = {name: check.clauses(coverage, blames[name]) for name, check in BY_NAME.items()}
    right = [clause for name, check in BY_NAME.items() for clause in check.all_right(coverage, blames[name])]

    clauses = []
    if outcome.status == "fail" and not any(one.fails for one in judged):
        clauses.append(
            f"{counted(len(outcome.fixed), 'known difference no longer occurs', 'known differences no longer occur')}"
        )
    for one in judged:
        if one is judged[0] or one.severity == "high":
            clauses += _of_a_finding(one, coverage, judged, by_check)
    clauses += [clause for name, its in by_check.items() if blames[name] for clause in its]
    if in_full and (damage := sample_damage(coverage.impact)):
        clauses += every_wrong_language(damage)
    if in_full or not any(one.fails and one.severity != "low" for one in judged):
        clauses += right
    clauses += [clause for its in by_check.values() for clause in its]
    clauses += _of_the_harm(coverage)
    clauses += _of_the_file(coverage, judged)
    clauses += _not_checked(coverage)
    if pairing.assumed:
        clauses.append(f"It is only assumed that {pairing.model} is right")
    return list(dict.fromkeys(clauses))


def _causes(judged: Sequence[Judged]) -> list[Cause]:
    return [some.cause for one in judged for some in (one, *one.parts)]


def _of_a_finding(
    one: Judged, coverage: Coverage, judged: Sequence[Judged], by_check: Mapping[str, Sequence[str]]
) -> list[str]:
    """Say what a finding does to users. `judged` are all the run's findings, and `by_check` each check's clauses."""
    cause = one.cause
    if cause.blame in ("file", "model"):
        return _of_faults(judged)
    if cause.blame == "setup":
        return [f"The setup is at fault: {cause.sentence}"] if one is judged[0] else []
    if one.severity == "low":
        count = sum(other.known == one.known for other in judged)
        noun = "rare difference" if coverage.groups("sample", "language") else "difference"
        if one.known:
            return [f"{counted(count, noun)} {'remains' if count == 1 else 'remain'}"]
        new = "new " if coverage.pairing.has_baseline else ""
        return [f"{counted(count, new + noun)} {'was' if count == 1 else 'were'} found"]
    told = [clause for name in cause.reach.weighed_in for clause in by_check.get(name, ())]
    if one.severity == "high" and told:
        return told
    return [cause.sentence if _is_plain(cause) or one.severity == "high" else _harm(cause)]


def _is_plain(cause: Cause) -> bool:
    """Tell whether a cause's sentence is short, and can be understood without its example."""
    names_a_token = cause.difference.check == Stop.name
    return len(cause.sentence) <= _MAX_CAUSE_LENGTH and (isinstance(cause, Deviates) or names_a_token)


def _not_checked(coverage: Coverage) -> list[str]:
    return [f"Not checked: {', '.join(unchecked)}"] if (unchecked := _unchecked(coverage)) else []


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


def _of_faults(judged: Sequence[Judged]) -> list[str]:
    """Name the worst fault of the file or the model and count the others, or return [] if there is none."""
    faults = [one for one in judged if one.cause.blame in ("file", "model")]
    if not faults:
        return []
    worst = faults[0].cause
    is_lesser = rank(faults[0].severity) > rank(judged[0].severity)
    lead = f"The {worst.blame} {'has a lesser fault' if is_lesser else 'is at fault'}"
    clauses = [f"{lead}: {worst.sentence}"]
    if isinstance(worst, FileFault) and len(worst.sentence) > _MAX_CAUSE_LENGTH and worst.blame == "file":
        clauses = [f"{lead} in {listing(worst.keys)}"]
    elif worst.blame == "model" and worst.origin and not is_lesser:
        clauses = [worst.sentence]  # A rule's sentence already says that the fault is in the model.
    if len(faults) > 1:
        clauses.append(f"There {'is' if len(faults) == 2 else 'are'} {counted(len(faults) - 1, 'more fault')}")
    return clauses


def _of_the_file(coverage: Coverage, judged: Sequence[Judged]) -> list[str]:
    """Say whether the file is sound. A library has no file, so for one say what its worst cause is."""
    if reads_model(coverage.pairing.impl):
        if not judged:
            return ["No difference was found"]
        worst = judged[0]
        return [worst.cause.sentence] if worst.severity == "high" and _is_plain(worst.cause) else []
    if faults := _of_faults(judged):
        return faults
    if judged and judged[0].cause.blame == "setup":
        return []
    return [_of_a_file_without_faults(coverage, judged)]


def _of_a_file_without_faults(coverage: Coverage, judged: Sequence[Judged]) -> str:
    pairing = coverage.pairing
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
            return advice._replace(words=f"{_ACCEPT} {advice.words}".rstrip())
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
        return Advice(words or "Leave the file as it is.")
    if not coverage.groups("sample", "language"):
        return Advice("Run the encode check on the default suite to learn whether the differences matter.")
    if any(one.fails for one in new):
        return Advice("To let rare differences pass, add --severity medium.")
    return Advice()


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
