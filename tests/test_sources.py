"""The GGUF that the user already has, and models on a hub: all served from this machine."""

import json
import os
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from hubs import listing, repository, serving, use_hub
from support import edited, with_tensor
from tokparity.sources.ggufs import open_gguf
from tokparity.vocab import Vocab, keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import read_header
from tokparity.vocab.write import write_copy

QUICKLY = ("--suite", "none", "--text", "a b", "--checks", "metadata,encode")


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr("tokparity.sources.remote.time", SimpleNamespace(sleep=lambda _: None))
    with ExitStack() as servers:
        yield lambda routes, **how: servers.enter_context(serving(routes, **how))


@pytest.mark.parametrize("how", [{}, {"hiccups": True}])
def test_a_remote_file_costs_under_twice_its_header(serve, good, tmp_path, how):
    model = with_tensor(good("t5"), tmp_path / "m.gguf", bytes(5_000_000))
    server = serve({"/old": "/m.gguf", "/m.gguf": model.read_bytes()}, **how)
    file = open_gguf(f"{server.url}/old")
    assert file.vocab == Vocab.read(good("t5"))
    assert file.cut_off is None
    assert read_header(model).end <= server.sent < 2 * read_header(model).end


def test_a_server_without_ranges_will_do_and_an_error_is_named(cli, serve, good):
    server = serve({"/m": good("t5").read_bytes(), "/page": b"<html>"}, ranges=False)
    assert cli("inspect", f"{server.url}/m").code == 0
    assert "web page" in cli("inspect", f"{server.url}/page").err
    assert "answers 404" in cli("inspect", f"{server.url}/gone").err


def test_the_token_goes_to_the_hub_alone(cli, serve, small, good, tmp_path, monkeypatch):
    store = serve({"/blob": good("gpt2").read_bytes()})
    files = listing("o/r", ["a.gguf", "q/b.gguf", "README.md"])
    hub = serve(files | {"/o/r/resolve/main/": f"{store.url}/blob"})
    use_hub(monkeypatch, hub.url, tmp_path)
    done = cli("check", small / "gpt2", "--gguf", "hf://o/r", "--gguf", f"{store.url}/blob", "--checks", "metadata")
    assert done.code == 0
    assert done.err == ""
    assert "INFO VOCABFILE: 'hf://o/r/q/b.gguf'" in done.out
    assert "3 of 3" in done.out
    assert "Bearer secret" in hub.tokens
    assert set(store.tokens) == {None}
    hub.tokens.clear()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    open_gguf("hf://o/r/a.gguf")
    assert set(hub.tokens) == {None}


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (404, "RepoNotFound", "Check the spelling"),
        (403, "GatedRepo", "is gated"),
        (404, "RevisionNotFound", "has no revision"),
    ],
)
def test_a_model_that_the_hub_does_not_serve(cli, serve, tmp_path, monkeypatch, status, code, message):
    use_hub(monkeypatch, serve({"/": status}, X_Error_Code=code).url, tmp_path)
    done = cli("check", "o/r@v1")
    assert done.code == 2
    assert len(done.err.splitlines()) == 1
    assert message in done.err


def test_without_a_network_a_cached_copy_will_do(cli, small, tmp_path, monkeypatch, caplog):
    with serving({}) as gone:
        use_hub(monkeypatch, gone.url, tmp_path)
    arguments = ("check", "o/r", "--checks", "metadata")
    done = cli(*arguments)
    assert done.code == 2
    assert "there is no cached copy" in done.err
    cached = tmp_path / "hf/hub/models--o--r"
    for folder in ("refs", "snapshots"):
        (cached / folder).mkdir(parents=True, exist_ok=True)
    (cached / "refs/main").write_text("a" * 40)
    (cached / "snapshots" / ("a" * 40)).symlink_to(small / "bert")
    assert cli(*arguments).code == 0
    assert f"the cached commit {'a' * 40} is used" in caplog.text


def test_a_sparse_40_gb_model_is_read_by_its_header_alone(good, tmp_path):
    os.truncate(with_tensor(good("gpt2"), tmp_path / "sha256-0a1b", order=">"), 40 * 10**9)
    file = open_gguf(str(tmp_path / "sha256-0a1b"))
    assert file.cut_off is None
    assert Vocab.read(copy := file.loadable(tmp_path)) == Vocab.read(good("gpt2"))
    assert copy.stat().st_size < 10**6


@pytest.mark.usefixtures("few_texts")
def test_a_folder_of_quantisations_checks_each_tokenizer_once(cli, small, good, tmp_path):
    folder = tmp_path / "all"
    folder.mkdir()
    with_tensor(good("gpt2"), folder / "q4.gguf")
    with_tensor(good("gpt2"), folder / "q8-00001-of-00002.gguf", more={"split.count": Field(Kind.UINT16, 2)})
    write_copy(folder / "q8-00002-of-00002.gguf", {"split.no": Field(Kind.UINT16, 1)})
    write_copy(folder / "mmproj.gguf", {"general.architecture": Field(Kind.STRING, "clip")})
    edited(good("gpt2"), folder / "wrong.GGUF", {keys.ADD_BOS: False})
    done = cli("check", small / "gpt2", "--gguf", folder, *QUICKLY, "--report", tmp_path / "r.json")
    runs = json.loads((tmp_path / "r.json").read_text())["runs"]
    assert [(run["status"], bool(run["same_as"])) for run in runs] == [("pass", False), ("pass", True), ("fail", False)]
    assert done.code == 1
    assert "mmproj.gguf is a projector" in done.err
    assert open_gguf(str(folder / "q8-00002-of-00002.gguf")).vocab == Vocab.read(good("gpt2"))
    (tmp_path / "only").mkdir()
    (folder / "mmproj.gguf").rename(tmp_path / "only/mmproj.gguf")
    assert "holds no GGUF with a tokenizer" in cli("check", small / "gpt2", "--gguf", tmp_path / "only").err


def test_the_model_is_inferred_from_the_file_or_asked_for(cli, good, small, tmp_path, monkeypatch):
    assert "does not say which model" in cli("check", "--gguf", good("bert")).err
    base = {"general.base_model.0.repo_url": Field(Kind.STRING, "https://huggingface.co/o/r")}
    with repository() as hub:
        use_hub(monkeypatch, hub.url, tmp_path)
        hub.push({path.name: path for path in (small / "bert").iterdir()})
        done = cli("check", "--gguf", with_tensor(good("bert"), tmp_path / "m.gguf", more=base), *QUICKLY)
    assert done.code == 0
    assert "o/r was inferred from general.base_model.0.repo_url, which may be the parent" in done.out
