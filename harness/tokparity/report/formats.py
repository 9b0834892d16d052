"""One renderer a format. Each works from a `Report` alone, so a saved one renders as a fresh one does."""

from collections.abc import Callable, Iterable
from pathlib import Path

from tokparity.core.atomic import write_text
from tokparity.core.errors import TokparityError
from tokparity.report.html import to_html
from tokparity.report.junit import to_junit
from tokparity.report.markdown import to_markdown
from tokparity.report.results import Report
from tokparity.sources.outputs import require_writable, starting_with

_FORMATS: dict[str, Callable[[Report], str]] = {
    ".json": Report.to_json,
    ".xml": to_junit,
    ".md": to_markdown,
    ".html": to_html,
}


_REPORT = starting_with(
    "a report of tokparity's",
    rb'\s*\{\s*"schema":\s*\d+,\s*"seed":'
    rb'|<\?xml[^>]*>\s*<testsuites name="tokparity"'
    rb"|## Tokenizer (parity|scan|changes)\r?\n"
    rb"|<!doctype html>.{,1000}<title>Tokenizer (parity|scan)</title>",
)


def require_report_path(path: Path, inputs: Iterable[Path], force: bool) -> None:
    """Raise unless the extension names a format, and a report at `path` would destroy nothing."""
    if path.suffix.lower() not in _FORMATS:
        raise TokparityError(f"the extension of {path} names no report format. Use one of {', '.join(_FORMATS)}.")
    require_writable(path, _REPORT, inputs, force)


def write_report(report: Report, path: Path) -> None:
    write_text(path, _FORMATS[path.suffix.lower()](report))
