"""Real tokenizers and real llama.cpp builds. They are downloaded once, into a cache of the tests' own."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import psutil
import pytest
import requests

from copies import CACHE, copy_of
from support import ROOT
from terminals import COLUMNS
from tokparity.runtimes.llama_builds import install_build
from tokparity.runtimes.local_server import free_port
from tokparity.runtimes.spec import resolve

PINNED = {
    m["name"]: f"{m['id']}@{m['revision']}"
    for m in tomllib.loads((ROOT / "vocabs/models.toml").read_text())["model"]
    if not m.get("optional")
}


def pytest_itemcollected(item):
    item.add_marker("real")


@pytest.fixture(autouse=True)
def lasting_cache(monkeypatch, tmp_path_factory):
    # Which model a file has passed against is the one thing in it that would change another test's result.
    monkeypatch.setattr("tokparity.sources.candidates.REMEMBERED", str(tmp_path_factory.mktemp("remembered")))
    monkeypatch.setenv("TOKPARITY_CACHE", str(CACHE))
    monkeypatch.setenv("TOKPARITY_CACHE_MB", "0")


@pytest.fixture
def on_a_screen(cli, monkeypatch):
    """Like `cli`, but standard output is taken for a terminal."""

    def run(*arguments):
        with monkeypatch.context() as patch:
            patch.setenv("COLUMNS", str(COLUMNS))
            patch.setattr(sys.stdout, "isatty", lambda: True)
            return cli(*arguments)

    return run


@pytest.fixture
def model():
    """A MODEL argument, by its name in vocabs/models.toml or that of a test copy."""

    return lambda name: PINNED.get(name) or copy_of(name)


@pytest.fixture
def build():
    """The folder of a conda-forge build."""
    return lambda number: install_build(str(number), print)


@pytest.fixture
def data():
    if "TOKPARITY_TEST_DATA" not in os.environ:
        pytest.skip("TOKPARITY_TEST_DATA does not name the folder of outside test data")
    return Path(os.environ["TOKPARITY_TEST_DATA"])


@pytest.fixture
def server(build, tmp_path):
    started = []

    def start(number, gguf, *flags):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = str(probe.getsockname()[1])
        program = shutil.which("llama-server", path=build(number) / "bin")
        with (tmp_path / "server.log").open("w") as log:
            command = [
                program,
                *(["-m", gguf] if gguf else []),
                "--host",
                "127.0.0.1",
                "--port",
                port,
                "--no-warmup",
                "-t",
                "1",
                *flags,
            ]
            started.append(subprocess.Popen(command, stdout=log, stderr=log))
        for _ in range(600):
            assert started[-1].poll() is None, (tmp_path / "server.log").read_text(errors="replace")[-2000:]
            try:
                if requests.get(f"http://127.0.0.1:{port}/health", timeout=5).ok:
                    return f"http://127.0.0.1:{port}"
            except requests.ConnectionError:
                pass
            time.sleep(0.1)
        pytest.fail("llama-server did not come up")

    yield start
    for process in started:
        for child in psutil.Process(process.pid).children():  # A router's models.
            child.kill()
        process.kill()
        process.wait()


@pytest.fixture
def running_ollama(lasting_cache, tmp_path, monkeypatch):
    """The URL of an Ollama with an empty store, which `ollama://` reads too."""
    url, program = f"http://127.0.0.1:{free_port()}", resolve("ollama@0.24.0").launch.command[-1]
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "store"))
    env = {**os.environ, "HOME": str(tmp_path), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    with subprocess.Popen([program, "serve"], env=env, stderr=subprocess.DEVNULL, start_new_session=True) as server:
        try:
            while subprocess.run([program, "list"], env=env, capture_output=True).returncode:
                assert server.poll() is None
            yield url
        finally:
            os.killpg(server.pid, signal.SIGKILL)
