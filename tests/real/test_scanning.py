"""`scan` on real vocabularies, and on a store that a real Ollama has filled."""

import pytest
from huggingface_hub import constants

import tokparity
from homes import fill_all_but_ollama, move_in, snapshot
from hubs import create_in_ollama
from support import tiny_llama
from tokparity.vocab import Vocab, keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.write import write_new

SWEPT = ("llama2", "llama3", "gemma3", "gptoss", "whisper-tiny", "bart-large-cnn", "flan-t5-small", "xlm-roberta-base")
SWEPT += ("paraphrase-multilingual-MiniLM-L12-v2", "bert-base-uncased", "bert-base-multilingual-cased", "gpt2")
SWEPT += ("all-MiniLM-L6-v2", "all-mpnet-base-v2", "e5-small-v2", "bert-base-cased")


@pytest.fixture
def scan(cli, tmp_path):
    def run(*places):
        cli("scan", *places, "--report", tmp_path / "scan.json")
        return {file.name.rpartition("/")[2]: file for file in tokparity.Report.read(tmp_path / "scan.json").files}

    return run


@pytest.fixture
def nameless(model, tmp_path):
    def write(name, **variants):
        """Write a model's conversion without its `general.*` names, once for each set of changed values."""
        tokparity.convert_model(model(name), tmp_path / "named")
        vocab = Vocab.read(tmp_path / "named")
        for variant, values in variants.items():
            changed = vocab.with_values({key: edit(vocab.get(key)) for key, edit in values.items()})
            write_new(tmp_path / "files" / f"{variant}.gguf", vocab.family, changed.fields)
        return vocab

    return write


@pytest.mark.parametrize(
    "name", ["smollm2", "roberta-base", "t5", *(pytest.param(one, marks=pytest.mark.sweep) for one in SWEPT)]
)
def test_a_nameless_conversion_is_faulty_only_once_it_is_cut_off_or_has_lost_merges(nameless, scan, tmp_path, name):
    expected = {"cut.gguf": "faulty"}
    if nameless(name, whole={}).family == "gpt2":
        halves = {"even": lambda merges: merges[::2], "first": lambda merges: merges[: len(merges) // 2]}
        nameless(name, **{half: {keys.MERGES: edit} for half, edit in halves.items()})
        expected |= {"even.gguf": "faulty", "first.gguf": "faulty"}
    (tmp_path / "files/cut.gguf").write_bytes((tmp_path / "files/whole.gguf").read_bytes()[:-1000])
    statuses = {name: file.status for name, file in scan(tmp_path / "files").items()}
    assert statuses.pop("whole.gguf") in ("sound", "unsure")
    assert statuses == expected


@pytest.mark.parametrize(
    "name", ["qwen3", *(pytest.param(one, marks=pytest.mark.sweep) for one in ("llama3_1", "deepseek_v3"))]
)
def test_offline_a_lost_pre_is_faulty(nameless, scan, tmp_path, monkeypatch, name):
    nameless(name, having={}, lacking={keys.PRE: lambda _: None})
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    files = scan(tmp_path / "files")
    assert (files["lacking.gguf"].status, files["having.gguf"].status) == ("faulty", "unsure")
    assert files["lacking.gguf"].rules == ["wrong-split"]


def test_a_fault_against_a_guessed_model_is_told_as_a_guess(nameless, scan, tmp_path):
    fields = nameless("smollm2").with_values({keys.PRE: "llama-bpe"}).fields
    write_new(tmp_path / "wrong.gguf", "llama", {"general.name": Field(Kind.STRING, "SmolLM2 135M Instruct"), **fields})
    (file,) = scan(tmp_path / "wrong.gguf").values()
    assert file.status == "unsure"
    assert "But if its model is HuggingFaceTB/SmolLM2-135M-Instruct, everyday text gets wrong ids" in file.reason


def test_no_public_vocabulary_is_faulty(data, scan):
    assert [file.status in ("sound", "unsure") for file in scan(data / "public-vocabs").values()] == [True] * 6


@pytest.mark.sweep
def test_a_home_with_all_six_stores(running_ollama, good, scan, tmp_path, monkeypatch):
    whole = tiny_llama(good("gpt2"), tmp_path / "whole")
    for name in ("llama3.1:8b", "someone/tuned"):
        create_in_ollama(running_ollama, name, whole)
    home = move_in(tmp_path / "home", monkeypatch)
    (home / ".ollama").mkdir()
    (tmp_path / "store").rename(home / ".ollama/models")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    others, before = fill_all_but_ollama(home, whole), snapshot(home)
    found = sorted((file.store, file.name) for file in scan().values())
    assert found == sorted([("ollama", "llama3.1:8b"), ("ollama", "someone/tuned:latest"), *others.items()])
    assert snapshot(home) == before
