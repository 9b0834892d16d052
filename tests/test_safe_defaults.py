"""With default flags no file is lost, no private name is sent, and no one file stops the rest."""

import html
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import chat_cases
import tokparity
from homes import into_ollama, put, snapshot
from support import edited, only_run, tiny_llama, with_tensor
from tokparity.core import notation
from tokparity.vocab import keys
from tokparity.vocab.fields import Field, Kind

pytestmark = pytest.mark.usefixtures("quickly")

OWN = "general.source.huggingface.repository"
NO_BOS = {keys.ADD_BOS: False}


@pytest.fixture
def work(tmp_path, monkeypatch, small, good):
    """The working folder has a model, a broken file of it, a whole model and a corpus."""
    folder = tmp_path / "work"
    shutil.copytree(small / "gpt2", folder / "model")
    monkeypatch.chdir(folder)
    tiny_llama(edited(good("gpt2"), tmp_path / "broken", NO_BOS), folder / "quants/broken.gguf")
    tiny_llama(good("gpt2"), folder / "weights.gguf")
    put(folder / "train.json", '["some text"]')
    put(folder / "notes.md", "My notes.")
    (folder / "link.json").symlink_to("train.json")
    return folder


def stating(source, target, general):
    target.parent.mkdir(parents=True, exist_ok=True)
    return with_tensor(source, target, more={key: Field(Kind.STRING, value) for key, value in general.items()})


def scanned(cli, tmp_path, *places):
    cli("scan", *places, "--report", tmp_path / "scan.json")
    return {Path(file.name).name: file for file in tokparity.Report.read(tmp_path / "scan.json").files}


@pytest.mark.parametrize(
    "command",
    [
        "convert model -o weights.gguf",
        "convert model -o notes.md",
        "fix quants/broken.gguf --model model -o weights.gguf",
        "check model --report notes.md",
        "check model --report train.json",
        "scan quants --report train.json",
    ],
)
def test_another_kind_of_file_is_replaced_only_with_force(cli, work, hub, command):
    before = snapshot(work)
    done = cli(*command.split())
    assert done.code == 2
    assert "--force" in done.err
    assert done.out == ""
    assert snapshot(work) == before
    cli(*command.split(), "--force")
    assert snapshot(work) != before


@pytest.mark.parametrize(
    "command",
    [
        "check model --corpus train.json --report train.json",
        "check model --corpus train.json --report link.json",
        "check model --report model/tokenizer_config.json",
        "convert model -o model/tokenizer.json",
        "fix quants/broken.gguf --model model -o quants/broken.gguf",
        "fix quants --model model -o quants",
    ],
)
def test_an_input_is_never_replaced(cli, work, command):
    before = snapshot(work)
    assert cli(*command.split(), "--force").code == 2
    assert snapshot(work) == before


def test_repairs_into_a_subfolder_do_not_replace_the_files_there(cli, work):
    put(work / "quants/sub/broken.gguf", work / "weights.gguf")
    before = snapshot(work)
    assert cli("fix", "quants", "--model", "model", "-o", "quants/sub", "--force").code == 2
    assert snapshot(work) == before


@pytest.mark.parametrize("suffix", ["json", "xml", "md", "html"])
def test_an_earlier_report_is_replaced(cli, work, suffix):
    for _ in range(2):
        assert cli("check", "model", "--checks", "metadata", "--report", f"parity.{suffix}").code == 0


def test_following_every_line_of_a_scan_loses_no_repair(cli, work, hub, tmp_path):
    for folder in "ab":
        stating(work / "quants/broken.gguf", work / f"files/{folder}/m.gguf", {OWN: "o/r"})
    put(work / "m-fixed.gguf", "mine")
    cli("scan", "files", "--report", tmp_path / "scan.json")
    for file in tokparity.Report.read(tmp_path / "scan.json").files:
        assert cli(*shlex.split(file.commands[0])[1:]).code == 0
    assert sorted(path.name for path in work.glob("m-*")) == ["m-fixed-2.gguf", "m-fixed-3.gguf", "m-fixed.gguf"]
    assert (work / "m-fixed.gguf").read_text() == "mine"


def test_clearing_a_shared_cache_deletes_only_what_tokparity_wrote(cli, small, tmp_path, monkeypatch):
    cache = tmp_path / "shared"
    monkeypatch.setenv("TOKPARITY_CACHE", str(cache))
    for name in (
        "llama.cpp/m.gguf",
        "hub/models--a--b/x",
        "conda/pkgs/x",
        "vocabs/x",
        "answers/x",
        "bisect/x",
        "runtimes/x/y",
    ):
        put(cache / name, "theirs")
    theirs = snapshot(cache)
    assert cli("check", small / "gpt2").code == 0
    assert snapshot(cache) != theirs
    assert cli("cache", "--clear").code == 0
    assert snapshot(cache) == theirs


def test_fix_removes_what_a_killed_one_left_and_not_what_a_running_one_writes(cli, work):
    ended = subprocess.Popen([sys.executable, "-c", ""])
    ended.wait()
    left, running = (put(work / f".tokparity-{pid}-abc.part", "half") for pid in (ended.pid, os.getppid()))
    assert cli("fix", "quants/broken.gguf", "--model", "model", "-o", "out.gguf").code == 0
    assert not left.exists()
    assert running.exists()


def test_a_scan_sends_no_private_name(cli, hub, good, tmp_path):
    names = {f"general.{key}": "secret" for key in ("name", "basename", "finetune", "author", "organization")}
    private = stating(good("gpt2"), tmp_path / "secret.gguf", names | {"general.url": "https://secret.example/a/b"})
    for place in ("secret-client/secret-plan/secret.gguf", "secret-client/M-GGUF/m.gguf"):
        put(hub.home / ".lmstudio/models" / place, private)
    put(hub.home / ".local/share/Jan/data/llamacpp/models/secret/secret/model.gguf", private)
    into_ollama(hub.home / ".ollama/models", "registry.ollama.ai/secret/secret:secret", private)
    stating(
        good("gpt2"), hub.home / ".lmstudio/models/bartowski/M-GGUF/m.gguf", names | {"general.organization": "Qwen"}
    )
    assert cli("scan").code == 2
    assert cli("check", "--gguf", private).code == 2
    assert any("bartowski/M-GGUF" in url for url in hub.urls)
    assert any("author=Qwen" in url for url in hub.urls)
    assert [url for url in hub.urls if "secret" in url.lower()] == []


def test_an_id_in_a_file_never_means_a_folder(cli, hub, work, tmp_path):
    config = work / "model/tokenizer.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"post_processor": None}))
    shutil.copytree(work / "model", work / "o/r")
    gguf = stating(work / "quants/broken.gguf", work / "m.gguf", {OWN: "o/r"})
    assert scanned(cli, tmp_path, gguf)["m.gguf"].status == "faulty"
    assert cli("check", "--gguf", gguf).code == 1


def test_a_cached_commit_is_named_where_the_hub_is_down(cli, hub, tmp_path):
    command = ("check", "o/r", "--checks", "metadata", "--report", tmp_path / "r.json")
    assert "cached commit" not in cli(*command).out
    hub.broken[""] = 503
    cli(*command)
    assert f"cached commit {hub.refs['main']}" in only_run(tmp_path / "r.json")["verdict"]


HANGS = "{{ ([[0]*1000]*20000)|sum(start=[])|length }}"
OVERFLOWS = (
    "{% set n = namespace(t=()) %}{% for a in range(2000) %}{% for b in range(100) %}{% set n.t = (n.t,) %}"
    "{% endfor %}{% endfor %}{{ {n.t: 1} | length }}"
)


def test_a_template_that_hangs_or_crashes_costs_only_its_own_file(cli, hub, tmp_path):
    _, gguf = chat_cases.chat_model(tmp_path)
    (tmp_path / "files").mkdir()
    templates = {
        "hangs": HANGS,
        "overflows": OVERFLOWS,
        "rambles": "{{ {}['x' * 100000].y.z + 1 }}",
        "fine": chat_cases.TURNS,
    }
    for name, template in templates.items():
        edited(gguf, tmp_path / "files" / name, {keys.CHAT_TEMPLATE: template})
    files = scanned(cli, tmp_path, tmp_path / "files")
    assert files["hangs"].rules == ["template-error"]
    assert files["overflows"].rules == ["template-error"]
    assert files["fine"].status == "unsure"
    assert len(files["rambles"].reason) < 500


def test_ctrl_c_ends_a_scan_that_waits_for_a_template(tmp_path):
    _, gguf = chat_cases.chat_model(tmp_path, {keys.CHAT_TEMPLATE: HANGS})
    command = [sys.executable, "-m", "tokparity", "scan", gguf]
    with subprocess.Popen(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, stdout=subprocess.DEVNULL) as scan:
        while not (children := psutil.Process(scan.pid).children(recursive=True)):
            assert scan.poll() is None
            time.sleep(0.01)
        time.sleep(0.2)
        scan.send_signal(signal.SIGINT)
        assert scan.wait(30) == 130
    _, alive = psutil.wait_procs(children, 10)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize("command", [["scan"], ["check", "o/r", "--gguf"]])
def test_a_name_with_backticks_does_not_cut_a_command(cli, hub, work, tmp_path, command):
    gguf = stating(work / "quants/broken.gguf", work / "a`b``c.gguf", {OWN: "o/r"})
    cli(*command, gguf.name, *(word for suffix in ("json", "md", "html") for word in ("--report", f"r.{suffix}")))
    report = tokparity.Report.read(work / "r.json")
    (advised,) = (report.files or report.runs)[0].commands
    assert gguf.name in shlex.split(advised)[2]
    assert advised in html.unescape((work / "r.html").read_text())
    assert f"```{advised}```" in (work / "r.md").read_text().replace("``` ", "```").replace(" ```", "```")


def test_commands_are_quoted_for_cmd_exe_on_windows(monkeypatch):
    monkeypatch.setattr(notation.sys, "platform", "win32")
    words = ["tokparity", "fix", r"C:\my models\a&b.gguf", "100%PATH%", "-o", r"out\x.gguf"]
    assert notation.shell_command(words) == r'tokparity fix "C:\my models\a&b.gguf" "100"^%"PATH"^%"" -o out\x.gguf'
