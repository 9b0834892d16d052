"""Installed as users install it: into clean environments outside the checkout, with whatever the index serves."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import grimp
import pytest
import rattler
from filelock import FileLock

import recipes
from support import ROOT, copy_of_checkout, only_run
from tokparity.core.cache import CONDA_INDEX, CONDA_PACKAGES, cache_dir

UV = Path(sys.executable).with_name("uv")
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
GPT2 = "openai-community/gpt2"


def python(version):
    """This interpreter if it is of that version, else conda-forge's."""
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    prefix = cache_dir() / f"python-{version}"

    async def install():
        gateway, machine = rattler.Gateway(cache_dir() / CONDA_INDEX), rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [f"python={version}"], gateway, virtual_packages=machine)
        await rattler.install(records, prefix, cache_dir=cache_dir() / CONDA_PACKAGES, show_progress=False)

    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / "install.lock"):
        if not (prefix / "complete").exists():
            asyncio.run(install())
            (prefix / "complete").touch()
    return prefix / "bin/python"


@pytest.fixture
def shell(tmp_path):
    """Runs a command in an empty folder, and gives its output."""
    (tmp_path / "empty").mkdir()

    def run(*command, cwd=tmp_path / "empty"):
        env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
        env |= {"TOKPARITY_CACHE": str(tmp_path / "cache"), "TOKPARITY_CACHE_MB": "100"}
        done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    return run


@pytest.mark.sweep
def test_the_wheel_beside_transformers_4_57_on_python_3_11(shell, small, tmp_path):
    shell(UV, "build", "--out-dir", tmp_path, copy_of_checkout(tmp_path / "source"))
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"tokparity/py.typed", f"tokparity-{VERSION}.dist-info/licenses/LICENSE"} <= set(archive.namelist())
    shutil.rmtree(tmp_path / "source")
    shell(UV, "venv", "--python", python("3.11"), tmp_path / "env")
    shell(UV, "pip", "install", "--python", tmp_path / "env", wheel, "transformers==4.57.*")
    models = [GPT2, *(small / family for family in recipes.FAMILIES)]
    reports = [word for name in ("r.json", "r.html") for word in ("--report", tmp_path / name)]
    assert "5 of 5 at zero differences." in shell(tmp_path / "env/bin/tokparity", "check", *models, *reports)
    assert json.loads((tmp_path / "r.json").read_text())["versions"]["transformers"].startswith("4.57.")
    assert GPT2 in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.sweep
def test_pip_and_a_git_url_on_python_3_12(shell, tmp_path):
    source = copy_of_checkout(tmp_path / "source")
    shell(python("3.12"), "-m", "venv", tmp_path / "env")
    shell(tmp_path / "env/bin/pip", "install", "--no-compile", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    assert shell(tmp_path / "env/bin/tokparity", "--version") == f"tokparity {VERSION}\n"
    assert "1 of 1 at zero differences." in shell(tmp_path / "env/bin/tokparity", "check", GPT2)


@pytest.mark.sweep
def test_uvx_and_a_git_url_on_python_3_13(shell, tmp_path):
    url = f"git+{copy_of_checkout(tmp_path / 'source').as_uri()}"
    uvx = (UV.with_name("uvx"), "--python", python("3.13"), "--from", url)
    assert "1 of 1 at zero differences." in shell(*uvx, "tokparity", "check", GPT2, "--report", tmp_path / "r.json")
    assert only_run(tmp_path / "r.json")["checked"]["ids"] == 50257
    assert int(json.loads((tmp_path / "r.json").read_text())["versions"]["transformers"].partition(".")[0]) >= 5


@pytest.mark.sweep
def test_the_lowest_versions_that_it_allows(shell, small, tmp_path):
    source = copy_of_checkout(tmp_path / "source")
    shell(UV, "venv", "--python", python("3.11"), tmp_path / "env")
    shell(UV, "pip", "install", "--python", tmp_path / "env", "--resolution", "lowest-direct", f"{source}[cluster]")
    program, few = tmp_path / "env/bin/tokparity", ("--suite", "none", "--text", "the a book")
    models = [GPT2, *(small / family for family in recipes.FAMILIES)]
    reports = [word for name in ("r.json", "r.html", "r.md") for word in ("--report", tmp_path / name)]
    assert "5 of 5 at zero differences." in shell(program, "check", *models, *few, *reports)
    assert "in all 55 languages tried" in shell(program, "check", small / "gpt2", "--checks", "encode")
    shell(program, "accept", tmp_path / "r.json", "--known", tmp_path / "known.toml")
    assert "Both sides give the same ids." in shell(program, "explain", GPT2, "a", "--impl", "llama.cpp@9222")
    assert (
        shell(tmp_path / "env/bin/python", "-c", "import distributed, tokparity.sources.remote; print('ok')") == "ok\n"
    )


def test_every_library_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"[\w-]+", line)[0].replace("-", "_") for line in project["dependencies"]}
    graph = grimp.build_graph("tokparity", include_external_packages=True, cache_dir=None)
    imported = {name for name in graph.modules if not name.startswith("tokparity")} - sys.stdlib_module_names
    extras, self_installed = {"distributed", "pyarrow", "tiktoken", "tiktoken_ext"}, {"mistralrs", "openvino_genai"}
    # The others are py-rattler, PyYAML and the plugin's host.
    assert imported - declared == {"rattler", "yaml", "pytest", *extras, *self_installed}
