"""The one way in which a server is started, waited for and stopped."""

import pickle
import sys

import psutil
import pytest

from tokparity.core.errors import UnavailableError
from tokparity.runtimes import ollama_server
from tokparity.runtimes.local_server import LocalServer
from tokparity.runtimes.spec import Launch


def started(tmp_path, code, **more):
    return LocalServer(Launch((sys.executable, "-uc", code), **more), tmp_path / "log")


@pytest.mark.parametrize("as_seen", [lambda server: server, lambda server: pickle.loads(pickle.dumps(server))])
@pytest.mark.parametrize(("script", "said"), [("#!/bin/sh\nexit 3", "it gives no reason"), (None, "No such file")])
def test_an_ollama_that_dies_silently_is_not_waited_for(tmp_path, monkeypatch, as_seen, script, said):
    monkeypatch.setattr(ollama_server, "_START_SECONDS", 10**6)
    program = tmp_path / "ollama"
    if script:
        program.write_text(script)
        program.chmod(0o755)
    with ollama_server.serving(program) as server, pytest.raises(UnavailableError, match=f"does not start: .*{said}"):
        as_seen(server).api(64)


def test_a_server_that_is_never_ready_is_given_up_and_stopped(tmp_path):
    server = started(tmp_path, "import time; time.sleep(600)")
    assert not server.wait(lambda: False, 0.05)
    assert server.is_running()
    assert server.stop() != 0
    assert not psutil.pid_exists(server.pid)


def test_the_users_settings_do_not_reach_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_HOST", "theirs")
    code = "import os; print(sorted(name for name in os.environ if name.startswith('SOME_')))"
    server = started(tmp_path, code, env={"SOME_PORT": "1"}, without=("SOME_",))
    assert server.stop(grace=60) == 0
    assert server.last_words() == "['SOME_PORT']"
