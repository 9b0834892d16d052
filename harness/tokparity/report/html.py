"""One self-contained page: each run's result, rows and findings, under a matrix that opens one of several runs."""

from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from tokparity.core.differences import BLAMES
from tokparity.core.harm_words import size_of
from tokparity.core.notation import as_sentence, code_points, printable, show
from tokparity.report import damage, lines
from tokparity.report.chips import align, token_text, visible
from tokparity.report.commands import reproduce_command
from tokparity.report.files import file_totals
from tokparity.report.markup import is_web_link, words_and_commands
from tokparity.report.results import Report, Run
from tokparity.report.rows import DIFFERS, OK, WRONG, rows_of
from tokparity.report.screen import heading, overall_result, result_line
from tokparity.report.terminal import caveat
from tokparity.report.upstream import FACTS, IN_YOUR_OWN_WORDS, bug_report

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
        overall_result=overall_result(report),
        heading=heading,
        result_line=result_line,
        rows_of=rows_of,
        row_classes={OK: "pass", WRONG: "fail", DIFFERS: "excused"},
        as_sentence=as_sentence,
        token_text=token_text,
        is_web_link=is_web_link,
        words_and_commands=words_and_commands,
        facts_title=FACTS,
        in_your_own_words=IN_YOUR_OWN_WORDS,
        damage=damage,
        harm_size=size_of,
        reproduce_command=reproduce_command,
        caveat=caveat(report),
        lines=lines,
        align=align,
        bug_report=lambda finding, run: "\n".join(bug_report(finding, run, report.versions)).splitlines(),
    )
