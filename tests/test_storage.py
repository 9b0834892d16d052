"""Ways of storing a text are kept apart from its language, and what a terminal shows of a difference."""

import os
import shlex
import sys

import pytest

import tokparity
from support import ROOT
from tokparity.core.notation import look_alikes, read_as
from tokparity.inputs.storage import undone

pytestmark = pytest.mark.usefixtures("in_process", "fewest_inputs", "short_search")


def hit(small, fault):
    (run,) = tokparity.check(small / "gpt2", impl=f"python:faulty:{fault}", checks="encode").runs
    return run, {(row.by, row.group) for row in run.impact if row.differing and row.by != "script"}


@pytest.mark.parametrize(
    ("text", "forms"),
    [
        ("Café", {}),
        ("NO", {("only capitals",): "no"}),
        ("\u1f71", {("letters that NFC respells",): "\u03ac"}),
        (
            "e\u0301\xa0",
            {
                ("decomposed accents",): "é\xa0",
                ("no-break spaces",): "e\u0301 ",
                ("decomposed accents", "no-break spaces"): "é ",
            },
        ),
    ],
)
def test_each_way_is_undone_alone_and_then_all_together(text, forms):
    assert undone(text) == forms


def test_a_fault_of_decomposed_accents_is_no_fault_of_french(small):
    run, groups = hit(small, "Composes")
    assert groups == {("storage", "decomposed accents"), ("storage", "letters that NFC respells")}
    assert "gets wrong ids. Other everyday text gets the right ids in all 55 languages tried" in run.verdict


@pytest.mark.parametrize(("fault", "way"), [("DropsReturns", "CRLF line ends"), ("SplitsTabAndQuote", "tabs")])
def test_a_fault_of_white_space_is_high_and_has_its_way(small, fault, way):
    run, groups = hit(small, fault)
    assert groups == {("storage", way)}
    assert run.severity == "high"


def test_a_fault_of_french_is_no_fault_of_its_no_break_spaces(small):
    _, groups = hit(small, "DropsE")
    assert ("language", "French") in groups
    assert ("storage", "no-break spaces") not in groups


@pytest.mark.parametrize(
    ("one", "other", "points"),
    [
        ("café au lait", "cafe\u0301 au lait", "U+00E9 against U+0065 U+0301"),
        ("e", "e\u0301", "U+0065 against U+0065 U+0301"),
        ("한", "\u1112\u1161\u11ab", "U+D55C against U+1112 U+1161 U+11AB"),
        ("top", "t\u043ep", "U+006F against U+043E"),
        ("é a", "é b", ""),
        ([1], [2], ""),
    ],
)
def test_strings_that_look_equal_get_their_code_points(one, other, points):
    assert look_alikes(one, other) == points


def test_only_a_reading_that_looks_the_same_is_spelled_out():
    assert read_as("\u212b", "Å") == "'\u212b' is read as 'Å' (U+212B against U+00C5)"
    assert read_as("É", "é") == "'É' is read as 'é'"


def test_only_a_verbose_terminal_gets_the_causes_first(cli, small, monkeypatch):
    arguments = ("check", small / "gpt2", "--impl", "python:faulty:DropsTabs", "--checks", "encode")
    redirected = cli(*arguments).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli(*arguments, "--verbose").out
    assert redirected.index("ERROR") < redirected.index("1 cause:")
    assert shown.index("1 cause:") < shown.index("ERROR")
    assert set(shown.splitlines()) == set(redirected.splitlines())


def test_a_long_command_is_named_once(cli, small, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)
    command = f"{shlex.quote(sys.executable)} -m tokparity.runtimes.serve python:faulty:DropsTabs faulty:DropsTabs"
    done = cli("check", small / "gpt2", "--impl", f"command:{command}")
    assert "See it, with your --impl as SPEC: tokparity explain --impl SPEC" in done.out
    assert (done.out + done.err).count("tokparity.runtimes.serve") == 1
