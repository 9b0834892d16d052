"""tokparity in a Windows build of Python, under Wine. `make test-windows` sets that up, and runs these."""

import os
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import chat_cases
import tokparity
from copies import CACHE
from homes import put
from support import ROOT, edited, only_run
from tokparity.vocab import keys

pytestmark = pytest.mark.windows
WINE = Path(os.environ.get("TOKPARITY_WINE", CACHE / "wine"))
PYTHON = str(WINE / "python/python.exe")
ADAPTERS = """
import faulthandler, os, time

class Crashes:
    def __init__(self, gguf):
        pass

    def encode(self, texts, options):
        faulthandler._read_null()

class Hangs(Crashes):
    def encode(self, texts, options):
        open("hanging", "w").close()
        time.sleep(600)
"""
ONE_TEXT = ("--suite", "none", "--checks", "encode", "--text", "ab")


def start(*words, **env):
    """Wine needs pipes for all three streams."""
    env = {
        "WINEPREFIX": str(WINE / "prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=;ucrtbase=n,b;winedbg.exe=d",
        "WINEPATH": str(WINE / "python/Library/bin"),
        "PYTHONPATH": f"Z:{ROOT / 'harness'}",
        "TOKPARITY_CACHE": f"Z:{WINE / 'cache'}",
        **env,
    }
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(["wine", *map(str, words)], env=os.environ | env, **pipes, text=True, errors="replace")


def run(*words, **env):
    with start(*words, **env) as process:
        out, err = process.communicate(timeout=600)
    assert "Traceback" not in err, err
    return process.returncode, out + err


def cli(*arguments, **env):
    return run(PYTHON, "-m", "tokparity", *arguments, **env)


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chat_cases.chat_model(tmp_path)
    put(tmp_path / "adapters.py", ADAPTERS)


def test_scan_finds_lm_studio_s_files_and_its_command_survives_cmd_exe(tmp_path):
    store = tmp_path / "home/.lmstudio/models/me/mine"
    store.mkdir(parents=True)
    edited("file.gguf", store / "it's a (good) & more.gguf", {keys.ADD_EOS: True})
    edited("file.gguf", store / "hangs.gguf", {keys.CHAT_TEMPLATE: "{{ ([[0]*1000]*90000)|sum(start=[])|length }}"})
    home = f"import os; os.environ['USERPROFILE'] = r'Z:{tmp_path / 'home'}'"  # Wine sets its own.
    script = f"{home}; import sys; from tokparity.cli import main; sys.exit(main(sys.argv[1:]))"
    code, said = run(PYTHON, "-c", script, "scan", "--report", "scan.json", HF_HUB_OFFLINE="1")
    assert code == 1, said
    hangs, repairable = tokparity.Report.read("scan.json").files
    assert hangs.rules == ["template-error"]
    line = repairable.commands[0].replace("tokparity", f"Z:{PYTHON} -m tokparity".replace("/", "\\"), 1)
    with start("cmd") as shell:  # Wine's reads a caret otherwise than Windows', so no name here has a percent sign.
        said = "".join(shell.communicate(f"{line}\nexit\n", timeout=300))
    assert "CHANGED tokenizer.ggml.add_eos_token" in said


def test_check_and_fix():
    edited("file.gguf", "bad.gguf", {keys.MERGES: ["b a"]})
    assert cli("check", "model", "--gguf", "bad.gguf", "--suite", "small")[0] == 1
    assert cli("fix", "bad.gguf", "--model", "model", "-o", "fixed.gguf")[0] == 0
    code, said = cli("check", "model", "--gguf", "fixed.gguf", "--suite", "small")
    assert code == 0, said


def test_a_real_llama_cpp():
    code, said = cli(
        "check",
        "model",
        "--gguf",
        "file.gguf",
        "--impl",
        "node-llama-cpp@3.22.3",
        "--severity",
        "high",
        "--report",
        "r.json",
    )
    assert code == 0, said
    assert only_run("r.json")["checked"]["texts"] > 10_000


def test_a_crash_has_the_name_of_its_status():
    code, said = cli("check", "model", "--impl", "python:adapters:Crashes", *ONE_TEXT)
    assert code == 1
    assert "signal=STATUS_ACCESS_VIOLATION" in said


def test_a_worker_ends_when_tokparity_is_killed(tmp_path):
    def workers():
        return [
            one
            for one in psutil.process_iter(["cmdline"])
            if "tokparity.runtimes.serve" in (one.info["cmdline"] or ())
            and "python:adapters:Hangs" in one.info["cmdline"]
        ]

    with start(PYTHON, "-m", "tokparity", "check", "model", "--impl", "python:adapters:Hangs", *ONE_TEXT) as process:
        while not (tmp_path / "hanging").exists():
            assert process.poll() is None
            time.sleep(0.1)
        running = workers()
        process.kill()
    assert running
    _, alive = psutil.wait_procs(running, 20)
    assert [one for one in alive if one.status() != psutil.STATUS_ZOMBIE] == []
