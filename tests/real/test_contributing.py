"""ModernBERT as a contribution to a real checkout of llama.cpp."""

import re

import pytest
from fixtures.llama_source import llama_cpp_source

MODEL, IMPL = "answerdotai/ModernBERT-base", ("--impl", "llama.cpp@9222")


@pytest.fixture
def checkout():
    return llama_cpp_source()


def test_modernbert_has_upstreams_hash_and_a_pair_that_passes(cli, checkout, tmp_path):
    done = cli("contribute", MODEL, "--checkout", checkout, "-o", tmp_path, *IMPL)
    source = (checkout / "conversion/base.py").read_text("utf-8")
    upstreams = re.search(r'"(\w{64})":\n.*\n *res = "modern-bert"', source)[1]
    assert done.code == 0
    assert f"INFO hash: {upstreams}\n" in done.out
    assert "knows this hash as modern-bert, which fits" in done.out
    gguf = tmp_path / "ggml-vocab-modern-bert.gguf"
    assert gguf.with_suffix(".gguf.inp").read_bytes() == (checkout / "models/ggml-vocab-gpt-2.gguf.inp").read_bytes()
    assert cli("golden", gguf, *IMPL).out.endswith(" 0 tests failed out of 46 tests.\n")

    ours = cli("golden", gguf, "--write", MODEL, *IMPL)
    (cause,) = re.findall(r"(?m)^ +\d+\. (.*)", ours.out)
    assert "fails 16 of 257 texts" in ours.out
    assert "(NFC)" in cause
    assert cli("golden", gguf, *IMPL).out.endswith(" 0 tests failed out of 241 tests.\n")
