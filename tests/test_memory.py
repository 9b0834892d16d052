"""A repeat run takes its causes from the cache only if the runtime gives every answer again."""

import dataclasses
import io
import os
import pickle

import pytest

from support import edited, unadvised
from tokparity.checks.transcript import Transcript
from tokparity.core.cases import Case
from tokparity.diagnose.cached import _PlainData
from tokparity.diagnose.explainer import Explainer
from tokparity.vocab import keys

pytestmark = pytest.mark.usefixtures("faulty", "quickly")


@pytest.fixture
def searches(monkeypatch):
    made, explain = [], Explainer.explain
    monkeypatch.setattr(Explainer, "explain", lambda *given: made.append(1) or explain(*given))
    return made


@pytest.fixture
def dropping(small, monkeypatch):
    def run(characters, text="a é b", **options):
        monkeypatch.setenv("DROPPED", characters)
        impl = "python:faulty:DropsWhatItIsTold"
        return unadvised(small / "gpt2", impl=impl, suite="none", texts=[text], checks=["encode"], **options)

    return run


def test_a_warm_cache_gives_the_cold_one_s_report_without_a_search(small, good, tmp_path, searches):
    gguf = edited(good("gpt2"), tmp_path / "f.gguf", {keys.ADD_BOS: False})
    cold, warm = (unadvised(small / "gpt2", gguf, "python:faulty:DropsTabs") for _ in range(2))
    assert {finding.blame for finding in cold.findings} == {"file", "implementation"}
    assert dataclasses.asdict(cold) == dataclasses.asdict(warm)
    assert len(searches) == 1


def test_another_answer_to_a_question_of_the_search_alone_is_searched_anew(dropping, searches):
    before, after = dropping("é"), dropping("éè")
    assert before.differences == after.differences
    assert ["U+00E8" in run.findings[0].cause for run in (before, after)] == [False, True]
    assert len(searches) == 2


def test_other_inputs_or_options_are_searched_anew(dropping, searches):
    runs = [dropping("é"), dropping("é", text="é c"), dropping("é", max_errors=0), dropping("é")]
    assert [[one.text for one in run.differences] for run in runs] == [["a é b"], ["é c"], [], ["a é b"]]
    assert len(searches) == 3


def test_a_repaired_runtime_passes_whatever_the_cache_holds(dropping):
    assert [dropping(characters).status for characters in ("é", "")] == ["fail", "pass"]


def test_a_transcript_in_which_an_answer_changes_is_not_whole():
    transcript, case = Transcript(), Case("encode", "a")
    transcript.add([case, case], [[1], [1]])
    assert transcript.is_whole
    transcript.add([case], [[2]])
    assert not transcript.is_whole


@pytest.mark.parametrize("planted", [os.system, Transcript, unadvised, Explainer.count_only])
def test_the_cache_cannot_name_code_to_run(planted):
    with pytest.raises(pickle.UnpicklingError, match="not plain data"):
        _PlainData(io.BytesIO(pickle.dumps(planted))).load()
