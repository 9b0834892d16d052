"""`make conformance`: every listed model in every runtime, as one HTML and one Markdown table."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import huggingface_hub

sys.path.append(str(Path(__file__).parents[1] / "fixtures"))

from conformance_table import cell_of, conformance_grid, conformance_html, conformance_markdown, without_an_advisory
from copies import NPM, copy_of
from tokparity.core.atomic import write_text
from tokparity.core.textfile import read_toml
from tokparity.inputs.generators import SUITE_REVISION
from tokparity.report.results import Report, merge_reports
from tokparity.run.options import Options, versions
from tokparity.sources.models import select_models

ROOT = Path(__file__).parents[1]
RUNTIMES = {
    **dict.fromkeys(("llama.cpp@9222", "node-llama-cpp@3.22.3"), "quick"),
    **dict.fromkeys(("mistralrs@0.9.5", "openvino@2026.4.1", "ollama@0.24.0", "vllm@0.36.0"), "small"),
    **dict.fromkeys(("tokenizers@1.0.1", "autotokenizer@5.27.1", "tokenizers.js@0.2.0"), "small"),
}
"""Each has its suite. The small one has the whole everyday sample, by which a cause is high."""
PAGE = ROOT / "docs" / "conformance.md"
TABLE = re.compile(r"(?s)(?<=<!-- table -->\n).*(?=<!-- end -->)")


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="models of the list, in place of all")
    parser.add_argument("--models", type=Path, default=ROOT / "vocabs" / "models.toml")
    parser.add_argument("--impl", action="append", help="in place of every runtime")
    parser.add_argument("--suite")
    parser.add_argument("--output", type=Path, default=Path("reports"))
    parser.add_argument("--resume", action="store_true", help="keep the cells that an earlier run has finished")
    parser.add_argument("--docs", action="store_true", help=f"also write the table into docs/{PAGE.name}")
    return parser.parse_args()


def is_current(report, suite):
    (run,) = report.runs
    suite = suite or Options().suited_to([run.impl]).suite
    alike = (report.suite, report.suite_revision, report.versions) == (suite, SUITE_REVISION, versions())
    return alike and cell_of(run).kind != "error"


def models_of(args):
    """Each model's name, and what to check under it: a chat model that the hub does not serve gives way to its copy."""
    chats = [one["name"] for one in read_toml(args.models)["model"] if one.get("name") in NPM and not args.names]
    for model in [*select_models(args.names, args.models), *(select_models(chats, args.models) if chats else ())]:
        try:
            if model.name in NPM:
                huggingface_hub.hf_hub_download(model.source, "tokenizer_config.json")
            yield model.name, model.name
        except OSError:
            yield model.name, copy_of(model.name)


def checked(name, model, impl, args):
    """Each cell has a process of its own, so that memory does not add up."""
    stem = args.output / "conformance" / re.sub(r"[^\w@.-]+", "-", f"{impl}-{name}")
    path, log = Path(f"{stem}.json"), Path(f"{stem}.log")
    suite = args.suite or RUNTIMES.get(impl)
    if args.resume and path.exists() and is_current(report := Report.read(path), suite):
        return report
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    command = [sys.executable, "-m", "tokparity", "check", model, "--models", args.models, "--impl", impl]
    command += ["--report", path, *(["--suite", suite] if suite else [])]
    with log.open("w") as output:
        subprocess.run(command, stdout=output, stderr=output, check=False)
    if not path.exists():
        sys.exit(f"error: {name} in {impl} gave no report. See {log}.")
    return Report.read(path)


def main():
    args, reports = arguments(), []
    for name, model in models_of(args):
        for impl in args.impl or RUNTIMES:
            reports.append(checked(name, model, impl, args))
            print(f"{name} in {impl}: {cell_of(reports[-1].runs[0]).text}", flush=True)
    report = merge_reports(reports)
    write_text(args.output / "conformance.html", conformance_html(report))
    write_text(args.output / "conformance.md", f"# Tokenizer conformance\n\n{conformance_markdown(report)}")
    print(f"Wrote {args.output / 'conformance.html'} and {args.output / 'conformance.md'}.")
    if failed := [run for run in report.runs if cell_of(run).kind == "error"]:
        print(*(f"error: {run.model} in {run.impl}: {run.error}" for run in failed), sep="\n", file=sys.stderr)
        return 2
    if unnamed := without_an_advisory(report):
        print("These high causes need an advisory:", *unnamed, sep="\n", file=sys.stderr)
        return 1
    if args.docs:
        table = conformance_grid(report)
        write_text(PAGE, TABLE.sub(lambda _: table, PAGE.read_text("utf-8")))
    return 0


if __name__ == "__main__":
    sys.exit(main())
