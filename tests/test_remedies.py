"""A remedy is offered only once it has cured a finding's own inputs, and spoiled none that was right."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokparity
from tokparity.repair import preparations
from tokparity.repair.preparations import OF_A_STEP, Preparation
from tokparity.runtimes.llama_builds import age_of

pytestmark = pytest.mark.usefixtures("quickly", "faulty")
EVERY = sorted({one for its in OF_A_STEP.values() for one in its})


def finding(small, fault, *texts):
    run = tokparity.check(small / "bert", impl=f"python:faulty:{fault}", checks="encode", texts=texts).runs[0]
    return run.findings[0]


@given(st.text())
def test_the_code_that_is_shown_does_what_was_tried(text):
    for one in EVERY:
        assert eval(one.expression, {"text": text, "unicodedata": unicodedata}) == one.apply(text)


def test_a_lost_step_is_done_in_advance(small):
    (remedy,) = finding(small, "KeepsAccents", "café", "naïve", "plain").remedies
    assert remedy.action == "Decompose the text and drop its accents before you send it"
    assert (remedy.cured, remedy.tried) == (2, 2)


def test_a_preparation_that_spoils_a_right_text_is_not_offered(small, monkeypatch):
    spoiling = Preparation("Spoil", "", lambda text: text.replace("é", "e").replace("z", ""))
    monkeypatch.setitem(preparations.OF_A_STEP, "bert_accents", [spoiling])
    found = finding(small, "KeepsAccents", "café", "zoo")
    assert not found.remedies
    assert "No remedy was found that works in this runtime today." in found.advice


def test_a_share_is_told_where_only_some_are_cured(small, monkeypatch):
    monkeypatch.setitem(OF_A_STEP, "bert_accents", [Preparation("Swap", "", lambda text: text.replace("é", "e"))])
    assert "tried, and 1 of 2 texts are then right" in finding(small, "KeepsAccents", "café", "naïve").advice


def test_builds_are_ordered_by_the_llama_cpp_that_they_hold():
    versions = ["5649", "b9222-abc1234", "3.19.0 (llama.cpp b9842)", "v0.8.2", "3.22.3 (llama.cpp v0.9.0)"]
    assert sorted(set(versions), key=age_of) == versions
    assert age_of("sha256:123456789012") == (0,)
