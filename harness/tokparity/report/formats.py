"""One renderer a format. Each works from a `Report` alone, so a saved one renders as a fresh one does."""

from collections.abc import Callable
from pathlib import Path

from tokparity.core.cache import write_text
from tokparity.core.errors import TokparityError
from tokparity.report.html import to_html
from tokparity.report.junit import to_junit
from tokparity.report.markdown import to_markdown
from tokparity.report.results import Report

_FORMATS: dict[str, Callable[[Report], str]] = {
    ".json": Report.to_json,
    ".xml": to_junit,
    ".md": to_markdown,
    ".html": to_html,
}


def require_format(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise TokparityError(f"the extension of {path} names no report format. Use one of {', '.join(_FORMATS)}.")


def write_report(report: Report, path: Path) -> None:
    require_format(path)
    write_text(path, _FORMATS[path.suffix.lower()](report))
