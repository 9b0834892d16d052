"""The GGUF that the user already has, and models on a hub: all served from this machine."""

import http.server
import json
import os
import re
import subprocess
import sys
import threading

import pytest

from support import edited, with_tensor
from tokparity.vocab import keys
from tokparity.vocab.header import Field, Kind, read_header
from tokparity.vocab.write import write_copy

QUICKLY = ("--suite", "none", "--text", "a b")


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        try:
            self.wfile.write(body)
            self.server.sent += len(body)
        except OSError:
            pass

    def do_GET(self):
        server = self.server
        server.tokens.append(self.headers.get("Authorization"))
        route = next((value for prefix, value in server.routes.items() if self.path.startswith(prefix)), 404)
        wanted = re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if server.hiccups and len(server.tokens) % 3 == 1:
            self.answer(503)
        elif isinstance(route, int):
            self.answer(route, **server.error_headers)
        elif isinstance(route, str):
            self.answer(302, Location=route)
        elif wanted and server.ranges:
            body = route[int(wanted[1]) : int(wanted[2]) + 1]
            self.answer(206, body, Content_Range=f"bytes {wanted[1]}-{int(wanted[1]) + len(body) - 1}/{len(route)}")
        else:
            self.answer(200, route)


@pytest.fixture
def serve():
    servers = []

    def start(routes, ranges=True, hiccups=False, **error_headers):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        vars(server).update(
            routes=routes, ranges=ranges, hiccups=hiccups, error_headers=error_headers, sent=0, tokens=[]
        )
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def with_hub(hub_url, tmp_path, *arguments):
    """In a process of its own, because the hub's client reads its address once."""
    env = {**os.environ, "HF_ENDPOINT": hub_url, "HF_TOKEN": "secret", "HF_HOME": str(tmp_path / "hf")}
    command = [sys.executable, "-m", "tokparity", *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("how", [{}, {"hiccups": True}])
def test_a_remote_file_costs_under_twice_its_header(cli, serve, small, good, tmp_path, how):
    model = with_tensor(good("t5"), tmp_path / "m.gguf", bytes(5_000_000))
    server = serve({"/old": "/m.gguf", "/m.gguf": model.read_bytes()}, **how)
    assert cli("check", small / "t5", "--gguf", f"{server.url}/old", *QUICKLY).code == 0
    assert read_header(model).end <= server.sent < 2 * read_header(model).end


def test_a_server_without_ranges_will_do_and_an_error_is_named(cli, serve, good):
    server = serve({"/m": good("t5").read_bytes(), "/page": b"<html>"}, ranges=False)
    assert cli("inspect", f"{server.url}/m").code == 0
    assert "web page" in cli("inspect", f"{server.url}/page").err
    assert "answers 404" in cli("inspect", f"{server.url}/gone").err


def test_the_token_goes_to_the_hub_alone(serve, small, good, tmp_path):
    store = serve({"/blob": good("gpt2").read_bytes()})
    listing = json.dumps({"id": "o/r", "siblings": [{"rfilename": n} for n in ("a.gguf", "q/b.gguf", "README.md")]})
    hub = serve({"/api/models/o/r": listing.encode(), "/o/r/resolve/main/": f"{store.url}/blob"})
    done = with_hub(
        hub.url,
        tmp_path,
        "check",
        small / "gpt2",
        "--gguf",
        "hf://o/r",
        "--gguf",
        f"{store.url}/blob",
        "--checks",
        "metadata",
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "INFO VOCABFILE: 'hf://o/r/q/b.gguf'" in done.stdout
    assert "3 of 3" in done.stdout
    assert "Bearer secret" in hub.tokens
    assert set(store.tokens) == {None}


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (404, "RepoNotFound", "Check the spelling"),
        (403, "GatedRepo", "is gated"),
        (404, "RevisionNotFound", "has no revision"),
    ],
)
def test_a_model_that_the_hub_does_not_serve(serve, tmp_path, status, code, message):
    done = with_hub(serve({"/": status}, X_Error_Code=code).url, tmp_path, "check", "o/r@v1")
    assert (done.returncode, len(done.stderr.splitlines()), message in done.stderr) == (2, 1, True), done.stderr


def test_without_a_network_a_cached_copy_will_do(serve, small, tmp_path):
    gone = serve({})
    gone.shutdown()
    gone.server_close()
    arguments = ("check", "o/r", "--checks", "metadata")
    done = with_hub(gone.url, tmp_path, *arguments)
    assert (done.returncode, "there is no cached copy" in done.stderr) == (2, True), done.stderr
    cached = tmp_path / "hf/hub/models--o--r"
    for folder in ("refs", "snapshots"):
        (cached / folder).mkdir(parents=True, exist_ok=True)
    (cached / "refs/main").write_text("a" * 40)
    (cached / "snapshots" / ("a" * 40)).symlink_to(small / "bert")
    assert with_hub(gone.url, tmp_path, *arguments).returncode == 0


def test_a_sparse_40_gb_model_is_read_by_its_header_alone(cli, small, good, tmp_path):
    os.truncate(with_tensor(good("gpt2"), tmp_path / "sha256-0a1b", order=">"), 40 * 10**9)
    assert cli("check", small / "gpt2", "--gguf", tmp_path / "sha256-0a1b", *QUICKLY).code == 0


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
    assert (done.code, "mmproj.gguf is a projector" in done.err) == (1, True)
    assert cli("check", small / "gpt2", "--gguf", folder / "q8-00002-of-00002.gguf", *QUICKLY).code == 0
    (tmp_path / "only").mkdir()
    (folder / "mmproj.gguf").rename(tmp_path / "only/mmproj.gguf")
    assert "holds no GGUF with a tokenizer" in cli("check", small / "gpt2", "--gguf", tmp_path / "only").err


def test_the_model_is_inferred_from_the_file_or_asked_for(cli, good, small, tmp_path, monkeypatch):
    assert "does not say which model" in cli("check", "--gguf", good("bert")).err
    monkeypatch.chdir(tmp_path)
    (tmp_path / "org").mkdir()
    (tmp_path / "org/base").symlink_to(small / "bert")
    base = {"general.base_model.0.repo_url": Field(Kind.STRING, "https://huggingface.co/org/base")}
    done = cli("check", "--gguf", with_tensor(good("bert"), tmp_path / "m.gguf", more=base), *QUICKLY)
    assert done.code == 0
    assert "org/base was inferred from general.base_model.0.repo_url, which may be the parent" in done.out
