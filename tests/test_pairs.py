"""The `pair` check, the keys that join a pair, and pairs in a corpus."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, pre_tokenizers

import cases
import encoders
from support import edited, only_run, reference, unadvised, with_rows
from tokparity.core.pairs import DOCUMENT, QUERY, Pair, cut_pair
from tokparity.inputs.files import read_corpus, read_items
from tokparity.inputs.stored.records import Layout, Remarks
from tokparity.tokenizer.builtin.pairs import frame_of
from tokparity.vocab import Vocab, keys

pytestmark = pytest.mark.usefixtures("quickly", "faulty")
BERT = [(2, 0), (QUERY, 0), (3, 0), (DOCUMENT, 1), (3, 1)]


def pairs_in(path, **layout):
    return [item for item, _ in read_items(path, Layout(**layout), Remarks()) if isinstance(item, Pair)]


@pytest.mark.parametrize(
    ("config", "frame"),
    [
        ({}, BERT),
        ({"type_vocab_size": 0}, [(part, 0) for part, _ in BERT]),
        ({"id2label": {"0": "contradiction", "1": "neutral", "2": "entailment"}}, BERT),
        ({"id2label": {"0": "NEGATIVE", "1": "POSITIVE"}}, ()),
        ({"architectures": ["BertModel"]}, ()),
    ],
)
def test_the_config_tells_whether_a_model_scores_pairs_and_has_segments(tmp_path, config, frame):
    model, _ = encoders.bert_reranker(tmp_path, **config)
    assert reference(model).facts.usage.frame == frame


@pytest.mark.parametrize("recipe", [encoders.bert_reranker, encoders.roberta_reranker])
def test_our_conversion_joins_a_pair_with_standard_keys(tmp_path, recipe):
    model, file = recipe(tmp_path)
    assert frame_of(Vocab.read(file).standard()) == reference(model).facts.usage.frame


def test_a_frame_that_no_standard_keys_give_is_the_formats_fault(tmp_path):
    model, file = encoders.roberta_reranker(tmp_path, pair="<s> $A <s> $B </s> </s>")
    assert unadvised(model, file, checks=["metadata", "pair"]).status == "pass"
    (finding,) = unadvised(model, file, "builtin:standard", checks=["metadata", "pair"]).findings
    assert finding.blame == "format"


def test_a_lost_separator_is_a_high_fault_that_fix_repairs(cli, tmp_path):
    model, file = encoders.roberta_reranker(tmp_path, {keys.ADD_SEP: None})
    done = cli("check", model, "--gguf", file, "--report", tmp_path / "r.json")
    assert "ERROR  pair texts=['a', 'b'] expected=[0, 67, 2, 2, 68, 2] result=[0, 67, 2, 68, 2]" in done.errors
    (finding,) = only_run(tmp_path / "r.json")["findings"]
    assert (finding["blame"], finding["severity"], finding["keys"]) == ("file", "high", [keys.ADD_SEP])
    assert cli("fix", file, "--model", model, "-o", tmp_path / "fixed.gguf").code == 0
    assert cli("check", model, "--gguf", tmp_path / "fixed.gguf").code == 0


def test_the_summary_has_a_column_for_pairs_only_where_they_apply(cli, small, tmp_path):
    def columns(model):
        lines = cli("check", model).out.splitlines()
        return next(line for line in lines if line.startswith("model ")).split()

    assert columns(small / "gpt2")[-3:] == ["stream", "infill", "result"]
    assert "pair" in columns(encoders.bert_reranker(tmp_path)[0])


def test_the_fault_is_high_in_a_runtime_that_scores_no_pairs(tmp_path):
    model, file = encoders.bert_reranker(tmp_path, {keys.ADD_EOS: None, keys.ADD_SEP: None})
    findings = unadvised(model, file, "python:faulty:Right").findings
    assert findings[0].severity == "high"
    assert findings[0].keys == [keys.ADD_EOS, keys.ADD_SEP]


def test_another_models_separator_flag_is_left_alone(small, good, tmp_path):
    file = edited(good("bert"), tmp_path / "f.gguf", {keys.ADD_SEP: False})
    assert unadvised(small / "bert", file).status == "pass"


def test_one_segment_is_proven_and_known_on_any_corpus(cli, tmp_path):
    model, _ = encoders.bert_reranker(tmp_path)
    check, report, known = ("check", model, "--checks", "pair"), tmp_path / "r.json", tmp_path / "known.toml"
    done = cli(*check, "--impl", "python:faulty:OneSegment", "--report", report)
    assert "ERROR  pair texts=['a', 'b'] types=True expected=[0, 0, 0, 1, 1] result=[0, 0, 0, 0, 0]" in done.errors
    (finding,) = only_run(report)["findings"]
    assert (finding["blame"], finding["severity"], finding["proven"]) == ("implementation", "high", True)
    assert "No remedy was found" in finding["advice"]
    cli("accept", report, "--known", known)
    (tmp_path / "own.jsonl").write_text('{"query": "good", "document": "a good day"}')
    more = ("--known", known, "--corpus", tmp_path / "own.jsonl")
    assert cli(*check, "--impl", "python:faulty:OneSegment", *more).code == 0
    assert cli(*check, "--impl", "python:faulty:LateSegment", *more).code == 1


def test_segments_that_are_not_shown_are_no_pass(tmp_path):
    run = unadvised(encoders.bert_reranker(tmp_path)[0], impl="python:faulty:HidesSegments", checks=["pair"])
    assert run.status == "error"
    assert "does not show a pair's segment ids" in run.error


def test_a_pair_whose_text_is_encoded_wrongly_has_the_cause_of_that(tmp_path):
    run = unadvised(encoders.bert_reranker(tmp_path)[0], impl="python:faulty:ServesWithoutDays", checks=["pair"])
    assert {finding.check for finding in run.findings} == {"encode"}
    assert "Pairs get wrong ids" in run.verdict


def test_a_right_rerankers_verdict_is_no_pass_for_scores(tmp_path):
    run = unadvised(*encoders.bert_reranker(tmp_path))
    assert run.status == "pass"
    assert "Whether the scores are the model's was not checked" in run.verdict


def test_a_rerank_template_prompts_only_a_model_that_marks_no_halves(tmp_path):
    template = {keys.RERANK_TEMPLATE: "Q:{query}<end>D:{document}<end>"}
    prompted = cases.with_file(tmp_path / "a", cases.bytes_and(["<end>"]), template, eos_token="<end>")
    assert unadvised(*prompted, checks=["pair"]).checked["pairs"] == 17
    assert unadvised(*prompted, checks=["pair"]).status == "pass"
    (finding,) = unadvised(*encoders.roberta_reranker(tmp_path / "b", template), checks=["pair"]).findings
    assert (finding.blame, finding.keys) == ("file", [keys.RERANK_TEMPLATE])


@pytest.mark.parametrize(
    ("recipe", "lacking"),
    [
        (encoders.bert_reranker, "cls.weight and cls.output.weight"),
        (lambda folder: encoders.embedder(folder, modules=["Transformer", "Dense"]), "dense_2.weight"),
    ],
)
def test_weights_without_the_models_head_are_warned_of(tmp_path, recipe, lacking):
    model, file = recipe(tmp_path)
    run = unadvised(model, with_rows(file, tmp_path / "whole.gguf", 0))
    assert f"the file lacks {lacking}" in run.file_warnings[0]
    assert all(name in run.verdict for name in lacking.split(" and "))
    assert (run.status == "fail") == (recipe is encoders.bert_reranker)
    assert not unadvised(model, file).file_warnings


@pytest.mark.parametrize(
    ("name", "content", "layout"),
    [
        ("a.jsonl", '{"query": "q", "document": "d"}\n{"Query": "q", "passage": "e"}', {}),
        ("a.jsonl", '{"query": "q", "documents": ["d", "e"]}', {}),
        ("a.jsonl", '{"query": "q", "positive": ["d"], "negative": ["e"]}', {}),
        ("a.jsonl", '["q", "d"]\n["q", "e"]', {}),
        ("a.csv", "Search log\n\nQUERY;Document\nq;d\n\nq;e\n", {}),
        ("a.tsv", "ask\tanswer\nq\td\nq\te\n", {"fields": ("ask", "answer")}),
    ],
)
def test_pairs_are_read_as_they_are_stored(tmp_path, name, content, layout):
    (path := tmp_path / name).write_text(content)
    assert pairs_in(path, **layout) == [("q", "d"), ("q", "e")]
    assert set(read_corpus(path, Layout(**layout))) == {"q", "d", "e"}


def test_the_verdict_counts_the_users_pairs(tmp_path):
    model, file = encoders.bert_reranker(tmp_path)
    (tmp_path / "own.jsonl").write_text(json.dumps({"query": "good", "documents": ["a day", "a", "good"]}))
    run = unadvised(model, file, "python:faulty:ServesWithoutDays", corpora=[tmp_path / "own.jsonl"], suite="none")
    assert "1 of your 3 pairs (33.3%) gets wrong ids" in run.verdict


@given(st.integers(1, 30), st.integers(1, 30), st.integers(6, 40))
def test_a_pair_is_cut_as_hugging_face_cuts_it(first, second, limit):
    tokenizer = Tokenizer.from_str(cases.small_bert(True, pre_tokenizers.BertPreTokenizer()).to_str())
    tokenizer.enable_truncation(limit)
    right = tokenizer.encode("good " * first, "day " * second)
    assert cut_pair(BERT, [5] * first, [6] * second, limit) == (right.ids, right.type_ids)


@pytest.mark.parametrize(("impl", "code"), [("CountsOneMore", 1), ("CountsPairs", 2)])
def test_a_count_of_tokens_can_prove_a_difference_and_never_a_pass(cli, tmp_path, impl, code):
    model, file = encoders.bert_reranker(tmp_path)
    assert cli("check", model, "--gguf", file, "--impl", f"python:generating:{impl}", "--checks", "pair").code == code
