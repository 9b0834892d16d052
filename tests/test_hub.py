"""Revisions, subfolders, the cache, offline mode and rate limits, against a hub on this machine."""

import email.utils
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from huggingface_hub import constants, hf_hub_download

from hubs import repository, use_hub
from support import edited, only_run
from tokparity.core.errors import TokparityError
from tokparity.report.results import Finding, Run
from tokparity.report.upstream import _python
from tokparity.sources import download
from tokparity.sources.candidates import in_the_header
from tokparity.sources.ggufs import expand, open_gguf
from tokparity.sources.hub import find_model
from tokparity.tasks import fix
from tokparity.vocab import Vocab, keys

METADATA = ("--checks", "metadata")
pytestmark = pytest.mark.usefixtures("few_texts")


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The client in this process talks to it, with an empty cache. Waits are noted in `waits`, and take no time."""
    with repository() as server:
        server.waits = use_hub(monkeypatch, server.url, tmp_path)
        yield server


@pytest.fixture
def go_offline(hub, monkeypatch):
    def go():
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        hub.asked.clear()

    return go


@pytest.fixture
def right(good):
    return good("gpt2")


@pytest.fixture
def wrong(right, tmp_path):
    """As long as the right one."""
    return edited(right, tmp_path / "wrong.gguf", {keys.ADD_BOS: False})


def files_of(model, folder=""):
    return {folder + path.name: path for path in model.iterdir()}


def is_as(source, file):
    return open_gguf(source).vocab.hash == Vocab.read(file).hash


def test_each_form_leads_to_the_gguf_of_its_revision(hub, right, wrong):
    hub.push({"q/m x-Q4_K_M.gguf": wrong})
    hub.push({"q/m x-Q4_K_M.gguf": right}, "refs/pr/1")
    for source in (
        "hf://models/o/r@refs/pr/1",
        "hf://o/r@refs%2Fpr%2F1/q/m x-Q4_K_M.gguf",
        "o/r@refs/pr/1:q4_k_m",
        "hf.co/o/r/blob/refs/pr/1/q/m%20x-Q4_K_M.gguf",
        f"{hub.url}/o/r/resolve/refs%2Fpr%2F1/q/m%20x-Q4_K_M.gguf?download=true",
    ):
        (name,) = expand(source)
        assert "://" in name
        assert is_as(name, right)
        assert is_as(source, right)
    assert expand(f"{hub.url}/o/r/tree/refs%2Fpr%2F1/q") == ["hf://o/r@refs/pr/1/q/m x-Q4_K_M.gguf"]


def test_a_report_names_the_file_that_a_tag_chose(cli, hub, small, right, wrong):
    hub.push({"m-Q4_K.gguf": wrong, "m-Q4_K_M.gguf": right})
    done = cli("check", small / "gpt2", "--gguf", "o/r:Q4_K", *METADATA)
    assert done.code == 1
    assert "VOCABFILE: 'hf://o/r/m-Q4_K.gguf'" in done.out
    assert "Choose among Q4_K, Q4_K_M." in cli("inspect", "hf.co/o/r:Q8_0").err


def test_a_subfolder_is_part_of_the_command_and_of_the_baseline(cli, hub, small, wrong, tmp_path):
    commit = hub.push(files_of(small / "bert") | files_of(small / "gpt2", "a/") | files_of(small / "t5", "a/onnx/"))
    report, known = tmp_path / "r.json", tmp_path / "known.toml"
    page = f"{hub.url}/o/r/blob/main/a/tokenizer.json"
    assert len(cli("check", page, "--gguf", wrong, *METADATA, "--report", report).errors) == 1
    assert {Path(asked).parent.name for asked in hub.asked if asked.startswith("GET /o/r/resolve/")} == {"a"}
    command = only_run(report)["command"]
    assert command[0] == f"o/r/a@{commit}"
    assert cli("accept", report, "--known", known).code == 0
    assert 'model = "o/r/a"' in known.read_text()
    assert cli("check", *command, *METADATA, "--known", known).code == 0
    assert "holds no tokenizer files" in cli("check", "o/r/b").err
    # Else the model at the root would be inferred from it.
    assert cli("convert", "hf://o/r/a", "-o", tmp_path / "a.gguf").code == 0
    assert not any(one.is_own for one in in_the_header(open_gguf(str(tmp_path / "a.gguf"))))


@pytest.mark.parametrize("view", ["transformers", "tokenizers"])
def test_and_of_the_python_in_a_bug_report(hub, small, capsys, view):
    commit = hub.push(files_of(small / "gpt2") | files_of(small / "bert", "a/"))
    finding = Finding(check="encode", text="", expected_by=view)
    exec("\n".join(_python(finding, Run(model="o/r/a", revision=commit, impl="builtin"), special=True)), {})
    assert capsys.readouterr().out == "[101, 102]\n"


def test_a_cached_gguf_is_used_only_while_the_hub_has_that_very_file(hub, right, wrong):
    first = hub.push({"m.gguf": right})
    hf_hub_download("o/r", "m.gguf")
    hub.push({"m.gguf": right, "README.md": wrong})
    hub.asked.clear()
    assert is_as("hf://o/r/m.gguf", right)
    assert is_as(f"hf://o/r@{first}/m.gguf", right)
    assert hub.asked == ["HEAD /o/r/resolve/main/m.gguf"]
    hub.push({"m.gguf": wrong})
    assert is_as("hf://o/r/m.gguf", wrong)
    hub.push({})
    with pytest.raises(TokparityError, match="answers 404"):
        open_gguf("hf://o/r/m.gguf")


def test_nor_is_it_used_when_the_hub_cannot_say(hub, right):
    hub.push({"m.gguf": right})
    hf_hub_download("o/r", "m.gguf")
    hub.refusals += [(500, {})] * 20
    for read in (lambda: open_gguf("hf://o/r/m.gguf"), lambda: expand("hf://o/r")):
        with pytest.raises(TokparityError, match="set HF_HUB_OFFLINE=1"):
            read()


def test_a_repair_never_writes_over_a_cached_gguf(cli, hub, small, wrong):
    hub.push({"m.gguf": wrong})
    cached = Path(hf_hub_download("o/r", "m.gguf"))
    assert "never replaced" in cli("fix", "hf://o/r/m.gguf", "--model", small / "gpt2", "-o", cached).err
    assert fix.open_for_repair("hf://o/r/m.gguf")[1] == cached


def test_offline_the_cache_serves_and_nothing_is_asked(cli, hub, go_offline, small, right):
    commit = hub.push(files_of(small / "gpt2") | {"m-Q8_0.gguf": right, "m-Q4_0.gguf": right}, "refs/pr/1")
    find_model("o/r@refs/pr/1")
    hf_hub_download("o/r", "m-Q8_0.gguf", revision=commit)
    go_offline()
    assert find_model("o/r@refs/pr/1").revision == commit
    assert expand("hf://o/r@refs/pr/1") == ["hf://o/r@refs/pr/1/m-Q8_0.gguf"]
    (warning,) = open_gguf("o/r@refs/pr/1:Q8_0").warnings
    assert f"cached copy from commit {commit}" in warning
    told = cli("check", small / "gpt2", "--gguf", "o/r@refs/pr/1:Q8_0", "--checks", "metadata").out
    assert warning in told
    assert "No fault of the file was found" in told.splitlines()[-1]
    assert open_gguf(f"hf://o/r@{commit}/m-Q8_0.gguf").warnings == []
    for source in ("hf://o/r/m-Q8_0.gguf", "hf://o/r", "o/r@refs/pr/1:Q4_0", f"{hub.url}/m.gguf"):
        with pytest.raises(TokparityError, match="HF_HUB_OFFLINE"):
            open_gguf(source)
    for model in ("o/r", "o/r/a@refs/pr/1"):
        with pytest.raises(TokparityError, match="HF_HUB_OFFLINE"):
            find_model(model)
    assert hub.asked == []


def test_a_wait_is_told(cli, hub, right, monkeypatch):
    monkeypatch.setattr("logging.root.handlers", [])  # As in a program that has not set up logging.
    hub.push({"m.gguf": right})
    hub.refusals.append((429, {"Retry_After": 0}))
    done = cli("inspect", "o/r")
    assert done.code == 0
    assert done.err == "the server of 'o/r' limits requests: waiting 0 s\n"


def test_the_variables_themselves_are_honoured(hub, right, tmp_path):
    hub.push({"m.gguf": right})
    hf_hub_download("o/r", "m.gguf")
    hub.asked.clear()
    env = os.environ | {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "tokparity", "inspect", f"{hub.url}/o/r"]
    assert subprocess.run(command, env=env, capture_output=True, check=True).stderr == b""
    assert hub.asked == []


@pytest.mark.parametrize(
    ("refusals", "waits"),
    [
        ([(429, {"Retry_After": 7})], [7]),
        ([(503, {"Retry_After": 7})], [7]),
        ([(429, {"RateLimit": '"pages";r=9;t=200, "api";r=0;t=55'})], [56]),
        ([(429, {"Retry_After": "Sun, 06 Nov 1994 08:49:37 GMT"})], [0]),
        ([(429, {"Retry_After": "soon"}), (429, {}), (429, {})], [1, 2, 4]),
    ],
)
def test_a_refusal_is_waited_out_as_it_says(hub, right, refusals, waits):
    hub.push({"m.gguf": right})
    for read in (lambda: expand("hf://o/r"), lambda: open_gguf("hf://o/r/m.gguf")):
        hub.refusals += refusals
        read()
    assert hub.waits == waits * 2


def test_a_wait_may_be_until_a_date_and_has_a_bound(cli, hub, right):
    hub.push({"m.gguf": right})
    hub.refusals.append((429, {"Retry_After": email.utils.formatdate(time.time() + 100, usegmt=True)}))
    open_gguf("hf://o/r/m.gguf")
    assert 90 < hub.waits.pop() <= 100
    hub.refusals.append((429, {"Retry_After": 3600}))
    assert "asks for a wait of 3600 s. A run waits 310 s at most" in cli("inspect", "hf://o/r/m.gguf").err
    hub.refusals += [(429, {"Retry_After": 0})] * 9
    assert "still does after 5 waits" in cli("check", "o/r").err


def test_a_rate_limit_does_not_bring_back_an_old_model(hub, small):
    hub.push(files_of(small / "bert"))
    find_model("o/r")
    newest = hub.push(files_of(small / "gpt2"))
    hub.refusals.append((429, {"Retry_After": 3}))
    assert find_model("o/r").revision == newest
    assert hub.waits == [3]
    hub.push({})
    hub.refusals.append((429, {"Retry_After": 3600}))
    with pytest.raises(TokparityError, match="limits requests"):
        find_model("o/r")


@pytest.fixture
def push(hub):
    """Makes a commit of small files with these names."""

    def push(*names):
        commit = hub.push({})
        hub.commits[commit] = {name: f"{commit} {name}".encode() for name in names}
        return commit

    return push


def fetched(model, **options):
    folder = find_model(model, **options).path
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


USUAL = {"tokenizer_config.json", "tokenizer.json", "chat_template.jinja"}
UNUSUAL = {"odd.model", "qwen.tiktoken", "additional_chat_templates/tool_use.jinja"}


def test_a_model_converts_behind_a_mirror_whose_listings_are_wrong(cli, hub, small, right, tmp_path):
    hub.mirror, hub.listed = True, ["config.json", "gone.model", "onnx/tokenizer.json"]
    commit = hub.push(files_of(small / "gpt2"))
    assert cli("convert", "o/r", "-o", tmp_path / "m.gguf").code == 0
    assert is_as(str(tmp_path / "m.gguf"), right)
    assert find_model("o/r").revision == commit
    assert "the hub does not serve it. Check the spelling" in cli("convert", "o/s", "-o", tmp_path / "m.gguf").err
    assert "the hub does not serve it at v9" in cli("convert", "o/r@v9", "-o", tmp_path / "m.gguf").err


def test_a_listing_adds_unusual_names_though_the_siblings_are_cut_short(hub, push):
    hub.most_siblings = 1
    push("model.safetensors", "onnx/odd.model", "code.py", *USUAL, *UNUSUAL)
    assert fetched("o/r") == USUAL | UNUSUAL
    assert fetched("o/r", trust_remote_code=True) == USUAL | UNUSUAL | {"code.py"}


def test_a_folder_may_hold_only_unusual_names(hub, push):
    hub.mirror = True
    push("a/qwen.tiktoken", "odd.model")
    assert fetched("o/r/a") == {"qwen.tiktoken"}


def test_a_listing_that_fails_is_told_and_asked_for_again(hub, push, caplog):
    push(*USUAL, *UNUSUAL)
    hub.broken = {"/api/": 500}
    assert fetched("o/r") == USUAL
    assert "files with unusual names may be left out" in caplog.text
    hub.broken = {}
    assert fetched("o/r") == USUAL | UNUSUAL


@pytest.mark.parametrize(
    ("method", "status"), [("HEAD", 500), ("HEAD", 403), ("HEAD", None), ("GET", 500), ("GET", 404), ("GET", None)]
)
def test_a_file_that_cannot_be_fetched_is_an_error_and_not_absent(hub, push, method, status):
    """With no status, the server hangs up."""
    hub.mirror, hub.listed = True, []
    push(*USUAL)
    hub.broken = {f"{method} .*/chat_template.jinja": status}
    with pytest.raises(TokparityError, match=r"chat_template\.jinja.* could not be fetched"):
        find_model("o/r")
    hub.broken = {}
    assert fetched("o/r") == USUAL


def test_a_download_that_broke_off_is_no_cached_copy(hub, push, go_offline):
    commit = push(*USUAL)
    hub.broken = {"GET .*/chat_template.jinja": 404}
    for model in ("o/r", f"o/r@{commit}"):
        with pytest.raises(TokparityError, match="could not be fetched"):
            find_model(model)
    hub.broken = {"": 500}
    with pytest.raises(TokparityError, match=r"lacks chat_template\.jinja"):
        find_model("o/r")
    go_offline()
    with pytest.raises(TokparityError, match=r"lacks chat_template\.jinja"):
        find_model("o/r")


def test_a_branch_that_moves_meanwhile_does_not_mix_two_commits(hub, push, monkeypatch):
    first, listed = push(*USUAL), download._listed
    monkeypatch.setattr(download, "_listed", lambda *arguments: push(*USUAL) and listed(*arguments))
    files = find_model("o/r")
    assert files.revision == first
    assert [path.read_text().split()[0] for path in files.files()] == [first] * 3


def test_a_repeat_run_makes_one_request_and_a_pinned_one_none(hub, push):
    commit = push(*USUAL, *UNUSUAL)
    find_model("o/r")
    hub.asked.clear()
    assert fetched("o/r") == fetched(f"o/r@{commit}") == USUAL | UNUSUAL
    assert hub.asked == ["HEAD /o/r/resolve/main/tokenizer_config.json"]


def test_a_listed_file_is_fetched_once_the_mirror_serves_it(hub, push):
    hub.mirror, hub.listed = True, ["odd.model"]
    commit = push(*USUAL)
    assert fetched("o/r") == USUAL
    hub.commits[commit]["odd.model"] = b"late"
    assert fetched("o/r") == USUAL | {"odd.model"}


def test_the_ggufs_of_a_large_repository_are_all_listed(hub, good):
    hub.push(dict.fromkeys(("a.gguf", "b.gguf", "q/c.gguf"), good("gpt2")))
    hub.most_siblings = 1
    assert expand("hf://o/r") == ["hf://o/r/a.gguf", "hf://o/r/b.gguf", "hf://o/r/q/c.gguf"]
