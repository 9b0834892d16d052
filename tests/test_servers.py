"""A llama-server that is broken is an error, and only one that is too old cannot be asked."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import ROOT
from tokparity.core.answers import EncodeOptions, Failure
from tokparity.core.chats import Chat, says
from tokparity.core.errors import UnavailableError
from tokparity.runtimes import interface
from tokparity.runtimes.client import Client
from tokparity.runtimes.own_server import OwnServer
from tokparity.runtimes.server_api import Api
from tokparity.runtimes.spec import has_listed_limits, resolve

HELLO = Chat([says("user", "Hello")])


@pytest.fixture
def build(good, tmp_path):
    """Writes a llama-server with a GGUF beside it, and returns both."""

    def write(script, mode=0o755):
        program = tmp_path / "llama-server"
        program.write_text(script)
        program.chmod(mode)
        return program, shutil.copyfile(good("gpt2"), tmp_path / "m.gguf")

    return write


def client_of(gguf, *limits):
    return Client(resolve("python:adapters:ChatsThroughServer", cwd=ROOT / "tests"), gguf, *limits)


@pytest.mark.parametrize(
    ("script", "mode", "cause"),
    [
        ("#!/bin/sh\nexit 127", 0o755, "exit code 127"),
        ("#!/bin/sh\necho error: no libssl >&2; exit 127", 0o755, "no libssl"),
        ("#!/bin/sh\n", 0o644, "Permission denied"),
        ("no program", 0o755, "Exec format error"),
    ],
)
def test_a_server_that_does_not_start_is_unavailable(build, script, mode, cause):
    program, gguf = build(script, mode)
    with pytest.raises(UnavailableError, match=f"{program} does not start.*{cause}.*Repair"):
        OwnServer(program, gguf).chat(HELLO.request())


def test_the_worker_of_a_broken_server_still_encodes(build):
    with client_of(build("#!/bin/sh\n", 0o644)[1]) as client:
        with pytest.raises(UnavailableError, match="llama-server does not start"):
            client.chat([HELLO.parts])
        assert client.encode(["a"], EncodeOptions()) == [[97]]


def test_a_server_from_before_jinja_cannot_be_asked(build):
    with client_of(build("#!/bin/sh\necho error: invalid argument: --jinja >&2; exit 1")[1]) as client:
        assert client.chat([HELLO.parts]) == [Failure("unsupported", "this llama-server is too old: it has no --jinja")]


def chat_with(replies):
    """Asks a server that has these replies by path, and answers 404 for any other."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200 if self.path in replies else 404)
            self.end_headers()
            self.wfile.write(json.dumps(replies.get(self.path)).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        api = Api(f"http://127.0.0.1:{server.server_port}", None, is_ours=True)
        try:
            return api.chat(HELLO.request())
        finally:
            server.shutdown()


def test_a_server_without_apply_template_cannot_be_asked():
    assert isinstance(chat_with({}), NotImplementedError)


@pytest.mark.parametrize(
    "replies",
    [
        {"/apply-template": {}},
        {"/apply-template": {"prompt": "a"}},
        {"/apply-template": {"prompt": "a"}, "/tokenize": {}},
    ],
    ids=["no prompt", "no /tokenize", "no tokens"],
)
def test_a_server_that_gives_no_ids_for_a_chat_is_unavailable(replies):
    with pytest.raises(UnavailableError, match="does not answer a chat"):
        chat_with(replies)


@pytest.mark.parametrize(
    ("spec", "listed"),
    [
        ("builtin", True),
        ("ollama@0.24.0", True),
        ("server:http://a", True),
        ("command:a", False),
        ("python:a:B", False),
    ],
)
def test_only_our_own_adapters_have_listed_limits(spec, listed):
    assert has_listed_limits(spec) is listed


def test_a_server_that_hangs_at_its_start_is_unavailable_within_the_chats_time(build, monkeypatch):
    monkeypatch.setattr(interface, "_LEAST_START_SECONDS", 0)
    monkeypatch.setenv(interface.TIMEOUT, "0.05")
    with pytest.raises(UnavailableError, match="it hangs or dies"):
        OwnServer(*build("#!/bin/sh\nexec sleep 600")).chat(HELLO.request())
