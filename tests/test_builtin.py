import pytest

import tokparity
from in_process import in_process  # noqa: F401
from recipes import FAMILIES
from support import at, edited
from tokparity.vocab import Vocab, keys
from tokparity.vocab.write import write_new

pytestmark = pytest.mark.usefixtures("in_process")


def pieces(path, text, **flags):
    return [Vocab.read(path).tokens[i] for i in tokparity.load_tokenizer(path).encode(text, **flags)]


def test_control_tokens_are_text_without_parse_special_but_user_defined_ones_match(good):
    assert pieces(good("gpt2"), "<|end|><think>") == ["<|start|>", "<|end|>", "<think>"]
    plain = pieces(good("gpt2"), "<|end|><think>", add_special=False, parse_special=False)
    assert plain[:2] == ["<", "|"]
    assert plain[-1] == "<think>"


def test_sentencepiece_honours_add_eos(good, tmp_path):
    assert pieces(edited(good("llama"), tmp_path / "f", {keys.ADD_EOS: True}), "the") == ["<s>", "▁the", "</s>"]


def test_cls_and_sep_default_to_101_and_102(good, tmp_path):
    bare = edited(good("bert"), tmp_path / "f", {keys.SPECIAL_IDS["cls"]: None, keys.SPECIAL_IDS["sep"]: None})
    assert tokparity.load_tokenizer(bare).encode("") == [101, 102]


@pytest.mark.parametrize("family", FAMILIES)
def test_one_word_of_a_million_letters(good, family):
    tokenizer, word = tokparity.load_tokenizer(good(family)), "there" * 200_000
    expected = b"[UNK]" if family == "bert" else word.encode()
    assert tokenizer.decode(tokenizer.encode(word, add_special=False)) == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({keys.PRE: "novel"}, "tokenizer.ggml.pre is 'novel'"),
        ({keys.MODEL: "rwkv"}, "tokenizer.ggml.model is 'rwkv'"),
        ({keys.X_VERSION: 2}, "later tokparity"),
        ({keys.X_SPLIT: "[1"}, "not a JSON list"),
        ({keys.X_SPLIT: '[["split", 1]]'}, "wrong arguments"),
        ({keys.SPECIAL_IDS["bos"]: 10**6}, "names a token that the file does not have"),
    ],
)
def test_a_file_that_cannot_be_run_is_a_clear_error(cli, good, tmp_path, values, message):
    done = cli("tokenize", edited(good("gpt2"), tmp_path / "f", values), "a")
    assert done.code == 2
    assert done.out == ""
    assert message in done.err


def test_a_pattern_that_backtracks_without_end_is_stopped(cli, good, tmp_path, monkeypatch):
    monkeypatch.setattr("tokparity.runtimes.builtin._CPU_SECONDS", 0.1)
    split = '[["split", "(a|aa)+b", "isolated", false], ["bytes"]]'
    done = cli("tokenize", edited(good("gpt2"), tmp_path / "f", {keys.X_SPLIT: split}), "a" * 90)
    assert done.code == 2
    assert "backtracks without end" in done.err


def test_a_piece_that_is_not_utf8_is_a_difference_in_every_report(cli, small, good, tmp_path):
    file = edited(good("gpt2"), tmp_path / "f.gguf", {keys.TOKENS: at(0, "a\udcff")})
    reports = [word for kind in ("json", "xml", "md", "html") for word in ("--report", tmp_path / f"r.{kind}")]
    done = cli("check", small / "gpt2", "--gguf", file, "--suite", "none", "--text", "a!", *reports)
    assert done.code == 1
    assert "ERROR  detokenize=False id=0 expected='!' result=b'a\\xff'" in done.errors
    assert cli("accept", tmp_path / "r.json", "--known", tmp_path / "k.toml").code == cli("inspect", file).code == 0


def test_a_piece_that_is_not_utf8_decodes_to_its_bytes(good, tmp_path):
    path = edited(good("gpt2"), tmp_path / "f", {keys.TOKENS: at(300, "\udcff")})
    assert tokparity.load_tokenizer(path).decode([300]) == b"\xff"


JAPANESE = {"日本で": 5619, "一番": 3300, "高い": 1737, "山は": 14218, "何で": 37814, "すか": 24250}


@pytest.fixture
def japanese(tmp_path):
    tokens = [f"<{i}>" for i in range(38000)]
    for piece, token_id in JAPANESE.items():
        tokens[token_id] = piece
    write_new(
        tmp_path / "ja.gguf", "gpt2", Vocab.of({keys.MODEL: "gpt2", keys.PRE: "gpt-2", keys.TOKENS: tokens}).fields
    )
    return tmp_path / "ja.gguf"


def test_ggml_reports_an_unknown_character_once_and_whole(cli, japanese):
    done = cli("tokenize", japanese, "日本で一番高い山は何ですか？", "--impl", "ggml", "--format", "ggml")
    assert done.err == "gpt_tokenize: unknown token '？'\n"
    assert done.out.splitlines()[:3] == [
        "main: number of tokens in prompt = 6",
        "main: token[0] =   5619, 日本で",
        "main: token[1] =   3300, 一番",
    ]


@pytest.mark.parametrize("family", ["gpt2", "bert", "t5"])
def test_builtin_reports_an_unknown_character_once_and_whole(cli, good, tmp_path, family):
    without_a_byte = {keys.TOKENS: lambda tokens: ["gone" if token == "â" else token for token in tokens]}
    done = cli("tokenize", edited(good(family), tmp_path / "f", without_a_byte), "a ☃")
    assert done.err == "tokparity: unknown token '☃'\n"


def test_tokenize_and_detokenize_round_trip(cli, good, tmp_path):
    (tmp_path / "c.txt").write_text("the 🙂\nbook\n")
    lines = cli("tokenize", good("llama"), "--corpus", tmp_path / "c.txt", "--format", "ids", "--no-add-special").out
    assert [cli("detokenize", good("llama"), line).out for line in lines.splitlines()] == ["the 🙂\n", "book\n"]
    assert "Give numbers from 0 to 699" in cli("detokenize", good("llama"), 700).err


def test_the_table_and_inspect_show_pieces_and_types(cli, good):
    assert cli("tokenize", good("bert"), "--no-add-special", "[SEP]").out.split() == [
        *("id", "piece", "text", "type"),
        *("102", "'[SEP]'", "'[SEP]'", "control"),
    ]
    assert "'[CLS]' text '[SEP]'" in cli("inspect", good("bert")).out
