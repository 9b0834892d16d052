"""What we write must load in a real llama.cpp, and what we say of its names must be so."""

import subprocess

import pytest

import cases
import tokparity
from support import edited
from tokparity.core.answers import EncodeOptions
from tokparity.core.errors import RefusedError
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import resolve
from tokparity.tokenizer.builtin.pre_names import ADD_BOS_UNLESS_TOLD, CLEAN_SPACES, PRE_NAMES, PROVEN_BUILD, TOO_NEW
from tokparity.vocab import Vocab, keys

BUILD = f"llama.cpp@{PROVEN_BUILD}"


def llama_tokenize(build, gguf, text):
    command = [build(PROVEN_BUILD) / "bin/llama-tokenize", "-m", gguf, "-p", text, "--ids", "--log-disable"]
    return subprocess.check_output(command, text=True).strip()


@pytest.mark.sweep
def test_the_table_of_names_agrees_with_the_build(tmp_path):
    _, gguf = cases.absent_add_bos(tmp_path)
    refused, cleans, adds = set(), set(), set()
    for name in PRE_NAMES:
        try:
            with Client(resolve(BUILD), edited(gguf, tmp_path / "f", {keys.PRE: name})) as client:
                (ids,) = client.encode(["a ."], EncodeOptions())
                cleans |= {name} if client.decode([ids])[0].endswith("a.") else set()
                adds |= {name} if ids[0] == 1 else set()
        except RefusedError:
            refused.add(name)
    assert (refused, cleans, adds) == (TOO_NEW, CLEAN_SPACES, ADD_BOS_UNLESS_TOLD - TOO_NEW)


@pytest.mark.parametrize("case", cases.ALL)
def test_our_conversion_of_a_case_loads(build, tmp_path, case):
    case(tmp_path)
    assert llama_tokenize(build, tmp_path / "ours.gguf", "a").startswith("[")


@pytest.mark.parametrize(
    ("case", "flags", "text", "before", "after"),
    [
        (cases.o200k_pre_default, (), "it's", "[73, 84, 7, 83]", "[73, 258]"),
        pytest.param(
            cases.bert_flags_off, ("--impl", BUILD), "good day", "[5, 6]", "[2, 5, 6, 3]", marks=pytest.mark.sweep
        ),
        (cases.live_token_in_a_gap, (), "<tool_call>", "[258]", "[28, 84, 79, 79, 76, 63, 67, 65, 76, 76, 30]"),
    ],
)
@pytest.mark.usefixtures("few_texts")
def test_a_repair_gives_llama_tokenize_the_right_ids(cli, build, tmp_path, case, flags, text, before, after):
    model, gguf = case(tmp_path)
    assert cli("fix", gguf, "--model", model, "-o", tmp_path / "out.gguf", *flags).code == 0
    assert [llama_tokenize(build, path, text) for path in (gguf, tmp_path / "out.gguf")] == [before, after]


@pytest.mark.sweep
def test_a_crash_on_a_long_run_is_told_and_does_not_stop_a_repair(cli, tmp_path):
    model, gguf = cases.o200k_pre_default(tmp_path)
    done = cli("fix", gguf, "--model", model, "-o", tmp_path / "out.gguf", "--impl", BUILD)
    assert (done.code, Vocab.read(tmp_path / "out.gguf").get(keys.PRE)) == (0, "gpt-4o")
    assert f"WARN with the repaired keys, {BUILD} would crash or hang on 'm'*200000" in done.out


def test_a_rare_text_that_wrong_keys_get_right_by_chance_does_not_stop_a_repair(model, tmp_path):
    tokparity.convert_model(model("smollm2"), tmp_path / "right")
    gguf = edited(tmp_path / "right", tmp_path / "wrong", {keys.PRE: "llama-bpe"})
    (run,) = tokparity.check(model("smollm2"), gguf=gguf, impl=BUILD, checks="metadata").runs
    assert [finding.repair for finding in run.findings] == [["--impl", BUILD]]


def test_llama_cpp_adds_bos_where_the_flag_is_absent(tmp_path):
    model, gguf = cases.absent_add_bos(tmp_path)
    assert (
        tokparity.check(model, gguf=gguf, impl=BUILD, suite="none", checks=["metadata", "encode"], texts="a").exit_code
        == 0
    )


@pytest.mark.usefixtures("few_texts")
@pytest.mark.sweep
def test_a_name_that_is_equal_in_effect_is_neither_blamed_nor_replaced(cli, model, data, tmp_path):
    other = edited(data / "upstream-conversions/ggml-vocab-smollm2.gguf", tmp_path / "f", {keys.PRE: "starcoder"})
    (run,) = tokparity.check(
        model("smollm2"), gguf=other, impl=BUILD, suite="none", checks="decode", texts="a . b"
    ).runs
    assert [finding.blame for finding in run.findings] == ["implementation"]
    assert cli("fix", other, "--model", model("smollm2"), "-o", tmp_path / "out.gguf").code == 0
    assert Vocab.read(tmp_path / "out.gguf").get(keys.PRE) == "starcoder"


@pytest.mark.sweep
def test_gemmas_runs_of_spaces_as_the_converter_spells_them_are_no_fault(model, tmp_path):
    tokparity.convert_model(model("gemma3"), tmp_path / "ours.gguf")
    vocab = Vocab.read(tmp_path / "ours.gguf")
    spelled = [t.replace("▁", " ") if kind == 4 else t for t, kind in zip(vocab.tokens, vocab.types, strict=True)]
    theirs = edited(tmp_path / "ours.gguf", tmp_path / "f", {keys.TOKENS: spelled})
    (run,) = tokparity.check(model("gemma3"), gguf=theirs, suite="none", texts=["a   b", "a▁▁b"]).runs
    assert (run.status, any("the file spells '▁▁'" in warning for warning in run.warnings)) == ("pass", True)
