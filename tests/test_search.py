"""The search for deviations, with a twin in this process as the runtime."""

import functools
import re

import pytest

from support import ROOT, reference
from tokparity.checks.decode import Decode
from tokparity.checks.encode import Encode
from tokparity.core.cases import Case, Seen
from tokparity.diagnose.responsibility import responsible
from tokparity.diagnose.search import Prober, Search
from tokparity.diagnose.twin import Twins, decoders, engines, matching, sizes
from tokparity.diagnose.twin.kinds import KINDS, around, from_plain, model
from tokparity.diagnose.twin.kinds.around import Around
from tokparity.diagnose.twin.kinds.characters import Characters
from tokparity.diagnose.twin.kinds.cleaning import Cleaning
from tokparity.diagnose.twin.kinds.model import ModelChange
from tokparity.diagnose.twin.kinds.named import Decoding, Matching
from tokparity.diagnose.twin.kinds.size import Size
from tokparity.diagnose.twin.kinds.step import StepChange
from tokparity.diagnose.unsteady import trace
from tokparity.tokenizer.convert import convert


def dropping(*terms):
    return Characters("mapped", "nothing", terms)


NO_TABS, NO_Z = dropping("only=0009"), dropping("only=007A")
SMALL = "latin small letter"
LOWERCASE = StepChange("normalizer", new=("lowercase",))


class Planted:
    """A runtime that is a twin. `spoil` changes each text first, for a fault that owes nothing to a deviation."""

    spec = "builtin"

    def __init__(self, twin, spoil=None):
        self._twin, self._spoil, self.under_test = twin, spoil or (lambda given: given), self

    def nearest(self, options):
        return options

    def ask(self, cases):
        return [self._twin.work_out(case._replace(given=self._spoil(case.given))) for case in cases]

    ask_afresh = ask

    def forget(self):
        pass


@functools.cache
def twins_of(folder):
    its = reference(folder)
    return its, Twins(convert(its).vocab)


def search(folder, inputs, *planted, spoil=None, seeds=(), kept=()):
    """Search a runtime that has the planted deviations, given its answers to texts or to tuples of ids."""
    its, twins = twins_of(folder)
    check, runtime = Encode() if isinstance(inputs[0], str) else Decode(), Planted(twins.twin(planted), spoil)
    cases = [Case(check.operation, given) for given in inputs]
    answers = list(map(Seen, cases, runtime.ask(cases)))
    done = Search(Prober(check, its, runtime, twins, lambda seen: []), seeds, kept)
    done.learn([s for s in answers if not twins.sound.gives(*s)], [s for s in answers if twins.sound.gives(*s)])
    return done


@pytest.mark.parametrize(
    ("family", "given", "planted"),
    [
        ("gpt2", "The End", LOWERCASE),
        ("gpt2", "the end", Around("other", (700, 700), ())),
        ("gpt2", "a <|end|> b", Matching("never parsed")),
        ("gpt2", (64, 220, 13), Cleaning((" .",))),
        ("gpt2", (64, 701), Decoding("special hidden")),
        ("bert", "한", StepChange("normalizer", new=("first_of_nfd",))),
        ("bert", "a" * 150, ModelChange("word limit", 200)),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_a_planted_deviation_is_found_from_one_input(small, family, given, planted):
    assert search(small / family, [given], planted).found == (planted,)


@pytest.mark.parametrize(
    ("spoil", "text", "sentence"),
    [
        (
            lambda t: re.sub("[\u0e01-\u0e3a\u0e40-\u0e5b]", "", t),
            "aก",
            "all 86 characters of the Thai script are dropped",
        ),
        (lambda t: re.sub("[ßæ]", "", t), "ß", f"U+00DF ({SMALL} sharp s) and U+00E6 ({SMALL} ae) are dropped"),
        (lambda t: t.replace("🙂", ""), "🙂", "U+1F642 (slightly smiling face) is dropped"),
        (lambda t: t[:1000], "a b " * 400, "a text is cut off after 1,000 characters"),
    ],
    ids=["a script", "a list", "one emoji", "a size"],
)
def test_a_set_or_a_size_is_learned_from_one_text_and_named_truly(small, spoil, text, sentence):
    assert [one.sentence() for one in search(small / "gpt2", [text], spoil=spoil).found] == [sentence]


@pytest.mark.parametrize("text", ["a\tb c", "Waves 🙂\t\t and"])
def test_one_bug_gives_one_reproducer_from_any_text(small, text):
    assert search(small / "llama", [text], NO_TABS).clues == {NO_TABS: Case("encode", "\t")}


def test_a_runtime_that_is_right_has_no_deviation(small):
    assert search(small / "gpt2", ["The End"]).found == ()


def test_a_seed_that_breaks_a_right_answer_is_dropped(small):
    assert search(small / "gpt2", ["The End"], seeds=[LOWERCASE]).found == ()


def test_a_kept_deviation_that_breaks_a_right_answer_stays_and_is_flagged(small):
    done = search(small / "gpt2", ["The End"], kept=[LOWERCASE])
    assert done.found == (LOWERCASE,)
    assert done.overreaching == {LOWERCASE}


def test_what_no_deviation_predicts_is_shrunk_and_left_unexplained(small):
    done = search(small / "gpt2", ["aqua vit"], spoil=lambda text: f"{text[::-1]}#{len(text)}" if "q" in text else text)
    assert done.found == ()
    assert done.hypothesis.cores == ("q",)


@pytest.mark.parametrize(("text", "guilty"), [("a\tb", [NO_TABS]), ("la\tzy", [NO_TABS, NO_Z]), ("fine", [])])
def test_a_wrong_answer_counts_for_each_deviation_that_it_needs(small, text, guilty):
    assert responsible(twins_of(small / "gpt2")[1], [NO_TABS, NO_Z], Case("encode", text)) == guilty


def test_the_one_earlier_input_that_spoils_an_answer_is_found_with_three_workers():
    earlier, workers = [Case("encode", text) for text in (*map(str, range(500)), "The End", "two")], []

    def caching_lowercase(cases):
        workers.append(first := {})
        return [first.setdefault(case.given.lower(), case.given) for case in cases]

    traced = trace(Seen(Case("encode", "the end"), "The End"), earlier, caching_lowercase)
    assert traced.after == (Case("encode", "The End"),)
    assert len(workers) <= 3


@pytest.mark.parametrize(
    ("plain", "deviation"),
    [
        ({"kind": "added tokens", "way": "shortest"}, "Matching(way='shortest')"),
        ({"kind": "decoding", "way": "each alone"}, "Decoding(way='each alone')"),
        ({"kind": "streaming", "way": "each alone"}, "Streaming(way='each alone')"),
        ({"kind": "rendering", "way": "no trim"}, "Rendering(way='no trim')"),
    ],
)
def test_a_named_way_keeps_its_stored_form_and_the_repr_that_orders_it(plain, deviation):
    assert from_plain(plain).to_plain() == plain
    assert repr(from_plain(plain)) == deviation


def test_a_sentence_on_windows_is_made_from_where_they_are_cut():
    sentence = Size("windows after a line end", 4096, "bytes").sentence()
    assert sentence == "a long text is tokenized in windows of up to 4,096 bytes, cut after a line end"


def test_the_manual_counts_the_kinds_and_the_ways_that_are_listed_by_hand():
    page = (ROOT / "docs/verdict.md").read_text("utf-8")
    listed = {
        "added tokens": matching.WAYS,
        "special tokens": around.WAYS,
        "model": {way for ways in model.WAYS_OF_FAMILY.values() for way in ways},
        "size": sizes.WAYS,
        "decoding": decoders.WAYS,
        "streaming": decoders.STREAMING_WAYS,
        "rendering": engines.WAYS,
    }
    derived, _, named = re.search(r"(?s)Deviations are derived(.*?)\. All are tried", page)[1].partition("named ways")
    assert set(re.findall(r"`(.+?)`", derived + named)) == {kind.deviation.kind for kind in KINDS}
    assert set(re.findall(r"`(.+?)`", named)) == listed.keys()
    assert f"{sum(map(len, listed.values()))} named ways" in page
