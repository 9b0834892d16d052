"""The verdicts on real files in a real llama.cpp, and what is sent upstream."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tokparity
from tokparity.report.upstream import bug_report
from tokparity.run import plan as shards
from tokparity.sources.hub import find_model

NEWEST = "llama.cpp@9222"


@pytest.fixture
def sample_alone(monkeypatch, few_texts):
    """The rest of the suite has no part in what is high."""
    monkeypatch.setattr(shards, "suite_sources", lambda *_: [])


def upstream(data, name):
    return data / f"upstream-conversions/ggml-vocab-{name}.gguf"


@pytest.mark.usefixtures("sample_alone")
def test_berts_verdicts_name_korean_and_lowercasing(model, data):
    options = {"impl": NEWEST, "severity": "high", "checks": "encode"}
    report = tokparity.check(model("bert-base-uncased"), gguf=upstream(data, "bert-base-uncased"), **options)
    assert (report.exit_code, "Korean" in report.runs[0].verdict) == (1, True)
    assert "lowercases" in tokparity.check(model("bert-base-cased"), **options).runs[0].findings[0].cause


@pytest.mark.usefixtures("sample_alone")
@pytest.mark.sweep
def test_t5s_verdict_blames_the_file_and_gives_the_remedy(model, data):
    (run,) = tokparity.check(model("t5"), gguf=upstream(data, "t5"), impl=NEWEST).runs
    assert re.fullmatch(r"The file is at fault\b.*\. Repair a copy: tokparity fix .*", run.verdict)


@pytest.mark.sweep
@pytest.mark.usefixtures("sample_alone")
@pytest.mark.parametrize("name", ["bert-base-cased", "bert-base-multilingual-cased", "qwen3", "xlm-roberta-base"])
def test_a_script_that_suffers_in_real_text_suffers_in_the_sample(model, data, name):
    (run,) = tokparity.check(model(name), impl=NEWEST, checks="encode", corpus=data / "udhr.txt").runs
    sample = {row.group: row.differing for row in run.impact if (row.of, row.by) == ("sample", "script")}
    real = [row.group for row in run.impact if (row.of, row.by) == ("corpus", "script") and row.text_share > 0.05]
    assert [script for script in real if sample.get(script) == 0] == []
    assert all(finding.sample_count for finding in run.findings if finding.corpus_count > 100)


@pytest.mark.parametrize(
    ("name", "text"), [("bert-base-uncased", "한"), ("bert-base-uncased", "a" * 300), ("smollm2", "  \U00011de0")]
)
def test_the_report_for_upstream_repeats_the_fault_without_tokparity(model, build, name, text):
    report = tokparity.check(model(name), impl=NEWEST, suite="none", checks="encode", texts=[text])
    finding = report.runs[0].findings[0]
    blocks = re.findall(r"(?s)```(python|sh)\n(.*?)\n```", "\n".join(bug_report(finding, report.runs[0], {})))
    (_, python), (_, shell) = blocks[:2]
    env = {**os.environ, "PATH": f"{build(9222) / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    commands = ([sys.executable, "-c", python], ["bash", "-c", shell])
    printed = [subprocess.check_output(one, env=env, cwd=Path(report.runs[0].gguf).parent) for one in commands]
    assert list(map(json.loads, printed)) == [finding.expected, finding.result]


def test_a_fine_tuner_is_told_which_ids_their_model_saw(model):
    options = {"impl": NEWEST, "suite": "none", "checks": "encode", "texts": ["x =  9", "plain"]}
    (run,) = tokparity.check(model("smollm2"), **options).runs
    assert "saw other ids for 1 of your texts, and --reference transformers checks against those" in run.verdict
    (run,) = tokparity.check(model("smollm2"), reference="transformers", **options).runs
    assert (run.findings[0].blame, "1 of your 2 texts (50.0%) gets other ids" in run.verdict) == ("reference", True)
    assert "name the folder that its `save_pretrained` wrote" in run.verdict


@pytest.mark.sweep
def test_a_saved_fine_tune_is_told_why_the_base_models_file_is_wrong_for_it(model, data, tmp_path, few_texts):
    from transformers import AutoTokenizer

    AutoTokenizer.from_pretrained(find_model(model("smollm2")).path).save_pretrained(tmp_path)
    (run,) = tokparity.check(
        tmp_path, gguf=upstream(data, "smollm2"), suite="none", checks="encode", texts="x =  9"
    ).runs
    (finding,) = run.findings
    assert (finding.keys, "saved by transformers 5" in finding.advice) == (["tokenizer.ggml.pre"], True)


@pytest.mark.sweep
def test_one_new_digit_is_not_taken_for_all_beyond_ascii(model):
    (run,) = tokparity.check(model("smollm2"), impl=NEWEST, suite="none", checks="encode", texts="  \U00011de0").runs
    assert "Unicode" in run.findings[0].cause
