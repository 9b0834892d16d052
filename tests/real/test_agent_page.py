"""The page on an agent's conversations, in the real llama-server."""

import re
import shlex
from pathlib import Path

import pytest

import cases
from agents import TEMPLATE
from support import ROOT, only_run

PAGE = (ROOT / "docs/agents.md").read_text("utf-8")
SESSIONS = dict(re.findall(r"(?ms)^\$ tokparity ([^\n]*)\n(.*?)^```", PAGE))


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Run the page's command of this name, and hold its output against what the page shows."""
    monkeypatch.chdir(tmp_path)
    model, gguf = cases.assistant(tmp_path, template=TEMPLATE)
    gguf.rename("model.gguf")
    Path("agent.jsonl").write_text(re.search(r"(?s)```json\n(.*?)```", PAGE)[1])

    def session(name, *more):
        (command,) = (one for one in SESSIONS if one.startswith(name))
        done = cli(*(model if word == "MODEL" else word for word in shlex.split(command)), *more)
        for line in SESSIONS[command].splitlines():
            assert re.search(f"(?m)^{'.*'.join(map(re.escape, line.split('...')))} *$", done.out), done.out + done.err
        return done

    return session


def test_three_conversations_give_one_proven_finding_with_the_key_and_the_line(run):
    assert run("check", "--report", "r.json").code == 1
    (finding,) = only_run(Path("r.json"))["findings"]
    assert finding["proven"]
    assert finding["deviation"]["key"] == "strict"
    assert finding["places"] == ["agent.jsonl:2"]


def test_explain_shows_the_key_in_a_diff(run):
    assert run("explain").code == 1
