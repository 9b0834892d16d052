"""The `stop` and `stream` checks, offline."""

import json

import pytest

import cases
import recipes
import tokparity
from support import at, edited, reference
from tokparity.diagnose.twin.decoders import STREAMING_WAYS
from tokparity.vocab import TokenType, Vocab, keys

pytestmark = pytest.mark.usefixtures("quickly")

EOS, EOT, EOM = keys.STOPS[:3]


def checked(model, gguf=None, impl="builtin", checks=("metadata", "stop"), **more):
    (run,) = tokparity.check(model, gguf=gguf, impl=impl, checks=checks, **more).runs
    return run


def test_a_missing_end_of_turn_is_the_files_fault_and_either_key_repairs_it(cli, tmp_path):
    model, gguf = cases.two_stop_tokens(tmp_path)
    done = cli("check", model, "--gguf", gguf, "--severity", "high")
    assert done.code == 1
    assert done.errors == ["ERROR  stop id=1 token='<over>' expected=True result=False"]
    assert done.out.endswith(f"--key {EOT}\n")
    for flags, code, stated in (((), 1, (0, None)), (("--key", EOT), 0, (0, 1)), (("--key", EOS), 0, (1, 0))):
        assert cli("fix", gguf, "--model", model, "-o", tmp_path / "fixed.gguf", *flags).code == code
        assert tuple(map(Vocab.read(tmp_path / "fixed.gguf").get, (EOS, EOT))) == stated


def test_any_id_of_the_models_list_is_a_right_eos(tmp_path):
    run = checked(*cases.two_stop_tokens(tmp_path, {EOS: 1, EOT: None}))
    assert run.status == "pass"
    assert any("may run on after" in warning for warning in run.warnings)


@pytest.mark.parametrize(
    ("values", "key", "severity", "wrong"),
    [
        ({EOT: 3}, EOT, "high", [(1, False)]),
        ({EOT: 70}, EOT, "high", [(1, False), (70, True)]),
        ({keys.INFILL_STOPS[0]: 70}, keys.INFILL_STOPS[0], "high", [(70, True)]),
        ({EOS: 70}, EOS, "high", [(0, False), (70, True)]),
        ({EOM: None}, EOM, "medium", [(2, False)]),
    ],
)
def test_a_wrong_key_is_one_finding(tmp_path, values, key, severity, wrong):
    run = checked(*cases.two_stop_tokens(tmp_path, values, (0, 1, 2), ("<end>", "<over>", "<call>", "<other>")))
    assert [(f.blame, f.keys, f.severity, f.repair) for f in run.findings] == [
        ("file", [key], severity, ["--key", key])
    ]
    assert [(d.token_id, d.result) for d in run.differences if d.check == "stop"] == wrong


@pytest.mark.parametrize(
    ("impl", "found"),
    [
        ("StopsAtBosToo", []),
        ("StopsOnlyAtEos", [("high", 1)]),
        ("StopsAtALetter", [("high", 70)]),
        ("StopsOnlyAtTheTurn", [("medium", 0)]),
    ],
)
def test_a_runtime_that_stops_otherwise_on_a_right_file(tmp_path, impl, found):
    run = checked(*cases.assistant(tmp_path), f"python:generating:{impl}")
    assert [(f.severity, f.token_id) for f in run.findings] == found
    assert all((f.blame, f.proven, f.deviation["kind"]) == ("implementation", True, "stop") for f in run.findings)


def test_a_known_stop_excuses_no_other(cli, tmp_path):
    (model, _), known = cases.assistant(tmp_path), tmp_path / "known.toml"
    arguments = ("check", model, "--checks", "stop", "--impl")
    cli(*arguments, "python:generating:StopsOnlyAtTheTurn", "--report", tmp_path / "r.json")
    cli("accept", tmp_path / "r.json", "--known", known)
    assert cli(*arguments, "python:generating:StopsOnlyAtTheTurn", "--known", known).code == 0
    assert cli(*arguments, "python:generating:StopsOnlyAtEos", "--known", known).code == 1


def test_more_stops_than_keys_are_the_formats_fault(tmp_path):
    model, gguf = cases.two_stop_tokens(tmp_path, {}, range(5), ("<end>", "<over>", "<a>", "<|im_end|>", "<b>"))
    assert checked(model, gguf).status == "pass"
    assert Vocab.read(gguf).get(keys.X_STOPS) == (4,)
    assert [(f.blame, f.token_id) for f in checked(model, gguf, "builtin:standard").findings] == [("format", 4)]


def test_a_stop_that_llama_cpp_knows_by_its_spelling_needs_no_key(tmp_path):
    tokenizer, template = cases.bytes_and(["<end>", "<|eot_id|>"]), cases.TURNS.replace("<over>", "<|eot_id|>")
    run = checked(*cases.with_file(tmp_path, tokenizer, {EOT: None}, eos_token="<end>", chat_template=template))
    assert run.status == "pass"
    assert any("knows that spelling" in warning for warning in run.warnings)


@pytest.mark.parametrize(
    ("turn", "after", "listed", "ends"),
    [
        ("<user>{{ m.content }} <over>\n", "", [], 1),
        ("{{ m.content }}<over>", "<user>", [], 1),
        ("{{ m.content }}<user><over>", "", [1], 1),
        ("{{ m.content }}{{ '<end>' if loop.last else '<over>' }}", "", [], 0),
        ("<user>{{ m.content }}", "<over>", [], None),
        ("<user>{{ m.content }}", "", [2], 2),
        ("{{ m.content }}\n###\n", "", [], None),
    ],
)
def test_the_end_of_a_turn_is_read_from_the_template(tmp_path, turn, after, listed, ends):
    template = "{% for m in messages %}" + turn + "{% endfor %}" + after
    model = recipes.save(
        tmp_path, cases.bytes_and(["<end>", "<over>", "<user>"]), eos_token="<end>", chat_template=template
    )
    (model / "generation_config.json").write_text(json.dumps({"eos_token_id": listed}))
    assert reference(model).facts.turn_end == ends


def test_a_default_that_lingers_in_config_json_is_no_stop(tmp_path):
    files = {"config.json": {"model_type": "llama", "eos_token_id": 2}}
    assert (
        checked(*cases.with_file(tmp_path, cases.bytes_and(["<end>"]), {}, files, eos_token="<end>")).status == "pass"
    )


@pytest.mark.parametrize("way", STREAMING_WAYS)
def test_each_way_to_stream_otherwise_is_one_proven_finding(small, monkeypatch, way):
    monkeypatch.setenv("DEVIATIONS", json.dumps([{"kind": "streaming", "way": way}]))
    run = checked(
        small / ("llama" if way == "each as the first" else "gpt2"), None, "python:generating:Deviant", "stream"
    )
    same = {"each as the first": "every space"}.get(way, way)
    assert [(f.blame, f.proven, f.deviation["way"] in (way, same)) for f in run.findings] == [
        ("implementation", True, True)
    ]


def test_an_added_word_that_is_typed_as_control_vanishes(cli, tmp_path):
    model, gguf = cases.assistant(tmp_path, {keys.TOKEN_TYPE: at(261, TokenType.CONTROL)})
    done = cli("check", model, "--gguf", gguf)
    assert "ERROR  stream ids=[261] show_special=False expected='<think>' result=''" in done.errors
    assert "1 cause:" in done.out
    assert "[file] tokenizer.ggml.token_type[261]" in done.out


def test_several_added_words_that_a_runtime_takes_for_special_are_one_finding(cli, tmp_path, monkeypatch, cut_suite):
    cut_suite(0, {"added tokens": None}, keep=lambda text: len(text) < 5)
    words = ["<a>", "<b>", "<c>", "<d>"]
    model = recipes.byte_level(tmp_path, lambda tokenizer: tokenizer.add_tokens(words))
    retyped = {"kind": "retyped", "way": "special", "pieces": words[:3]}
    monkeypatch.setenv("DEVIATIONS", json.dumps([retyped]))
    (finding,) = checked(model, None, "python:generating:Deviant", ("encode", "stream")).findings
    assert finding.deviation == retyped
    assert finding.checks == ["encode", "stream"]
    arguments = ("check", model, "--impl", "python:generating:Deviant", "--checks", "encode,stream")
    cli(*arguments, "--report", tmp_path / "r.json")
    cli("accept", tmp_path / "r.json", "--known", tmp_path / "known.toml")
    assert cli(*arguments, "--known", tmp_path / "known.toml", "--seed", 2).code == 0


def test_what_decoding_has_found_is_not_told_again(small, good, tmp_path):
    run = checked(small / "gpt2", None, "python:generating:LosesQ", ("ids", "decode", "stream"))
    assert run.checks["ids"].status == "fail"
    assert run.checks["stream"].differences == 0
    assert len(run.findings) == 1
    assert checked(small / "gpt2", None, "python:generating:LosesQ", "stream").status == "fail"
    lost = edited(good("t5"), tmp_path / "f", {keys.TOKENS: at(40, "[PAD40]")})
    assert checked(small / "t5", lost, checks=("ids", "decode", "stream")).checks["stream"].differences == 0


@pytest.mark.parametrize(("head", "applies"), [("RobertaForMaskedLM", False), ("BartForConditionalGeneration", True)])
def test_an_encoder_has_nothing_to_stop(tmp_path, head, applies):
    files = {"config.json": {"architectures": [head]}}
    run = checked(*cases.with_file(tmp_path, cases.bytes_and(["<end>"]), {}, files, eos_token="<end>"))
    assert ("stop" in run.ran) == applies
