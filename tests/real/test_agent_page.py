"""The guide's section on an agent's conversations, in the real llama-server."""

import shlex
from pathlib import Path

import pytest

import cases
from agents import TEMPLATE
from guides import block, not_printed, page, sessions
from support import only_run

SECTION = page("docs/serving.md", "An agent's conversations")
SESSIONS = dict(sessions(SECTION))


@pytest.fixture
def run(on_a_screen, tmp_path, monkeypatch):
    """Run the section's command of this name, and hold its output against what the section shows."""
    monkeypatch.chdir(tmp_path)
    model, gguf = cases.assistant(tmp_path, template=TEMPLATE)
    gguf.rename("model.gguf")
    Path("agent.jsonl").write_text(block(SECTION, "json"))

    def session(name, *more):
        (command,) = (one for one in SESSIONS if one.startswith(name))
        done = on_a_screen(*(model if word == "MODEL" else word for word in shlex.split(command)), *more)
        assert not_printed(SESSIONS[command], done.out) == [], done.out + done.err
        return done

    return session


def test_two_conversations_give_one_proven_finding_with_the_key_and_the_line(run):
    assert run("check", "--report", "r.json").code == 1
    (finding,) = only_run(Path("r.json"))["findings"]
    assert finding["proven"]
    assert finding["deviation"]["key"] == "strict"
    assert finding["places"] == ["agent.jsonl:2"]


def test_explain_shows_the_key_in_a_diff(run):
    assert run("explain").code == 1
