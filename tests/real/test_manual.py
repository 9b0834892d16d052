"""The commands and examples that the README and the manual show."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from hubs import hub_with, with_hub
from support import ROOT, copy_of_checkout, edited, only_run
from tokparity.vocab import keys

README = (ROOT / "README.md").read_text("utf-8")
TABLE = dict(re.findall(r"(?m)^\| ([^|]+) \| `tokparity ([^`]+)` \|$", README))
ENDINGS = {
    "check a GGUF that you have, reading only its header": (1, "Repair a copy: tokparity fix model.gguf"),
    "check every quantisation in a repository": (1, "1 of 2 at zero differences, 1 failed."),
    "see one text, stage by stage": (0, "Both sides give the same ids."),
    "repair a file without quantising again": (0, "CHANGED tokenizer.ggml.add_bos_token was False and is now True"),
    "test your own tokenizer, in any language": (0, "1 of 1 at zero differences."),
    "fail CI only on what is new": (0, "1 with only excused differences."),
    "find the build that changed": (0, " between "),
}


def test_the_readmes_sessions_print_what_it_shows(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sessions = re.findall(r"(?ms)^\$ tokparity ([^\n]*)\n(.*?)(?=^\$ |^```)", README)
    assert sessions
    for command, shown in sessions:
        printed = cli(*shlex.split(command)).out.splitlines()
        assert [line for line in shown.splitlines() if line not in (*printed, "...")] == []


@pytest.mark.parametrize("purpose", sorted({*TABLE, *ENDINGS}))
def test_a_command_of_the_readmes_table(cli, small, good, tmp_path, monkeypatch, purpose):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    wrong = edited(good("gpt2"), "model.gguf", {keys.ADD_BOS: False})
    Path("adapter").write_text(f"#!/bin/sh\nexec {shlex.quote(sys.executable)} -m tokparity.impls.serve builtin\n")
    Path("adapter").chmod(0o755)
    stand_ins = {"MODEL": str(small / "gpt2"), "TEXT": "a book", "SPEC": "python:faulty:DropsTabs"}
    words = [stand_ins.get(word, word) for word in shlex.split(TABLE[purpose])]
    if "--known" in words:
        cli(*words[: words.index("--known")], "--report", "r.json")
        cli("accept", "r.json", "--known", "known.toml")
    with hub_with("org/repo", {"a.gguf": good("gpt2"), "b.gguf": wrong}) as hub:
        done = with_hub(hub.url, tmp_path, *words)
    code, line = ENDINGS[purpose]
    assert (done.returncode, line in done.stdout) == (code, True), done.stdout + done.stderr


def test_make_test_vocab_in_a_fresh_clone(tmp_path):
    """One model will do. Its other command, `make test`, is the one that runs this."""
    assert re.findall(r"(?m)^make (\S+)", README) == ["test-vocab", "test"]
    clone = copy_of_checkout(tmp_path / "clone")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/uv").symlink_to(Path(sys.executable).with_name("uv"))
    env = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "ARGS", "VENV", "IMPL")}
    env["PATH"] = f"{tmp_path / 'bin'}{os.pathsep}{env['PATH']}"
    subprocess.run(["make", "test-vocab", "MODELS=t5"], cwd=clone, env=env, check=True)
    assert (only_run(clone / "reports/parity.json")["status"], (clone / "vocabs/ggml-vocab-t5.gguf").exists()) == (
        "pass",
        True,
    )


def test_the_python_pages_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"))[1], names)
    assert names["report"].runs[0].checked["ids"] == 50257
