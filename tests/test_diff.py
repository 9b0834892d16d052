"""`diff`, on two runtimes and on two saved reports."""

import re
from typing import NamedTuple

import pytest

from support import ROOT

pytestmark = pytest.mark.usefixtures("quickly")

TEXTS = ("--suite", "none", "--text", "a\tb", "--text", "zoo", "--text", "café", "--text", "quiz", "--text", "jam")


class Counts(NamedTuple):
    code: int
    fixed: int
    new: int
    unchanged: int


def counts(done):
    return Counts(done.code, *map(int, re.search(r"(\d+) fixed, (\d+) new, (\d+) unchanged", done.out).groups()))


@pytest.fixture(scope="module")
def reports():
    return {}


@pytest.fixture
def saved(cli, small, tmp_path, reports):
    """The report of a runtime, which is made once for all tests."""

    def report(impl, *flags):
        if (impl, flags) not in reports:
            path = reports[impl, flags] = tmp_path / f"{len(reports)}.json"
            cli("check", small / "gpt2", "--impl", f"python:faulty:{impl}", *(flags or TEXTS), "--report", path)
        return reports[impl, flags]

    return report


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Right", "Right", (0, 0, 0, 0)),
        ("DropsTabs", "Right", (0, 1, 0, 0)),
        ("DropsTabs", "DropsTabs", (0, 0, 0, 1)),
        ("DropsTabs", "DropsE", (1, 1, 1, 0)),
        ("DropsTabs", "TabsAsSpaces", (1, 1, 1, 0)),
        ("ScramblesQ", "ScramblesQ", (0, 0, 0, 1)),
        ("ScramblesQ", "ScramblesQOtherwise", (1, 0, 1, 0)),
        ("DropsTabs", "Refuses", (1, 0, 1, 0)),
    ],
)
def test_only_what_is_new_fails(cli, small, saved, old, new, expected):
    live = cli("diff", small / "gpt2", "--old", f"python:faulty:{old}", "--new", f"python:faulty:{new}", *TEXTS)
    assert counts(live) == expected
    assert counts(cli("diff", saved(old), saved(new))) == expected


def test_a_cause_that_spreads_is_new(cli, saved):
    reports = [saved(name) for name in ("ScramblesQ", "ScramblesQAndJ")]
    assert cli("diff", *reports).code == 1
    assert cli("diff", *reversed(reports)).code == 0


@pytest.mark.parametrize("flags", [("--suite", "none", "--text", "a"), (*TEXTS, "--checks", "ids")])
def test_what_did_not_run_again_is_not_called_fixed(cli, saved, flags):
    done = cli("diff", saved("DropsTabs"), saved("DropsTabs", *flags))
    assert counts(done) == (2, 0, 0, 0)
    assert "#### Not tried again" in done.out


def test_a_report_of_the_first_release_is_compared_with_its_like(cli):
    report = ROOT / "fixtures/formats/report-1.json"
    assert counts(cli("diff", report, report)) == (0, 0, 0, 1)


@pytest.mark.parametrize("words", [(), ("a.json",), ("m", "--old", "builtin"), ("missing.json", "missing.json")])
def test_bad_arguments_are_refused(cli, words):
    assert cli("diff", *words).code == 2
