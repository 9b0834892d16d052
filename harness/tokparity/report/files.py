"""The files of a scan, for the terminal and as Markdown and JUnit XML."""

from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from tokparity.core.notation import counted, printable
from tokparity.decide.exit import FILE_STATUSES
from tokparity.report.markup import code, prose, prose_with_commands
from tokparity.report.results import Report, ScannedFile

_INDENT = " " * 9


def file_totals(files: Sequence[ScannedFile]) -> str:
    counts = Counter(file.status for file in files)
    told = ", ".join(f"{counts[status]:,} {status}" for status in FILE_STATUSES if counts[status])
    return f"{counted(len(files), 'file')}{told and ': '}{told}. Only tokenizers were checked, and not weights."


def what_needs_doing(report: Report) -> str:
    counts = Counter(file.status for file in report.files or ())
    if faulty := counts["faulty"]:
        return f"{counted(faulty, 'file needs', 'files need')} repairing or replacing, as said above."
    if report.problems or not counts:
        return "Not every place could be searched; the errors say what to do."
    if counts["unsure"]:
        return "Nothing is known to need doing. To settle an unsure file, run: tokparity check MODEL --gguf FILE"
    return "Nothing needs doing."


def _reason(file: ScannedFile) -> str:
    """Give the reason, and for a faulty file the names under which `tokparity rules` explains it."""
    return f"{file.reason} [{', '.join(file.rules)}]" if file.rules else file.reason


def faulty_lines(file: ScannedFile) -> list[str]:
    """Write a faulty file: its name, what breaks, and what to do."""
    return [
        printable(line) for line in (f"faulty   {file.name}", _INDENT + _reason(file), _INDENT + (file.action or ""))
    ]


def other_lines(files: Sequence[ScannedFile]) -> list[str]:
    """Write a line for each file that is not faulty. Files of which the same is said have that said once."""
    alike: dict[tuple[str, str], list[str]] = {}
    for file in files:
        if file.status != "faulty":
            alike.setdefault((file.status, _reason(file)), []).append(file.name)
    lines = []
    for (status, reason), names in alike.items():
        lines += [f"{status:8} {name}" for name in names]
        if len(names) == 1:
            lines[-1] += f"  {reason}"
        else:
            lines.append(f"{_INDENT}Each of these {len(names):,}: {reason}")
    return list(map(printable, lines))


def files_in_markdown(report: Report) -> str:
    lines = ["## Tokenizer scan", "", file_totals(report.files or ()), ""]
    for file in report.files or ():
        action = prose_with_commands(file.action or "", file.commands)
        lines.append(f"- **{prose(file.status)}** {code(file.name)}: {prose(_reason(file))} {action}".rstrip())
    return "\n".join([*lines, *(f"- Not searched: {prose(problem)}" for problem in report.problems), ""])


def add_files_to_junit(report: Report, root: ElementTree.Element) -> None:
    """Add a case for each file, and for each place that could not be searched."""
    suite = ElementTree.SubElement(root, "testsuite", name="scan")
    tags = {"faulty": "failure", "differs": "system-out", "sound": "system-out"}
    cases = [
        (f.store, f.name, tags.get(f.status, "error"), f"{_reason(f)} {f.action or ''}") for f in report.files or ()
    ]
    for store, name, tag, text in [*cases, *(("scan", "search", "error", problem) for problem in report.problems)]:
        case = ElementTree.SubElement(suite, "testcase", classname=printable(store), name=printable(name))
        told = ElementTree.SubElement(case, tag, {} if tag == "system-out" else {"message": printable(text)[:500]})
        told.text = printable(text.strip())
