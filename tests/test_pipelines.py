"""Tokenizers put together at random: each converts and is at parity, or is refused by the name of a component."""

import re

import pytest

import tokparity
from pipelines import random_pipeline
from support import ROOT

REFUSALS = (ROOT / "docs/converting.md").read_text("utf-8").partition("## What is refused")[2].partition("\n## ")[0]
COMPONENTS = set(re.findall(r"`(\w+)`", REFUSALS))


def converts(folder):
    try:
        tokparity.convert_model(folder, folder / "out.gguf")
    except tokparity.TokparityError as error:
        assert COMPONENTS & set(re.findall(r"\w+", str(error).partition(": ")[2])), error
        return False
    return True


@pytest.mark.parametrize(
    "seed", [seed if seed in (29, 71, 125, 190) else pytest.param(seed, marks=pytest.mark.sweep) for seed in range(200)]
)
@pytest.mark.usefixtures("in_process", "short_documents")
def test_a_pipeline_is_at_parity_or_refused_by_name(tmp_path, seed):
    if converts(random_pipeline(tmp_path, seed)):
        (run,) = tokparity.check(tmp_path, gguf=tmp_path / "out.gguf", impl="builtin").runs
        assert run.error is None
        assert run.differences == []
        assert run.status == "pass"


@pytest.mark.parametrize("count", [30, pytest.param(200, marks=pytest.mark.sweep)])
def test_nine_in_ten_convert(tmp_path, count):
    assert sum(converts(random_pipeline(tmp_path / str(seed), seed)) for seed in range(count)) >= 0.9 * count


def test_a_tokenizer_on_which_hugging_face_panics_gets_an_error_that_names_the_text(good, tmp_path):
    (run,) = tokparity.check(random_pipeline(tmp_path, 125), gguf=good("gpt2"), suite="none", texts="é").runs
    assert "Hugging Face itself fails on " in run.error
