"""The causes of BERT's differences in llama.cpp, and the everyday words that show them."""

import pytest

import tokparity

TEXTS = ["cafe\u0301", "caf\xe9", "한국", "a\u061d", "a\u166d", "a\U000111c9"]
SENTENCES = [
    "the runtime does not strip an accent that is stored apart from its letter, though the model's tokenizer does. "
    "So the word 'nghi\u0309' (with i + U+0309) does not become 'nghi'",
    "the runtime keeps only the first part of a character that decomposes, such as a Korean syllable, "
    "and the model's tokenizer does not. That turns the word '갔습니다' into '\u1100\u1109\u1102\u1103'",
    "the runtime's Unicode tables are newer than the model's: it cuts words at 127 punctuation marks added in Unicode "
    "9.0 to 15.0, and no longer at U+166D (canadian syllabics chi sign) and U+111C9 (sharada sandhi mark)",
]


def causes(model, texts):
    (run,) = tokparity.check(
        model("bert-base-uncased"), impl="llama.cpp@9222", suite="none", checks="encode", texts=texts
    ).runs
    return sorted(finding.cause for finding in run.findings)


def test_accents_korean_and_newer_punctuation_are_three_causes(model):
    assert causes(model, TEXTS) == SENTENCES


@pytest.mark.parametrize(("word", "sentence"), [("nghi\u0309", 0), ("갔습니다", 1)], ids=["an accent", "Korean"])
def test_the_runtime_gets_each_everyday_word_wrong_for_its_cause_alone(model, word, sentence):
    assert causes(model, [word]) == [SENTENCES[sentence]]
