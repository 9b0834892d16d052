"""Roles, typed parts, templates that reject us, and `/infill`, in the real llama-server."""

import json

import pytest

import prompts
import tokparity
from support import edited, tiny_llama
from tokparity.core.chats import Chat, says
from tokparity.core.errors import UnavailableError
from tokparity.runtimes.client import Client
from tokparity.runtimes.own_server import OwnServer
from tokparity.runtimes.spec import resolve
from tokparity.vocab import Vocab, keys

NEWEST = "llama.cpp@9222"


@pytest.fixture
def case(data):
    return lambda name: (data / "cases" / name / "model", data / "cases" / name / "file.gguf")


def checked(paths, checks, impl=NEWEST, **more):
    (run,) = tokparity.check(paths[0], gguf=paths[1], impl=impl, checks=checks, **more).runs
    return run


def corpus(tmp_path, message):
    (tmp_path / "own.jsonl").write_text(json.dumps({"messages": [message]}))
    return tmp_path / "own.jsonl"


def test_developer_role_renamed(case):
    (finding,) = checked(case("developer-role-renamed"), "chat").findings
    assert finding.blame == "implementation"
    assert finding.proven
    assert finding.deviation["way"] == "developer as system"


def test_template_takes_only_parts(case):
    paths = case("template-takes-only-parts")
    assert checked(paths, "chat").status == "pass"
    with Client(resolve(NEWEST, print), paths[1]) as client:
        assert client.chat([Chat([says("user", "a")]).parts]) == [[85, 83, 69, 82, 26, 65, 0]]


def test_template_needs_own_fields(case, tmp_path):
    paths = case("template-needs-own-fields")
    run = checked(paths, "chat")
    assert run.status == "fail"
    assert [finding.blame for finding in run.findings] == ["implementation"]
    own = checked(paths, "chat", corpus=corpus(tmp_path, says("user", "a", tongue="x")))
    assert [88, 26, 65, 0] in [difference.expected for difference in own.differences]


@pytest.mark.usefixtures("few_texts")
def test_fim_tokens_unnamed(case, cli, tmp_path):
    model, gguf = paths = case("fim-tokens-unnamed")
    (finding,) = checked(paths, "infill").findings
    assert finding.blame == "file"
    assert "Infill is not supported" in finding.result["error"]
    assert cli("fix", gguf, "--model", model, "-o", tmp_path / "fixed").code == 0
    assert list(map(Vocab.read(tmp_path / "fixed").get, keys.INFILL)) == [1, 2, 3]
    assert checked((model, tmp_path / "fixed"), "infill").status == "pass"


def test_the_server_finds_known_spellings_and_puts_its_heading_before_bos(tmp_path):
    paths = prompts.filling(tmp_path, (*prompts.KNOWN_MARKERS, "<|repo_name|>", "<|file_sep|>"), bos=True)
    assert checked(paths, "infill").status == "pass"


def test_the_ids_are_the_servers_own(tmp_path):
    paths = prompts.filling(tmp_path, values={keys.INFILL[0]: 91})
    assert checked(paths, "infill").differences[0].result == [91, 68, 2, 69, 3]


@pytest.mark.parametrize(("values", "status"), [({}, "pass"), ({keys.INFILL[1]: 3}, "fail")])
def test_a_running_server_that_puts_the_suffix_first(server, tmp_path, values, status):
    model, gguf = prompts.filling(tmp_path)
    whole = tiny_llama(edited(gguf, tmp_path / "edited", values), tmp_path / "whole.gguf")
    url = server(9222, whole, "--spm-infill", "-ub", "16")
    assert checked((model, whole), "infill", f"server:{url}").status == status


def test_our_server_is_kept_from_the_users_settings_and_working_folder(tmp_path, monkeypatch):
    program = tmp_path / "llama-server"
    program.write_text('#!/bin/sh\necho "error: $(ls -A . "$XDG_CONFIG_HOME" | grep -v : | wc -w) files"; exit 1')
    program.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("TOKPARITY_SCRATCH", str(tmp_path))
    with pytest.raises(UnavailableError, match="error: 0 files"):
        OwnServer(program, prompts.filling(tmp_path)[1]).infill({})
