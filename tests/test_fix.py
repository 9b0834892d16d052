import errno
import os

import pytest
from tokenizers import AddedToken, Regex, pre_tokenizers

import recipes
import tokparity
from support import at, edited, with_tensor
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import read_header

EOS = keys.SPECIAL_IDS["eos"]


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
    assert (done.code, source.read_bytes()) == (0, before)
    assert "CHANGED tokenizer.ggml.pre was 'starcoder' and is now 'gpt-2'" in done.out
    old, new = read_header(source), read_header(output)
    assert {key for key in new.fields if old.fields.get(key) != new.fields[key]} == {*faults, keys.ADD_BOS}
    written = output.read_bytes()
    assert (written[new.end :][:33], written[-len(data) :]) == (before[old.end :][:33], data)
    assert ((len(written) - len(data)) % 4096, new.byte_order) == (0, order)


def test_eos_and_the_chat_template_change_only_with_key(cli, small, good, tmp_path):
    patched = edited(good("gpt2"), tmp_path / "m.gguf", {EOS: 702, keys.CHAT_TEMPLATE: "mine"})
    done = cli("fix", patched, "--model", small / "gpt2", "-o", tmp_path / "out.gguf", "--key", "eos_token_id")
    assert [Vocab.read(tmp_path / "out.gguf").get(key) for key in (EOS, keys.CHAT_TEMPLATE)] == [701, "mine"]
    assert (done.code, "WARN left alone: tokenizer.chat_template" in done.out) == (1, True)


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
    assert cli("fix", bad, "--model", small / "gpt2", "-o", tmp_path / "out.gguf").code == 1
    assert len(Vocab.read(tmp_path / "out.gguf").tokens) == 703


def test_it_refuses_another_model_and_its_own_input(cli, small, good, tmp_path):
    assert "plainly not" in cli("fix", good("gpt2"), "--model", small / "llama", "-o", tmp_path / "out.gguf").err
    (tmp_path / "link.gguf").symlink_to(good("gpt2"))
    assert "never changed" in cli("fix", good("gpt2"), "--model", small / "gpt2", "-o", tmp_path / "link.gguf").err
    assert [path.name for path in tmp_path.iterdir()] == ["link.gguf"]


@pytest.mark.parametrize(("trouble", "code"), [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)])
def test_a_full_disk_or_ctrl_c_leaves_no_file(cli, small, good, tmp_path, monkeypatch, trouble, code):
    def fail(_):
        raise trouble

    monkeypatch.setattr(os, "fsync", fail)
    assert cli("fix", good("bert"), "--model", small / "bert", "-o", tmp_path / "out.gguf").code == code
    assert list(tmp_path.iterdir()) == []
