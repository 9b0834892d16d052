"""tekken.json and tiktoken rank files, against their own libraries."""

import shutil
import sys
from pathlib import Path

import pytest

import ranked
import recipes
import tokparity
from support import edited, reference, swapped
from tokparity.core.answers import EncodeOptions
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.vocab import Vocab, keys

pytestmark = pytest.mark.usefixtures("few_texts")

BRIEF = {"suite": "none", "texts": ["the book"]}


def only(*arguments, **options):
    (run,) = tokparity.check(*arguments, **options).runs
    return run


def thorough(*more):
    """Options that check the edge cases and every token's own text, which is where derived merges would show."""
    return {
        "suite": "none",
        "texts": [*EDGE_CASES, *(token.decode(errors="ignore") for token in ranked.tokens()), *more],
    }


@pytest.mark.parametrize(("name", "view"), [("tekken_1.json", "mistral"), ("m/tekken.json", "auto")])
def test_a_tekken_file_converts_and_is_at_parity(tmp_path, name, view):
    path = ranked.tekken(tmp_path / name)
    run = only(path.parent if view == "auto" else path, reference=view, **thorough("a</s>b"))
    assert run.status == "pass"
    assert run.extension_keys == []
    assert run.expected_from.split()[0] == "mistral-common"
    assert Vocab.read(Path(run.gguf)).get(keys.PRE) == "tekken"


def test_mistral_common_parses_no_special_token_and_auto_does(tmp_path):
    path = ranked.tekken(tmp_path / "other-name.json")
    pure, auto = reference(path, "mistral"), reference(path)
    assert pure.encode(["a</s>"], pure.nearest(EncodeOptions())) == [[1, 127, 90, 77, 145, 92]]
    assert auto.encode(["a</s>", "zqzq"]) == [[1, 127, 2], [1, len(ranked.tokens()) + 29]]


def test_another_converters_merges_pass_and_wrong_ones_do_not(tmp_path):
    path = ranked.tekken(tmp_path / "tekken.json")
    tokparity.convert_model(path, tmp_path / "ours.gguf")
    pieces = Vocab.read(tmp_path / "ours.gguf").tokens[30:]
    cuts = ((piece[:at], piece[at:]) for piece in pieces for at in range(1, len(piece)))
    every = [" ".join(pair) for pair in cuts if set(pair) <= set(pieces)]
    assert len(every) > len(Vocab.read(tmp_path / "ours.gguf").get(keys.MERGES))
    planted = {"every": every, "swapped": swapped(0, 9), "lost": lambda merges: merges[:-1]}
    runs = [
        only(
            path,
            gguf=edited(tmp_path / "ours.gguf", tmp_path / name, {keys.MERGES: merges}),
            checks="metadata",
            **BRIEF,
        )
        for name, merges in planted.items()
    ]
    assert [[finding.key for finding in run.findings] for run in runs] == [[], [keys.MERGES], [keys.MERGES]]


def test_a_tekken_beside_a_tokenizer_json_is_one_more_view(small, tmp_path):
    folder = shutil.copytree(small / "gpt2", tmp_path / "m")
    ranked.tekken(folder / "tekken.json")
    run = only(folder, **BRIEF)
    assert run.status == "pass"
    assert run.expected_from == "Hugging Face"
    assert any("--reference mistral checks against those" in warning for warning in run.warnings)
    assert only(folder, reference="mistral", checks="encode", **BRIEF).status == "fail"
    (folder / "tekken.json").write_text('{"config": {"version": "v99"}}')
    run = only(folder, **BRIEF)
    assert run.status == "pass"
    assert any("mistral was not compared" in warning for warning in run.warnings)


def test_a_template_is_checked_if_the_model_has_one_and_else_left_alone(cli, tmp_path):
    folder = ranked.tekken(tmp_path / "m/tekken.json").parent
    tokparity.convert_model(folder, tmp_path / "ours.gguf")
    theirs = edited(tmp_path / "ours.gguf", tmp_path / "f", {keys.CHAT_TEMPLATE: "{{ messages[0].content }}"})
    run = only(folder, gguf=theirs, **BRIEF)
    assert run.status == "pass"
    assert any("template was not checked" in warning for warning in run.warnings)
    (folder / "chat_template.jinja").write_text("[INST]{{ messages[0].content }}")
    assert [finding.key for finding in only(folder, gguf=theirs, checks=["metadata", "chat"], **BRIEF).findings] == [
        keys.CHAT_TEMPLATE
    ]


def test_a_sentencepiece_model_through_mistral_common(tmp_path):
    (tmp_path / "tokenizer.model.v3").write_bytes(recipes.sentencepiece_bpe_model())
    run = only(tmp_path, reference="mistral", **BRIEF)
    assert run.status == "pass"
    assert run.expected_from == "mistral-common"
    assert reference(tmp_path, "mistral").encode(["a</s>"]) == reference(tmp_path).encode(["a</s>"])


@pytest.mark.parametrize(("name", "view"), [("own.tiktoken", "tiktoken"), ("tokenizer.model", "auto")])
def test_a_rank_file_whose_pattern_is_data(tmp_path, name, view):
    folder = ranked.with_data(tmp_path / "m", name)
    run = only(
        folder / name if view == "tiktoken" else folder, reference=view, **thorough("12341234<think><|end|>\n\t")
    )
    assert run.status == "pass"
    assert run.expected_from.split()[0] == "tiktoken"
    end = len(ranked.tokens()) + 1
    assert reference(folder, view).encode(["a<|end|><think>"]) == [[97, end, end + 1]]


def test_a_rank_file_as_windows_saves_it(tmp_path):
    folder = ranked.with_data(tmp_path / "m", "tokenizer.model")
    plain = reference(folder).encode(["the book"])
    path = folder / "tokenizer.model"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert reference(folder).encode(["the book"]) == plain


def test_a_pattern_that_only_code_has_needs_trust(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder = ranked.with_code(tmp_path / "m")
    assert "pass --trust-remote-code" in only(folder, reference="tiktoken").error
    run = only(folder, trust_remote_code=True, suite="none", texts=["the e\u0301<|end|>a<|go|>"])
    assert run.status == "pass"
    assert Vocab.read(Path(run.gguf)).get(keys.NFC) is True
    assert run.expected_from == "the model's own code"
    assert len(tokparity.load_tokenizer(run.gguf).encode("")) == 2
    assert only(folder / "own.tiktoken", reference="tiktoken", trust_remote_code=True, **BRIEF).status == "pass"


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, '"pat_str"'), (b"YQ== 0\nYg==\n", "line 2"), (b"YQ== 0\n", "256 bytes"), (b"", "256 bytes")],
)
def test_a_rank_file_that_cannot_be_used_is_refused(tmp_path, content, message):
    folder = ranked.rank_file(tmp_path / "m")
    if content is not None:
        (folder / "own.tiktoken").write_bytes(content)
    assert message in only(folder).error


def test_a_damaged_tekken_and_a_view_without_its_file_are_refused(small, tmp_path):
    (tmp_path / "tekken.json").write_text('{"config": {}}')
    assert "mistral-common cannot read" in only(tmp_path).error
    assert "has no tekken.json" in only(small / "gpt2", reference="mistral").error
    assert "has no tiktoken rank file" in only(small / "gpt2", reference="tiktoken").error


def test_a_missing_extra_is_named_with_its_command(tmp_path, monkeypatch):
    models = {"mistral": ranked.tekken(tmp_path / "t/tekken.json"), "tiktoken": ranked.with_data(tmp_path / "r")}
    for module in ("mistral_common.tokens.tokenizers.tekken", "tiktoken"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setenv("TOKPARITY_CACHE_MB", "0")
    for extra, model in models.items():
        assert f"pip install 'tokparity[{extra}]'" in only(model).error
