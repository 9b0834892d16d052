"""Revisions, subfolders, the cache, offline mode and rate limits, against a hub on this machine."""

import email.utils
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, file_download, hf_hub_download, hf_hub_url

from hubs import repository, with_hub
from support import edited, only_run
from tokparity.core.errors import TokparityError
from tokparity.report.results import Finding, Run
from tokparity.report.upstream import _python
from tokparity.sources import waiting
from tokparity.sources.ggufs import expand, open_gguf, wholeness_warnings
from tokparity.sources.hub import find_model
from tokparity.tasks import fix
from tokparity.vocab import Vocab, keys

METADATA = ("--checks", "metadata")


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The client in this process talks to it, with an empty cache. Waits are noted in `waits`, and take no time."""
    with repository() as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        for module in (constants, file_download):  # Older clients keep a copy.
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        assert hf_hub_url("o/r", "file").startswith(server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf/hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", "secret")
        server.waits = []
        monkeypatch.setattr(waiting, "time", SimpleNamespace(sleep=server.waits.append))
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
        assert ("://" in name, is_as(name, right), is_as(source, right)) == (True, True, True), source
    assert expand(f"{hub.url}/o/r/tree/refs%2Fpr%2F1/q") == ["hf://o/r@refs/pr/1/q/m x-Q4_K_M.gguf"]


def test_a_report_names_the_file_that_a_tag_chose(cli, hub, small, right, wrong):
    hub.push({"m-Q4_K.gguf": wrong, "m-Q4_K_M.gguf": right})
    done = cli("check", small / "gpt2", "--gguf", "o/r:Q4_K", *METADATA)
    assert (done.code, "VOCABFILE: 'hf://o/r/m-Q4_K.gguf'" in done.out) == (1, True)
    assert "Choose among Q4_K, Q4_K_M." in cli("inspect", "hf.co/o/r:Q8_0").err


def test_a_subfolder_is_part_of_the_command_and_of_the_baseline(cli, hub, small, wrong, tmp_path):
    commit = hub.push(files_of(small / "bert") | files_of(small / "gpt2", "a/") | files_of(small / "t5", "a/onnx/"))
    report, known = tmp_path / "r.json", tmp_path / "known.toml"
    page = f"{hub.url}/o/r/blob/main/a/tokenizer.json"
    assert len(cli("check", page, "--gguf", wrong, *METADATA, "--report", report).errors) == 1
    assert {Path(asked).parent.name for asked in hub.asked if "/resolve/" in asked} == {"a"}
    command = only_run(report)["command"]
    assert command[0] == f"o/r/a@{commit}"
    assert cli("accept", report, "--known", known).code == 0
    assert 'model = "o/r/a"' in known.read_text()
    assert cli("check", *command, *METADATA, "--known", known).code == 0
    assert "holds no tokenizer files" in cli("check", "o/r/b").err
    # Else the model at the root would be inferred from it.
    assert cli("convert", "hf://o/r/a", "-o", tmp_path / "a.gguf").code == 0
    assert open_gguf(str(tmp_path / "a.gguf")).origin() is None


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


def test_nor_is_it_used_when_the_hub_cannot_say(hub, right, monkeypatch):
    hub.push({"m.gguf": right})
    hf_hub_download("o/r", "m.gguf")
    hub.refusals += [(500, {})] * 20
    monkeypatch.setattr("tokparity.sources.remote._TRIES", 1)
    for read in (lambda: open_gguf("hf://o/r/m.gguf"), lambda: expand("hf://o/r")):
        with pytest.raises(TokparityError, match="set HF_HUB_OFFLINE=1"):
            read()


def test_a_repair_never_writes_over_a_cached_gguf(cli, hub, small, wrong):
    hub.push({"m.gguf": wrong})
    cached = Path(hf_hub_download("o/r", "m.gguf"))
    assert "never changed" in cli("fix", "hf://o/r/m.gguf", "--model", small / "gpt2", "-o", cached).err
    assert fix._open("hf://o/r/m.gguf", output=wrong)[1] == cached


def test_offline_the_cache_serves_and_nothing_is_asked(cli, hub, go_offline, small, right):
    commit = hub.push(files_of(small / "gpt2") | {"m-Q8_0.gguf": right, "m-Q4_0.gguf": right}, "refs/pr/1")
    find_model("o/r@refs/pr/1")
    hf_hub_download("o/r", "m-Q8_0.gguf", revision=commit)
    go_offline()
    assert find_model("o/r@refs/pr/1").revision == commit
    assert expand("hf://o/r@refs/pr/1") == ["hf://o/r@refs/pr/1/m-Q8_0.gguf"]
    (warning,) = wholeness_warnings(open_gguf("o/r@refs/pr/1:Q8_0"))
    assert f"cached copy from commit {commit}" in warning
    told = cli("check", small / "gpt2", "--gguf", "o/r@refs/pr/1:Q8_0", "--checks", "metadata").out
    assert warning in told
    assert told.splitlines()[-1].startswith("No fault of the file was found")
    assert wholeness_warnings(open_gguf(f"hf://o/r@{commit}/m-Q8_0.gguf")) == []
    for source in ("hf://o/r/m-Q8_0.gguf", "hf://o/r", "o/r@refs/pr/1:Q4_0", f"{hub.url}/m.gguf"):
        with pytest.raises(TokparityError, match="HF_HUB_OFFLINE"):
            open_gguf(source)
    for model in ("o/r", "o/r/a@refs/pr/1"):
        with pytest.raises(TokparityError, match="HF_HUB_OFFLINE"):
            find_model(model)
    assert hub.asked == []


def test_the_variable_itself_is_honoured_and_a_wait_is_told(hub, right, tmp_path):
    hub.push({"m.gguf": right})
    hub.refusals.append((429, {"Retry_After": 0}))
    done = with_hub(hub.url, tmp_path, "inspect", "o/r")
    assert (done.returncode, done.stderr) == (0, "the server of 'o/r' limits requests: waiting 0 s\n")
    hf_hub_download("o/r", "m.gguf")
    hub.asked.clear()
    done = with_hub(hub.url, tmp_path, "inspect", "o/r", HF_HUB_OFFLINE="1")
    assert (done.returncode, done.stderr, hub.asked) == (0, "", [])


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
    assert (find_model("o/r").revision, hub.waits) == (newest, [3])
    hub.push({})
    hub.refusals.append((429, {"Retry_After": 3600}))
    with pytest.raises(TokparityError, match="limits requests"):
        find_model("o/r")
