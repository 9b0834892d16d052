"""A value that another process works out is the one that this process would have had."""

import os
import signal
import subprocess
import time

import psutil
import pytest

from tokparity.core import aside
from tokparity.core.aside import Aside

pytestmark = pytest.mark.skipif(not aside.CAN_FORK, reason="this system cannot fork")


def setting():
    return subprocess.check_output("echo ${TOKENIZERS_PARALLELISM-unset}", shell=True, text=True).strip()


def test_another_process_does_the_work():
    assert Aside(os.getppid).value == os.getpid()


def test_without_forks_this_process_does_it(monkeypatch):
    monkeypatch.setattr(aside, "CAN_FORK", False)
    assert Aside(os.getpid).value == os.getpid()


@pytest.mark.parametrize("call", ["os.fork", "tempfile.TemporaryFile"])
def test_on_a_full_machine_this_process_does_it(monkeypatch, call):
    def refuse():
        raise OSError("no room")

    monkeypatch.delenv("TOKENIZERS_PARALLELISM")
    with monkeypatch.context() as full:
        full.setattr(call, refuse)
        assert Aside(os.getpid).value == os.getpid()
    assert setting() == "unset"


def test_an_error_is_raised_where_the_value_is_wanted():
    failing = Aside(lambda: int("a"))
    with pytest.raises(ValueError, match="invalid literal"):
        _ = failing.value


def test_the_work_of_a_killed_child_is_done_again():
    parent = os.getpid()
    assert Aside(lambda: "done" if os.getpid() == parent else os.kill(os.getpid(), signal.SIGKILL)).value == "done"


def test_a_fork_does_not_take_its_parents_value_away():
    first = Aside(os.getppid)
    assert Aside(lambda: first.value).value == os.getpid()
    assert first.value == os.getpid()


def test_a_child_ends_when_its_value_is_no_longer_wanted():
    before = set(psutil.Process().children())
    unwanted = Aside(lambda: time.sleep(600))
    (child,) = set(psutil.Process().children()) - before
    del unwanted
    assert not child.is_running()


def test_a_fork_that_forks_again_still_keeps_tokenizers_from_its_lost_threads(monkeypatch):
    monkeypatch.delenv("TOKENIZERS_PARALLELISM")
    assert Aside(lambda: (Aside(int).value, setting())).value == (0, "false")
    assert setting() == "unset"
