"""One self-contained page: a matrix of tokenizers against implementations, whose cells open their findings."""

from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from tokparity.core.differences import BLAMES
from tokparity.core.harm_words import size_of
from tokparity.core.notation import code_points, printable, show
from tokparity.report import damage, lines
from tokparity.report.chips import align, visible
from tokparity.report.commands import reproduce_command
from tokparity.report.files import file_totals
from tokparity.report.markup import words_and_commands
from tokparity.report.results import Report, Run
from tokparity.report.terminal import caveat, totals, verdicts
from tokparity.report.upstream import bug_report

if TYPE_CHECKING:
    import jinja2


def _matrix(runs: list[Run]) -> tuple[list[str], dict[str, dict[str, list[int]]]]:
    """Give the columns, and for each row the runs in each cell."""
    columns: dict[str, None] = {}
    rows: dict[str, dict[str, list[int]]] = {}
    for index, run in enumerate(runs):
        several = len({other.vocab_hash for other in runs if other.model == run.model} - {None}) > 1
        row = f"{run.model} · {PurePath(run.gguf or '').name}" if several or not run.model else run.model
        column = f"llama.cpp {run.impl_version}" if run.impl.startswith("llama.cpp") and run.impl_version else run.impl
        columns[column] = None
        rows.setdefault(row, {}).setdefault(column, []).append(index)
    return list(columns), rows


def _is_ids(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, int) for item in value)


def template(path: Path) -> "jinja2.Template":
    """Load a page's template, which may include the files beside this module."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([path.parent, Path(__file__).parent]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"visible": visible, "show": show, "code_points": code_points}
    environment.tests["ids"] = _is_ids
    return environment.get_template(path.name)


def to_html(report: Report) -> str:
    if report.files is not None:
        page = template(Path(__file__).with_name("scan.html.jinja"))
        return page.render(report=report, totals=file_totals(report.files), words_and_commands=words_and_commands)
    columns, rows = _matrix(report.runs)
    return template(Path(__file__).with_name("page.html.jinja")).render(
        report=report,
        columns=columns,
        rows=rows,
        blames=[blame for blame in BLAMES if any(f.blame == blame for run in report.runs for f in run.findings)],
        verdicts=verdicts(report),
        totals=totals(report),
        damage=damage,
        harm_size=size_of,
        reproduce_command=reproduce_command,
        caveat=caveat(report),
        lines=lines,
        align=align,
        bug_report=lambda finding, run: "\n".join(bug_report(finding, run, report.versions)).splitlines(),
    )
