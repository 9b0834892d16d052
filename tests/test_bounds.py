"""Files that are cut off, texts that are too long, and versions in quotes."""

import os
import signal

import pytest
from tokenizers import AddedToken

import recipes
from hubs import serving
from support import only_run, tiny_llama, with_tensor
from tokparity.inputs.stored.records import MAX_TEXT
from tokparity.reference import deadline
from tokparity.reference.views import transformers_view
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import read_header


@pytest.fixture
def whole(good, tmp_path):
    return tiny_llama(good("gpt2"), tmp_path / "whole.gguf")


def warnings(done):
    return [line for line in done.out.splitlines() if line.startswith("WARN")]


@pytest.mark.parametrize("kept", ["all but a byte", "part of the list of tensors"])
def test_a_file_that_is_cut_off_fails_and_is_not_repaired(cli, small, whole, tmp_path, kept):
    cut = tmp_path / "cut.gguf"
    cut.write_bytes(whole.read_bytes()[: -1 if kept == "all but a byte" else read_header(whole).end + 30])
    files = [word for path in (whole, cut, whole) for word in ("--gguf", path)]
    done = cli("check", small / "gpt2", *files, "--checks", "metadata")
    assert done.code == 1
    assert [line.split(":")[0] for line in warnings(done)] == [f"WARN {cut} is cut off"]
    fixed = cli("fix", cut, "--model", small / "gpt2", "-o", tmp_path / "out.gguf")
    assert fixed.code == 2
    assert "is cut off" in fixed.err
    assert not (tmp_path / "out.gguf").exists()


def test_so_does_a_remote_one(cli, small, whole):
    with serving({"/a.gguf": whole.read_bytes(), "/b.gguf": whole.read_bytes()[:-1]}) as server:
        found = [
            cli("check", small / "gpt2", "--gguf", f"{server.url}/{name}.gguf", "--checks", "metadata") for name in "ab"
        ]
    assert [len(warnings(done)) for done in found] == [0, 1]
    assert [done.code for done in found] == [0, 1]


def test_a_shard_that_is_missing_or_cut_off_fails_also_beside_an_identical_tokenizer(cli, small, good, tmp_path):
    def shard(name, number):
        more = {"split.no": Field(Kind.UINT16, number - 1), "split.count": Field(Kind.UINT16, 3)}
        return with_tensor(good("gpt2"), tmp_path / f"{name}-0000{number}-of-00003.gguf", more=more)

    _, _, _, _, cut = [shard("a", number) for number in (1, 2, 3)] + [shard("b", number) for number in (1, 3)]
    cut.write_bytes(cut.read_bytes()[:-99])
    done = cli("check", small / "gpt2", "--gguf", tmp_path, "--checks", "metadata")
    (line,) = warnings(done)
    assert done.code == 1
    assert "b-00002-of-00003.gguf is missing" in line
    assert "b-00003-of-00003.gguf is cut off" in line


@pytest.mark.parametrize(
    ("name", "content", "unit"),
    [
        ("c.txt", lambda: "ok\n" + "a" * (MAX_TEXT + 1), "line"),
        ("c.txt", lambda: ("a" * 1023 + "\n") * (MAX_TEXT // 1024 + 1), "paragraph"),
        ("c.txt", lambda: ("a" * 1022 + "\n\n") * (MAX_TEXT // 1024 + 1), "file"),
        ("c.jsonl", lambda: '"' + "a" * (MAX_TEXT + 1) + '"', "line"),
    ],
)
def test_a_text_past_the_limit_is_refused(cli, small, tmp_path, name, content, unit):
    (tmp_path / name).write_text(content())
    flags = ("--corpus", tmp_path / name, "--corpus-unit", unit, "--suite", "none", "--report", tmp_path / "r.json")
    done = cli("check", small / "gpt2", *flags, "--checks", "encode")
    assert done.code == 2
    assert name in done.err
    assert "16,777,216 characters, which is the limit" in done.err
    assert only_run(tmp_path / "r.json")["checked"]["bytes"] < 100


@pytest.mark.parametrize("flag", ["--models", "--known"])
def test_a_version_in_quotes_is_named_as_the_fault(cli, small, tmp_path, flag):
    (tmp_path / "f.toml").write_text('version = "1"\n')
    done = cli("check", small / "gpt2", flag, tmp_path / "f.toml")
    assert done.code == 2
    assert "Write the number 1 without the quotes" in done.err


def test_a_reference_that_takes_too_long_is_an_error_that_names_the_input(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(deadline, "_GRACE_SECONDS", 0)
    recipes.byte_level(
        tmp_path / "m", lambda tokenizer: tokenizer.add_tokens([AddedToken(" ", lstrip=True, rstrip=True)])
    )
    (tmp_path / "t.txt").write_text("fine\n" + " " * 240_000 + "x\n")
    done = cli("check", tmp_path / "m", "--suite", "none", "--corpus", tmp_path / "t.txt", "--timeout", 0.2)
    assert done.code == 2
    assert "Hugging Face itself gives no answer within 0.2 s on ' '*240000+'x'" in done.err


def test_so_is_one_that_dies(cli, small, monkeypatch):
    encode = transformers_view.encode_with

    def dying(backend, texts, options):
        return os.kill(os.getpid(), signal.SIGKILL) if "fatal" in texts else encode(backend, texts, options)

    monkeypatch.setattr(transformers_view, "encode_with", dying)
    done = cli("check", small / "gpt2", "--suite", "none", "--text", "fine", "--text", "fatal")
    assert done.code == 2
    assert "Hugging Face itself dies with SIGKILL on 'fatal'" in done.err
