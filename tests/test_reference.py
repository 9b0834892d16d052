import dataclasses
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers
from tokenizers import pre_tokenizers

import recipes
from support import ROOT, reference
from tokparity.core.added_texts import added_token_texts
from tokparity.core.answers import ALL_OPTIONS, EncodeOptions
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.reference.audit import contradictions

BARE = EncodeOptions(add_special=False)


@pytest.mark.parametrize("family", recipes.FAMILIES)
def test_the_fast_route_equals_the_calls_that_users_make(small, family):
    ours = reference(small / family, "transformers")
    texts = [*EDGE_CASES, *added_token_texts([token.content for token in ours.facts.added.values()], thorough=True)]
    users = ours.view.tokenizer
    for options in ALL_OPTIONS:
        flags = {"add_special_tokens": options.add_special, "split_special_tokens": not options.parse_special}
        ids = [users.encode(text, **flags) for text in texts]
        assert ours.encode(texts, options) == ids
        assert ours.under("auto").decode(ids).texts == [users.decode(one) for one in ids]


def test_padding_and_truncation_in_the_file_are_ignored(tmp_path):
    recipes.wordpiece(tmp_path, lambda t: (t.enable_padding(length=8), t.enable_truncation(8)))
    for view in ("auto", "tokenizers"):
        assert list(map(len, reference(tmp_path, view).encode(["a", "a " * 20]))) == [3, 22]


@pytest.mark.usefixtures("few_texts")
def test_a_garbled_added_token_warns_and_only_a_runtime_that_garbles_it_fails(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT / "tests")
    recipes.byte_level(tmp_path, lambda tokenizer: tokenizer.add_tokens(["ñø"]))
    right = cli("check", tmp_path, "--suite", "none", "--text", "añøb")
    assert right.code == 0
    assert "WARN detokenize=True id=704 reference='\ufffd\ufffd' added_token='ñø'" in right.out.splitlines()
    wrong = cli("check", tmp_path, "--suite", "none", "--checks", "ids", "--impl", "python:faulty:Garbles")
    assert wrong.errors == ["ERROR  detokenize=True id=704 expected='ñø' result='\ufffd\ufffd'"]
    assert "[implementation]" in wrong.out


def digit_splitting(folder, **config):
    split = pre_tokenizers.Sequence([pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(False)])
    return recipes.byte_level(
        folder, lambda t: setattr(t, "pre_tokenizer", split), tokenizer_class="GPT2Tokenizer", **config
    )


def test_the_files_split_is_expected_where_a_class_replaces_it(cli, tmp_path):
    ours = reference(digit_splitting(tmp_path))
    assert ours.pre_tokenize("a 12") == ["a", "Ġ", "1", "2"]
    assert ours.under("transformers").pre_tokenize("a 12") == ["a", "Ġ12"]
    assert "WARN transformers replaces the pre-tokenizer" in cli("convert", tmp_path, "-o", tmp_path).out
    assert (
        cli(
            "check", tmp_path, "--suite", "none", "--text", "a 12", "--checks", "encode", "--reference", "transformers"
        ).code
        == 1
    )


def test_settings_in_the_config_still_apply(tmp_path):
    assert reference(digit_splitting(tmp_path, add_prefix_space=True)).pre_tokenize("a1b") == ["Ġa", "1", "b"]


def test_unigram_control_pieces_are_unmatchable_without_parse_special(small):
    ours, off = reference(small / "t5"), EncodeOptions(False, False)
    assert 1 in ours.under("transformers").encode(["</s>"], off)[0]
    assert 1 not in ours.encode(["</s>"], off)[0]
    assert ours.encode(["</s>"], BARE) == [[1]]


def test_a_class_that_edits_decoded_text_is_passed_by(cli, tmp_path):
    recipes.byte_level(tmp_path, lambda tokenizer: tokenizer.add_tokens(["<|0.02|>"]))
    config = {
        "tokenizer_class": "WhisperTokenizer",
        "bos_token": "<|start|>",
        "eos_token": "<|end|>",
        "unk_token": "<|end|>",
    }
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    assert reference(tmp_path).decode([[704]]).texts == ["<|0.02|>"]
    assert reference(tmp_path, "transformers").decode([[704]]).texts == [""]


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_invalid_utf8_is_right_only_as_the_pieces_bytes_or_the_references_text(small, family):
    ours = reference(small / family)
    ids = ours.encode(["a☃"], BARE)[0][:-1]
    decoded = ours.decode([ids])
    assert decoded.accepts(0, b"a\xe2\x98")
    assert decoded.accepts(0, decoded.texts[0])
    assert not decoded.accepts(0, b"a\xe2\x99")
    assert not decoded.accepts(0, "a")


@pytest.mark.usefixtures("few_texts")
def test_views_that_differ_are_named_with_the_smallest_text(cli, tmp_path):
    recipes.sentencepiece_bpe(tmp_path, tokenizer_class="LlamaTokenizer")
    (tmp_path / "tokenizer.model").write_bytes(recipes.sentencepiece_bpe_model())
    arguments = ("check", tmp_path, "--suite", "none", "--text", " a", "--checks", "encode")
    assert "WARN Hugging Face's views differ: text=' ' add_special=False auto=" in cli(*arguments).out
    for view in ("tokenizers", "sentencepiece"):
        assert "[reference]" in cli(*arguments, "--reference", view).out


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"README.md": ""}, "has no tokenizer"),
        ({"config.json": '{"model_type": "gpt2"}'}, "has no tokenizer"),
        (
            {"config.json": '{"model_type": "bert"}', "tokenizer_config.json": '{"tokenizer_class": "BertTokenizer"}'},
            "has no tokenizer",
        ),
        ({"vocab.json": "{}"}, "only part of a tokenizer"),
        ({"tokenizer.json": '{"model": '}, "tokenizer.json is not valid JSON"),
        ({"tokenizer.json": "{}"}, "cannot load the tokenizer"),
        ({"tokenizer.model": "junk"}, "cannot load the tokenizer"),
        ({"tokenizer.json": "version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
    ],
)
def test_a_bad_model_is_one_clear_message(cli, tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    done = cli("check", tmp_path)
    assert done.code == 2
    assert len(done.err.splitlines()) == 1
    assert message in done.err


@pytest.mark.usefixtures("few_texts")
def test_a_text_that_hugging_face_cannot_take_fails_that_model_alone(cli, small, tmp_path):
    recipes.byte_level(tmp_path, chat_template="{{ '\\ud83d' }}")
    done = cli("check", tmp_path, small / "gpt2", "--checks", "encode", "--suite", "small")
    assert done.code == 2
    assert "Hugging Face itself fails on '\\ud83d'" in done.err
    assert "1 of 2 at zero differences, 1 could not be checked." in done.out


def test_remote_code_runs_only_when_asked(cli, tmp_path):
    folder = recipes.byte_level(tmp_path / "m", tokenizer_class="Own", auto_map={"AutoTokenizer": [None, "own.Own"]})
    (folder / "own.py").write_text(
        f"import transformers\nopen({str(tmp_path / 'ran')!r}, 'w').close()\n"
        "class Own(transformers.PreTrainedTokenizerFast): pass\n"
    )
    refused = cli("convert", folder, "-o", tmp_path)
    assert refused.code == 2
    assert "--trust-remote-code" in refused.err
    assert not (tmp_path / "ran").exists()
    assert cli("convert", folder, "-o", tmp_path, "--trust-remote-code").code == 0
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("view", ["auto", "transformers", "tokenizers"])
@pytest.mark.parametrize("family", ["gpt2", "t5"])
def test_threads_that_want_other_flags_do_not_disturb_each_other(small, monkeypatch, family, view):
    monkeypatch.setenv("TOKPARITY_CACHE_MB", "0")
    ours = reference(small / family, view)
    texts = [f"{token.content} a {number}" for token in ours.facts.added.values() for number in range(30)]

    def answers(options):
        ids = ours.encode(texts, options)
        return ids, ours.decode(ids)

    alone = list(map(answers, ALL_OPTIONS))
    assert alone[0] != alone[1] or family == "t5"
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(answers, ALL_OPTIONS * 10)) == alone * 10


def test_texts_that_repeat_each_get_their_answer(small):
    assert reference(small / "gpt2").encode(["a", "b", "a", "", "b"], BARE) == [[64], [65], [64], [], [65]]


@pytest.mark.parametrize(
    ("misread", "about"),
    [
        (lambda facts: {"prefix": []}, "the special tokens around a text"),
        (lambda facts: {"special_ids": facts.special_ids | {"bos": 701}}, "the BOS token"),
        (lambda facts: {"added": facts.added | {702: facts.added[702]._replace(special=False)}}, "is special"),
        (lambda facts: {"added": facts.added | {702: facts.added[702]._replace(lstrip=True)}}, "the space before it"),
        (lambda facts: {"pieces": [*facts.pieces[1:], "x"]}, "the id of"),
    ],
)
def test_a_fact_that_was_read_wrongly_is_caught_by_the_references_behaviour(small, misread, about):
    model = reference(small / "gpt2")
    assert contradictions(model.facts, model.view) == []
    assert about in contradictions(dataclasses.replace(model.facts, **misread(model.facts)), model.view)[0]


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert", "t5"])
def test_tokenizer_json_on_the_model_of_transformers_answers_as_if_it_were_loaded(small, family):
    view = reference(small / family, "tokenizers").view
    loaded = tokenizers.Tokenizer.from_file(str(small / family / "tokenizer.json"))
    texts = [*EDGE_CASES, *(f"a {token.content} b" for token in loaded.get_added_tokens_decoder().values())]
    ids = [encoding.ids for encoding in loaded.encode_batch(texts)]
    assert view._state is not None
    assert view.encode(texts, EncodeOptions()) == ids
    assert view.decode(ids) == loaded.decode_batch(ids, skip_special_tokens=False)


def test_tokenizer_json_keeps_its_own_model_where_a_class_builds_another(tmp_path, small):
    folder = shutil.copytree(small / "gpt2", tmp_path / "model")
    stored = json.loads((folder / "tokenizer.json").read_text())
    stored["model"] |= {"merges": [], "ignore_merges": True}
    (folder / "tokenizer.json").write_text(json.dumps(stored))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    auto = reference(folder)
    bare = EncodeOptions(add_special=False)
    assert auto.under("tokenizers").encode([" the"], bare) == [[stored["model"]["vocab"]["Ġthe"]]]
    assert len(auto.encode([" the"], bare)[0]) == 4
