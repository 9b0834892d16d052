import errno
import os

import pytest
from tokenizers import AddedToken, Regex, pre_tokenizers

import cases
import recipes
import tokparity
from support import at, edited, with_tensor
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import read_header

pytestmark = pytest.mark.usefixtures("quickly")
EOS = keys.SPECIAL_IDS["eos"]


@pytest.fixture
def vocabulary_words(fewest_inputs, cut_suite):
    """The suite has each token as a text, which tells the splits of these tests apart."""
    cut_suite(0, {"edge cases": 60, "vocabulary words": None})


@pytest.mark.parametrize("order", "<>")
def test_only_the_named_keys_change_and_all_else_stays_byte_for_byte(cli, small, good, tmp_path, order):
    faults = {keys.PRE: "starcoder", keys.TOKENS: at(702, "[PAD702]"), keys.TOKEN_TYPE: at(702, TokenType.UNUSED)}
    bad = edited(good("gpt2"), tmp_path / "v.gguf", {**faults, keys.ADD_BOS: None, keys.CLEAN_SPACES: None})
    data = bytes(range(256)) * 99
    more = {"general.alignment": Field(Kind.UINT32, 4096), "odd": Field(Kind.ARRAY, (), Kind.FLOAT64)}
    source, output = (
        with_tensor(bad, tmp_path / "m.gguf", data, order, more=more, alignment=4096),
        tmp_path / "out.gguf",
    )
    before = source.read_bytes()
    done = cli("fix", source, "--model", small / "gpt2", "-o", output)
    assert done.code == 0
    assert source.read_bytes() == before
    assert "CHANGED tokenizer.ggml.pre was 'starcoder' and is now 'gpt-2'" in done.out
    old, new = read_header(source), read_header(output)
    assert {key for key in new.fields if old.fields.get(key) != new.fields[key]} == {*faults, keys.ADD_BOS}
    written = output.read_bytes()
    assert written[new.end :][:33] == before[old.end :][:33]
    assert written[-len(data) :] == data
    assert (len(written) - len(data)) % 4096 == 0
    assert new.byte_order == order


def test_eos_and_the_chat_template_change_only_with_key(cli, small, good, tmp_path):
    patched = edited(good("gpt2"), tmp_path / "m.gguf", {EOS: 702, keys.CHAT_TEMPLATE: "mine"})
    done = cli("fix", patched, "--model", small / "gpt2", "-o", tmp_path / "out.gguf", "--key", "eos_token_id")
    assert [Vocab.read(tmp_path / "out.gguf").get(key) for key in (EOS, keys.CHAT_TEMPLATE)] == [701, "mine"]
    assert done.code == 1
    assert "WARN left alone: tokenizer.chat_template" in done.out


def test_it_adds_no_extension_key_and_no_pre_that_merely_comes_close(cli, tmp_path):
    def edit(tokenizer):
        pairs = pre_tokenizers.Split(Regex(r" ?\p{L}{1,2}|\p{N}"), "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pairs, pre_tokenizers.ByteLevel(False, use_regex=False)])
        tokenizer.add_tokens([AddedToken("<x>", lstrip=True)])

    tokparity.convert_model(recipes.byte_level(tmp_path, edit), tmp_path / "ours.gguf")
    extensions = dict.fromkeys((keys.X_SPLIT, keys.X_LSTRIP, keys.X_VERSION))
    theirs = edited(tmp_path / "ours.gguf", tmp_path / "m.gguf", {**extensions, keys.PRE: "poro-chat"})
    done = cli("fix", theirs, "--model", tmp_path, "-o", tmp_path / "out.gguf")
    assert Vocab.read(tmp_path / "out.gguf").hash == Vocab.read(theirs).hash
    assert "merely comes close" in done.out


def test_it_keeps_the_number_of_tokens(cli, small, good, tmp_path):
    shorter = {key: lambda items: items[:-1] for key in (keys.TOKENS, keys.TOKEN_TYPE)}
    bad = edited(good("gpt2"), tmp_path / "m.gguf", shorter)
    done = cli("fix", bad, "--model", small / "gpt2", "-o", tmp_path / "out.gguf")
    assert done.code == 1
    assert "tokparity fix" not in done.out
    assert len(Vocab.read(tmp_path / "out.gguf").tokens) == 703


def test_it_refuses_another_model_and_its_own_input(cli, small, good, tmp_path):
    assert "plainly not" in cli("fix", good("gpt2"), "--model", small / "llama", "-o", tmp_path / "out.gguf").err
    (tmp_path / "link.gguf").symlink_to(good("gpt2"))
    assert "never replaced" in cli("fix", good("gpt2"), "--model", small / "gpt2", "-o", tmp_path / "link.gguf").err
    assert [path.name for path in tmp_path.iterdir()] == ["link.gguf"]


@pytest.mark.parametrize(("trouble", "code"), [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)])
def test_a_full_disk_or_ctrl_c_leaves_no_file(cli, small, good, tmp_path, monkeypatch, trouble, code):
    def fail(_):
        raise trouble

    monkeypatch.setattr(os, "fsync", fail)
    assert cli("fix", good("bert"), "--model", small / "bert", "-o", tmp_path / "out.gguf").code == code
    assert list(tmp_path.iterdir()) == []


@pytest.mark.usefixtures("vocabulary_words")
def test_o200k_gets_a_name_that_old_builds_load_and_the_equal_ones_are_listed(cli, tmp_path):
    model, gguf = cases.o200k_pre_default(tmp_path)
    done = cli("check", model, "--gguf", gguf, "--suite", "none", "--text", "it's")
    assert "tokenizer.ggml.pre is 'default' and should be 'gpt-4o'" in done.out
    assert "These names give the same ids as 'gpt-4o': llama4, " in done.out
    assert cli("fix", gguf, "--model", model, "-o", tmp_path / "out.gguf").code == 0
    assert tokparity.load_tokenizer(tmp_path / "out.gguf").encode("it's") == [73, 258]


@pytest.mark.usefixtures("vocabulary_words")
def test_a_name_that_only_new_builds_load_is_written_by_convert_with_a_warning_and_not_by_fix(cli, tmp_path):
    tokenizer = cases.bytes_and(["<end>"], [("'", "s"), ("t", "'s")], "gpt-4o", ignore_merges=True, more=["zzz"])
    model, gguf = cases.with_file(tmp_path, tokenizer, {keys.PRE: "default"}, eos_token="<end>")
    assert "llama.cpp 9222 refuses a file with pre = granite" in cli("convert", model, "-o", tmp_path / "v.gguf").out
    done = cli("fix", gguf, "--model", model, "-o", tmp_path / "out.gguf")
    assert done.code == 1
    assert Vocab.read(tmp_path / "out.gguf").get(keys.PRE) == "default"
    assert "refuses to load" in done.out
    assert "tokparity fix" not in done.out


def test_keys_that_work_only_together_change_together_or_not_at_all(cli, tmp_path):
    model, gguf = cases.appended_token_is_not_eos(tmp_path)
    arguments, output = ("fix", gguf, "--model", model, "-o", tmp_path / "out.gguf"), tmp_path / "out.gguf"
    assert "alone it would add the wrong token" in cli(*arguments).out
    assert Vocab.read(output).hash == Vocab.read(gguf).hash
    assert cli(*arguments, "--key", "add_eos_token").code == 2
    assert f"--key {EOS}" in cli("check", model, "--gguf", gguf, "--checks", "metadata").out
    assert cli(*arguments, "--key", "eos_token_id").code == 0
    assert tokparity.load_tokenizer(output).encode("") == [0]
    assert Vocab.read(output).get(keys.OTHER_STOPS[0]) == 1


@pytest.mark.usefixtures("vocabulary_words")
def test_a_new_name_does_not_bring_its_own_default_for_bos(cli, tmp_path):
    tokenizer = cases.bytes_and(["<end>", "<go>"], [("'", "S")], "llama-bpe", ignore_merges=True, more=["zzz"])
    model, gguf = cases.with_file(tmp_path, tokenizer, {keys.PRE: "gpt-2", keys.ADD_BOS: None}, bos_token="<go>")
    assert cli("fix", gguf, "--model", model, "-o", tmp_path / "out.gguf").code == 0
    assert [Vocab.read(tmp_path / "out.gguf").get(key) for key in (keys.PRE, keys.ADD_BOS)] == ["llama-bpe", False]


@pytest.mark.parametrize(
    ("runtime", "said"),
    [("RefusesAddedBos", "would not load the copy"), ("DropsTabsWithBos", "would encode '\\t' wrongly")],
)
def test_a_repair_that_harms_the_named_runtime_is_neither_offered_nor_written(
    cli, small, good, tmp_path, runtime, said
):
    bad, impl = edited(good("gpt2"), tmp_path / "m.gguf", {keys.ADD_BOS: False}), ("--impl", f"python:faulty:{runtime}")
    checked = cli("check", small / "gpt2", "--gguf", bad, *impl, "--checks", "metadata").out
    assert said in checked
    assert "tokparity fix" not in checked
    done = cli("fix", bad, "--model", small / "gpt2", "-o", tmp_path / "out.gguf", *impl)
    assert done.code == 1
    assert said in done.out
    assert (Vocab.read(tmp_path / "out.gguf").get(keys.ADD_BOS)) is False
