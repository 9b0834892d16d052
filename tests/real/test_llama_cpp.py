"""Real differences between Hugging Face and llama.cpp, with their right values."""

import json
from importlib import util

import pytest

import cases
import recipes
import tokparity
from support import ROOT, at, edited, tiny_llama
from tokparity.sources.hub import find_model
from tokparity.vocab import keys

NEWEST = "llama.cpp@9222"


@pytest.mark.parametrize(
    ("name", "upstream", "rows"),
    [
        (
            "bert-base-uncased",
            True,
            {
                "e\u0301": ([101, 1041, 102], [101, 100, 102]),
                "한": ([101, 1469, 30006, 30021, 102], [101, 1469, 102]),
                "a\x0cb": ([101, 11113, 102], [101, 1037, 1038, 102]),
                "a" * 101: ([101, 100, 102], [101, 13360, *[11057] * 49, 102]),
            },
        ),
        ("gpt2", True, {"\U00010d50's": ([172, 238, 113, 238, 338], [172, 238, 113, 238, 6, 82])}),
        ("bert-base-cased", False, {"Paris": ([101, 2123, 102], [101, 14247, 1548, 102])}),
        pytest.param("qwen3", False, {"e\u0301": ([963], [68, 53839])}, marks=pytest.mark.sweep),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_implementations_faults(request, model, name, upstream, rows):
    gguf = request.getfixturevalue("data") / f"upstream-conversions/ggml-vocab-{name}.gguf" if upstream else None
    (run,) = tokparity.check(model(name), gguf=gguf, impl=NEWEST, suite="none", checks="encode", texts=rows).runs
    assert {d.text: (d.expected, d.result) for d in run.differences} == rows
    assert {(finding.blame, finding.proven) for finding in run.findings} == {("implementation", True)}
    assert sum(finding.count for finding in run.findings) == len(rows)


@pytest.mark.parametrize(
    ("name", "text", "expected", "result", "blame"),
    [
        ("roberta-base", "a <mask>", [0, 102, 50264, 2], [0, 102, 1437, 50264, 2], "format"),
        ("whisper-tiny", "a", [50258, 50363, 64, 50257], [50258, 64, 50257], "format"),
        ("llama2", " a", [1, 264], [1, 28705, 264], "reference"),
    ],
)
def test_faults_of_neither_file_nor_runtime(model, tmp_path, name, text, expected, result, blame):
    ours = tmp_path / "ours.gguf"
    tokparity.convert_model(model(name), ours)
    plain = edited(ours, tmp_path / "plain.gguf", dict.fromkeys((keys.X_LSTRIP, keys.X_TEMPLATE, keys.X_VERSION)))
    for run in tokparity.check(
        model(name), gguf=[ours, plain], impl=NEWEST, suite="none", checks="encode", texts=text
    ).runs:
        assert [(d.expected, d.result) for d in run.differences if d.add_special] == [(expected, result)]
        assert [finding.blame for finding in run.findings] == [blame]


@pytest.mark.parametrize(
    ("known", "name"),
    [
        pytest.param(f"known/{NEWEST}.toml", "smollm2", marks=pytest.mark.sweep),
        (f"formats/known-1-{NEWEST}.toml", "t5"),
        *(
            pytest.param(known, name, marks=pytest.mark.sweep)
            for known in (f"known/{NEWEST}.toml", f"formats/known-1-{NEWEST}.toml", f"formats/known-2-{NEWEST}.toml")
            for name in ("gpt2", "bert-base-cased")
        ),
    ],
)
def test_the_baselines_of_each_release_hold_on_another_seed(model, known, name):
    (run,) = tokparity.check(model(name), impl=NEWEST, known=ROOT / "fixtures" / known, seed=5).runs
    assert (run.status, bool(run.findings)) == ("pass", True)


@pytest.mark.usefixtures("short_documents")
@pytest.mark.sweep
def test_the_default_suite_finds_berts_few_causes_by_itself(model):
    (run,) = tokparity.check(model("bert-base-uncased"), impl=NEWEST, checks="encode", seed=5).runs
    assert (run.status, {finding.blame for finding in run.findings}) == ("fail", {"implementation"})
    assert len(run.findings) <= 9
    assert sum(f.count for f in run.findings if not f.proven) < run.checks["encode"].differences / 100
    assert {"\u0300", "a\x0ba", "a" * 101} <= {finding.text for finding in run.findings if finding.proven}


def test_two_causes_account_for_real_prose_in_a_cased_bert(model, data, tmp_path):
    lines = (data / "udhr.txt").read_text("utf-8").split("\n")[::6]
    (tmp_path / "some.txt").write_text("\n".join(lines), "utf-8")
    (run,) = tokparity.check(
        model("bert-base-cased"), impl=NEWEST, suite="none", checks="encode", corpus=tmp_path / "some.txt"
    ).runs
    assert [(f.proven, f.deviation["new"]) for f in run.findings] == [(True, ["lowercase"]), (True, ["first_of_nfd"])]


def test_unknown_instead_of_byte_tokens_is_one_cause_for_every_letter(tmp_path):
    model, gguf = cases.unigram_byte_fallback(tmp_path)
    (run,) = tokparity.check(model, gguf=gguf, impl=NEWEST, suite="none", texts=["\u0221", *recipes.LINES[:3]]).runs
    assert (run.differences[0].expected, run.differences[0].result) == ([259, 203, 164], [259, 0])
    assert [finding.deviation["way"] for finding in run.findings] == ["no byte fallback"]


@pytest.mark.sweep
def test_the_default_suite_finds_gpt2s_causes_by_itself(model, data):
    (run,) = tokparity.check(model("gpt2"), gguf=data / "upstream-conversions/ggml-vocab-gpt2.gguf", impl=NEWEST).runs
    assert {finding.blame for finding in run.findings} == {"implementation"}
    assert (764, " .", ".") in [(f.token_id, f.expected, f.result) for f in run.findings]
    assert any("Unicode tables end at version 15.1" in finding.cause for finding in run.findings)


@pytest.mark.sweep
def test_a_long_run_crashes_8646_and_bisect_finds_the_fix(cli, model, tmp_path):
    (tmp_path / "long.txt").write_text("m" * 50_000)
    only = ("--corpus", tmp_path / "long.txt", "--suite", "none", "--checks", "encode")
    done = cli("check", model("qwen3"), "--impl", "llama.cpp@8646", *only)
    assert (done.errors, "[implementation]" in done.out) == (["ERROR  crash text='m'*50000 signal=SIGSEGV"], True)
    assert "### Fixed between 8646 and 9222" in cli("bisect", model("qwen3"), "--old", 8646, "--new", 9222, *only).out


def test_ordinary_pieces_outside_the_byte_alphabet_and_a_garbled_added_token(cli, model, tmp_path):
    state = json.loads((find_model(model("gpt2")).path / "tokenizer.json").read_text("utf-8"))
    state["model"]["vocab"] |= {"\u200d": 50257, "‼": 50258}
    state["added_tokens"].append({**state["added_tokens"][0], "id": 50259, "content": "ñø", "special": False})
    (tmp_path / "tokenizer.json").write_text(json.dumps(state))
    done = cli("check", tmp_path, "--impl", NEWEST, "--checks", "ids", "--max-errors", 100)
    assert "ERROR  detokenize=True id=50257 expected='\\u200d' result='[UNK_BYTE_0xe2808d\\u200d]'" in done.errors
    assert "WARN detokenize=True id=50259 reference='\ufffd\ufffd' added_token='ñø'" in done.out
    assert not [line for line in done.errors if "id=50259" in line]
    assert cli("check", tmp_path, "--checks", "metadata,ids").code == 0


@pytest.mark.parametrize("number", [pytest.param(5649, marks=pytest.mark.sweep), 9222])
def test_old_and_new_builds_load_each_family_and_are_given_nul(small, build, number):
    models, impl = [small / family for family in recipes.FAMILIES], f"llama.cpp:{build(number)}"
    report = tokparity.check(models, impl=impl, suite="none", checks="encode", texts=["the a\0b book"])
    assert [(run.status, run.impl_version) for run in report.runs] == [("pass", str(number))] * 4


@pytest.mark.parametrize(
    ("values", "message"),
    [({keys.PRE: "novel"}, "unknown pre-tokenizer type: 'novel'"), ({keys.TOKENS: at(9, "a")}, "GGML_ASSERT")],
)
def test_a_refused_file_is_a_finding_in_llama_cpps_own_words(small, good, tmp_path, values, message):
    (run,) = tokparity.check(
        small / "gpt2", gguf=edited(good("gpt2"), tmp_path / "f", values), impl=NEWEST, checks="encode"
    ).runs
    (finding,) = run.findings
    assert (run.status, finding.check, finding.blame, finding.key) == ("fail", "load", "file", *values)
    assert message in finding.result


@pytest.mark.parametrize(("number", "honours_parse_special"), [(5649, False), (9222, True)])
def test_llama_server(cli, small, good, server, tmp_path, monkeypatch, number, honours_parse_special):
    gguf = tiny_llama(good("gpt2"), tmp_path / "m.gguf")
    url = server(number, gguf, "--api-key", "k", "--chat-template", "chatml")
    arguments = (
        "check",
        small / "gpt2",
        "--gguf",
        gguf,
        "--impl",
        f"server:{url}",
        "--suite",
        "none",
        "--text",
        "a .<|end|>",
    )
    assert "Set LLAMA_API_KEY" in cli(*arguments).err
    monkeypatch.setenv("LLAMA_API_KEY", "k")
    done = cli(*arguments, "--checks", "encode,decode")
    assert (done.code, "cannot encode with parse_special=False" not in done.out) == (0, honours_parse_special)


def test_a_server_is_not_blamed_for_its_files_fault(small, good, server, tmp_path):
    gguf = tiny_llama(edited(good("gpt2"), tmp_path / "v.gguf", {keys.PRE: "starcoder"}), tmp_path / "m.gguf")
    impl = f"server:{server(9222, gguf)}"
    (run,) = tokparity.check(small / "gpt2", gguf=gguf, impl=impl, suite="none", checks="encode", texts="a 12").runs
    assert [(f.blame, f.key, "cannot be given another file" in f.advice) for f in run.findings] == [
        ("file", keys.PRE, True)
    ]


@pytest.mark.sweep
def test_llama3_under_a_wrong_pre_is_diagnosed_and_fixed(cli, model, server, tmp_path):
    tokparity.convert_model(model("llama3"), tmp_path / "v.gguf", pre="smaug-bpe")
    gguf, fixed = tiny_llama(tmp_path / "v.gguf", tmp_path / "m.gguf"), tmp_path / "fixed.gguf"
    done = cli("explain", model("llama3"), " Việt", "--gguf", gguf, "--impl", NEWEST)
    assert "expected=[101798] result=[11655, 26298, 83]" in done.errors[0]
    assert "[file] tokenizer.ggml.pre is 'smaug-bpe' and should be 'llama-bpe'" in done.out
    assert cli("fix", gguf, "--model", model("llama3"), "-o", fixed).code == 0
    assert (
        cli("tokenize", fixed, " Việt", "--impl", f"server:{server(9222, fixed)}", "--format", "ids").out
        == "[101798]\n"
    )


def test_transformers_own_loader(cli, model, data):
    path, only = data / "upstream-conversions/ggml-vocab-t5.gguf", ("--suite", "none", "--checks", "encode")
    done = cli("check", model("t5"), "--gguf", path, "--impl", "transformers", *only, "--text", "a", "--text", "ª")
    if util.find_spec("torch") is None:
        assert (done.code, "pip install torch" in done.err) == (2, True)
        pytest.skip("torch is an optional extra")
    assert done.errors == ["ERROR  encode text='ª' expected=[3, 9, 1] result=[3, 2, 1]"]


def test_llama_cpp_tells_case_only_in_ascii_where_the_split_goes_by_case(model):
    texts = ["ÁS", "aÉ", " дД", "İN", " ÉS", " ΑΒΓα", "ÇÃO", "çãO"]
    (run,) = tokparity.check(model("gptoss"), impl=NEWEST, suite="none", texts=texts, checks=["encode"]).runs
    assert [finding.deviation["part"] for finding in run.findings] == ["case"]
