"""No false accusation: where a model's files leave a value open or disagree, a file may take either side."""

import json

import pytest
from tokenizers import AddedToken

import cases
import recipes
import tokparity
from support import at, edited, reference
from tokparity.vocab import TokenType, Vocab, keys

pytestmark = pytest.mark.usefixtures("quickly")
IDS = keys.SPECIAL_IDS
TEXTS = ("", "a b", "<pic> <end>", "a<|tool_call>b<|fim|>")


def check(model, gguf, texts=TEXTS):
    (run,) = tokparity.check(model, gguf=gguf, suite="none", texts=texts).runs
    assert run.error is None
    return run


def assert_only_warns(run, *parts):
    assert run.status == "pass", run.warnings
    assert run.findings == [], run.warnings
    assert len(run.warnings) == len(parts)
    assert all(part in warning for part, warning in zip(parts, run.warnings, strict=True)), run.warnings


def test_an_absent_add_bos_has_the_default_of_its_pre_name(tmp_path):
    model, gguf = cases.absent_add_bos(tmp_path)
    assert_only_warns(check(model, gguf), "llama.cpp adds BOS under pre = llama-bpe; other runtimes may not")
    assert tokparity.load_tokenizer(gguf).encode("") == [1]


def test_that_default_is_the_files_fault_where_the_model_adds_no_bos(tmp_path):
    tokenizer = cases.bytes_and(["<end>", "<go>"], pre="llama-bpe", ignore_merges=True)
    run = check(*cases.with_file(tmp_path, tokenizer, {keys.ADD_BOS: None}, eos_token="<end>", bos_token="<go>"))
    assert {(f.blame, f.key) for f in run.findings} == {("file", keys.ADD_BOS)}


def test_a_split_that_transformers_doubts_is_the_references_matter_and_is_not_repaired(cli, tmp_path):
    model, gguf = cases.mistral_old_split(tmp_path)
    run = check(model, gguf, ["'Th", "a'Th b"])
    assert [(f.blame, f.text, f.result, f.repair) for f in run.findings] == [("reference", "'Th", [7, 257], None)]
    assert "transformers warns:" in run.warnings[0]
    assert "fix_mistral_regex=True" in run.warnings[0]
    wrong = check(model, edited(gguf, tmp_path / "f", {keys.PRE: "default"}), ["'Th"])
    assert [finding.repair for finding in wrong.findings if finding.repair is not None] == []


def test_a_token_past_vocab_size_is_one_warning(tmp_path):
    assert_only_warns(check(*cases.token_past_vocab_size(tmp_path)), "'<pic>' (id 258), past the vocab_size of 258")


def test_one_within_vocab_size_is_a_fault_that_fix_cannot_repair(cli, tmp_path):
    model, gguf = cases.token_past_vocab_size(tmp_path, vocab_size=259)
    done = cli("check", model, "--gguf", gguf, "--suite", "none", "--text", "a")
    assert done.code == 1
    assert "Convert the model again" in done.out
    assert "tokparity fix" not in done.out


@pytest.mark.parametrize("adds", [True, False])
def test_a_lone_sentencepiece_model_leaves_bos_open(tmp_path, adds):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/tokenizer.model").write_bytes(recipes.sentencepiece_bpe_model())
    tokparity.convert_model(tmp_path / "m", tmp_path / "ours.gguf")
    run = check(tmp_path / "m", edited(tmp_path / "ours.gguf", tmp_path / "f", {keys.ADD_BOS: adds}))
    assert run.status == "pass"
    assert run.findings == []
    assert any("it is open whether BOS is added" in warning for warning in run.warnings) == adds


def test_taking_that_side_hides_no_wrong_bos(tmp_path):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/tokenizer.model").write_bytes(recipes.sentencepiece_bpe_model())
    tokparity.convert_model(tmp_path / "m", tmp_path / "ours.gguf")
    run = check(tmp_path / "m", edited(tmp_path / "ours.gguf", tmp_path / "f", {keys.ADD_BOS: True, IDS["bos"]: 2}))
    assert {(f.blame, f.key) for f in run.findings} == {("file", IDS["bos"])}


@pytest.mark.parametrize(("stated", "status"), [(1, "pass"), (2, "fail"), (50, "fail")])
def test_eos_may_be_any_special_token_that_the_models_files_name(tmp_path, stated, status):
    files = {"generation_config.json": {"eos_token_id": [0, 1, 50]}}
    tokenizer = cases.bytes_and(["<end>", "<over>", "<other>"])
    assert check(*cases.with_file(tmp_path, tokenizer, {IDS["eos"]: stated}, files, eos_token="<end>")).status == status


def test_types_that_the_converter_sets_on_purpose_are_told_by_their_effect_and_changed_only_with_key(cli, tmp_path):
    model, gguf = cases.retyped_on_purpose(tmp_path)
    shown = "text='<|tool_call>' add_special=False parse_special=False file=[1] model=[29, "
    assert_only_warns(check(model, gguf), shown, "'<|fim|>' (id 259) as control tokens")
    also_wrong = edited(gguf, tmp_path / "f", {keys.TOKEN_TYPE: at(0, TokenType.NORMAL)})
    for flags, wanted in (((), [3, 4, 3]), (("--key", "token_type"), [3, 3, 4])):
        assert cli("fix", also_wrong, "--model", model, "-o", tmp_path / "out", *flags).code == 0
        assert [Vocab.read(tmp_path / "out").types[i] for i in (0, 1, 259)] == wanted


def test_a_user_defined_token_may_be_spelled_with_spaces_only_while_real_spaces_keep_their_ids(tmp_path):
    def gemma_like(tokenizer):
        tokenizer.normalizer = tokenizer.normalizer[1]
        tokenizer.add_tokens([AddedToken("▁▁", normalized=True), AddedToken("▁!▁", normalized=False)])

    model = recipes.sentencepiece_bpe(tmp_path / "m", gemma_like)
    tokparity.convert_model(model, tmp_path / "ours.gguf")
    place = reference(model).facts.pieces.index("▁!▁")
    run = check(model, edited(tmp_path / "ours.gguf", tmp_path / "f", {keys.TOKENS: at(place, " ! ")}), ["a ! b"])
    assert run.status == "fail"
    assert run.findings[0].blame == "file"


def test_a_live_token_on_an_id_that_the_model_lacks_is_the_files_fault(tmp_path):
    model, gguf = cases.live_token_in_a_gap(tmp_path)
    (run,) = tokparity.check(model, gguf=gguf, checks="metadata").runs
    assert [(f.blame, f.key, f.token_id) for f in run.findings] == [("file", keys.TOKEN_TYPE, 258)]


def test_so_is_an_ordinary_piece_there_that_a_text_can_reach(tmp_path):
    tokenizer = cases.bytes_and(["<end>"], pre="llama-bpe", ignore_merges=True, more=[None, "zzz"])
    values = {keys.TOKENS: at(258, "qqxq"), keys.TOKEN_TYPE: at(258, TokenType.NORMAL)}
    model, gguf = cases.with_file(tmp_path, tokenizer, values, eos_token="<end>")
    (run,) = tokparity.check(model, gguf=gguf, checks="encode").runs
    assert [(f.blame, f.text) for f in run.findings] == [("file", "qqxq")]


def test_berts_add_flags_must_not_be_off(tmp_path):
    run = check(*cases.bert_flags_off(tmp_path))
    assert [(f.blame, f.key) for f in run.findings] == [("file", keys.ADD_BOS), ("file", keys.ADD_EOS)]


def test_an_ordinary_token_must_not_end_a_turn(small, good, tmp_path):
    stops = [edited(good("gpt2"), tmp_path / str(i), {keys.OTHER_STOPS[0]: i}) for i in (702, 65)]
    assert [check(small / "gpt2", gguf).status for gguf in stops] == ["pass", "fail"]


def test_files_that_change_between_hashing_and_loading_store_no_answer(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKPARITY_CACHE", str(tmp_path / "cache"))
    model = recipes.byte_level(tmp_path / "m")
    before = (model / "tokenizer.json").read_text()
    assert reference(model).encode(["a"]) == [[700, 64]]
    ours = reference(model)
    assert ours.encode(["a"]) == [[700, 64]]
    (model / "tokenizer.json").write_text(json.dumps({**json.loads(before), "post_processor": None}))
    with pytest.raises(tokparity.TokparityError, match="changed while it was being checked"):
        ours.encode(["b"])
    (model / "tokenizer.json").write_text(before)
    assert reference(model).encode(["b"]) == [[700, 65]]


@pytest.mark.parametrize(
    ("config", "blame"),
    [
        ({"add_bos_token": True}, "model"),
        ({"chat_template": "{{ bos_token }}{% for m in messages %}{{ m.content }}{% endfor %}"}, "model"),
        ({}, "file"),
    ],
)
def test_another_bos_is_the_models_fault_only_where_another_of_its_files_says_so(tmp_path, config, blame):
    roles = {"eos_token": "<end>", "bos_token": "<go>"}
    model, gguf = cases.with_file(tmp_path, cases.bytes_and(["<end>", "<go>"]), {}, **roles, **config)
    run = check(model, edited(gguf, tmp_path / "f", {keys.ADD_BOS: lambda adds: not adds}))
    assert run.status == "fail"
    assert [finding.blame for finding in run.findings] == [blame]
