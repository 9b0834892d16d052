"""Gemma 4's family, the `pre` names and `general.name`, in real builds of llama.cpp."""

import itertools
import re
import shlex
import subprocess
import sys

import pytest
from tokenizers import Regex, pre_tokenizers

import by_merges
import cases
import tokparity
from by_merges import MERGES, gemma4, swallowing
from tokparity.core.answers import EncodeOptions
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import resolve
from tokparity.tokenizer.builtin.pre_names import PRE_NAMES
from tokparity.vocab import keys
from tokparity.vocab.pieces import to_byte_chars

pytestmark = pytest.mark.usefixtures("fewest_inputs")
NEWEST = "node-llama-cpp@3.22.3"
in_both = pytest.mark.parametrize("impl", ["llama.cpp@9222", NEWEST])


def encoded(impl, gguf, *texts):
    with Client(resolve(impl), gguf) as client:
        return client.encode(list(texts), EncodeOptions())


def check(model, gguf, impl, *texts):
    (run,) = tokparity.check(model, gguf=gguf, impl=impl, suite="none", texts=texts).runs
    assert run.error is None
    return run


@in_both
def test_a_sound_gemma4_file_passes_and_fix_leaves_it(cli, tmp_path, impl):
    model, gguf = gemma4(tmp_path)
    assert encoded(impl, by_merges.with_other_keys(gguf), "a ab\n\né") == [[2, 261, 266, 267, 199, 173]]
    assert check(model, gguf, impl, "a ab\n\né", " a").status == "pass"
    cli("fix", gguf, "--model", model, "-o", tmp_path / "fixed.gguf", "--impl", impl)
    assert (tmp_path / "fixed.gguf").read_bytes() == gguf.read_bytes()


@in_both
def test_a_gemma4_file_without_merges_is_refused_for_them(tmp_path, impl):
    run = check(*gemma4(tmp_path, {keys.MERGES: None}), impl, "a ab")
    assert {(finding.blame, *finding.keys) for finding in run.findings} == {("file", keys.MERGES)}


@in_both
def test_llama_cpp_is_blamed_for_a_bos_that_neither_the_file_nor_the_model_asks_for(tmp_path, impl):
    run = check(*gemma4(tmp_path, {keys.ADD_BOS: False}), impl, "a")
    assert [finding.blame for finding in run.findings] == ["implementation"]


@in_both
@pytest.mark.parametrize("values", [{}, {keys.MODEL: "gpt2", keys.PRE: "sarvam-moe"}])
def test_builtin_treats_line_feeds_as_llama_cpp_does(tmp_path, impl, values):
    _, gguf = gemma4(tmp_path, values, merges=(*MERGES, ("b", "\n")), more=["\n\n\n"])
    texts = ["b\n", "a\n\n\n a", "\n\n\n\n", *(text for text in EDGE_CASES if len(text) < 99)]
    assert encoded(impl, gguf, *texts) == list(map(tokparity.load_tokenizer(gguf).encode, texts))


def test_soprano_passes(tmp_path):
    assert check(*by_merges.soprano(tmp_path), NEWEST, "AB!\n 12éé", " a\tb").status == "pass"


@pytest.mark.parametrize(
    ("name", "words", "in_llama_cpp"),
    [
        ("deepseek-llm", ["\u2003", "b"], ["\u2003b"]),
        ("deepseek-coder", ["\u2003", "b"], ["\u2003b"]),
        ("superbpe", ["１", "２３４"], ["１２３４"]),
        ("afmoe", ["  ", "9"], [" ", " ", "9"]),
        *((name, ["i", "OS"], ["iOS"]) for name in ("kimi-k2", "youtu", "tiny_aya", "cohere2moe", "flint")),
    ],
)
def test_where_llama_cpp_cuts_otherwise_the_table_is_what_hugging_face_makes_of_the_pattern(
    tmp_path, name, words, in_llama_cpp
):
    """Every stretch of the text is a token that merges reach, so each word is one id."""
    text = "".join(words)
    spelled = to_byte_chars(text)
    cuts = itertools.combinations(range(len(spelled) + 1), 3)
    merges = list(dict.fromkeys((spelled[a:b], spelled[b:c]) for a, b, c in cuts))
    tokenizer = cases.bytes_and(["<end>"], [], more=dict.fromkeys(map("".join, merges)))
    values = {keys.PRE: name, keys.MERGES: list(map(" ".join, merges))}
    _, gguf = cases.with_file(tmp_path, tokenizer, values, eos_token="<end>")
    steps = [pre_tokenizers.Split(Regex(step[1].replace("Numeric", "N")), "isolated") for step in PRE_NAMES[name].split]
    assert [word for word, _ in pre_tokenizers.Sequence(steps).pre_tokenize_str(text)] == words
    assert [tokenizer.decode([i]) for i in tokparity.load_tokenizer(gguf).encode(text)] == words
    assert [tokenizer.decode([i]) for i in encoded(NEWEST, gguf, text)[0]] == in_llama_cpp


@in_both
@pytest.mark.parametrize(
    ("name", "tokens", "renamed"),
    [
        ("ModernBERT Base", {"lstrip": ["[MASK]"]}, "ModernBERT Base modern-bert"),
        ("Mini", {"rstrip": ["</s>", "[MASK]"], "plain": ["<unk>", "<s>"]}, "Mini phi-3"),
        ("Phi-3 Tuned", {"plain": ["</s>", "[MASK]", "<unk>", "<s>"]}, "Phi_3 Tuned"),
    ],
)
def test_the_advised_renaming_cures_the_difference(tmp_path, impl, name, tokens, renamed):
    model, gguf = swallowing(tmp_path, name, **tokens)
    (finding,) = check(model, gguf, impl, "a [MASK] b").findings
    _, *arguments = shlex.split(re.search("`(gguf-new-metadata .*)`", finding.advice)[1])
    assert arguments[-1] == f"--general-name={renamed}"
    gguf.rename(tmp_path / "FILE.gguf")
    subprocess.run([sys.executable, "-m", "gguf.scripts.gguf_new_metadata", *arguments], cwd=tmp_path, check=True)
    assert check(model, tmp_path / "renamed.gguf", impl, "a [MASK] b").status == "pass"


@pytest.mark.parametrize("plain", [[], ["</s>", "<unk>", "<s>"]])
def test_no_name_is_advised_that_llama_cpp_refuses_or_that_spoils_another_token(tmp_path, plain):
    (finding,) = check(*swallowing(tmp_path, "Mini", rstrip=["[MASK]"], plain=plain), NEWEST, "[MASK] b").findings
    assert "general.name" not in finding.advice
