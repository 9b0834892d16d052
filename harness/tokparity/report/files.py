"""The files of a scan, one line each, for the terminal and as Markdown and JUnit XML."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from tokparity.core.notation import counted, printable
from tokparity.report.markup import code, prose
from tokparity.report.results import Report, ScannedFile
from tokparity.report.terminal import table

_COMMAND = re.compile(r"`([^`]+)`|(tokparity fix .+?)(?= ; |$)")


def file_totals(files: Sequence[ScannedFile]) -> str:
    counts = Counter(file.status for file in files)
    told = ", ".join(f"{counts[status]:,} {status}" for status in ("faulty", "unsure", "sound"))
    return f"{counted(len(files), 'file')}: {told}. Only tokenizers were checked, and not weights."


def file_lines(files: Sequence[ScannedFile]) -> list[str]:
    rows = [[file.status, printable(file.name), printable(f"{file.reason} {file.action or ''}")] for file in files]
    return [*table(rows), file_totals(files)] if files else []


def words_and_commands(action: str | None) -> list[tuple[str, bool]]:
    """Cut an action into its stretches, each with whether it is a command to copy."""
    return [(part, at % 3 > 0) for at, part in enumerate(_COMMAND.split(action or "")) if part]


def files_in_markdown(report: Report) -> str:
    lines = ["## Tokenizer scan", "", file_totals(report.files or ()), ""]
    for file in report.files or ():
        action = "".join(
            code(part) if is_command else prose(part) for part, is_command in words_and_commands(file.action)
        )
        lines.append(f"- **{prose(file.status)}** {code(file.name)}: {prose(file.reason)} {action}".rstrip())
    return "\n".join([*lines, *(f"- Not searched: {prose(problem)}" for problem in report.problems), ""])


def add_files_to_junit(report: Report, root: ElementTree.Element) -> None:
    """Add a case for each file, and for each place that could not be searched."""
    suite = ElementTree.SubElement(root, "testsuite", name="scan")
    tags = {"faulty": "failure", "sound": "system-out"}
    cases = [(f.store, f.name, tags.get(f.status, "error"), f"{f.reason} {f.action or ''}") for f in report.files or ()]
    for store, name, tag, text in [*cases, *(("scan", "search", "error", problem) for problem in report.problems)]:
        case = ElementTree.SubElement(suite, "testcase", classname=printable(store), name=printable(name))
        told = ElementTree.SubElement(case, tag, {} if tag == "system-out" else {"message": printable(text)[:500]})
        told.text = printable(text.strip())
