"""JUnit XML: one suite a run, and one case a check."""

from xml.etree import ElementTree

from tokparity.core.notation import printable
from tokparity.report.files import add_files_to_junit
from tokparity.report.lines import title
from tokparity.report.outcome import outcome
from tokparity.report.results import Report
from tokparity.runtimes.spec import reads_model


def to_junit(report: Report) -> str:
    """Write the report as XML. Every text passes through `printable`, which leaves nothing that XML forbids."""
    root = ElementTree.Element("testsuites", name="tokparity")
    if report.files is not None:
        add_files_to_junit(report, root)
    for run in report.runs if report.files is None else ():
        file = "" if reads_model(run.impl) else f", {run.gguf or 'no file'}"
        suite = ElementTree.SubElement(root, "testsuite", name=title(run) + printable(file))
        for check in run.checks:
            case = ElementTree.SubElement(suite, "testcase", classname=title(run), name=printable(check))
            kind, text = outcome(run, check)
            if kind != "pass":
                tag = "skipped" if kind in ("known", "inapplicable") else kind
                message = f"excused differences: {text}" if kind == "known" else text.partition("\n")[0]
                ElementTree.SubElement(case, tag, message=message[:500]).text = text
        said = [*(f"WARN {warning}" for warning in run.warnings), *filter(None, [run.verdict])]
        ElementTree.SubElement(suite, "system-out").text = "\n".join(map(printable, said))
    for element in (root, *root):
        for name, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
            element.set(name, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
