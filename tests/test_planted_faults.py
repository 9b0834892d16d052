"""One fault at a time in a good GGUF. A part of the default suite must catch it, and blame the file and the key."""

import pytest
from tokenizers import AddedToken

import recipes
import tokparity
from support import at, edited, swapped, unadvised
from tokparity.vocab import TokenType, Vocab, keys

pytestmark = pytest.mark.usefixtures("quickly")
IDS = keys.SPECIAL_IDS


def one_rule_changed(charsmap):
    return charsmap.replace("\0株式会社\0".encode(), "\0株式会杜\0".encode())


FAULTS = {
    "gpt2": {
        "a piece respelled": (keys.TOKENS, at(699, "zzz"), "ids"),
        "two pieces swapped": (keys.TOKENS, swapped(300, 301), "ids encode decode"),
        "a piece twice": (keys.TOKENS, at(699, "a"), "metadata ids encode"),
        "a piece that is not UTF-8": (keys.TOKENS, at(699, "\udcff"), "ids"),
        "an added token as padding": (keys.TOKENS, at(702, "[PAD702]"), "ids encode decode chat"),
        "the last token cut off": (keys.TOKENS, lambda tokens: tokens[:-1], "metadata ids decode"),
        "control as normal": (keys.TOKEN_TYPE, at(702, TokenType.NORMAL), "metadata encode stream"),
        "control as user-defined": (keys.TOKEN_TYPE, at(702, TokenType.USER_DEFINED), "metadata encode stream"),
        "user-defined as control": (keys.TOKEN_TYPE, at(703, TokenType.CONTROL), "metadata stream"),
        "too few types": (keys.TOKEN_TYPE, lambda types: types[:-3], "metadata"),
        "the last merge missing": (keys.MERGES, lambda merges: merges[:-1], "metadata encode"),
        "two late merges swapped": (keys.MERGES, swapped(-1, -2), "metadata"),
        "no merges": (keys.MERGES, None, "metadata encode"),
        "a pre that splits digits": (keys.PRE, "starcoder", "encode"),
        "no pre": (keys.PRE, None, "encode"),
        "a wrong BOS": (IDS["bos"], 702, "metadata encode"),
        "a wrong EOS": (IDS["eos"], 700, "metadata"),
        "EOS out of range": (IDS["eos"], 704, "metadata"),
        "BOS not added": (keys.ADD_BOS, False, "metadata encode"),
        "EOS added": (keys.ADD_EOS, True, "metadata encode"),
        "a space prefix": (keys.ADD_SPACE_PREFIX, True, "encode chat"),
        "spaces cleaned": (keys.CLEAN_SPACES, True, "metadata ids decode"),
        "NFC": (keys.NFC, True, "metadata encode"),
        "a changed chat template": (keys.CHAT_TEMPLATE, lambda text: text + " ", "metadata chat"),
        "no chat template": (keys.CHAT_TEMPLATE, None, "metadata chat"),
    },
    "llama": {
        "all scores equal": (keys.SCORES, lambda scores: [0.0] * len(scores), "metadata encode"),
        "two scores swapped": (keys.SCORES, swapped(400, 401), "metadata"),
        "a byte as normal": (keys.TOKEN_TYPE, at(3 + 0xF0, TokenType.NORMAL), "metadata encode"),
        "no space prefix": (keys.ADD_SPACE_PREFIX, False, "ids encode decode"),
        "a prepend scheme": (keys.PREPEND_SCHEME, "first", "encode"),
        "a wrong unknown": (IDS["unk"], 1, "metadata"),
        "another family": (keys.MODEL, "t5", "encode"),
    },
    "bert": {
        "a continuation as a word": (
            keys.TOKENS,
            lambda tokens: ["▁ing" if t == "ing" else t for t in tokens],
            "ids encode decode",
        ),
        "no lowercasing": (keys.LOWERCASE, False, "metadata encode"),
        "accents kept": (keys.STRIP_ACCENTS, False, "metadata encode"),
        "no cleaning": (keys.CLEAN_SPACES, False, "metadata decode"),
        "a wrong CLS": (IDS["cls"], 103, "metadata encode"),
        "a wrong SEP": (IDS["sep"], 101, "metadata encode"),
        "a BOS that llama.cpp takes for CLS": (IDS["bos"], 0, "metadata"),
        "a wrong mask": (IDS["mask"], 5, "metadata"),
        "no segments": (keys.TOKEN_TYPE_COUNT, None, "metadata"),
    },
    "t5": {
        "a score slightly off": (keys.SCORES, lambda scores: at(100, scores[100] + 0.001)(scores), "metadata"),
        "no charsmap": (keys.CHARSMAP, None, "metadata encode"),
        "one rule of the charsmap": (keys.CHARSMAP, one_rule_changed, "metadata"),
        "a charsmap cut short": (keys.CHARSMAP, lambda blob: blob[:1000], "metadata"),
        "spaces kept": (keys.REMOVE_EXTRA_WHITESPACES, False, "encode"),
        "normal as unused": (keys.TOKEN_TYPE, at(200, TokenType.UNUSED), "metadata ids decode"),
        "EOS not added": (keys.ADD_EOS, False, "metadata encode"),
        "a wrong padding id": (IDS["pad"], 2, "metadata"),
    },
}
"""Each is a key, its wrong value, and the checks that show it."""
SHOWN_ONLY_BY = {
    "the last merge missing": "vocabulary words",
    "NFC": "edge cases",
    "a byte as normal": "edge cases",
    "accents kept": "edge cases",
}
"""These faults need more of the suite than its first edge cases."""


def assert_blames(run, key):
    assert run.error is None
    assert run.status == "fail"
    assert {finding.blame for finding in run.findings} == {"file"}
    assert key in {finding.key for finding in run.findings}


@pytest.mark.parametrize(("family", "fault"), [(family, fault) for family in FAULTS for fault in FAULTS[family]])
def test_a_fault_is_caught_and_blamed_on_its_key(small, good, tmp_path, cut_suite, family, fault):
    key, value, checks = FAULTS[family][fault]
    if source := SHOWN_ONLY_BY.get(fault):
        cut_suite(0, {source: None})
    bad = edited(good(family), tmp_path / "f.gguf", {key: value})
    run = unadvised(small / family, bad, checks=checks.split())
    assert_blames(run, key)
    assert [name for name, check in run.checks.items() if check.status == "fail"] == checks.split()


def test_a_fault_fails_the_command_and_is_told_with_its_repair(cli, small, good, tmp_path):
    done = cli("check", small / "gpt2", "--gguf", edited(good("gpt2"), tmp_path / "f.gguf", {keys.PRE: "starcoder"}))
    assert done.code == 1
    assert "[file] tokenizer.ggml.pre is 'starcoder' and should be 'gpt-2'" in done.out
    assert "Repair a copy: tokparity fix" in done.out


@pytest.mark.parametrize(
    ("family", "key", "value"),
    [("bert", keys.CLEAN_SPACES, False), ("bert", keys.LOWERCASE, False), ("gpt2", keys.NFC, True)],
)
def test_a_switch_that_a_runtime_may_ignore_is_checked_in_the_file(small, good, tmp_path, family, key, value):
    bad = edited(good(family), tmp_path / "f.gguf", {key: value})
    assert_blames(unadvised(small / family, bad, checks=["metadata"]), key)


def test_a_fault_in_an_extension_key(tmp_path, cut_suite):
    cut_suite(0, {"ways of matching": None})
    recipes.byte_level(tmp_path, lambda tokenizer: tokenizer.add_tokens([AddedToken("<x>", lstrip=True)]))
    tokparity.convert_model(tmp_path, tmp_path / "good.gguf")
    bad = edited(tmp_path / "good.gguf", tmp_path / "bad.gguf", {keys.X_LSTRIP: [703]})
    assert_blames(unadvised(tmp_path, bad), keys.X_LSTRIP)


@pytest.mark.parametrize(
    ("family", "values"),
    [
        ("gpt2", {keys.PRE: "mpt", keys.ADD_EOS: None, keys.CLEAN_SPACES: None}),
        ("gpt2", {keys.TOKENS: lambda t: (*t, "[PAD704]"), keys.TOKEN_TYPE: lambda t: (*t, TokenType.UNUSED)}),
        ("llama", {keys.SCORES: lambda scores: [3 * s - 7 for s in scores], keys.TOKEN_TYPE: at(0, TokenType.CONTROL)}),
        ("bert", {IDS["cls"]: None, IDS["sep"]: None, IDS["bos"]: 101, IDS["eos"]: 102, keys.LOWERCASE: None}),
    ],
)
def test_another_way_to_say_the_same_passes(small, good, tmp_path, family, values):
    other = edited(good(family), tmp_path / "f.gguf", values)
    assert Vocab.read(other).hash != Vocab.read(good(family)).hash
    assert tokparity.check(small / family, gguf=other, suite="none", texts=recipes.LINES).exit_code == 0
