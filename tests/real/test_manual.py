"""The commands and examples that the README and the manual show."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import recipes
import tokparity
from guides import not_printed, sessions
from support import ROOT, copy_of_checkout, edited, only_run
from terminals import in_a_terminal
from test_contribute import checkout
from tokparity.vocab import keys

README = (ROOT / "README.md").read_text("utf-8")
TABLE = dict(re.findall(r"(?m)^\| ([^|]+) \| `tokparity ([^`]+)` \|$", README))
ENDINGS = {
    "check a folder, or `hf://org/repo`, of quantisations": (1, "Repair a copy: tokparity fix quants --model"),
    "learn if training and serving agree on your data": (1, "Your text gets wrong ids"),
    "see what a change to a runtime fixed and broke": (0, "0 fixed, 0 new, "),
    "see one text, stage by stage": (0, "Both sides give the same ids."),
    "repair a file, or a folder, without quantising again": (
        0,
        "CHANGED tokenizer.ggml.add_bos_token was False and is now True",
    ),
    "learn if [an agent's conversations](docs/serving.md#an-agents-conversations) get the right prompts": (
        0,
        "Your conversation gets the right ids",
    ),
    "[add a tokenizer to llama.cpp](docs/contributing.md)": (0, "INFO hash: "),
    "test [a library that reads `tokenizer.json`](docs/libraries.md)": (1, "In tokenizers.js@0.2.0, everyday text"),
    "test your own reader of GGUFs, in any language": (0, "1 of 1 at zero differences."),
    "fail CI only on what is new": (0, "1 with only excused differences."),
    "find the build that changed": (0, " between "),
}


def test_the_readmes_session_prints_what_it_shows_in_a_terminal(data, tmp_path):
    (tmp_path / "model.gguf").symlink_to(data / "upstream-conversions/ggml-vocab-smollm2.gguf")
    ((command, shown),) = sessions(README)
    code, lines = in_a_terminal(*shlex.split(command), cwd=tmp_path)
    assert not_printed(shown, "\n".join(lines)) == []
    assert code == 0


@pytest.mark.usefixtures("few_texts")
@pytest.mark.parametrize(
    "purpose",
    [
        pytest.param(one, marks=pytest.mark.sweep) if "bisect" in TABLE.get(one, "") else one
        for one in sorted({*TABLE, *ENDINGS})
    ],
)
def test_a_command_of_the_readmes_table(cli, build, tmp_path, monkeypatch, purpose):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    Path("quants").mkdir()
    model = recipes.byte_level(tmp_path / "model", chat_template="{{ bos_token }}" + recipes.CHAT)
    tokparity.convert_model(model, "ours.gguf")
    for path in ("model.gguf", "quants/a.gguf"):
        edited("ours.gguf", path, {keys.ADD_BOS: False})
    if "agent" in purpose:
        shutil.copy("ours.gguf", "model.gguf")
    for name in ("train.jsonl", "agent.jsonl"):
        Path(name).write_text('{"messages": [{"role": "user", "content": "Hi"}]}')
    checkout(tmp_path / "llama.cpp")
    Path("adapter").write_text(f"#!/bin/sh\nexec {shlex.quote(sys.executable)} -m tokparity.runtimes.serve builtin\n")
    Path("adapter").chmod(0o755)
    stand_ins = {"MODEL": str(model), "TEXT": "a book", "SPEC": "python:faulty:DropsTabs", "FOLDER": "quants"}
    stand_ins["llama.cpp:BUILD_DIR"] = f"llama.cpp:{build(9222)}"
    words = [stand_ins.get(word, word) for word in shlex.split(TABLE[purpose])]
    if "--known" in words:
        cli(*words[: words.index("--known")], "--report", "r.json")
        cli("accept", "r.json", "--known", "known.toml")
    done = cli(*words)
    code, line = ENDINGS[purpose]
    assert (done.code, line in done.out) == (code, True), done.out + done.err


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


def test_the_python_apis_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/formats.md").read_text("utf-8"))[1], names)
    assert names["report"].runs[0].checked["ids"] == 50257
