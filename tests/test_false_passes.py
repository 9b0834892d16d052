"""Ways in which a gate could pass what it must not, each through the command line."""

import re
import shutil

import pytest

import cases
from support import edited, only_run, tiny_llama
from tokparity.vocab import keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import read_header
from tokparity.vocab.write import write_copy

pytestmark = pytest.mark.usefixtures("faulty", "quickly")

KEYS_ONLY = ("--checks", "metadata")
LOST_MERGES = {keys.MERGES: lambda merges: merges[:-5]}


@pytest.fixture
def gate(cli, small, tmp_path):
    """Checks some files of the small gpt2 against known.toml, and can accept what that found."""

    def run(gguf, accept=False, known=tmp_path / "known.toml"):
        flags = ("--known", known) * known.exists()
        done = cli("check", small / "gpt2", "--gguf", gguf, *KEYS_ONLY, *flags, "--report", tmp_path / "r.json")
        if accept:
            assert cli("accept", tmp_path / "r.json", "--known", known).code == 0
        return done

    return run


@pytest.fixture
def put(good, tmp_path):
    def write(name, values):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        return edited(good("gpt2"), tmp_path / name, values)

    return write


def test_a_file_that_takes_on_its_siblings_known_fault_fails(gate, put, tmp_path):
    put("quants/a.gguf", LOST_MERGES), put("quants/b.gguf", {})
    gate(tmp_path / "quants", accept=True)
    assert gate(tmp_path / "quants").code == 0
    put("quants/b.gguf", LOST_MERGES)
    done = gate(tmp_path / "quants")
    assert done.code == 1
    assert done.errors


def test_files_of_one_name_have_a_record_each_in_any_checkout(gate, put, tmp_path):
    known = tmp_path / "one/known.toml"
    for name, values in (("q4", LOST_MERGES), ("q8", {})):
        gate(put(f"one/{name}/model.gguf", values), accept=True, known=known)
    moved = shutil.move(tmp_path / "one", tmp_path / "two")
    assert gate(moved, known=moved / "known.toml").code == 0
    assert gate(put("two/q8/model.gguf", LOST_MERGES), known=moved / "known.toml").code == 1


def test_another_models_record_excuses_nothing(cli, tmp_path):
    model, gguf = cases.two_stop_tokens(tmp_path)
    (tmp_path / "known.toml").write_text('version = 1\n[[clean]]\nmodel = "other"\nimpl = "builtin"\ngguf = "x.gguf"\n')
    assert cli("check", model, "--gguf", gguf, "--checks", "stop", "--known", tmp_path / "known.toml").code == 1


def test_a_server_that_does_not_start_is_no_pass_and_the_other_checks_run(cli, small, put, tmp_path):
    gguf, broken = put("m.gguf", {}), "python:gates:WithItsServer"
    (tmp_path / "llama-server").write_text("#!/bin/sh\nexit 127")
    (tmp_path / "llama-server").chmod(0o755)
    run = (small / "gpt2", "--gguf", gguf)
    cli("check", *run, "--report", tmp_path / "r.json")
    cli("accept", tmp_path / "r.json", "--known", tmp_path / "known.toml")
    done = cli("check", *run, "--impl", broken, "--known", tmp_path / "known.toml", "--report", tmp_path / "r.json")
    assert done.code == 2
    assert "llama-server does not start" in done.err
    assert only_run(tmp_path / "r.json")["checks"]["encode"]["status"] == "pass"
    assert cli("diff", *run, "--old", "builtin", "--new", broken).code == 2


@pytest.mark.parametrize(
    ("values", "impl", "witness"),
    [
        ({keys.CHAT_TEMPLATE: cases.TURNS}, "faulty:Right", "chat"),
        ({keys.CHAT_TEMPLATE: None}, "faulty:Right", "chat"),
        ({keys.SPECIAL_IDS["eos"]: 70}, "faulty:Right", "stop"),
        ({keys.ADD_BOS: False}, "gates:NeverAddsSpecial", "encode"),
    ],
)
def test_a_runtime_that_cannot_show_a_fault_of_the_file_does_not_lighten_it(cli, tmp_path, values, impl, witness):
    model, gguf = cases.assistant(tmp_path, values)
    flags = ("--impl", f"python:{impl}", "--severity", "high", "--report", tmp_path / "r.json")
    done = cli("check", model, "--gguf", gguf, *flags)
    assert done.code == 1
    assert only_run(tmp_path / "r.json")["findings"][0]["witness"]["check"] == witness
    assert re.search(f"Witness[^:]*: {witness} ", done.out)


def test_a_fault_that_spoils_no_everyday_input_still_passes_that_gate(cli, tmp_path):
    model, gguf = cases.assistant(tmp_path, {keys.CHAT_TEMPLATE: "{# ours #}" + cases.ASSISTANT})
    assert cli("check", model, "--gguf", gguf, *KEYS_ONLY, "--severity", "high").code == 0


def test_a_text_of_the_users_that_goes_unasked_is_no_pass(cli, small):
    done = cli("check", small / "gpt2", "--impl", "python:gates:TakesNoZebra", "--checks", "encode", "--text", "zebra!")
    assert done.code == 2
    assert "1 of 1 at zero differences" not in done.out


def test_nor_is_a_check_of_which_over_a_tenth_goes_unasked(cli, small):
    assert cli("check", small / "gpt2", "--impl", "python:gates:TakesOnlyAscii", "--checks", "encode").code == 2


def test_a_file_that_is_cut_off_fails_and_its_whole_twin_does_not(cli, small, good, tmp_path):
    whole = tiny_llama(good("gpt2"), tmp_path / "quants/a.gguf")
    (tmp_path / "quants/b.gguf").write_bytes(whole.read_bytes()[:-100])
    flags = (*KEYS_ONLY, "--fail-on", "file", "--severity", "high", "--report", tmp_path / "r.xml")
    done = cli("check", small / "gpt2", "--gguf", tmp_path / "quants", *flags)
    assert done.code == 1
    assert "1 of 2 at zero differences, 1 failed." in done.out
    assert 'failures="1"' in (tmp_path / "r.xml").read_text()


def test_so_does_one_that_lacks_a_shard(cli, small, good, tmp_path):
    first = tmp_path / "m-00001-of-00002.gguf"
    write_copy(first, read_header(good("gpt2")).fields | {"split.count": Field(Kind.UINT16, 2)})
    done = cli("check", small / "gpt2", "--gguf", first, *KEYS_ONLY, "--fail-on", "file")
    assert done.code == 1
    assert "truncated-file" in done.out
