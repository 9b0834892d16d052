"""What each release stored opens whole, and excuses what it lists. test_known.py has the baselines of 0.1."""

import json
import shutil
from pathlib import Path

import pytest

import cases
import tokparity
from support import ROOT, edited, tiny_llama, with_rows
from tokparity.vocab import keys

FORMATS = ROOT / "fixtures/formats"


def is_kept(stored, now):
    if isinstance(stored, dict):
        return all(is_kept(value, now.get(name)) for name, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(now) and all(map(is_kept, stored, now))
    return stored == now


@pytest.mark.parametrize("name", ["report-1.json", "report-1-0.3.json", "report-1-scan.json"])
def test_a_stored_report_loses_nothing_and_renders(cli, tmp_path, name):
    for suffix in ("json", "xml", "md", "html"):
        assert cli("report", FORMATS / name, "-o", tmp_path / f"r.{suffix}").code == 0
    assert is_kept(json.loads((FORMATS / name).read_text()), json.loads((tmp_path / "r.json").read_text()))
    assert tokparity.Report.read(FORMATS / name).exit_code == 1


def test_a_baseline_of_0_3_excuses_its_faults_under_their_new_names_and_no_other(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, gguf = cases.o200k_pre_default(Path())
    Path("files").mkdir()
    Path("files/cut.gguf").write_bytes(tiny_llama(gguf, Path("whole.gguf")).read_bytes()[:-9])
    with_rows(Path("ours.gguf"), Path("files/rows.gguf"), 2)
    shutil.copy(FORMATS / "known-2-0.3.toml", "known.toml")
    command = ["check", "model", "--gguf", "files/cut.gguf", "--gguf", "files/rows.gguf", "--known", "known.toml"]
    command += ["--suite", "none", "--text", "it's", "--checks", "metadata,encode"]
    assert cli(*command).code == 0
    with_rows(edited("ours.gguf", "worse.gguf", {keys.ADD_EOS: True}), Path("files/rows.gguf"), 2)
    assert cli(*command).code == 1
