import json
import subprocess
import sys

import pytest

from faulty import Right
from support import ROOT


@pytest.fixture
def project(pytester, small, quickly, monkeypatch):
    # After a run in this process, pytester would unload what it imported, and native modules cannot load twice.
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", lambda _: None)
    for module in ("faulty.py", "support.py"):
        (pytester.path / module).write_text((ROOT / "tests" / module).read_text())
    (pytester.path / "texts.txt").write_text("a\tb\n")
    pytester.makeini(
        f"""
        [pytest]
        tokparity_model =
            {small / "gpt2"}
            {small / "llama"}
        tokparity_impl =
            builtin
            python:faulty:DropsTabs
        tokparity_suite = none
        tokparity_corpus = texts.txt
        tokparity_report = out/parity.json
        """
    )
    return pytester


def assert_the_fault_is_reported(project, result):
    result.assert_outcomes(passed=18, failed=2, skipped=20)
    result.stdout.fnmatch_lines(["tokparity *, transformers *", "*parity[[]gpt2-python:faulty:DropsTabs-encode[]]*"])
    result.stdout.fnmatch_lines(["ERROR  encode text='a\\tb' expected=*"])
    runs = json.loads((project.path / "out/parity.json").read_text())["runs"]
    assert [run["status"] for run in runs] == ["pass", "fail"] * 2


@pytest.mark.sweep
def test_a_separate_project_runs_in_parallel(project):
    assert_the_fault_is_reported(project, project.runpytest_subprocess("-n", "2"))


def test_the_users_asserts_are_rewritten_and_ours_are_not(project):
    project.makepyfile(
        test_own="""
        import sys

        def test_loaders():
            assert type(__loader__).__name__ == "AssertionRewritingHook"
            assert type(sys.modules["tokparity.run.runner"].__loader__).__name__ == "SourceFileLoader"
        """
    )
    project.runpytest_subprocess("test_own.py").assert_outcomes(passed=1)


def test_known_differences_are_strict_xfails(project, cli, monkeypatch):
    assert_the_fault_is_reported(project, project.runpytest())
    report = project.path / "out/parity.json"
    cli("accept", report, "--known", project.path / "known.toml")
    project.runpytest("--tokparity-known", "known.toml").assert_outcomes(passed=18, xfailed=2, skipped=20)
    monkeypatch.setattr("faulty.DropsTabs", Right)
    fixed = project.runpytest("--tokparity-known", "known.toml", "-k", "llama and encode")
    fixed.assert_outcomes(passed=1, failed=1, deselected=38)
    assert [list(run["checks"]) for run in json.loads(report.read_text())["runs"]] == [["encode"]] * 2


def test_what_cannot_be_checked_fails(project):
    result = project.runpytest("--tokparity-impl", "python:faulty:EncodesOnly", "-k", "gpt2")
    result.assert_outcomes(passed=2, failed=2, skipped=6, deselected=10)
    named = project.runpytest("--tokparity-impl", "python:faulty:Right", "--tokparity-checks", "stop")
    named.assert_outcomes(failed=2)
    assert project.runpytest("--tokparity-suite", "fast").ret == pytest.ExitCode.USAGE_ERROR


def test_the_plugin_is_inert_until_it_is_configured(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import sys\ndef test_it():\n"
        "    assert [name for name in sys.modules if name.startswith('tokparity.')] == ['tokparity.pytest_plugin']\n"
    )
    said = subprocess.check_output([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, text=True)
    assert "1 passed" in said
