"""Each stage of the built-in tokenizer against the same stage of `tokenizers`."""

import itertools
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Regex, normalizers, pre_tokenizers

import generate_tables
import recipes
from tokparity import TokparityError
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.inputs.code_points import landmarks
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.bpe import merge
from tokparity.tokenizer.builtin.charsmap import Charsmap
from tokparity.tokenizer.builtin.normalizer import build_normalizer
from tokparity.tokenizer.builtin.pattern import Pattern
from tokparity.tokenizer.builtin.pre_names import PRE_NAMES
from tokparity.tokenizer.builtin.pre_tokenizer import build_split
from tokparity.tokenizer.builtin.unicode_forms import compose


def mixtures(alphabet, count, longest=8):
    rng = random.Random(0)
    return ["".join(rng.choices(alphabet, k=rng.randint(1, longest))) for _ in range(count)]


TEXTS = [*filter(None, EDGE_CASES), *mixtures([*landmarks(), *"aA1 \n'.s" * 2000], 1500)]


def test_the_unicode_tables_are_not_stale():
    assert generate_tables.generate() == json.loads(generate_tables.TABLES.read_text()), "run `make tables`"


@pytest.mark.parametrize(
    ("steps", "theirs"),
    [
        (["nfc"], normalizers.NFC()),
        (["nfd"], normalizers.NFD()),
        (["nfkc"], normalizers.NFKC()),
        (["nfkd"], normalizers.NFKD()),
        (["lowercase"], normalizers.Lowercase()),
        (["nmt"], normalizers.Nmt()),
        (["strip_marks"], normalizers.StripAccents()),
        (["bert_clean", "bert_chinese", "bert_accents", "lowercase"], normalizers.BertNormalizer()),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_normalizer_agrees_on_every_scalar_value_and_on_mixtures(steps, theirs):
    ours = build_normalizer(tuple((step,) for step in steps))
    composed = "".join(charclass.tables()["composed"])
    marks = mixtures([*composed, *charclass.chars_of("CombiningMark"), *"각가\u1100\u1161\u11a8" * 100], 5000)
    every = generate_tables.ALL
    for text in [*(every[start : start + 5000] for start in range(0, len(every), 5000)), *TEXTS, *marks]:
        assert ours(text) == theirs.normalize_str(text), ascii(text[:20])


@pytest.fixture(scope="module")
def charsmap():
    return sentencepiece_model_pb2.ModelProto.FromString(recipes.unigram_model()).normalizer_spec.precompiled_charsmap


def test_the_charsmap_follows_hugging_faces_grapheme_clusters(charsmap):
    ours, theirs = Charsmap(charsmap), normalizers.Precompiled(charsmap)
    alphabet = "aªＡ™‼😀\u200d\u200c\u0301\u0903\u0600\u0d4e\r\n\t\u1100\u1161\u11a8가각\u0915\u0958\u094d\u093c🇯\xad"
    assert ours("ª\u0301") == "a"
    for text in [*TEXTS, *mixtures(alphabet, 40_000, 6)]:
        assert ours(text) == theirs.normalize_str(text), ascii(text)


@given(st.data())
def test_a_damaged_charsmap_gives_text_or_a_refusal(charsmap, data):
    damaged = bytearray(charsmap[: data.draw(st.sampled_from([0, 3, 5000, len(charsmap)]))])
    for place in data.draw(st.lists(st.integers(0, 1200), max_size=30)):
        damaged[place : place + 1] = bytes([data.draw(st.integers(0, 255))])
    try:
        assert isinstance(Charsmap(bytes(damaged))("Ａ ª\u0301\tﬁ"), str)
    except TokparityError as error:
        assert "charsmap is broken" in str(error)


NAMED = sorted({step[1] for pre in PRE_NAMES.values() for step in pre.split if step[0] == "split"} - {r"\p{Numeric}"})
SYNTAX = [
    r"\w+|\W",
    r"[\w]+",
    r"\b",
    r"\B.",
    r"^a|.$",
    r"\d{1,2}+",
    r"a{2}?s",
    r"(?i)[a-k]s",
    r"[^a[1-5]]",
    r"(?<=a)\S",
]


@pytest.mark.parametrize("pattern", NAMED + SYNTAX, ids=range(len(NAMED + SYNTAX)))
def test_a_pattern_cuts_as_in_oniguruma(pattern):
    ours, theirs = (
        build_split((("split", pattern, "isolated", False),)),
        pre_tokenizers.Split(Regex(pattern), "isolated"),
    )
    for text in TEXTS:
        assert ours(text, True) == [word for word, _ in theirs.pre_tokenize_str(text)], ascii(text)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"])
def test_a_split_behaviour(behavior, invert):
    ours, theirs = (
        build_split((("split", "-|bb", behavior, invert),)),
        pre_tokenizers.Split(Regex("-|bb"), behavior, invert),
    )
    for text in mixtures("ab-", 500):
        assert ours(text, True) == [word for word, _ in theirs.pre_tokenize_str(text)], text


@pytest.mark.parametrize("pattern", [r"(a)\1", r"\p{Tibetan}", "[[:alpha:]]", "(?x) a", "(", "a)", "[a", "(" * 5000])
def test_a_pattern_that_cannot_be_followed_exactly_is_refused(pattern):
    with pytest.raises(TokparityError, match="not supported"):
        Pattern(pattern)


@given(st.text("ab\\[]()^-{},1?*+|p:<=!&", max_size=8))
def test_any_pattern_runs_or_is_refused(pattern):
    try:
        assert "".join(build_split((("split", pattern, "isolated", False),))("ab-1é", True)) == "ab-1é"
    except TokparityError as error:
        assert "not supported" in str(error)


def obvious_merge(symbols, ranks):
    while True:
        found = [(ranks[a + b], at) for at, (a, b) in enumerate(itertools.pairwise(symbols)) if a + b in ranks]
        if not found:
            return symbols
        at = min(found)[1]
        symbols = [*symbols[:at], symbols[at] + symbols[at + 1], *symbols[at + 2 :]]


@given(
    st.text("ab", min_size=1, max_size=90), st.dictionaries(st.text("ab", min_size=2, max_size=4), st.integers(0, 5))
)
def test_both_fast_merge_loops_equal_the_obvious_one(word, ranks):
    for text in (word, word * 30):
        assert merge(list(text[:120]), ranks, "") == obvious_merge(list(text[:120]), ranks)


@pytest.mark.parametrize("name", ["gpt-2", "gpt-4o", "deepseek-v3", "kimi-k2", "tiny_aya"])
def test_a_pattern_cuts_by_kinds_of_character_as_it_does_when_compiled_in_full(name):
    rng, atoms = random.Random(0), [*landmarks()[::40], *" a1'sS\nſ中" * 20]
    for pattern in (Pattern(step[1]) for step in PRE_NAMES[name].split if step[0] == "split"):
        for text in ("".join(rng.choices(atoms, k=8)) for _ in range(300)):
            assert pattern.split(text) == pattern.for_text(text).split(text)


@pytest.mark.parametrize("compatible", [False, True])
def test_a_long_text_is_composed_in_stretches_as_it_is_whole(compatible):
    rng = random.Random(0)
    text = "".join(rng.choices([*landmarks()[::25], *"ae<= \u0301\u0338\u0323\u1100\u1161\u11a8" * 40], k=20_000))
    assert compose(text, compatible) == (normalizers.NFKC if compatible else normalizers.NFC)().normalize_str(text)
