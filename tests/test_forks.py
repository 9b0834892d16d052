"""A runtime that can be forked loads its file once, however many workers a run takes."""

import sys

import psutil
import pytest

from tokparity.checks.readers import Runtimes
from tokparity.core.answers import EncodeOptions
from tokparity.core.errors import UnavailableError
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import resolve
from tokparity.runtimes.workers import Limits
from tokparity.sources.ggufs import open_gguf

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"), pytest.mark.usefixtures("faulty")]


@pytest.fixture
def loads(tmp_path, monkeypatch):
    monkeypatch.setenv("LOADS", str(tmp_path / "loads"))
    return lambda: list(map(int, (tmp_path / "loads").read_text().split()))


def ask(client, *texts):
    return client.encode(texts, EncodeOptions())


def is_gone(pid):
    try:
        psutil.Process(pid).wait(30)
    except psutil.NoSuchProcess:
        return True
    except psutil.TimeoutExpired:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_a_crash_a_hang_and_a_fresh_worker_cost_no_load(good, loads):
    with Client(resolve("python:faulty:Forked"), good("gpt2"), Limits(seconds=1)) as client:
        assert [answer[0] for answer in ask(client, "a", "b")] == [1, 2]
        with client.another() as fresh:
            assert ask(fresh, "a")[0][0] == 1
        assert ask(client, "a")[0][0] == 3
        (crash,), (hang,) = ask(client, "die"), ask(client, "hang")
        assert (crash.kind, crash.signal, crash.message, hang.kind) == ("crash", "SIGSEGV", "last words", "timeout")
        ((count, worker),) = ask(client, "a")
    assert count == 1
    (origin,) = loads()
    assert origin != worker
    assert is_gone(origin)
    assert is_gone(worker)


def test_an_experiment_on_the_same_file_gets_a_worker_without_a_history(good, loads, tmp_path):
    gguf = open_gguf(str(good("gpt2")))
    with Runtimes(resolve("python:faulty:Forked"), gguf, tmp_path, Limits()) as runtimes:
        for round_ in (1, 2):
            ask(runtimes.under_test, "a", "b")
            assert ask(runtimes.other(None, gguf.vocab), "a")[0][0] == 1
            assert len(loads()) == round_
            runtimes.forget()


def test_a_lost_origin_is_an_error_and_no_answer(good, loads):
    with Client(resolve("python:faulty:Forked"), good("gpt2")) as client:
        psutil.Process(loads()[0]).kill()
        with pytest.raises(UnavailableError, match="no worker to fork"):
            ask(client, "a")


def test_an_adapter_that_does_not_offer_it_is_loaded_for_each_worker(good, loads):
    with Client(resolve("python:faulty:NotForked"), good("gpt2")) as client, client.another() as fresh:
        assert [ask(one, "a")[0][1] for one in (client, fresh)] == loads()
