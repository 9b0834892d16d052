"""JUnit XML: one suite a run, and one case a check."""

from xml.etree import ElementTree

from tokparity.notation import printable
from tokparity.render.lines import describe, error_lines, title
from tokparity.results import Finding, Report, Run


def findings_of_check(findings: list[Finding], check: str) -> list[Finding]:
    """A refused file counts against every check that it kept from running."""
    return [
        finding for finding in findings if check in finding.checks or (finding.check == "load" and check != "metadata")
    ]


def outcome(run: Run, check: str) -> tuple[str, str]:
    """`pass`, `failure`, `error`, `known` or `skipped`, and the lines that say why."""
    result, findings = run.checks[check], findings_of_check(run.findings, check)
    if failing := [finding for finding in findings if finding.fails]:
        kinds = tuple({finding.check for finding in failing} | {"ids": {"piece", "detokenize"}}.get(check, {check}))
        causes = [f"[{finding.blame}] {printable(finding.cause)}: {describe(finding)}" for finding in failing]
        return "failure", "\n".join(error_lines(run, kinds) + causes)
    if result.status == "not run" or (run.error and all(other.status != "not run" for other in run.checks.values())):
        return ("error", printable(run.error)) if run.error else ("skipped", printable(result.reason or "not run"))
    if run.status != "pass" and (fixed := findings_of_check(run.fixed, check)):
        return "failure", "\n".join(
            f"FIXED  {describe(finding)}" for finding in fixed
        ) + "\nTake them out with `tokparity accept`."
    if findings:
        return "known", "; ".join(printable(finding.cause) for finding in findings)
    return "pass", ""


def to_junit(report: Report) -> str:
    """Every text passes through `printable`, which leaves nothing that XML forbids."""
    root = ElementTree.Element("testsuites", name="tokparity")
    for run in report.runs:
        suite = ElementTree.SubElement(root, "testsuite", name=f"{title(run)}, {printable(run.gguf or 'no file')}")
        for check in run.checks:
            case = ElementTree.SubElement(suite, "testcase", classname=title(run), name=printable(check))
            kind, text = outcome(run, check)
            if kind != "pass":
                tag = "skipped" if kind == "known" else kind
                message = f"excused differences: {text}" if kind == "known" else text.partition("\n")[0]
                ElementTree.SubElement(case, tag, message=message[:500]).text = text
        ElementTree.SubElement(suite, "system-out").text = "\n".join(
            f"WARN {printable(warning)}" for warning in run.warnings
        )
    for element in (root, *root):
        for name, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
            element.set(name, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
