"""One fault at a time in a good GGUF. The default suite must catch it, and blame the file and the key."""

import pytest
from tokenizers import AddedToken

import recipes
import tokparity
from support import at, edited, swapped
from tokparity.vocab import TokenType, Vocab, keys

pytestmark = pytest.mark.usefixtures("few_texts")
IDS = keys.SPECIAL_IDS


def one_rule_changed(charsmap):
    return charsmap.replace("\0株式会社\0".encode(), "\0株式会杜\0".encode())


FAULTS = {
    "gpt2": {
        "a piece respelled": (keys.TOKENS, at(699, "zzz")),
        "two pieces swapped": (keys.TOKENS, swapped(300, 301)),
        "a piece twice": (keys.TOKENS, at(699, "a")),
        "a piece that is not UTF-8": (keys.TOKENS, at(699, "\udcff")),
        "an added token as padding": (keys.TOKENS, at(702, "[PAD702]")),
        "the last token cut off": (keys.TOKENS, lambda tokens: tokens[:-1]),
        "control as normal": (keys.TOKEN_TYPE, at(702, TokenType.NORMAL)),
        "control as user-defined": (keys.TOKEN_TYPE, at(702, TokenType.USER_DEFINED)),
        "user-defined as control": (keys.TOKEN_TYPE, at(703, TokenType.CONTROL)),
        "too few types": (keys.TOKEN_TYPE, lambda types: types[:-3]),
        "the last merge missing": (keys.MERGES, lambda merges: merges[:-1]),
        "two late merges swapped": (keys.MERGES, swapped(-1, -2)),
        "no merges": (keys.MERGES, None),
        "a pre that splits digits": (keys.PRE, "starcoder"),
        "no pre": (keys.PRE, None),
        "a wrong BOS": (IDS["bos"], 702),
        "a wrong EOS": (IDS["eos"], 700),
        "EOS out of range": (IDS["eos"], 704),
        "BOS not added": (keys.ADD_BOS, False),
        "EOS added": (keys.ADD_EOS, True),
        "a space prefix": (keys.ADD_SPACE_PREFIX, True),
        "spaces cleaned": (keys.CLEAN_SPACES, True),
        "NFC": (keys.NFC, True),
        "a changed chat template": (keys.CHAT_TEMPLATE, lambda text: text + " "),
        "no chat template": (keys.CHAT_TEMPLATE, None),
    },
    "llama": {
        "all scores equal": (keys.SCORES, lambda scores: [0.0] * len(scores)),
        "two scores swapped": (keys.SCORES, swapped(400, 401)),
        "a byte as normal": (keys.TOKEN_TYPE, at(3 + 0xF0, TokenType.NORMAL)),
        "no space prefix": (keys.ADD_SPACE_PREFIX, False),
        "a prepend scheme": (keys.PREPEND_SCHEME, "first"),
        "a wrong unknown": (IDS["unk"], 1),
        "another family": (keys.MODEL, "t5"),
    },
    "bert": {
        "a continuation as a word": (keys.TOKENS, lambda tokens: ["▁ing" if t == "ing" else t for t in tokens]),
        "no lowercasing": (keys.LOWERCASE, False),
        "accents kept": (keys.STRIP_ACCENTS, False),
        "no cleaning": (keys.CLEAN_SPACES, False),
        "a wrong CLS": (IDS["cls"], 103),
        "a wrong SEP": (IDS["sep"], 101),
        "a BOS that llama.cpp takes for CLS": (IDS["bos"], 0),
        "a wrong mask": (IDS["mask"], 5),
        "no segments": (keys.TOKEN_TYPE_COUNT, None),
    },
    "t5": {
        "a score slightly off": (keys.SCORES, lambda scores: at(100, scores[100] + 0.001)(scores)),
        "no charsmap": (keys.CHARSMAP, None),
        "one rule of the charsmap": (keys.CHARSMAP, one_rule_changed),
        "a charsmap cut short": (keys.CHARSMAP, lambda blob: blob[:1000]),
        "spaces kept": (keys.REMOVE_EXTRA_WHITESPACES, False),
        "normal as unused": (keys.TOKEN_TYPE, at(200, TokenType.UNUSED)),
        "EOS not added": (keys.ADD_EOS, False),
        "a wrong padding id": (IDS["pad"], 2),
    },
}


def assert_blames(report, key):
    (run,) = report.runs
    assert (report.exit_code, run.error) == (1, None)
    assert {finding.blame for finding in run.findings} == {"file"}
    assert key in {finding.key for finding in run.findings}


@pytest.mark.parametrize(("family", "fault"), [(family, fault) for family in FAULTS for fault in FAULTS[family]])
def test_a_fault_is_caught_and_blamed_on_its_key(small, good, tmp_path, family, fault):
    key, value = FAULTS[family][fault]
    assert_blames(tokparity.check(small / family, gguf=edited(good(family), tmp_path / "f.gguf", {key: value})), key)


@pytest.mark.parametrize(
    ("family", "key", "value"),
    [("bert", keys.CLEAN_SPACES, False), ("bert", keys.LOWERCASE, False), ("gpt2", keys.NFC, True)],
)
def test_a_switch_that_a_runtime_may_ignore_is_checked_in_the_file(small, good, tmp_path, family, key, value):
    bad = edited(good(family), tmp_path / "f.gguf", {key: value})
    assert_blames(tokparity.check(small / family, gguf=bad, checks="metadata"), key)


def test_a_fault_in_an_extension_key(tmp_path):
    recipes.byte_level(tmp_path, lambda tokenizer: tokenizer.add_tokens([AddedToken("<x>", lstrip=True)]))
    tokparity.convert_model(tmp_path, tmp_path / "good.gguf")
    bad = edited(tmp_path / "good.gguf", tmp_path / "bad.gguf", {keys.X_LSTRIP: [703]})
    assert_blames(tokparity.check(tmp_path, gguf=bad), keys.X_LSTRIP)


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
