"""`diff`, on two runtimes and on two saved reports."""

import re

import pytest

from support import ROOT

pytestmark = pytest.mark.usefixtures("faulty")

TEXTS = ("--suite", "none", "--text", "a\tb", "--text", "zoo", "--text", "café", "--text", "quiz", "--text", "jam")


def counts(done):
    return done.code, *map(int, re.search(r"(\d+) fixed, (\d+) new, (\d+) unchanged", done.out).groups())


def saved(cli, small, path, impl, *flags):
    cli("check", small / "gpt2", "--impl", f"python:faulty:{impl}", *(flags or TEXTS), "--report", path)
    return path


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Right", "Right", (0, 0, 0, 0)),
        ("DropsTabs", "Right", (0, 1, 0, 0)),
        pytest.param("DropsTabs", "DropsTabs", (0, 0, 0, 1), marks=pytest.mark.sweep),
        pytest.param("DropsTabs", "DropsE", (1, 1, 1, 0), marks=pytest.mark.sweep),
        pytest.param("DropsTabs", "TabsAsSpaces", (1, 1, 1, 0), marks=pytest.mark.sweep),
        pytest.param("ScramblesQ", "ScramblesQ", (0, 0, 0, 1), marks=pytest.mark.sweep),
        ("ScramblesQ", "ScramblesQOtherwise", (1, 0, 1, 0)),
        ("DropsTabs", "Refuses", (1, 0, 1, 0)),
    ],
)
def test_only_what_is_new_fails(cli, small, tmp_path, old, new, expected):
    live = cli("diff", small / "gpt2", "--old", f"python:faulty:{old}", "--new", f"python:faulty:{new}", *TEXTS)
    reports = saved(cli, small, tmp_path / "old.json", old), saved(cli, small, tmp_path / "new.json", new)
    assert counts(live) == counts(cli("diff", *reports)) == expected


def test_a_cause_that_spreads_is_new(cli, small, tmp_path):
    reports = [saved(cli, small, tmp_path / f"{name}.json", name) for name in ("ScramblesQ", "ScramblesQAndJ")]
    assert (cli("diff", *reports).code, cli("diff", *reversed(reports)).code) == (1, 0)


@pytest.mark.parametrize("flags", [("--suite", "none", "--text", "a"), (*TEXTS, "--checks", "ids")])
def test_what_did_not_run_again_is_not_called_fixed(cli, small, tmp_path, flags):
    old = saved(cli, small, tmp_path / "old.json", "DropsTabs")
    done = cli("diff", old, saved(cli, small, tmp_path / "new.json", "DropsTabs", *flags))
    assert (counts(done), "#### Not tried again" in done.out) == ((2, 0, 0, 0), True)


def test_a_report_of_the_first_release_is_compared_with_its_like(cli):
    report = ROOT / "fixtures/formats/report-1.json"
    assert counts(cli("diff", report, report)) == (0, 0, 0, 1)


@pytest.mark.parametrize("words", [(), ("a.json",), ("m", "--old", "builtin"), ("missing.json", "missing.json")])
def test_bad_arguments_are_refused(cli, words):
    assert cli("diff", *words).code == 2
