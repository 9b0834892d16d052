"""A sound file of each family is left alone, and the outside cases get their right verdicts, in real llama.cpp."""

import pytest

import families
import recipes
import tokparity
from support import at, edited, with_tensor
from tokparity.core.answers import EncodeOptions
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import resolve
from tokparity.vocab import Vocab, keys
from tokparity.vocab.fields import Field, Kind

pytestmark = pytest.mark.usefixtures("fewest_inputs", "short_search")
BUILD, NEWEST = "llama.cpp@9222", "node-llama-cpp@3.22.3"


def check(model, gguf, impl=BUILD, **more):
    (run,) = tokparity.check(model, gguf=gguf, impl=impl, **more).runs
    return run


def blames(run):
    return {finding.blame for finding in run.findings}


def ids(gguf, text):
    with Client(resolve(BUILD), gguf) as client:
        return client.encode([text], EncodeOptions())[0]


def assert_left_alone(cli, model, gguf, impl, tmp_path):
    run = check(model, gguf, impl)
    assert run.error is None
    assert "file" not in blames(run)
    cli("fix", gguf, "--model", model, "--impl", impl, "-o", tmp_path / "fixed.gguf")
    assert (tmp_path / "fixed.gguf").read_bytes() == gguf.read_bytes()
    return run


@pytest.fixture
def case(data):
    return lambda name: (data / "cases" / name / "model", data / "cases" / name / "file.gguf")


@pytest.mark.parametrize("recipe", families.ALL)
def test_a_sound_file_of_a_family_that_we_cannot_read(cli, tmp_path, recipe):
    assert_left_alone(cli, *recipe(tmp_path), NEWEST, tmp_path)


@pytest.mark.parametrize("family", recipes.FAMILIES)
def test_a_sound_file_of_a_family_that_we_write(cli, small, good, tmp_path, family):
    gguf = edited(good(family), tmp_path / "f.gguf", dict.fromkeys((keys.X_VERSION, *keys.BEHAVIOURS)))
    assert_left_alone(cli, small / family, gguf, NEWEST, tmp_path)


def test_a_build_that_does_not_know_the_family_is_too_old(tmp_path):
    (finding,) = check(*families.plamo3(tmp_path)).findings
    assert finding.blame == "implementation"
    assert finding.cause == "the implementation does not know the family 'plamo3'; it is too old"


def test_a_family_that_nobody_knows_is_nobodys_known_fault(tmp_path):
    assert blames(check(*families.hybriddna(tmp_path, {keys.MODEL: "novel"}))) == {"unknown"}


def test_a_wrong_eos_is_repaired_and_the_family_kept(cli, tmp_path):
    model, gguf = families.rwkv(tmp_path, {keys.SPECIAL_IDS["eos"]: 70})
    assert [(f.severity, f.keys) for f in check(model, gguf).findings if f.blame == "file"] == [
        ("high", [keys.SPECIAL_IDS["eos"]])
    ]
    cli("fix", gguf, "--model", model, "--impl", BUILD, "--key", "eos_token_id", "-o", tmp_path / "fixed.gguf")
    assert Vocab.read(tmp_path / "fixed.gguf") == Vocab.read(families.rwkv(tmp_path / "sound")[1])


def test_a_wrong_token_shows_in_the_runtimes_answers(tmp_path):
    model, gguf = families.rwkv(tmp_path)
    run = check(model, edited(gguf, tmp_path / "wrong.gguf", {keys.TOKENS: at(257, "ba")}), suite="small", checks="ids")
    assert [finding.keys for finding in run.findings if finding.blame == "file"] == [[keys.TOKENS]]


def test_a_token_whose_spelling_we_cannot_read_is_not_blamed_on_a_guess(tmp_path):
    model, gguf = families.rwkv(tmp_path)
    values = {keys.TOKENS: at(258, r"\t\t"), keys.OTHER_STOPS[0]: None}  # That token ended a turn.
    assert blames(check(model, edited(gguf, tmp_path / "f", values), checks="ids")) == {"unknown"}


def test_lost_merges_that_we_cannot_see_are_not_laid_on_the_runtime(tmp_path):
    run = check(*families.hybriddna(tmp_path, {keys.MERGES: ["b a"]}), NEWEST, suite="none", texts="ab ab")
    assert blames(run) == {"unknown"}


def test_rwkv_sound(cli, case, tmp_path):
    model, gguf = case("rwkv-sound")
    assert "The file is sound." in assert_left_alone(cli, model, gguf, BUILD, tmp_path).verdict
    assert ids(gguf, "ab\n\né\\") == [257, 258, 196, 170, 93]


def test_gemma4_base_with_bos(cli, case, tmp_path):
    model, gguf = case("gemma4-base-with-bos")
    run = assert_left_alone(cli, model, gguf, BUILD, tmp_path)
    assert "The file is sound." in run.verdict
    assert any("this copy of the model adds none" in warning for warning in run.warnings)
    assert ids(gguf, "a ab\n\né") == [2, 261, 266, 267, 199, 173]


def test_rerank_template_added(cli, case, tmp_path):
    assert assert_left_alone(cli, *case("rerank-template-added"), BUILD, tmp_path).status == "pass"


def test_more_tokens_than_rows(case):
    (finding,) = check(*case("more-tokens-than-rows")).findings
    assert (finding.blame, finding.severity) == ("file", "high")
    assert "259 tokens, and 258 rows in token_embd.weight" in finding.cause


def test_image_tokens_as_padding(case):
    (finding,) = check(*case("image-tokens-as-padding")).findings
    assert (finding.blame, finding.severity) == ("file", "high")
    assert len(ids(case("image-tokens-as-padding")[1], "<pic><patch></pic>")) == 18


def test_a_fine_tune_from_llama_cpps_converter_is_not_held_to_its_parent(cli, data, tmp_path):
    parent = {"general.base_model.0.repo_url": Field(Kind.STRING, "https://huggingface.co/HuggingFaceTB/SmolLM2-135M")}
    gguf = with_tensor(data / "upstream-conversions/ggml-vocab-smollm2.gguf", tmp_path / "f.gguf", more=parent)
    done = cli("check", "--gguf", gguf)
    if "the hub does not serve it" in done.err:
        pytest.skip("this mirror of the hub lacks the parent; tests/test_witness.py has the rule")
    assert done.code == 2
    assert "Name the model that it was converted from" in done.err
    assert "tokparity fix" not in done.out
