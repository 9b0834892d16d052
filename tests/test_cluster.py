import asyncio
import multiprocessing
import os
import sys
from dataclasses import replace
from functools import partial

import pytest

from support import ROOT
from tokparity.reference.load import import_transformers
from tokparity.run import Observer, Options, run


def serve(folder, make):
    async def run_until_closed():
        async with make() as node:
            await node.finished()

    folder.mkdir()
    os.chdir(folder)
    os.environ.update(TOKPARITY_CACHE=str(folder), PYTHONPATH=os.pathsep.join([str(ROOT / "tests"), *sys.path]))
    asyncio.run(run_until_closed())


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler on loopback, and two workers that each have a folder and a cache of their own.

    They are forked, so that none has to import Dask and transformers again.
    """
    import distributed

    import_transformers().AutoTokenizer  # noqa: B018
    file = str(tmp_path / "scheduler.json")
    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0", "scheduler_file": file}
    worker = partial(distributed.Worker, nthreads=1, **local)
    nodes = {"scheduler": partial(distributed.Scheduler, port=0, **local), "first": worker, "second": worker}
    fork = multiprocessing.get_context("fork")
    started = [fork.Process(target=serve, args=(tmp_path / name, make)) for name, make in nodes.items()]
    try:
        for process in started:
            process.start()
        with distributed.Client(scheduler_file=file, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, started[1]
    finally:
        for process in started:
            process.kill()
            process.join()


@pytest.mark.usefixtures("few_texts")
def test_the_report_equals_the_local_one_also_when_a_worker_is_killed(small, cluster, monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT / "tests")
    address, worker = cluster

    class Killer(Observer):
        def progress(self, label, fraction):
            if label.endswith("ASCII"):
                worker.kill()

    options = Options(models=[str(small / "gpt2")], impls=["python:faulty:DropsTabs"])
    local, remote = run(options), run(replace(options, cluster=address), Killer())
    worker.join(5)
    assert worker.exitcode == -9
    assert remote.exit_code == 1
    assert remote.to_json() == local.to_json()
    assert list((tmp_path / "second/answers").iterdir())


def test_an_address_that_is_no_scheduler(cli, small):
    done = cli("check", small / "gpt2", "--cluster", "nonsense://127.0.0.1:1")
    assert done.code == 2
    assert "no Dask scheduler answers" in done.err


@pytest.mark.usefixtures("fewest_inputs")
def test_a_library_on_a_worker_gets_the_models_files(small, cluster, monkeypatch):
    monkeypatch.chdir(ROOT / "tests")
    options = Options(models=[str(small / "gpt2")], impls=["library:python:ports:Right"], cluster=cluster[0])
    assert run(options).exit_code == 0
