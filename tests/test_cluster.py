import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from support import ROOT
from tokparity.run import Observer, Options, run


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler on loopback, and two workers that each have a folder and a cache of their own."""
    dask, started = Path(sys.executable).with_name("dask"), []

    def start(name, *arguments):
        (tmp_path / name).mkdir()
        env = {**os.environ, "TOKPARITY_CACHE": str(tmp_path / name), "PYTHONPATH": str(ROOT / "tests")}
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        command = [dask, *arguments, *local, "--scheduler-file", tmp_path / "scheduler.json"]
        started.append(subprocess.Popen(command, cwd=tmp_path / name, env=env))

    try:
        start("scheduler", "scheduler", "--port", "0")
        for name in ("first", "second"):
            start(name, "worker", "--nthreads", "1", "--no-nanny")
        for _ in range(600):
            time.sleep(0.1)
            if (tmp_path / "scheduler.json").exists() and (tmp_path / "scheduler.json").read_text().endswith("}"):
                break
        address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
        import distributed

        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, started[1]
    finally:
        for process in started:
            process.kill()
            process.wait()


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
    assert worker.wait(5) != 0
    assert (remote.exit_code, remote.to_json()) == (1, local.to_json())
    assert list((tmp_path / "second/answers").iterdir())


def test_an_address_that_is_no_scheduler(cli, small):
    done = cli("check", small / "gpt2", "--cluster", "nonsense://127.0.0.1:1")
    assert (done.code, "no Dask scheduler answers" in done.err) == (2, True)
