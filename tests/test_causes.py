"""Causes, their blame, and `explain`, through a whole run. test_search.py has the search alone."""

import json

import pytest
from tokenizers import AddedToken

import recipes
import tokparity
from support import ROOT, edited
from tokparity.core.notation import show
from tokparity.vocab import keys


@pytest.fixture(autouse=True)
def beside_faulty(monkeypatch):
    monkeypatch.chdir(ROOT / "tests")


def findings(model, fault, **options):
    (run,) = tokparity.check(
        model, impl=f"python:faulty:{fault}", **{"suite": "none", "checks": "encode", **options}
    ).runs
    assert run.error is None
    return run.findings


@pytest.mark.usefixtures("in_process")
def test_a_text_with_two_bugs_gives_both_and_a_common_one_hides_no_rare_one(small):
    found = findings(
        small / "gpt2", "DropsTabsAndZ", texts=[*(f"line\t{n}" for n in range(500)), "the la\tzy dog", "fine"]
    )
    assert [(f.text, f.count, f.corpus_count, f.blame) for f in found] == [
        ("\t", 501, 501, "implementation"),
        ("z", 1, 1, "implementation"),
    ]
    assert found[1].cause == "'z' is dropped: 'z' is read as ''"
    assert found[1].proven
    assert found[1].deviation == {"kind": "characters", "action": "mapped", "how": "nothing", "which": ["only=007A"]}


@pytest.mark.usefixtures("short_documents")
@pytest.mark.sweep
def test_when_every_text_fails_there_are_few_causes_and_all_are_counted(small):
    (run,) = tokparity.check(small / "gpt2", impl="python:faulty:Reverses", checks="encode").runs
    unproven = [finding for finding in run.findings if not finding.proven]
    assert len(run.findings) <= 5
    assert {finding.deviation for finding in unproven} == {None}
    assert {finding.stage for finding in unproven} - {None} == {"normalizer"}
    assert sum(f.count for f in run.findings) == run.checks["encode"].differences >= run.checked["texts"]


@pytest.mark.usefixtures("short_documents", "in_process")
def test_a_wrong_file_in_a_wrong_runtime_gives_two_findings(small, good, tmp_path):
    bad = edited(good("bert"), tmp_path / "f", {keys.STRIP_ACCENTS: False})
    assert [(f.blame, f.key) for f in findings(small / "bert", "DropsE", gguf=bad, texts="é")] == [
        ("file", keys.STRIP_ACCENTS),
        ("implementation", None),
    ]


@pytest.mark.usefixtures("in_process")
def test_what_gguf_has_no_key_for_is_the_formats_fault(cli, tmp_path):
    recipes.byte_level(tmp_path, lambda tokenizer: tokenizer.add_tokens([AddedToken("<x>", lstrip=True)]))
    arguments = ("check", tmp_path, "--suite", "none", "--text", "some <x>")
    assert "other runtimes will miss: added tokens that swallow the space before them" in cli(*arguments).out
    done = cli(*arguments, "--impl", "builtin:standard")
    assert done.code == 1
    assert "[format] an added token does not swallow the space before it" in done.out
    assert cli(*arguments, "--impl", "builtin:standard", "--fail-on", "file,implementation").code == 0


def test_a_crash_is_never_the_formats_fault(tmp_path):
    recipes.byte_level(tmp_path, lambda tokenizer: recipes.around(tokenizer, ["<|start|>", "<|user|>"]))
    assert [f.blame for f in findings(tmp_path, "CrashesOnNul", texts="a\0")] == ["implementation"]


@pytest.mark.usefixtures("few_texts", "in_process")
def test_padding_that_text_can_match_is_the_files_fault(small, good, tmp_path):
    padded = {keys.TOKENS: lambda tokens: (*tokens, "[PAD704]"), keys.TOKEN_TYPE: lambda types: (*types, 4)}
    found = findings(small / "gpt2", "Right", gguf=edited(good("gpt2"), tmp_path / "f", padded), texts="[PAD704]")
    assert [(f.blame, f.key) for f in found] == [("file", keys.TOKEN_TYPE)]


@pytest.mark.usefixtures("in_process")
def test_a_token_that_only_the_config_adds_does_not_trouble_the_other_views(tmp_path):
    found = findings(
        recipes.byte_level(tmp_path, pad_token="<pad>"), "AddsASpace", texts="<pad>\ufffd", checks="decode"
    )
    assert [(f.blame, f.cause) for f in found] == [("implementation", "a space is put at the start of decoded text")]


@pytest.mark.usefixtures("in_process")
def test_a_second_view_that_is_not_supported_costs_no_verdict(tmp_path):
    model = recipes.byte_level(tmp_path, tokenizer_class="GPT2Tokenizer")  # This class drops the file's dropout.
    stored = json.loads((model / "tokenizer.json").read_text("utf-8"))
    stored["model"]["dropout"] = 0.1
    (model / "tokenizer.json").write_text(json.dumps(stored))
    found = findings(model, "AddsASpace", texts="word", checks="decode")
    assert [(f.blame, f.cause) for f in found] == [("implementation", "a space is put at the start of decoded text")]


@pytest.mark.usefixtures("in_process")
def test_error_lines_are_capped_and_all_are_counted(cli, small):
    texts = [f"--text=\t{n}" for n in range(5)]
    done = cli(
        "check", small / "gpt2", "--impl", "python:faulty:DropsTabs", "--suite", "none", "--max-errors", 2, *texts
    )
    assert done.errors == [
        f"ERROR  encode text='\\t{n}' expected=[700, 197, {15 + n}] result=[700, {15 + n}]" for n in (0, 1)
    ]
    assert "... and 3 more for encode" in done.out
    assert "100.0% of your 5 texts" in done.out


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("m" * 32, repr("m" * 32)),
        ("m" * 50000, "'m'*50000"),
        ("a" + "\n" * 33 + "b", "'a'+'\\n'*33+'b'"),
        ([1] + [7] * 40, "[1]+[7]*40"),
        ("", "''"),
    ],
)
def test_long_runs_are_folded(value, shown):
    assert show(value) == shown


@pytest.mark.usefixtures("in_process")
def test_explain_shows_the_stages_where_the_sides_part_and_the_blame(cli, small):
    done = cli("explain", small / "bert", "Thé[MASK]\u200b", "--impl", "python:faulty:DropsE")
    lines = [" ".join(line.split()) for line in done.out.splitlines()]
    assert done.code == 1
    assert "added tokens [Thé] [MASK]=103 [\\u200b]" in lines
    assert "normalizer [the] [MASK]=103 []" in lines
    assert "They part at token 1, counted from 0." in lines
    assert any("^^^" in line for line in lines)
    assert "[implementation]" in done.out
    assert "\x1b" not in done.out
    assert cli("explain", small / "bert", "the").code == 0


@pytest.mark.usefixtures("in_process")
def test_a_size_that_is_learned_from_one_text_is_a_proven_finding(small):
    (finding,) = findings(small / "gpt2", "CutsAt1000", texts="a b " * 400)
    assert finding.proven
    assert finding.cause.startswith("a text is cut off after 1,000 characters")


@pytest.mark.usefixtures("in_process")
def test_what_no_deviation_predicts_is_told_apart_from_what_one_does(small):
    found = findings(small / "gpt2", "ScramblesQAndDropsTabs", texts=["a\tb", "quiz", "aqua vit", "fine"])
    assert [(f.proven, f.corpus_count, f.blame) for f in found] == [
        (False, 2, "implementation"),
        (True, 1, "implementation"),
    ]


@pytest.mark.usefixtures("in_process")
def test_where_only_long_inputs_fail_that_is_said(small):
    (finding,) = findings(small / "gpt2", "ScramblesLongTexts", texts=["so it is " * 100, "a b " * 300, "short"])
    assert not finding.proven
    assert "long texts get other ids; the shortest found has 501" in finding.cause


@pytest.mark.usefixtures("in_process")
def test_a_stale_file_is_one_finding_with_its_effects(small, good, tmp_path):
    shorter = {keys.TOKENS: lambda tokens: tokens[:-1], keys.TOKEN_TYPE: lambda types: types[:-1]}
    stale = edited(good("gpt2"), tmp_path / "f", shorter)
    (run,) = tokparity.check(small / "gpt2", gguf=stale, suite="none", texts="a <think> b").runs
    (finding,) = run.findings
    assert finding.cause == "the file lacks 1 token that the model has: '<think>'"
    assert [effect.check for effect in finding.effects] == ["metadata", "piece", "detokenize", "encode", "decode"]
    assert (
        finding.count
        == sum(effect.count for effect in finding.effects)
        == sum(c.differences for c in run.checks.values())
    )


@pytest.mark.usefixtures("in_process")
def test_the_file_of_another_model_is_one_finding(small, good):
    (run,) = tokparity.check(small / "gpt2", gguf=good("llama"), suite="none", texts=recipes.LINES[:5]).runs
    assert [f.blame for f in run.findings] == ["file"]
    assert "another model's tokenizer" in run.findings[0].cause


@pytest.mark.usefixtures("in_process")
def test_a_bug_under_one_name_is_the_runtimes_though_an_equal_name_cures_it(small, good, tmp_path):
    equal = edited(good("gpt2"), tmp_path / "f", {keys.PRE: "mpt"})
    (finding,) = findings(small / "gpt2", "DropsTabsUnderMpt", gguf=equal, texts="a\tb")
    assert finding.blame == "implementation"
    assert "with tokenizer.ggml.pre = 'gpt-2'" in finding.advice


@pytest.mark.usefixtures("in_process")
def test_garbage_on_an_input_that_needs_an_extension_key_is_the_runtimes_fault(tmp_path):
    recipes.byte_level(tmp_path, lambda tokenizer: tokenizer.add_tokens([AddedToken("<x>", lstrip=True)]))
    report = tokparity.check(
        tmp_path, impl="python:faulty:GarblesX", suite="none", checks="encode", texts="a <x>", fail_on="implementation"
    )
    assert report.exit_code == 1
    assert {f.blame for f in report.runs[0].findings} == {"implementation"}


@pytest.mark.usefixtures("in_process")
def test_answers_that_vary_are_the_runtimes_fault_whatever_keys_differ(small, good, tmp_path):
    other = edited(good("gpt2"), tmp_path / "f", {keys.PRE: "mpt", keys.ADD_EOS: None})
    (finding,) = findings(small / "gpt2", "Varies", gguf=other, texts=recipes.LINES[:9])
    assert finding.blame == "implementation"
    assert "answers do not repeat" in finding.cause


def test_the_earlier_input_that_spoils_an_answer_is_named(small):
    (finding,) = findings(small / "gpt2", "CachesLowercase", texts=["one", "The End", "two", "the end"])
    assert finding.blame == "implementation"
    assert finding.proven
    assert "'the end' gets this one after 'The End'," in finding.cause


@pytest.mark.usefixtures("in_process")
def test_a_runtime_that_has_lstrip_and_gets_it_wrong_is_not_excused_by_the_format(tmp_path):
    recipes.byte_level(tmp_path, lambda tokenizer: tokenizer.add_tokens([AddedToken("<x>", lstrip=True)]))
    (finding,) = findings(tmp_path, "StripsAsciiOnly", texts=["a\xa0<x>", "a\xa0 <x>"])
    assert finding.blame == "implementation"
    assert finding.deviation == {"kind": "added tokens", "way": "ASCII space"}
