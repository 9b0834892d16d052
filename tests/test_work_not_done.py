"""What did not run is never told as a pass, as fixed or as a fault."""

import pytest

import cases
import tokparity
from support import only_run
from tokparity.core.differences import Difference
from tokparity.decide.known_file import read_known
from tokparity.report.results import Report, merge_reports

pytestmark = pytest.mark.usefixtures("quickly")

TAB = ("--suite", "none", "--text", "a\tb", "--checks", "encode")


@pytest.fixture
def saved(cli, small, tmp_path):
    def run(name, *flags):
        path = tmp_path / f"{name}.json"
        cli("check", small / "gpt2", "--impl", f"python:faulty:{name}", *(flags or TAB), "--report", path)
        return path

    return run


def test_an_empty_baseline_excuses_nothing(cli, small, tmp_path):
    (tmp_path / "known.toml").write_text("version = 2\n")
    flags = ("--impl", "python:faulty:DropsTabsUnparsed", *TAB, "--known", tmp_path / "known.toml")
    assert cli("check", small / "gpt2", *flags).code == 1


def test_chats_that_both_sides_reject_are_not_said_to_be_right(tmp_path):
    model, gguf = cases.assistant(tmp_path, template="{{ raise_exception('never') }}")
    (run,) = tokparity.check(model, gguf=gguf, checks="chat").runs
    assert run.status == "error"
    assert run.checks["chat"].status == "not run"


def test_a_fault_under_a_flag_that_is_now_stuck_is_not_fixed(cli, saved, tmp_path):
    old, known = saved("DropsTabsUnparsed"), tmp_path / "known.toml"
    assert "0 fixed" in cli("diff", old, saved("AlwaysParses")).out
    assert "1 fixed" in cli("diff", old, saved("Right")).out
    cli("accept", old, "--known", known)
    run = only_run(saved("AlwaysParses", *TAB, "--known", known))
    assert run["fixed"] == []
    assert "1 known difference could not be tried in this run" in run["warnings"]
    assert len(only_run(saved("Right", *TAB, "--known", known))["fixed"]) == 1
    cli("accept", tmp_path / "AlwaysParses.json", "--known", known)
    assert [len(record.entries) for record in read_known(known).values()] == [1, 1]


def test_a_diff_with_a_refused_file_is_no_pass(cli, saved):
    right, refused = saved("Right"), saved("Refuses")
    assert cli("diff", refused, refused).code == cli("diff", right, refused, "--fail-on", "file").code == 2


@pytest.mark.parametrize("check", ["ids", "stop", "stream"])
def test_an_input_that_cannot_be_asked_is_counted_in_every_check(small, check):
    (run,) = tokparity.check(
        small / "gpt2", impl="python:generating:NeverAskedOfZero", suite="small", checks=check
    ).runs
    assert run.status == "pass"
    assert run.findings == []
    assert "could not be asked: not 0" in run.checks[f"part of {check}"].reason


def test_a_known_crash_in_decoding_excuses_no_far_shorter_one(cli, saved, tmp_path):
    flags, known = ("--suite", "none", "--text", "z" * 1000, "--checks", "decode"), tmp_path / "known.toml"
    cli("accept", saved("CrashesOnManyIds", *flags), "--known", known)
    runs = [only_run(saved(name, *flags, "--known", known)) for name in ("CrashesOnManyIds", "CrashesOnFewIds")]
    assert [run["status"] for run in runs] == ["pass", "fail"]


def test_texts_that_no_check_takes_get_a_warning(small):
    (run,) = tokparity.check(small / "gpt2", texts="a", checks="metadata").runs
    assert "your texts were neither encoded nor decoded" in run.warnings


def test_a_bisects_remaining_inputs_survive_a_merge():
    report = Report(
        seed=0, suite="none", suite_revision=3, versions={}, remaining=[Difference(check="encode", text="a")]
    )
    assert merge_reports([report]).remaining == report.remaining
