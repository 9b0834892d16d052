"""The prompts that a real Ollama writes for a stored model, and the Modelfile that cures them."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import cases
import chat_cases
import recipes
import tokparity
import weighted
from homes import into_ollama, snapshot
from hubs import create_in_ollama
from support import only_run, tiny_llama
from tokparity.runtimes.spec import resolve
from tokparity.sources.hub import find_model
from tokparity.vocab import Vocab, keys
from tokparity.vocab.header import read_header
from tokparity.vocab.rewrite import rewrite

GO = "{{ range .Messages }}<go>{{ .Role }}\n{{ .Content }}<end>{{ end }}<go>assistant\n"
CHATML = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"


@pytest.fixture
def ollama(running_ollama, tmp_path, monkeypatch):
    """The user's own Ollama: it is on the PATH, and its server runs."""
    program = Path(resolve("ollama@0.24.0").launch.command[-1])
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ollama").symlink_to(program)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("OLLAMA_HOST", running_ollama)
    monkeypatch.chdir(tmp_path)
    return running_ollama


@pytest.fixture
def check(cli):
    def run(model, name, *more):
        done = cli("check", model, "--gguf", f"ollama://{name}", "--checks", "chat", *more, "--report", "r.json")
        return done.code, only_run("r.json")

    return run


@pytest.fixture
def scan(cli):
    def run(*places):
        cli("scan", *places, "--report", "scan.json")
        return {file.name.partition(":")[0]: file for file in tokparity.Report.read("scan.json").files}

    return run


def cure(cli, command):
    """Follow an advised command and the one that it prints, and give the new model's name."""
    done = cli(*shlex.split(command)[1:])
    assert done.code == 0, done.err
    create = shlex.split(done.out.partition("Now run: ")[2])
    subprocess.run(create, check=True, capture_output=True)
    return create[2]


def blames(run):
    return [finding["blame"] for finding in run["findings"]]


def test_an_import_without_a_template_is_faulty_until_it_gets_a_modelfile(ollama, cli, check, scan, tmp_path):
    model, gguf = chat_cases.chat_model(tmp_path)
    into_ollama(tmp_path / "store", "case:latest", tiny_llama(gguf, tmp_path / "whole"))
    before = snapshot(tmp_path / "store")
    file = scan("ollama://case")["case"]
    assert file.status == "faulty"
    assert "Ollama has no template" in file.reason
    code, run = check(model, "case")
    assert code == 1
    assert blames(run) == ["setup"]
    assert run["findings"][0]["prompts"] == ["<go>user\nHi<end><go>assistant\n", "Hi"]
    assert check(model, "case", "--fail-on", "file")[0] == 0
    assert check(model, "case", "--fail-on", "implementation")[0] == 1
    assert snapshot(tmp_path / "store") == before

    assert cli("accept", "r.json", "--known", "known.toml").code == 0
    assert check(model, "case", "--known", "known.toml")[0] == 0

    cured = cure(cli, file.commands[0])
    assert cli(*shlex.split(file.commands[0])[1:]).code == 2  # The Modelfile is there now.
    assert check(model, cured)[0] == 0
    assert scan(f"ollama://{cured}")["case"].status == "sound"


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("setup", "status", "said"),
    [
        ({"template": GO}, "sound", ""),
        (
            {
                "template": GO,
                "system": "Be a pirate.",
                "messages": [{"role": "user", "content": "Ho"}, {"role": "assistant", "content": "Arr"}],
            },
            "sound",
            "",
        ),
        ({"template": CHATML}, "faulty", "marks the turns otherwise"),
        ({"template": GO.removesuffix("\n")}, "faulty", "marks the turns otherwise"),
        ({"template": "<stop>" + GO}, "faulty", "the model gets two"),
    ],
)
def test_each_kind_of_template(ollama, cli, check, scan, tmp_path, setup, status, said):
    tokenizer = cases.bytes_and(chat_cases.MARKERS)
    recipes.around(tokenizer, ["<stop>"])
    template = "{{ bos_token }}" + chat_cases.TURNS
    model, gguf = chat_cases.chat_model(tmp_path, tokenizer=tokenizer, bos_token="<stop>", chat_template=template)
    create_in_ollama(ollama, "m", tiny_llama(gguf, tmp_path / "whole"), **setup)
    for impl in ([], ["--impl", f"ollama:{ollama}"], ["--impl", "ollama@0.24.0"]):
        _, run = check(model, "m", *impl, "--severity", "high")
        assert [one["blame"] for one in run["findings"] if one["severity"] == "high"] == ["setup"] * (
            status == "faulty"
        )
        assert said in run["verdict"]
    assert scan("ollama://m")["m"].status == status


@pytest.mark.sweep
def test_a_training_set_is_compared_up_to_its_last_answer(ollama, check, tmp_path):
    model, gguf = chat_cases.chat_model(tmp_path)
    create_in_ollama(ollama, "m", tiny_llama(gguf, tmp_path / "whole"), template=GO)
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    Path("train.jsonl").write_text(json.dumps({"messages": turns}))
    for impl in ([], ["--impl", f"ollama:{ollama}"]):
        code, run = check(model, "m", "--corpus", "train.jsonl", "--severity", "high", *impl)
        assert code == 0
        assert any("last answer" in line for line in run["warnings"] + run["notes"])


@pytest.mark.sweep
@pytest.mark.parametrize("case", ["stock import", "markers of its own", "a lost newline"])
def test_smollm2_with_its_real_weights(ollama, cli, check, model, tmp_path, case):
    folder, gguf, setup = model("smollm2"), weighted.with_weights(weighted.WRITER), {}
    if case == "a lost newline":
        setup = {"template": CHATML.replace("<|im_end|>\n", "<|im_end|>"), "system": "Be brief."}
    if case == "markers of its own":
        folder, template = (
            tmp_path / "tuned",
            chat_cases.TURNS.replace("<go>", "<repo_name>").replace("<end>", "<|im_end|>"),
        )
        shutil.copytree(find_model(model("smollm2")).path, folder)
        (folder / "chat_template.jinja").write_text(template)
        vocab = Vocab.read(gguf).with_values({keys.CHAT_TEMPLATE: template})
        rewrite(gguf, read_header(gguf), vocab, gguf := tmp_path / "tuned.gguf", lambda _: None)
    create_in_ollama(ollama, "m", gguf, **setup)
    _, run = check(folder, "m")
    assert blames(run) == ["setup"]
    code, run = check(folder, cure(cli, run["commands"][0]))
    assert blames(run) == []
    assert code == 0


@pytest.mark.sweep
def test_a_logged_reasoning_effort_reaches_ollama_as_think(ollama, check, tmp_path):
    jinja = "{% if reasoning_effort and enable_thinking %}{{ reasoning_effort }}{% endif %}" + chat_cases.TURNS
    model, gguf = chat_cases.chat_model(tmp_path, chat_template=jinja)
    whole = tiny_llama(gguf, tmp_path / "whole")
    thinking = GO.replace("{{ .Content }}", "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}")
    create_in_ollama(ollama, "heeds", whole, template='{{ if eq .ThinkLevel "low" }}low{{ end }}' + thinking)
    create_in_ollama(ollama, "ignores", whole, template=thinking)
    requests = [{"messages": [{"role": "user", "content": "Hi"}], "reasoning_effort": one} for one in ("low", "none")]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, requests)))
    for name, differing in (("heeds", 0), ("ignores", 1)):
        _, run = check(model, name, "--corpus", "log.jsonl")
        assert run["checked"]["conversations"] == 2
        assert sum(finding["conversations"] or 0 for finding in run["findings"]) == differing
