"""What can be told of other platforms from any one. Windows' kernel is a stand-in here."""

import ctypes
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
import yaml

from support import ROOT
from tokparity.runtimes import windows, workers

STEPS = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        (3221225477, "STATUS_ACCESS_VIOLATION"),
        (3221225725, "STATUS_STACK_OVERFLOW"),
        (0xC0000096, "0xC0000096"),
        (0xC0000135, None),  # A missing DLL.
        (0xFFFFFFFF, None),  # exit(-1)
        (139, None),
    ],
)
def test_a_crash_on_windows_has_the_name_of_its_status(monkeypatch, code, name):
    monkeypatch.setattr(workers, "_ON_WINDOWS", True)
    assert workers._crash_name(code) == name


@pytest.fixture
def system(monkeypatch):
    """Notes the calls that starting and ending a worker on Windows makes."""
    system = Mock()
    system.CreateJobObjectW.return_value, system.OpenProcess.return_value = 2**40, 8
    system.Process.return_value.children.return_value = []
    monkeypatch.setattr(workers, "_ON_WINDOWS", True)
    monkeypatch.setattr(windows, "_kernel", lambda: system)
    monkeypatch.setattr(workers, "subprocess", system)
    monkeypatch.setattr(workers.psutil, "Process", system.Process)
    return system


@pytest.mark.skipif(ctypes.sizeof(ctypes.c_void_p) != 8, reason="the sizes are those of 64 bits")
def test_a_worker_is_in_a_job_that_kills_on_close_before_it_runs(system):
    process = workers.start(workers.Launch("worker"))
    called = [call[0] for call in system.mock_calls]
    assert system.Popen.call_args.kwargs["creationflags"] & 4
    assert called.index("AssignProcessToJobObject") < called.index("Process().resume")
    job, kind, limits, size = system.SetInformationJobObject.call_args.args
    assert job.value == 2**40
    assert kind == 9
    assert size == 144
    assert bytes(limits._obj)[16:20] == b"\x00\x20\x00\x00"
    workers.kill_tree(process)
    assert [call.args[0].value for call in system.CloseHandle.call_args_list] == [8, 2**40]


def test_a_worker_runs_even_if_the_job_is_refused(system):
    system.AssignProcessToJobObject.return_value = 0
    assert workers.start(workers.Launch("worker")) not in workers._GUARDS
    assert system.Process().resume.call_count == 1
    assert system.CloseHandle.call_count == 2


def test_every_module_imports_without_what_only_posix_has():
    program = """
import importlib, os, pkgutil, signal, sys
import psutil, pytest, requests, subprocess, tokparity
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios", "pty"]))
for name in "HUP QUIT KILL STOP ALRM VTALRM PROF PIPE USR1 CHLD".split():
    delattr(signal, "SIG" + name)
del signal.setitimer, os.fork, os.register_at_fork, os.killpg, os.setsid
for module in pkgutil.walk_packages(tokparity.__path__, "tokparity."):
    if not module.name.endswith(("__main__", "_view", "gguf_loader")):
        try:
            importlib.import_module(module.name)
        except ModuleNotFoundError as error:
            assert error.name not in sys.modules, module.name
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


@pytest.mark.parametrize(("runner", "scripts"), [("Linux", "bin"), ("macOS", "bin"), ("Windows", "Scripts")])
def test_the_action_finds_the_scripts_of_its_environment(tmp_path, runner, scripts):
    folder = tmp_path / "a b/tokparity" / scripts
    folder.mkdir(parents=True)
    for name in ("python", "tokparity"):
        (folder / name).write_text(f'#!/bin/sh\necho {name} "$1" "$2"\n')
        (folder / name).chmod(0o755)
    output = tmp_path / "output"
    env = {"PATH": os.environ["PATH"], "RUNNER_OS": runner, "RUNNER_TEMP": tmp_path / "a b", "GITHUB_OUTPUT": output}

    def run(name, **more):
        (script,) = (step["run"] for step in STEPS if step.get("name") == name)
        return subprocess.check_output(["bash", "-eo", "pipefail", "-c", script], env=env | more, text=True)

    assert run("Install tokparity", PYTHON="true") == "python -m pip\n"
    program = output.read_text().strip().removeprefix("tokparity=")
    assert run("Check", TOKPARITY=program, MODEL="o/r") == "tokparity check o/r\n"


def test_the_action_saves_what_it_restores_also_after_a_difference():
    restore, save = (step for step in STEPS if step.get("uses", "").startswith("actions/cache/"))
    assert restore["with"]["path"] == save["with"]["path"]
    assert restore["with"]["key"].startswith(restore["with"]["restore-keys"])
    assert "runner.arch" in restore["with"]["restore-keys"]
    assert "!cancelled()" in save["if"]
