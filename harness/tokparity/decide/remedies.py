"""What the user can do about a finding."""

from tokparity.reference.views import REPAIRED_SPLIT
from tokparity.report.commands import CONVERT_AGAIN, REPAIR, fix_command, is_remote
from tokparity.report.results import Finding, Run
from tokparity.runtimes.spec import is_real

_UPSTREAM = "Try another build or runtime, or send upstream the report that --report FILE.md writes."
_OURS = "Please report it, since the fault is in tokparity's own tokenizer."
_FORMAT = "Where that matters, tokenize with Hugging Face and give the runtime the ids."
_TRAINED_THROUGH_TRANSFORMERS = (
    "If the model was trained through this transformers, name the folder that its `save_pretrained` wrote as MODEL, "
    "which gives a repair if there is one; if not, leave the file as it is."
)
_UNKNOWN = "Whose fault it is could not be told, so check the same file in another --impl."


def remedy(finding: Finding, run: Run, folder: str | None = None) -> str:
    """One sentence. Empty where what was found says it already."""
    if finding.repair is not None:
        lead = f"Download the file, then {REPAIR.lower()}" if is_remote(run.gguf) else REPAIR
        return lead + fix_command(run, finding.repair, folder)
    if finding.blame == "file":
        return "" if finding.advice and not finding.known else CONVERT_AGAIN
    if finding.blame == "reference":
        view = finding.signature.get("view")
        if view in (None, REPAIRED_SPLIT):
            return "" if finding.advice else "Ask the model's makers which ids it was trained on."
        if run.reference == "transformers":
            return _TRAINED_THROUGH_TRANSFORMERS
        return f"A model saw the view that it was trained through: if that was `{view}`, check with --reference {view}."
    if finding.blame == "implementation":
        return _UPSTREAM if is_real(run.impl) else _OURS
    return _FORMAT if finding.blame == "format" else _UNKNOWN
