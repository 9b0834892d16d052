"""What the user can do about a cause."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from tokparity.checks.coverage import Coverage, Pairing
from tokparity.checks.registry import check_named, found_by
from tokparity.core.differences import Difference, Remedy
from tokparity.core.notation import shell_command
from tokparity.decide.excuses import Excuse
from tokparity.decide.libraries import remedy_for_a_library
from tokparity.diagnose.cause import Cause, FileFault
from tokparity.reference.views import REPAIRED_SPLIT
from tokparity.runtimes.interface import SERVED
from tokparity.runtimes.spec import is_llama_cpp, is_real, kind_of, parse_spec, reads_model

CONVERT_AGAIN = "Convert the model again."
DOWNLOAD_AGAIN = "Download or copy it again."
NAME_THE_MODEL = "Name the model that it was converted from: tokparity check MODEL --gguf FILE."
_UPSTREAM = "A bug report to send upstream is in what --report FILE.md writes."
_OURS = "Please report it, since the fault is in tokparity's own tokenizer."
_FORMAT = "Where that matters, tokenize with Hugging Face and give the runtime the ids."
_TRAINED_THROUGH_TRANSFORMERS = (
    "If the model was trained through this transformers, name the folder that its `save_pretrained` wrote as MODEL, "
    "which gives a repair if there is one; if not, leave the file as it is."
)
_UNKNOWN = "Whose fault it is could not be told, so check the same file in another --impl."
_NO_WITNESS = "No input met this fault: it shows only in that the file's data is not the model's."
_UNWEIGHED = "It counts as high, since neither this runtime nor our tokenizer could show all that it changes."


def repair_with(flags: Sequence[str], gguf: str | None, command: Sequence[str], folder: str | None = None) -> str:
    """Give the `fix` command. It repairs the whole `folder`, unless it names a key, which is for this file alone."""
    lead, source, output = "Repair a copy:", gguf or "", "fixed.gguf"
    if "://" in source.removeprefix("ollama://"):
        lead, source = "Download the file, then repair a copy:", PurePosixPath(source.partition("?")[0]).name
    elif folder and "--key" not in flags:
        source, output = folder, "fixed"
    trust = [word for word in command if word == "--trust-remote-code"]
    return (
        f"{lead} {shell_command(['tokparity', 'fix', source, '--model', *command[:1], '-o', output, *flags, *trust])}"
    )


def _as_tried(one: Remedy, noun: str) -> str:
    cured = f"{one.cured:,} of {one.tried:,} {noun}s are" if one.cured < one.tried else f"all {one.tried:,} {noun}s are"
    return f"{one.action}: tried, and {f'the {noun} is' if one.tried == 1 else cured} then right."


def _other_build(pairing: Pairing, example: Difference) -> str:
    """Give the `diff` that would tell whether the newest build of a runtime has the fault too."""
    newest = f"{kind_of(pairing.impl)}@latest"
    if is_llama_cpp(
        pairing.impl
    ):  # conda-forge's newest is months behind the library in this package, which has no server.
        newest = "llama.cpp@latest" if found_by(example) in SERVED else "node-llama-cpp@latest"
    if not ("@" in parse_spec(pairing.impl)[0].form or is_llama_cpp(pairing.impl)) or newest == pairing.impl:
        return ""
    words = ["--old" if word == "--impl" else word for word in pairing.command]
    return f"Whether a newer build has it: {shell_command(['tokparity', 'diff', *words, '--new', newest])}"


def _tried(cause: Cause, pairing: Pairing, in_full: bool) -> str:
    """Say what was tried on a grave cause and cures it, or that nothing does."""
    remedies, example = cause.remedies or (), cause.difference
    noun = "pair" if example.texts else "conversation" if example.messages else "text"
    said = [_as_tried(one, noun) for one in remedies[: None if in_full else 1]]
    said = said or ["No remedy was found that works in this runtime today."]
    if (in_full or not remedies) and cause.blame != "format" and all(one.kind != "build" for one in remedies):
        said.append(_other_build(pairing, example))
    return " ".join(filter(None, said))


def remedy(cause: Cause, pairing: Pairing, is_advised: bool, in_full: bool = True) -> str:
    """Say what to do. Unless `in_full`, that is the best remedy alone. It may be empty if the cause `is_advised`."""
    if cause.remedies is not None and cause.blame != "reference":
        return _tried(cause, pairing, in_full)
    if reads_model(pairing.impl):
        return remedy_for_a_library(cause, pairing)
    if isinstance(cause, FileFault):
        if cause.repair is not None:
            return repair_with(cause.repair, pairing.gguf, pairing.command, pairing.folder)
        return DOWNLOAD_AGAIN if not cause.keys else "" if is_advised or cause.needs_its_model else CONVERT_AGAIN
    if cause.blame == "reference":
        if (view := cause.signature.view) in ("", REPAIRED_SPLIT):
            return "" if is_advised else "Ask the model's makers which ids it was trained on."
        if pairing.reference == "transformers":
            return _TRAINED_THROUGH_TRANSFORMERS
        said = f"A model saw the view that it was trained through: if that was `{view}`, check with --reference {view}."
        return f"{said} If not: {_tried(cause, pairing, in_full)}" if cause.remedies else said
    if cause.blame == "implementation":
        return _UPSTREAM if is_real(pairing.impl) else _OURS
    return _FORMAT if cause.blame == "format" else _UNKNOWN


def advice_on(cause: Cause, excuse: Excuse, coverage: Coverage, is_unweighed: bool) -> str:
    """Join all that the checks, the baseline and the diagnosis have to say of a cause, and its remedy."""
    key = cause.difference.key or ""
    said = [check_named(name).advice(key, coverage) for name in coverage.ran if name not in cause.reach.checks]
    if isinstance(cause, FileFault) and cause.witness is None:
        said.append(_NO_WITNESS)
    said += [f"It is not the known difference: {excuse.objection}."] if excuse.objection else []
    said += [_UNWEIGHED * is_unweighed, cause.advice]
    said.append(remedy(cause, coverage.pairing, bool(cause.advice) and not excuse.known))
    return " ".join(filter(None, said))
