"""Words go many to a text, and each that a pack leaves in doubt is asked alone."""

import pytest

import tokparity
from support import edited, reference, unadvised
from tokparity.checks.registry import visit
from tokparity.core.added_texts import added_token_texts
from tokparity.core.answers import ALL_OPTIONS
from tokparity.inputs import packs
from tokparity.inputs.generators import Material, suite_sources
from tokparity.inputs.material import material_of
from tokparity.inputs.shards import text_shards
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import resolve
from tokparity.vocab import Vocab, keys

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture(autouse=True)
def few_alone(monkeypatch):
    monkeypatch.setattr(packs, "ALONE", 5)


def wrong_alone(model, gguf, suite):
    """The words that are wrong alone, and the number of texts that it took to find them."""
    ours, vocab = reference(model), Vocab.read(gguf)
    material = material_of(ours, vocab, suite)
    sources = [source for source in suite_sources(suite, 0, material) if source.name == "vocabulary words"]
    with Client(resolve("builtin"), gguf) as client:
        visits = [visit(shard, ours, client, vocab, ["encode"]) for shard in text_shards(sources, material.added)]
    wrong = {batch.inputs[at] for done in visits for batch in done.batches for at in batch.wrong}
    return wrong & set(material.words()), sum(done.checked["texts"] for done in visits)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert", "t5"])
def test_packs_find_the_words_that_asking_each_alone_finds_with_fewer_texts(small, good, tmp_path, family):
    vocab = Vocab.read(good(family))
    if family == "gpt2":
        spoiled = {keys.MERGES: [merge for at, merge in enumerate(vocab.get(keys.MERGES)) if at % 29 != 28]}
    else:
        words = [at for at, piece in enumerate(vocab.tokens) if len(piece) > 3 and piece[-3:].isalpha()][::9]
        spoiled = {keys.TOKENS: [piece + "§" * (at in words) for at, piece in enumerate(vocab.tokens)]}
    gguf = edited(good(family), tmp_path / "f.gguf", spoiled)
    (packed, few), (each, all_of_them) = (wrong_alone(small / family, gguf, suite) for suite in ("quick", "full"))
    assert packed == each != set()
    assert few < all_of_them


def test_a_word_that_kills_the_runtime_in_a_pack_is_found_alone(small, faulty, cut_suite):
    cut_suite(0, {"vocabulary words": 1})
    run = unadvised(small / "gpt2", impl="python:faulty:CrashesOnNul", checks=["encode"])
    assert [(finding.check, finding.text) for finding in run.findings] == [("crash", "\0")]


def test_a_sound_file_passes_with_packs(small, cut_suite):
    cut_suite(0, {"vocabulary words": None})
    (run,) = tokparity.check(small / "llama", checks=["encode", "decode"]).runs
    assert run.status == "pass"


def test_each_of_thousands_of_added_tokens_is_tried_on_texts_that_earlier_releases_had():
    added = [f"<t{number}>" for number in range(1000)]
    material = Material(lambda: {"a": 0}, added, [], [], [], [], str, None, "")
    sources = [source for source in suite_sources("quick", 0, material) if source.name == "added tokens"]
    asked = {(text, flags) for shard in text_shards(sources, added) for text in shard.texts for flags in shard.options}
    for shape in ("a {}", "{} a", "a{}b"):
        assert {(shape.format(token), flags) for token in added for flags in ALL_OPTIONS[::3]} <= asked
    assert set(sources[1].texts()) < set(added_token_texts(added, thorough=False))
