"""Causes that are told apart or taken together, and the words for their characters."""

import pytest

from test_search import search, twins_of
from tokparity.core.cases import Case
from tokparity.core.differences import Difference
from tokparity.diagnose.sentences import of_deviation
from tokparity.diagnose.twin.character_sets import CharacterSet
from tokparity.diagnose.twin.kinds.characters import Characters
from tokparity.diagnose.twin.kinds.step import StepChange
from tokparity.diagnose.twin.set_words import in_words

ACCENT_APART = StepChange("normalizer", ("bert_accents",), ("composed_accents",))
FIRST_PART = StepChange("normalizer", new=("first_of_nfd",))
BOTH_AS_STORED = StepChange("normalizer", ("bert_accents",), ("first_of_nfd",))
FINAL_SIGMA = StepChange("normalizer", ("lowercase",), ("lowercase_by_word",))
NO_MARKS = Characters("normalized", "nothing", ("category=Mn",))
NEWER_PUNCTUATION = Characters("revised", "punctuation", ("category=P", "until=15.0"))
ITS_THREE_PARTS = (
    Characters("classed", "punctuation", ("category=P", "after=8.0", "until=15.0")),
    Characters("classed", "unassigned", ("only=111C9",)),
    Characters("classed", "unassigned", ("only=166D",)),
)
DECOMPOSING = ["cafe\u0301", "caf\xe9", "한"]


def sentence(folder, deviation, text, *others):
    twins = twins_of(folder)[1]
    example = Difference(check="encode", text=text, result=twins.twin([deviation]).answer(Case("encode", text)))
    return ". ".join(filter(None, of_deviation(deviation, example, twins, others)))


def test_an_accent_stored_apart_and_a_character_that_decomposes_are_two_causes(small):
    assert set(search(small / "bert", DECOMPOSING, BOTH_AS_STORED).found) == {ACCENT_APART, FIRST_PART}


def test_a_baseline_that_has_the_two_as_one_keeps_that_one(small):
    assert search(small / "bert", DECOMPOSING, BOTH_AS_STORED, kept=[BOTH_AS_STORED]).found == (BOTH_AS_STORED,)


def test_a_deviation_that_another_would_have_to_hide_yields_to_one_that_is_true_alone(small):
    two_kept = Characters("skipped", "bert_accents", ("only=1734 1171E",))
    texts = ["\u1734", "a\U0001171e", *(f"a{chr(point)}" * n for point in range(0x300, 0x310) for n in (1, 2, 3))]
    assert search(small / "bert", texts, NO_MARKS, two_kept, kept=[NO_MARKS]).found == (NO_MARKS, two_kept)


@pytest.mark.parametrize("text", ["a\u061d", "a\u166d"])
def test_newer_punctuation_is_one_cause_from_a_mark_gained_or_lost(small, text):
    assert search(small / "bert", [text], *ITS_THREE_PARTS).found == (NEWER_PUNCTUATION,)


def test_a_runtime_that_only_loses_one_mark_is_not_said_to_have_newer_tables(small):
    assert search(small / "bert", ["a\u166d"], ITS_THREE_PARTS[2]).found == ITS_THREE_PARTS[2:]


def test_a_long_run_of_characters_without_a_name_is_learned_to_its_end(small):
    planted = Characters("mapped", "nothing", ("only=323B0-33479",))
    assert search(small / "gpt2", ["\U000323b0"], planted).found == (planted,)


@pytest.mark.parametrize(
    ("deviation", "text", "end"),
    [
        (ACCENT_APART, "\u0301", "So the word 'nghi\u0309' (with i + U+0309) does not become 'nghi'"),
        (StepChange("normalizer", ("bert_accents",)), "\xe9", "So the word 'caf\xe9' does not become 'cafe'"),
    ],
    ids=["a lone mark", "a lone letter"],
)
def test_an_obscure_example_is_joined_by_an_everyday_word(small, deviation, text, end):
    assert sentence(small / "bert", deviation, text).endswith(end)


def test_no_word_is_shown_that_another_cause_puts_right(small):
    assert "word" not in sentence(small / "bert", ACCENT_APART, "\u1734", NO_MARKS)


def test_the_final_sigma_is_named():
    assert "differs on a capital sigma at the end of a word" in FINAL_SIGMA.sentence()


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        (("only=007A",), "'z'"),
        (("only=166D 323B0",), "U+166D (canadian syllabics chi sign) and U+323B0"),
        (("category=Cf", "after=8.0"), "all 20 format characters added after Unicode 8.0"),
        (("only=0E01-0E05",), "at least 5 letters of the Thai script"),
        (("only=1F600-1F603",), "at least 4 symbols in the block Emoticons beyond U+FFFF"),
        (("only=0009 0021 0031 0041",), "at least 4 characters in ASCII"),
        (("only=0009 0021 0031 0416",), "at least 4 characters"),
        (("only=088F 323B0-323B3",), "at least 5 code points that Unicode 16.0 leaves unassigned"),
    ],
)
def test_a_set_has_a_count_and_a_description_that_is_true_of_every_member(terms, words):
    assert in_words(CharacterSet(terms).ranges, CharacterSet(terms)) == words


def test_letters_that_the_models_tables_lack_are_put_down_to_newer_tables():
    assert Characters("classed", "letter", ("only=088F 323B0-323B3",)).sentence() == (
        "the runtime's Unicode tables are newer than the model's: when it cuts text into words, "
        "it takes at least 5 code points that Unicode 16.0 leaves unassigned for letters"
    )


@pytest.mark.parametrize(
    ("deviation", "words"),
    [
        (Characters("skipped", "bert_chinese", ("plane=beyond U+FFFF",)), "53,144 letters of the Han script beyond"),
        (Characters("mapped", "nothing", ("category=Cf",)), "20 format characters added in Unicode 9.0 to 15.0"),
    ],
    ids=["passed over", "dropped"],
)
def test_only_the_characters_that_the_model_treats_otherwise_are_counted(small, deviation, words):
    assert words in deviation.sentence_beside(twins_of(small / "bert")[1].sound)
