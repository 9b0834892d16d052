"""What can be told of other platforms from any one. tests/real/test_windows.py runs under Wine."""

import os
import subprocess
import sys

import pytest
import yaml

from support import ROOT
from tokparity.runtimes import workers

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
