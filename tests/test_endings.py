"""No runtime outlasts its time limit or the run, however the run ends."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

import tokparity
from support import ROOT
from tokparity.core.answers import Failure
from tokparity.core.chats import Chat, says
from tokparity.core.errors import UnavailableError
from tokparity.runtimes import interface
from tokparity.runtimes.client import Client
from tokparity.runtimes.server import Server
from tokparity.runtimes.spec import resolve, waits_for_server
from tokparity.runtimes.workers import Limits

HUNG_SHELL = 'command:read a; sleep 600 & printf %s "$TOKPARITY_SCRATCH" > stuck; sleep 600; true'
HUNG_PYTHON = "python:adapters:HoldsTheLock"


@pytest.fixture
def no_floor(monkeypatch):
    monkeypatch.setattr(interface, "_LEAST_START_SECONDS", 0)


@pytest.mark.parametrize(("timeout", "load", "chat"), [(30, 120, 70), (3, 12, 13), (0.5, 10, 10.5), (300, 1200, 700)])
def test_the_limits_of_a_load_and_a_chat_follow_the_timeout(timeout, load, chat):
    assert interface.load_seconds(timeout) == load
    assert interface.chat_seconds(timeout) == chat


def test_only_a_server_and_ollama_are_waited_for_longer():
    specs = ["builtin", "command:a", "llama.cpp@9222", "server:http://a", "ollama:http://a", "ollama@0.24.0"]
    assert list(filter(waits_for_server, specs)) == specs[3:]


@pytest.mark.usefixtures("no_floor")
def test_a_hang_at_load_ends_after_four_timeouts(cli, small):
    done = cli("check", small / "gpt2", "--impl", "command:sleep 600", "--timeout", 0.05, "--suite=none", "--text=a")
    assert done.code == 1
    assert done.errors == ["ERROR  load message='no answer within 0.2 s'"]


def test_a_hang_in_a_chat_follows_the_timeout(good, monkeypatch):
    hangs = resolve("""command:read a; echo '{"protocol":1,"answers":["chat"]}'; sleep 600""")
    with Client(hangs, good("gpt2"), Limits(0.06)) as client:
        monkeypatch.setattr(interface, "_LEAST_START_SECONDS", 0)
        assert client.chat([Chat([says("user", "a")]).parts]) == [Failure("timeout", "no answer within 0.14 s")]


@pytest.mark.usefixtures("no_floor")
def test_a_server_that_never_answers_gets_no_long_wait(good, monkeypatch):
    monkeypatch.setenv(interface.TIMEOUT, "0.02")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(UnavailableError, match="no server answers"):
        Server(str(good("gpt2")), f"http://127.0.0.1:{silent.getsockname()[1]}")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def stopped(tmp_path):
    """Runs a command until its adapter is stuck, signals it, and waits until all its processes are gone."""
    family = []

    def run(stop, *arguments):
        (tmp_path / "tmp").mkdir()
        path = os.pathsep.join([str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])])
        with subprocess.Popen(
            [sys.executable, "-m", "tokparity", *arguments],
            cwd=tmp_path,
            env={**os.environ, "TMPDIR": str(tmp_path / "tmp"), "PYTHONPATH": path},
            preexec_fn=lambda: [signal.signal(one, signal.SIG_DFL) for one in (signal.SIGINT, signal.SIGHUP)],
        ) as process:
            try:
                stuck = tmp_path / "stuck"
                wait_until(lambda: process.poll() is not None or (stuck.exists() and stuck.read_text()))
                assert process.poll() is None
                family.extend(psutil.Process(process.pid).children(recursive=True))
            finally:
                process.send_signal(stop)
        wait_until(lambda: all(map(is_gone, family)))
        assert not os.path.lexists(stuck.read_text())
        return process.returncode

    yield run
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.mark.parametrize(
    ("impl", "stop"), [(HUNG_PYTHON, signal.SIGINT), (HUNG_PYTHON, signal.SIGTERM), (HUNG_SHELL, signal.SIGKILL)]
)
def test_no_worker_outlives_a_run(stopped, good, impl, stop):
    assert stopped(stop, "tokenize", good("gpt2"), "a", "--impl", impl) != 0


@pytest.fixture
def check(small):
    """The arguments of a check whose expected answers are in the cache, so that it need not import transformers."""
    tokparity.check(small / "gpt2", suite="none", texts=["a"], checks="encode")
    return "check", small / "gpt2", "--suite=none", "--text=a", "--checks=encode"


def test_no_forked_worker_and_no_server_outlives_a_killed_check(stopped, check):
    assert stopped(signal.SIGKILL, *check, "-j2", "--impl", HUNG_PYTHON) == -signal.SIGKILL


def test_a_closed_terminal_leaves_no_command_and_no_folder(stopped, check, tmp_path):
    assert stopped(signal.SIGHUP, *check, "--impl", HUNG_SHELL) == 129
    assert list((tmp_path / "tmp").iterdir()) == []
