"""`scan` and `fix` on files of llama.cpp's own converter, as publishers edit them."""

import shlex
from pathlib import Path

import pytest
from huggingface_hub import constants

import machine
import tokparity
from homes import move_in
from hubs import repository, use_hub
from support import only_run
from tokparity.reference.load import import_transformers
from tokparity.sources.hub import find_model
from tokparity.vocab import keys


def scanned(cli, *places):
    cli("scan", *places, "--report", "scan.json")
    return {Path(file.name).stem: file for file in tokparity.Report.read("scan.json").files}


def test_every_file_of_a_typical_machine(cli, data, tmp_path, monkeypatch):
    folders = machine.models()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKPARITY_CACHE", str(tmp_path / "cache"))
    machine.fill_lm_studio(move_in(tmp_path / "home", monkeypatch), data)
    with repository() as hub:
        use_hub(monkeypatch, hub.url, tmp_path)
        machine.publish(hub, folders)
        files = scanned(cli, "-j", "2")
    assert {name: file.status for name, file in files.items()} == {
        "qwen3": "sound",
        "gpt-oss": "sound",
        "qwen3-older": "differs",
        "qwen3-unsloth": "sound",
        "qwen3-comment": "sound",
        "qwen3-library": "sound",
        "smollm2": "sound",
        "llama": "unsure",
        "llama-broken": "faulty",
        "gpt2": "sound",
        "t5": "differs",
        "bert": "sound",
    }
    assert files["qwen3-library"].model == "Qwen/Qwen3-8B"
    assert files["smollm2"].model == machine.SMOLLM2
    assert "Its text is right" in files["llama"].reason
    assert [name for name, file in files.items() if file.action] == ["llama-broken"]
    assert [name for name, file in files.items() if "tokenizer." in file.reason] == []


@pytest.mark.parametrize("pre", [None, pytest.param(machine.text("gpt-2"), marks=pytest.mark.sweep)])
def test_offline_a_wrong_split_of_llama_3_is_found_and_repaired(cli, data, model, tmp_path, monkeypatch, pre):
    monkeypatch.chdir(tmp_path)
    gguf = machine.edited_conversion(data, "llama3_1", {keys.PRE: pre}, tmp_path / "llama.gguf")
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        file = scanned(cli, gguf)["llama"]
        assert file.status == "faulty"
        done = cli(*shlex.split(file.commands[0])[1:])
    assert done.code == 0
    assert "Llama 3" in done.out
    flags = ("--impl", "llama.cpp@9222", "--suite", "none", "--checks", "encode", "--corpus", data / "udhr.txt")
    assert cli("check", model("llama3_1"), "--gguf", "llama-fixed.gguf", *flags, "--report", "r.json").code != 2
    assert only_run("r.json")["checks"]["encode"]["differences"] == 0
    assert only_run("r.json")["checked"]["corpus"] == 15_429


def test_a_folder_that_transformers_saved_without_its_digit_split_gets_a_note(cli, model, tmp_path):
    transformers = import_transformers()
    if transformers.__version__.startswith("4."):
        pytest.skip("only transformers 5 drops that split")
    transformers.AutoTokenizer.from_pretrained(find_model(model("smollm2")).path).save_pretrained(tmp_path)
    done = cli("check", tmp_path, "--checks", "metadata")
    assert done.code == 0
    assert "WARN it has the vocabulary of SmolLM2-135M-Instruct, but another split: it cuts" in done.out


def test_qwen_s_stop_at_an_ordinary_token_is_one_medium_finding_unless_the_data_has_it(data, model):
    gguf = data / "upstream-conversions/ggml-vocab-qwen3.gguf"
    for text, severity in (("a", "medium"), ("<s>struck out</s>", "high")):
        options = {"impl": "llama.cpp@9222", "suite": "none", "checks": "stop", "texts": text}
        (run,) = tokparity.check(model("qwen3"), gguf=gguf, **options).runs
        assert [(finding.token, finding.severity) for finding in run.findings] == [("</s>", severity)]
