"""The conformance table, and the small suite that a slow runtime gets in it."""

import re
import subprocess
import sys

import pytest

import tokparity
from conformance_table import conformance_html, conformance_markdown, without_an_advisory
from support import ROOT, edited, unadvised
from tokparity.inputs.everyday import everyday_texts, is_language
from tokparity.report.lines import runtime_name
from tokparity.report.results import Run
from tokparity.run.options import Options
from tokparity.vocab import keys

pytestmark = pytest.mark.usefixtures("in_process", "short_search")


def test_the_table_tells_what_is_not_supported_from_what_fails(small, cut_suite):
    cut_suite(10, {"derived texts": 0})
    impls = ["python:faulty:Right", "python:faulty:DropsTabs", "python:faulty:OnlyBytes"]
    report = tokparity.check([small / "gpt2", small / "llama"], impl=impls, suite="small", checks="encode")
    markdown = conformance_markdown(report)
    (row,) = [line.split(" | ")[1:] for line in markdown.splitlines() if line.startswith("| llama ")]
    assert row[0] == "no difference, 100.0%"
    assert row[1][:7] == "high, 9"
    assert row[2] == "not supported |"
    assert markdown.count("To send upstream") == 1
    assert "In gpt2 and llama." in markdown
    assert [line.split(": ")[1] for line in without_an_advisory(report)] == ["'\\t' is dropped"] * 2
    assert conformance_html(report).count('<td class="unsupported"') == 1


def test_a_cell_in_error_fails_the_command(small, tmp_path):
    (tmp_path / "models.toml").write_text(f'[[model]]\nid = "{small / "bert"}"')
    command = [sys.executable, ROOT / "scripts/conformance.py", "--models", tmp_path / "models.toml"]
    done = subprocess.run([*command, "--impl", "python:absent:Nothing", "--output", tmp_path], capture_output=True)
    assert done.returncode == 2
    assert "| bert | error |" in (tmp_path / "conformance.md").read_text()


def test_only_a_slow_runtime_gets_the_small_suite_unasked():
    suites = [Options().suited_to([spec]).suite for spec in ("ollama@0.24.0", "ollama:http://a", "mistralrs@0.9.5")]
    assert suites == ["small", "tiny", "quick"]
    assert Options().suited_to(["ollama:http://a", "llama.cpp@9222"]).suite == "small"
    assert Options(suite_named=True).suited_to(["ollama@0.24.0"]).suite == "quick"


def test_the_small_suite_is_small_and_still_reads_every_piece(small, good, tmp_path):
    other = edited(good("bert"), tmp_path / "f", {keys.TOKENS: lambda tokens: (*tokens[:-2], "zq", tokens[-1])})
    run = unadvised(small / "bert", other, suite="small", checks=["ids", "encode"], diagnose=False)
    assert 250 < run.checked["texts"] < 500
    assert run.checked["ids"] < 100
    assert run.suite == "small"
    assert "piece" in [difference.check for difference in run.differences]


def test_the_tiny_suite_has_every_language_and_counts_what_it_leaves_out(small):
    own = "a long text " * 100
    (run,) = tokparity.check(small / "gpt2", suite="tiny", checks=["encode", "decode"], texts=own).runs
    languages = {row.group for row in run.impact if row.by == "language"}
    assert languages >= {group for _, ((_, group),) in everyday_texts(()) if is_language(group)}
    assert 55 < run.checked["texts"] < 150
    assert run.checked["corpus"] == 1
    assert any(re.match(r"\d+ inputs of --suite small were left out", line) for line in run.warnings)


def test_an_input_that_cannot_be_asked_is_counted_and_is_neither_right_nor_wrong(small):
    (run,) = tokparity.check(small / "gpt2", impl="python:faulty:TakesNoEmptyText", suite="none", texts=["", "a"]).runs
    assert run.status == "error"
    assert {row.texts for row in run.impact} == {1}
    assert "part of encode" in run.unchecked
    assert run.findings == []
    (run,) = tokparity.check(small / "gpt2", impl="python:faulty:TakesNoEmptyText", suite="none", texts="").runs
    assert run.status == "error"


def test_golden_does_not_pass_a_text_that_cannot_be_asked(cli, good, tmp_path):
    (tmp_path / "golden.txt").write_text("a => 64\n => \n")
    done = cli("golden", good("gpt2"), tmp_path / "golden.txt", "--impl", "python:faulty:TakesNoEmptyText")
    assert done.code == 2, done.err
    assert "0 tests failed out of 1 " in done.out, done.err


def test_a_runtimes_version_is_told_once():
    def name(impl, version):
        return runtime_name(Run(model="m", reference="auto", gguf=None, impl=impl, impl_version=version))

    assert name("node-llama-cpp@3.22.3", "3.22.3 (llama.cpp v0.9.0)") == "node-llama-cpp@3.22.3 (llama.cpp v0.9.0)"
    assert name("llama.cpp@latest", "9222") == "llama.cpp@latest (9222)"
    assert name("llama.cpp@9222", "9222") == "llama.cpp@9222"
