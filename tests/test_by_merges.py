"""Files of `gemma4`, and the other BPEs on characters that list their merges, are judged and repaired in their form."""

import pytest

import by_merges
import tokparity
from by_merges import MERGES, gemma4
from support import at
from tokparity.vocab import Vocab, keys

pytestmark = pytest.mark.usefixtures("quickly")
TEXTS = ("", " a", "a ab\n\né", "b\n", "\n\n\n", "<eos> ab")
SARVAM = {keys.MODEL: "gpt2", keys.PRE: "sarvam-moe", keys.SCORES: None}


def check(model, gguf):
    (run,) = tokparity.check(model, gguf=gguf, suite="none", texts=TEXTS).runs
    assert run.error is None
    return run


def fixed(cli, model, gguf):
    done = cli("fix", gguf, "--model", model, "-o", gguf.with_name("fixed.gguf"))
    assert done.code == 0, done
    return gguf.with_name("fixed.gguf")


def test_gemma4_may_add_a_bos_that_the_model_does_not(tmp_path):
    model, gguf = gemma4(tmp_path)
    run = check(model, gguf)
    assert run.status == "pass"
    assert ["the converter turns it on and llama.cpp forces it" in warning for warning in run.warnings] == [True]
    assert tokparity.load_tokenizer(gguf).encode("a ab\n\né") == [2, 261, 266, 267, 199, 173]


def test_fix_changes_no_byte_of_a_sound_file_with_keys_that_we_leave_alone(cli, tmp_path):
    model, gguf = gemma4(tmp_path)
    assert check(model, by_merges.with_other_keys(gguf)).status == "pass"
    assert fixed(cli, model, gguf).read_bytes() == gguf.read_bytes()


@pytest.mark.parametrize(
    ("form", "key", "value"),
    [
        ({}, keys.MERGES, None),
        ({}, keys.MERGES, ["a b", "▁ a", "\n \n"]),
        ({}, keys.TOKENS, at(266, "▁ba")),
        ({}, keys.ADD_BOS, False),
        (SARVAM, keys.MERGES, ["a b", "▁ a", "\n \n"]),
    ],
)
def test_a_fault_is_blamed_on_its_key_and_repaired_in_the_files_family(cli, tmp_path, form, key, value):
    sound = by_merges.with_other_keys(gemma4(tmp_path / "sound", form, bos=True, more="cdefghijk")[1])
    model, gguf = gemma4(tmp_path, form | {key: value}, bos=True, more="cdefghijk")
    run = check(model, by_merges.with_other_keys(gguf))
    assert [(finding.blame, list(finding.keys)) for finding in run.findings] == [("file", [key])]
    assert Vocab.read(fixed(cli, model, gguf)) == Vocab.read(sound)


def test_a_false_add_bos_is_obeyed_with_a_warning_that_llama_cpp_does_not(tmp_path):
    run = check(*gemma4(tmp_path, {keys.ADD_BOS: False}))
    assert run.status == "pass"
    assert run.warnings == [f"{keys.ADD_BOS} is false. llama.cpp adds BOS all the same; other runtimes may not"]


@pytest.mark.parametrize("shape", [{"merges": (*MERGES, ("b", "\n"))}, {"more": ["\n\n\n"]}])
def test_what_gemma4_does_to_line_feeds_is_no_fault_of_the_file(tmp_path, shape):
    assert {finding.blame for finding in check(*gemma4(tmp_path, **shape)).findings} == {"format"}


def test_a_model_that_only_llama_can_express_is_not_excused(tmp_path):
    assert "file" in {finding.blame for finding in check(*gemma4(tmp_path, prepends=True)).findings}


def test_convert_writes_such_a_model_as_llama(tmp_path):
    gemma4(tmp_path)
    assert Vocab.read(tmp_path / "ours.gguf").family == "llama"


def test_soprano_lowercases_and_keeps_one_space(tmp_path):
    model, gguf = by_merges.soprano(tmp_path)
    assert check(model, gguf).status == "pass"
    assert tokparity.load_tokenizer(gguf).encode("AB!\n 12éé") == [10, 9, 4, 7, 8, 3, 3]
