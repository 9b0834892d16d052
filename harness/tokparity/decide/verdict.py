"""The one or two sentences that a run ends with. They claim only what ran."""

from collections.abc import Sequence
from dataclasses import replace

from tokparity.checks.encode import TRAINED_OTHERWISE
from tokparity.core.differences import Impact
from tokparity.core.notation import counted, listing, share
from tokparity.decide.remedies import remedy
from tokparity.decide.severity import rank
from tokparity.inputs.everyday import is_language
from tokparity.report.commands import CONVERT_AGAIN, WILL_NOT_LOAD
from tokparity.report.results import Finding, Run
from tokparity.runtimes.spec import is_real
from tokparity.vocab import keys

_ALL_NAMED, _WORST_NAMED = 20, 8
_FILE_CHECKS = ("metadata", "ids", "encode")
_MAX_CAUSE = 160


def concluded(run: Run, folder: str | None = None, beside_real: bool = False) -> Run:
    """With its severity, its verdict, and a remedy in each finding's advice.

    `folder` is where the file was found, and `beside_real` says that a real runtime is tested in another run.
    """
    findings = [
        replace(f, advice=" ".join(filter(None, (_unseen(f, run), f.advice, remedy(f, run, folder)))))
        for f in run.findings
    ]
    severity = min((finding.severity for finding in findings), key=rank, default=None)
    action = "" if run.error else _action(run, folder)
    if not (action or run.error or beside_real or is_real(run.impl)):
        action = "To try a real runtime, add --impl llama.cpp@latest."
    verdict = f"{_state(run)} {action}".strip()
    return replace(run, findings=findings, severity=severity, verdict=verdict, action=action or None)


def _unseen(finding: Finding, run: Run) -> str:
    """A publisher's own template is judged by what it changes."""
    tried = "chat" in run.ran and "part of chat" not in run.checks
    if tried and keys.is_template(finding.key or "") and "chat" not in finding.checks:
        return f"It changes the ids of none of the {counted(run.checked['chats'], 'conversation')} tried."
    return ""


def _state(run: Run) -> str:
    unrun = run.unchecked
    refusal = next((finding for finding in run.findings if finding.check == "load"), None)
    if run.error:
        rest = f" Not checked: {', '.join(unrun)}." if unrun else ""
        return f"There is no verdict, because not everything could be checked.{rest}"
    if refusal:
        fault = ", which is at fault" if refusal.blame == "file" else ""
        return f"The runtime {run.impl} refuses to load the file{fault}, so no text was checked."
    clauses = [
        _of_the_file(run),
        *_of_the_texts(run),
        *_of_generation(run),
        *([f"not checked: {', '.join(unrun)}"] if unrun else []),
    ]
    state = f"{'; '.join(clauses)}."
    return f"If {run.model} is right, which is only assumed: {state[0].lower()}{state[1:]}" if run.assumed else state


def _is_damaged(run: Run) -> bool:
    return any(warning.endswith(WILL_NOT_LOAD) for warning in run.file_warnings)


def _of_the_file(run: Run) -> str:
    if faults := [finding for finding in run.findings if finding.blame == "file"]:
        cause = faults[0].cause if len(faults[0].cause) <= _MAX_CAUSE else f"in {', '.join(faults[0].keys)}"
        more = f", and {counted(len(faults) - 1, 'more fault')}" if len(faults) > 1 else ""
        return f"The file is at fault ({cause}{more})"
    if any(finding.blame == "unknown" for finding in run.findings):
        return "Whether the file is at fault could not be told"
    if _is_damaged(run):
        return "The file is not whole and will not load, though no fault was found in its tokenizer"
    if not _groups(run, "sample", "language") or any(check not in run.checks for check in _FILE_CHECKS):
        return "No fault of the file was found in the part that was checked"
    if run.extension_keys and run.impl == "builtin":
        return "The file is sound only with tokparity's extension keys, which other runtimes ignore"
    if any(finding.blame == "format" and finding.severity == "high" for finding in run.findings):
        return "The file is as sound as GGUF allows"
    return "The file is sound"


def _groups(run: Run, of: str, by: str) -> list[Impact]:
    return [row for row in run.impact if (row.of, row.by) == (of, by)]


def _of_the_texts(run: Run) -> list[str]:
    sample, own = _groups(run, "sample", "language"), _groups(run, "corpus", "script")
    high = [finding for finding in run.findings if "encode" in finding.weighed_in]
    wrong = "other ids" if all(finding.blame == "reference" for finding in high) else "wrong ids"
    where = run.impl if is_real(run.impl) else "tokparity's own tokenizer"
    clauses = [f"in {where}, {_of_the_sample(sample, wrong)}" if sample else "everyday text was not tried"]
    total, differing = sum(row.texts for row in own), sum(row.differing for row in own)
    if total == 1:
        clauses.append(f"your text gets {wrong if differing else 'the right ids'}")
    elif differing:
        verb = "gets" if differing == 1 else "get"
        clauses.append(f"{differing:,} of your {total:,} texts ({share(differing, total)}) {verb} {wrong}")
    elif total:
        clauses.append(f"all your {total:,} texts get the right ids")
    if high and not any(row.differing for row in run.impact):
        clauses.append(f"but with add_special or parse_special off, such text gets {wrong}")
    if otherwise := run.checked.get(TRAINED_OTHERWISE):
        clauses.append(
            f"a model fine-tuned with this transformers, though, saw other ids for {otherwise:,} of your texts, "
            "and --reference transformers checks against those"
        )
    return clauses


def _of_generation(run: Run) -> list[str]:
    touched = {check for finding in run.findings for check in finding.weighed_in}
    clauses = ["chats get wrong ids"] if "chat" in touched else []
    if "chat" in run.ran and not clauses:
        clauses.append(f"{'ordinary ' if run.checks['chat'].differences else ''}chats get the right ids")
    return clauses + (["generation stops at the wrong tokens"] if "stop" in touched else [])


def _of_the_sample(groups: Sequence[Impact], wrong: str) -> str:
    languages = [row for row in groups if is_language(row.group)]
    hit = [row.group for row in languages if row.differing]
    kinds = listing([row.group for row in groups if row.differing and not is_language(row.group)])
    if not hit:
        right = f"gets the right ids in all {len(languages)} languages tried"
        return f"everyday prose {right}, but not always in {kinds}" if kinds else f"everyday text {right}"
    some = "" if any(row.text_share > 0.5 for row in languages) else "some "
    count = f"all {len(hit)}" if len(hit) == len(languages) else f"{len(hit)} of {len(languages)}"
    named = listing(hit) if len(hit) <= _ALL_NAMED else f"worst in {listing(hit[:_WORST_NAMED])}"
    return f"{some}everyday text gets {wrong} in {count} languages tried ({named})" + (
        f", and in {kinds}" if kinds else ""
    )


def _action(run: Run, folder: str | None) -> str:
    if _is_damaged(run):
        return "Download or copy it again."
    new = [finding for finding in run.findings if not finding.known]
    if faults := [finding for finding in new if finding.blame == "file"]:
        return _for_the_file(faults, run, folder)
    if new and new[0].severity == "high":
        return remedy(new[0], run) or "Leave the file as it is, and ask the model's makers which ids it was trained on."
    if not new and (ended := sum(not finding.newer for finding in run.fixed)):
        return f"Run `tokparity accept` to take out {counted(ended, 'known difference')} that ended."
    if not new:
        return "Every difference is a known one." if run.findings else ""
    medium = [finding for finding in new if finding.severity == "medium"]
    if not medium and not _groups(run, "sample", "language"):
        return "Run the encode check on the default suite to learn whether the differences matter."
    if not medium:
        remain = "remains" if len(new) == 1 else "remain"
        return f"{counted(len(new), 'rare difference')} {remain}, which --severity high or medium lets pass."
    action = remedy(medium[0], run) or "Leave the file as it is."
    return f"Still, {listing(list(dict.fromkeys(map(_harm, medium))))}: {action[0].lower()}{action[1:]}"


def _harm(finding: Finding) -> str:
    if finding.check in ("crash", "timeout"):
        return f"some input {'crashes' if finding.check == 'crash' else 'hangs'} the runtime"
    if finding.check == "stop":
        return "generation does not stop at every token that the model lists"
    shown = "streamed" if finding.check == "stream" else "decoded"
    return "some answers do not repeat" if finding.signature.get("varies") else f"{shown} text differs"


def _for_the_file(faults: Sequence[Finding], run: Run, folder: str | None) -> str:
    """One command for all of them, if there is one."""
    if beyond := [fault for fault in faults if fault.repair is None]:
        if "with our value" in beyond[0].advice:  # A new conversion would have that value too.
            return "The repair would spoil what is right now, as the finding says, so none is advised for this runtime."
        return "Name the model that it was converted from." if "another model" in beyond[0].cause else CONVERT_AGAIN
    pairs = dict.fromkeys(
        pair for f in faults for pair in zip((f.repair or [])[::2], (f.repair or [])[1::2], strict=True)
    )
    return remedy(replace(faults[0], repair=[word for pair in pairs for word in pair]), run, folder)
