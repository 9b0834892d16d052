"""A paragraph that a publisher can put on a model card: what was compared, with which versions, and the result."""

from pathlib import PurePath

from tokparity.core.differences import HUGGING_FACE
from tokparity.core.notation import counted, listing
from tokparity.report.lines import runtime_name
from tokparity.report.markup import code, prose
from tokparity.report.results import Report, Run

_LIBRARIES = ("transformers", "tokenizers")


def _paragraph(runs: list[Run], report: Report) -> str:
    run, versions = runs[0], report.versions
    files = listing([code(PurePath(one.gguf or "").name) for one in runs])
    libraries = ", ".join(f"{name} {versions[name]}" for name in _LIBRARIES if name in versions)
    if run.expected_from != HUGGING_FACE:
        libraries = "as tokparity reads it" if run.assumed else run.expected_from
    model = f"{run.model}@{run.revision}" if run.revision else PurePath(run.model).name
    runtime, ran = runtime_name(run), listing(run.ran)
    causes = f"It found {counted(len(run.findings), 'cause')} of difference from that view."
    return (
        f"> The tokenizer of {files} was compared with that of {code(model)} ({prose(libraries)}; view "
        f"{code(run.reference)}), in {code(runtime)}, by tokparity {prose(versions.get('tokparity', ''))}. "
        f"The checks were {prose(ran)}, on {counted(run.checked.get('ids', 0), 'token id')} and "
        f"{counted(run.checked.get('texts', 0), 'text')} (suite {code(report.suite_of(run))}, seed {report.seed}). "
        f"{causes} {prose(run.state)} The weights were not checked."
    )


def model_card(report: Report) -> list[str]:
    """Write a paragraph for the files that the user named, and that were checked to the end."""
    alike: dict[tuple[object, ...], list[Run]] = {}
    for run in report.runs:
        if run.verdict and not run.error and "--gguf" in run.command:
            alike.setdefault((run.model, run.impl, run.same_as or run.gguf, run.state), []).append(run)
    paragraphs = [line for runs in alike.values() for line in (_paragraph(runs, report), "")]
    return ["### For the model card", "", *paragraphs] if paragraphs else []
