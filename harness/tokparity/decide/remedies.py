"""What the user can do about a cause."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from tokparity.audit.rules import RuleHit
from tokparity.checks.coverage import Coverage, Pairing
from tokparity.checks.registry import check_named, found_by
from tokparity.core.answers import is_failure
from tokparity.core.differences import Difference, Remedy
from tokparity.core.notation import shell_command
from tokparity.decide.excuses import Excuse
from tokparity.decide.outcome import Advice
from tokparity.decide.severity import changes_nothing_seen, could_not_be_weighed
from tokparity.diagnose.cause import Cause, FileFault, RuleFault, SetupFault
from tokparity.reference.views import REPAIRED_SPLIT
from tokparity.runtimes.interface import SERVED
from tokparity.runtimes.spec import is_llama_cpp, is_real, kind_of, parse_spec, reads_model, short_spec
from tokparity.sources.outputs import MODELFILE

CONVERT_AGAIN = "Convert the model again."
NAME_THE_MODEL = "Name the model that it was converted from: tokparity check MODEL --gguf FILE."
_ASK_THE_MAKERS = "Ask the model's makers which ids it was trained on."
_UPSTREAM = "Report the bug upstream; --report FILE.md writes the facts."
_REFUSED = "The model's template refuses that conversation, so no prompt is right. Send it in a form that it takes."
_OURS = "Please report it, since the fault is in tokparity's own tokenizer."
_FORMAT = "Where that matters, tokenize with Hugging Face and give the runtime the ids."
_TRAINED_THROUGH_TRANSFORMERS = (
    "If the model was trained through this transformers, name the folder that its `save_pretrained` wrote as MODEL, "
    "which gives a repair if there is one; if not, leave the file as it is."
)
_UNKNOWN = "Whose fault it is could not be told, so check the same file in another --impl."
_NO_WITNESS = "No input met this fault: it shows only in that the file's data is not the model's."
_UNWEIGHED = "It counts as high, since neither this runtime nor our tokenizer could show all that it changes."


def fix_command(source: str, output: str, flags: Sequence[str]) -> Advice:
    """Give the command that repairs a file or a folder into `output`. A remote file is to be downloaded first."""
    words = "Repair a copy:"
    if "://" in source.removeprefix("ollama://"):
        words = "Download the file, then repair a copy:"
        source = PurePosixPath(source.partition("?")[0]).name
    if source.startswith("-"):
        source = f"./{source}"
    model = flags[:2] if flags[:1] == ["--model"] else []
    return Advice(words, shell_command(["tokparity", "fix", source, *model, "-o", output, *flags[len(model) :]]))


def repair_of(faults: Sequence[FileFault | RuleFault], pairing: Pairing) -> Advice:
    """Give one command for faults that `fix` was seen to cure. It takes the whole folder, unless it names a key.

    `pairing.command` holds the run's arguments, the model first.
    """
    pairs: list[tuple[str, str]] = []
    for fault in faults:
        repair = fault.repair or ()  # Flags and their values, in turn.
        pairs += zip(repair[::2], repair[1::2], strict=True)
    flags = [word for pair in dict.fromkeys(pairs) for word in pair]
    if any(isinstance(fault, FileFault) for fault in faults):
        flags = ["--model", pairing.command[0], *flags]
        if "--trust-remote-code" in pairing.command:
            flags.append("--trust-remote-code")
    if pairing.folder and "://" not in pairing.folder and "--key" not in flags:
        return fix_command(pairing.folder, pairing.folder_output, flags)
    return fix_command(pairing.gguf or "", pairing.output, flags)


def remedy(cause: Cause, pairing: Pairing, has_other_advice: bool, in_full: bool = True) -> Advice:
    """Return what the user can do about a cause.

    Unless `in_full`, only the best remedy is given. With `has_other_advice`, the caller shows advice of its own, so a
    generic remedy is left empty.
    """
    if cause.upgrade:
        return Advice(_with_an_upgrade(cause, in_full))
    if isinstance(cause, FileFault | RuleFault) and cause.repair is not None:
        return repair_of([cause], pairing)
    if isinstance(cause, SetupFault):
        return _for_a_setup(cause, pairing)
    if cause.origin and (cause.blame == "model" or isinstance(cause, RuleFault)):
        return Advice(_for_a_rule(cause.origin, pairing))
    if isinstance(cause, FileFault):
        return Advice(_without_a_repair(cause, pairing, has_other_advice))
    if cause.difference.check == "chat" and is_failure(cause.difference.expected):
        return Advice(_REFUSED)
    if cause.remedies is not None and cause.blame != "reference":
        return Advice(_tried_remedies(cause, pairing, in_full))
    if reads_model(pairing.impl):
        return Advice(_for_a_library(cause))
    if cause.blame == "reference":
        return Advice(_for_another_view(cause, pairing, has_other_advice, in_full))
    if cause.blame == "implementation":
        return Advice(_UPSTREAM if is_real(pairing.impl) else _OURS)
    return Advice(_FORMAT if cause.blame == "format" else _UNKNOWN)


def _with_an_upgrade(cause: Cause, in_full: bool) -> str:
    """Name the build that fixes a known bug, and then what was seen to help until the user has it."""
    remedies = [one for one in cause.remedies or () if in_full or one.kind != "build"]
    trials = [_describe_trial(one, _noun(cause.difference)) for one in (remedies if in_full else remedies[:1])]
    return " ".join([cause.upgrade, *trials])


def modelfile_command(source: str, output: str, flags: Sequence[str]) -> Advice:
    """Give the command that writes a Modelfile. `output` is the free name that a repaired copy would get."""
    words = ["tokparity", "fix", source, *flags, "--modelfile", output.removesuffix(".gguf") + MODELFILE]
    return Advice("Write a Modelfile that is right:", shell_command(words))


def _for_a_setup(fault: SetupFault, pairing: Pairing) -> Advice:
    """Return the remedy for wrong prompts in Ollama: a new Modelfile, a corrected one, or raw prompts."""
    if fault.is_repairable:
        flags = [] if pairing.is_guessed else ["--model", pairing.command[0]]
        if parse_spec(pairing.impl)[0].form == "ollama@VERSION":
            flags += ["--impl", pairing.impl]
        return modelfile_command(pairing.gguf or "", pairing.output, flags)
    if fault.stop_words:
        lines = " and ".join(f'`PARAMETER stop "{word}"`' for word in fault.stop_words)
        return Advice(f"Add {lines} to its Modelfile, which `ollama show --modelfile` prints.")
    if fault.blame == "setup":
        return Advice("Correct the TEMPLATE of its Modelfile, which `ollama show --modelfile` prints.")
    return Advice("No Modelfile changes that. To avoid it, render the prompt yourself, and send it with `raw`.")


def _for_a_rule(found: RuleHit, pairing: Pairing) -> str:
    """Return the rule's remedy for the file or for the model, whichever is at fault."""
    rule = found.rule
    if found.blame == "file":
        return rule.remedy
    leave = " Leave the file as it is." if rule.spoils_the_reference and not pairing.is_converted else ""
    return (rule.model_remedy or rule.remedy) + leave


def _without_a_repair(fault: FileFault, pairing: Pairing, has_other_advice: bool) -> str:
    """Return the remedy for a fault of the file that `fix` does not repair. It may be ""."""
    if fault.is_ignored:
        return (
            f"{short_spec(pairing.impl)} ignores this key, so a repair would change nothing there. "
            "Another runtime may read it."
        )
    if changes_nothing_seen(fault):
        return "Nothing needs doing."
    return "" if has_other_advice or fault.needs_its_model else CONVERT_AGAIN


def _for_a_library(cause: Cause) -> str:
    """Return the remedy for a cause in a runtime that reads the model's own files, and no GGUF."""
    if cause.signature.has_its_own_stage:
        return "Check which chat template the server uses. If it is the model's, report this to the server's makers."
    if cause.blame == "implementation":
        return "--report bug.md writes the facts for a bug report on each cause."
    if cause.blame != "reference":
        return "What brings this about could not be told, so run the check again."
    if (view := cause.signature.view) in ("", REPAIRED_SPLIT):
        return _ASK_THE_MAKERS
    return f"If `{view}` is the view that it should follow, check with --reference {view}."


def _for_another_view(cause: Cause, pairing: Pairing, has_other_advice: bool, in_full: bool) -> str:
    """Return the remedy where the model's own tokenizers disagree with each other. It may be ""."""
    if (view := cause.signature.view) in ("", REPAIRED_SPLIT):
        return "" if has_other_advice else _ASK_THE_MAKERS
    if pairing.reference == "transformers":
        return _TRAINED_THROUGH_TRANSFORMERS
    advice = f"A model saw the view that it was trained through: if that was `{view}`, check with --reference {view}."
    return f"{advice} If not: {_tried_remedies(cause, pairing, in_full)}" if cause.remedies else advice


def _tried_remedies(cause: Cause, pairing: Pairing, in_full: bool) -> str:
    """Say what was tried on a high cause and cures it, or that nothing does."""
    remedies = cause.remedies or ()
    example = cause.difference
    sentences = [_describe_trial(one, _noun(example)) for one in (remedies if in_full else remedies[:1])]
    if not remedies:
        sentences.append("No remedy was found that works in this runtime today.")
    if (in_full or not remedies) and cause.blame != "format" and all(one.kind != "build" for one in remedies):
        sentences.append(_other_build(pairing, example))
    return " ".join(filter(None, sentences))


def _noun(example: Difference) -> str:
    if example.texts:
        return "pair"
    return "conversation" if example.messages else "text"


def _describe_trial(one: Remedy, noun: str) -> str:
    """Return a sentence on a remedy that was tried, and on how many inputs (each a `noun`) it made right."""
    if one.tried == 1:
        cured = f"the {noun} is"
    elif one.cured < one.tried:
        cured = f"{one.cured:,} of {one.tried:,} {noun}s are"
    else:
        cured = f"all {one.tried:,} {noun}s are"
    return f"{one.action}: tried, and {cured} then right."


def _other_build(pairing: Pairing, example: Difference) -> str:
    """Return a sentence with the `diff` command that tests the runtime's newest build, or "" if there is none."""
    if is_llama_cpp(pairing.impl):
        # conda-forge's newest is months behind the library in node-llama-cpp, which has no server.
        newest = "llama.cpp@latest" if found_by(example) in SERVED else "node-llama-cpp@latest"
    elif "@" in parse_spec(pairing.impl)[0].form:
        newest = f"{kind_of(pairing.impl)}@latest"
    else:
        return ""
    if newest == pairing.impl:
        return ""
    words = ["--old" if word == "--impl" else word for word in pairing.command]
    return f"Whether a newer build has it: {shell_command(['tokparity', 'diff', *words, '--new', newest])}"


def advice_on(cause: Cause, excuse: Excuse, coverage: Coverage, level: str) -> str:
    """Return a finding's whole advice: notes from the checks, the baseline and the diagnosis, then its remedy.

    `excuse` is what the baseline says of the cause, and `level` its severity. `cause.origin` is the rule finding behind
    it, if any.
    """
    key = cause.difference.key or ""
    sentences = [check_named(name).advice(key, coverage) for name in coverage.ran if name not in cause.reach.checks]
    if isinstance(cause, FileFault) and cause.witness is None and cause.origin is None:
        sentences.append(_NO_WITNESS)
    if excuse.objection:
        sentences.append(f"It is not the known difference: {excuse.objection}.")
    if level == "high" and not cause.is_high and could_not_be_weighed(cause, coverage):
        sentences.append(_UNWEIGHED)
    if found := cause.origin:
        if found.is_inherited and found.blame == "file":
            sentences.append(
                f"The file inherits this from its model. "
                f"To end it there: {found.rule.model_remedy or found.rule.remedy}"
            )
        elif found.blame == "model" and isinstance(cause, FileFault) and cause.repair is not None:
            sentences.append(found.rule.remedy)
    sentences.append(cause.advice)
    sentences.append(str(remedy(cause, coverage.pairing, has_other_advice=bool(cause.advice) and not excuse.known)))
    return " ".join(filter(None, sentences))
