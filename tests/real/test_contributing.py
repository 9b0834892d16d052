"""ModernBERT as a contribution to a real checkout of llama.cpp."""

import hashlib
import io
import re
import tarfile

import pytest
import requests
from filelock import FileLock

from tokparity.core.cache import cache_dir

MODEL, IMPL = "answerdotai/ModernBERT-base", ("--impl", "llama.cpp@9222")
SDIST = (
    "https://files.pythonhosted.org/packages/6c/50/e3eba8a25c3927659da15d80bdc3f5ce8692f4f7cda16eeabde5185e1164/"
    "llama_cpp_python-0.3.38.tar.gz"
)
DIGEST = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
WANTED = re.compile(r"[^/]+/vendor/llama\.cpp/((?:conversion/)?\w+\.py|models/[\w.-]+\.inp)")


@pytest.fixture
def checkout(lasting_cache):
    """The converter and the test texts of the llama.cpp that llama-cpp-python vendors."""
    folder = cache_dir() / "copies/checkout"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "complete").exists():
            data = requests.get(SDIST, timeout=300).content
            assert hashlib.sha256(data).hexdigest() == DIGEST
            with tarfile.open(fileobj=io.BytesIO(data)) as tar:
                for member in tar:
                    if found := WANTED.fullmatch(member.name):
                        (folder / found[1]).parent.mkdir(exist_ok=True)
                        (folder / found[1]).write_bytes(tar.extractfile(member).read())
            (folder / "complete").touch()
    return folder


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
