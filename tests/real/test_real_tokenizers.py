import pytest

import tokparity
from support import ROOT
from tokparity.core.answers import EncodeOptions
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.reference import Reference
from tokparity.sources.hub import find_model
from tokparity.vocab import Vocab, keys


@pytest.mark.parametrize(
    ("name", "pre", "extensions"),
    [
        ("smollm2", "smollm", []),
        ("whisper-tiny", "gpt-2", [keys.X_TEMPLATE]),
        ("flan-t5-small", "default", []),
        ("all-mpnet-base-v2", "default", [keys.X_LSTRIP, keys.X_NORMALIZED]),
        ("llama2", "default", []),
        ("llama3", "llama-bpe", []),
        pytest.param("qwen3", "qwen2", [], marks=pytest.mark.sweep),
        pytest.param("gemma3", "default", [], marks=pytest.mark.sweep),
        ("mistral", "default", []),
    ],
)
def test_our_conversion_is_at_parity(model, name, pre, extensions):
    (run,) = tokparity.check(model(name), suite="none", texts=EDGE_CASES).runs
    assert (run.status, run.extension_keys, Vocab.read(ROOT / run.gguf).get(keys.PRE)) == ("pass", extensions, pre)


@pytest.mark.sweep
def test_scores_finer_than_float32_break_ties(model):
    ties = {"suite": "none", "checks": "encode", "texts": "つつつ", "impl": ["builtin", "builtin:standard"]}
    runs = tokparity.check(model("paraphrase-multilingual-MiniLM-L12-v2"), **ties).runs
    assert [run.status for run in runs] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("name", "text", "flags", "ids"),
    [("smollm2", "  9", EncodeOptions(), [256, 41]), ("t5", "</s>", EncodeOptions(False, False), [3, 2, 87, 7, 3155])],
)
def test_the_reference_is_corrected(model, name, text, flags, ids):
    assert Reference(find_model(model(name))).encode([text], flags) == [ids]


@pytest.mark.usefixtures("few_texts")
def test_upstreams_t5_lost_its_added_tokens_and_fix_restores_them(cli, model, data, tmp_path):
    path = data / "upstream-conversions/ggml-vocab-t5.gguf"
    done = cli("check", model("t5"), "--gguf", path, "--checks", "ids", "--impl", "llama.cpp@9222")
    assert (done.code, done.out.splitlines()[0]) == (1, f"INFO VOCABFILE: {str(path)!r}")
    assert done.errors[:10] == [
        f"ERROR  detokenize=False id={32000 + n} expected='<extra_id_{99 - n}>' result='[PAD{32000 + n}]'"
        for n in range(10)
    ]
    assert "1. [file] tokenizer.ggml.tokens[32000] is '[PAD32000]' and should be '<extra_id_99>'" in done.out
    assert "1 of 1 at zero differences" in cli("fix", path, "--model", model("t5"), "-o", tmp_path / "t5.gguf").out


@pytest.mark.usefixtures("few_texts")
def test_fix_leaves_a_pre_alone_that_equals_ours(cli, model, data, tmp_path):
    path = data / "upstream-conversions/ggml-vocab-smollm2.gguf"
    assert cli("fix", path, "--model", model("smollm2"), "-o", tmp_path / "out.gguf").code == 0
    assert Vocab.read(tmp_path / "out.gguf").get(keys.PRE) == "smollm"


@pytest.mark.parametrize("name", ["gpt2", "smollm2", "bert-base-uncased"])
def test_another_correct_converter_passes(model, data, name):
    path = data / f"upstream-conversions/ggml-vocab-{name}.gguf"
    assert tokparity.check(model(name), gguf=path, suite="none", texts=EDGE_CASES).exit_code == 0


@pytest.mark.parametrize("impl", ["builtin", "llama.cpp@9222"])
@pytest.mark.parametrize("name", ["bert-bge", "deepseek-llm", "gpt-2", "llama-spm", "mpt", "starcoder"])
def test_the_public_vocabularies_give_their_recorded_ids(cli, data, name, impl):
    done = cli("golden", data / f"public-vocabs/ggml-vocab-{name}.gguf", "--impl", impl)
    assert (done.code, done.out.splitlines()[-1]) == (0, "test_gpt_tokenizer : 0 tests failed out of 46 tests.")


@pytest.mark.parametrize(("impl", "failed"), [("ggml", 7), ("builtin", 0)])
def test_ggmls_prompts(cli, data, impl, failed):
    folder = data / "public-vocabs"
    done = cli("golden", folder / "ggml-vocab-gpt-2.gguf", folder / "ggml-prompts-gpt-2.txt", "--impl", impl)
    assert done.out.splitlines()[-1] == f"test_gpt_tokenizer : {failed} tests failed out of 100 tests."


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("name", "view", "ids"), [("tekken", "mistral", [22177, 4304]), ("cl100k", "tiktoken", [9906, 1917])]
)
def test_ranks_convert_to_a_file_that_is_at_zero_and_that_llama_cpp_reads(model, tmp_path, name, view, ids):
    (run,) = tokparity.check(model(name), reference=view).runs
    assert run.status == "pass"
    assert tokparity.load_tokenizer(run.gguf).encode("Hello world", add_special=False) == ids
    (run,) = tokparity.check(model(name), reference=view, impl="llama.cpp@9222", suite="small", checks="encode").runs
    assert [row.differing for row in run.impact if row.group == "English"] == [0]
