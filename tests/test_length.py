"""The `length` check, and how little an encoder's decoding matters."""

import pytest

import encoders
import tokparity
from support import reference, unadvised

pytestmark = pytest.mark.usefixtures("quickly", "faulty")
LONG, SHORT = "good day " * 10, "good day"


def checked(tmp_path, fault, *texts, **recipe):
    model, file = encoders.embedder(tmp_path, **recipe)
    impl = f"python:faulty:{fault}"
    return tokparity.check(model, gguf=file, impl=impl, checks=["encode", "length"], texts=texts).runs[0]


def test_the_limit_and_the_prompt_are_those_of_sentence_transformers(tmp_path):
    usage = reference(encoders.embedder(tmp_path, limit=256, prompt="query: ")[0]).facts.usage
    assert (usage.limit, usage.prompt) == (256, "query: ")


def test_a_runtime_that_cuts_at_the_limit_passes(tmp_path):
    run = checked(tmp_path, "Serves", LONG)
    assert run.status == "pass"
    assert "1 of your texts is past the model's limit of 16 tokens, and the runtime cuts there too" in run.verdict


@pytest.mark.parametrize(("fault", "way"), [("NeverCuts", "uncut"), ("RefusesLong", "refused past the limit")])
@pytest.mark.parametrize(("text", "severity"), [(SHORT, "medium"), (LONG, "high")])
def test_a_long_text_is_high_only_if_it_is_the_users(tmp_path, fault, way, text, severity):
    (finding,) = checked(tmp_path, fault, text, "a").findings
    assert finding.deviation["way"] == way
    assert finding.severity == severity


def test_a_cut_is_tried_and_its_code_gives_the_models_ids(tmp_path):
    (finding,) = checked(tmp_path, "NeverCuts", LONG, LONG * 2, SHORT).findings
    assert finding.corpus_count == 2
    assert "Cut the text at 16 tokens before you send it: tried, and all 2 texts are then right." in finding.advice
    names = {"text": LONG}
    exec(finding.remedies[0].code, names)
    assert names["text"] == "good day " * 7


def test_a_cut_before_the_limit_is_found(tmp_path):
    (finding,) = checked(tmp_path, "CutsEarly", "good day " * 4).findings
    assert finding.severity == "high"
    assert not finding.proven


def test_a_default_prompt_is_missed_unless_the_text_has_it(tmp_path):
    (finding,) = checked(tmp_path, "Serves", "day", "good day", prompt="good ").findings
    assert finding.corpus_count == 1
    assert "Put 'good ' before the text" in finding.advice


def test_texts_past_the_limit_are_counted_where_the_runtime_cannot_be_asked(tmp_path):
    run = unadvised(*encoders.embedder(tmp_path), texts=[LONG, SHORT])
    assert run.status == "pass"
    assert "1 of your texts is past the model's limit of 16 tokens, and the runtime was not asked" in run.verdict
    assert run.verdict.count("Not checked: length") == 1


def test_an_encoders_decoding_is_low_and_last(small, cut_suite):
    cut_suite(0, {"edge cases": None, "control characters": 40})
    findings = unadvised(small / "bert", impl="python:faulty:MisreadsAndMiswrites").findings
    assert {one.severity for one in findings} == {"low"}
    assert [findings[at].signature["check"] for at in (0, -1)] == ["encode", "decode"]
