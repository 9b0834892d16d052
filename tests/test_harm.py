"""The measures of harm, the sample that they are taken on, and when `--harm` is refused."""

import random
from types import SimpleNamespace

import pytest

import encoders
from support import tiny_llama
from tokparity.checks.specimens import SAMPLED, Specimen, sampled
from tokparity.core.differences import Harm, Impact
from tokparity.core.errors import TokparityError
from tokparity.core.harm_words import in_a_verdict
from tokparity.core.pairs import Encoded, Pair
from tokparity.harm import measures, model
from tokparity.harm.measures import Measured
from tokparity.harm.measuring import within_budget
from tokparity.runtimes.workers import Limits
from tokparity.sources.ggufs import open_gguf


def specimen(given, size=1, differs=True):
    return Specimen(given, Encoded([1] * size, None), Encoded([1 + differs] * size, None))


def test_cosines():
    harm = measures.cosines([Measured(specimen("a"), [2, 0], [3, 4]), Measured(specimen("b"), [1, 1], [5, 5])])
    assert harm == Harm(measure="cosine", texts=2, expected=1.0, result=0.8, worst=0.6)


def test_bits_are_per_byte_and_not_per_character():
    assert measures.bits_per_byte([Measured(specimen("éé"), [4], [10])]).result == 2.5


def test_a_document_that_does_not_differ_can_still_become_the_best():
    given = [Measured(specimen(Pair("q", "a")), [8], [-2]), Measured(specimen(Pair("q", "b"), differs=False), [0], [0])]
    harm = measures.scores(given)
    assert (harm.texts, harm.expected, harm.result) == (1, 8, -2)
    assert (harm.queries, harm.best_changed) == (1, 1)


def test_the_sample_depends_on_the_seed_and_not_on_how_the_texts_were_cut():
    texts = [specimen(str(number)) for number in range(500)]
    whole = sampled(texts, 0)
    random.Random(0).shuffle(texts)
    assert len(whole) == SAMPLED
    assert sampled([*sampled(texts[:100], 0), *sampled(texts[100:], 0)], 0) == whole
    assert sampled(texts, 1) != whole


def test_a_budget_spares_the_users_texts_and_leaves_each_group_its_shortest():
    texts = [specimen("long", 9000), specimen("short", 5000)]
    own, ours = ("corpus", "script", "Latin"), ("sample", "language", "English")
    assert within_budget({own: texts, ours: texts}) == {own: texts, ours: texts[1:]}


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (Harm(measure="cosine", texts=5, expected=1, result=0.581), "keep a cosine of 0.58 to their right embeddings"),
        (Harm(measure="bits per byte", texts=5, expected=1, result=2), "cost 2.00 bits per byte instead of 1.00"),
        (Harm(measure="bits per byte", lost=5), "lose some of their text, so the model never sees it"),
    ],
)
def test_the_verdicts_words(harm, words):
    row = Impact(of="sample", by="language", group="Korean", texts=5, differing=5)
    assert in_a_verdict(row, harm) == f"Korean texts {words}"


@pytest.mark.parametrize(
    ("impl", "why"), [("builtin", "which builtin cannot do"), ("llama.cpp@9222", "holds only a vocabulary")]
)
def test_without_weights_or_a_runtime_for_them_it_exits_2_at_once(cli, tmp_path, impl, why):
    done = cli("check", encoders.embedder(tmp_path)[0], "--impl", impl, "--harm")
    assert done.code == 2
    assert why in done.err


def test_a_model_that_will_not_fit_is_refused(good, tmp_path, monkeypatch):
    path = tiny_llama(good("gpt2"), tmp_path / "m.gguf")
    model.require_runnable(open_gguf(str(path)), "llama.cpp@9222", Limits())
    with pytest.raises(TokparityError, match="--max-memory is 100"):
        model.require_runnable(open_gguf(str(path)), "llama.cpp@9222", Limits(megabytes=100))
    monkeypatch.setattr(model.psutil, "virtual_memory", lambda: SimpleNamespace(available=2**20))
    with pytest.raises(TokparityError, match="MB are free"):
        model.require_runnable(open_gguf(str(path)), "llama.cpp@9222", Limits())
