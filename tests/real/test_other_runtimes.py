"""node-llama-cpp, upstream's archives, and in the sweep mistral.rs, OpenVINO and Ollama."""

import hashlib
import io
import json
import os
import platform
import signal
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path

import psutil
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

import tokparity
from hubs import create_in_ollama, serving
from support import ROOT, edited, tiny_llama
from tokparity.core.answers import EncodeOptions
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.core.errors import RefusedError, UnavailableError
from tokparity.inputs.everyday import everyday_texts
from tokparity.runtimes.client import Client
from tokparity.runtimes.installs import conda
from tokparity.runtimes.spec import resolve
from tokparity.tasks.bisect import Builds, bisection
from tokparity.tokenizer.builtin.pre_names import PRE_NAMES
from tokparity.tokenizer.builtin.stops import KNOWN_SPELLINGS
from tokparity.vocab import TokenType, Vocab, keys

NODE, MISTRAL_RS, OPENVINO, OLLAMA = "node-llama-cpp@3.22.3", "mistralrs@0.9.5", "openvino@2026.4.1", "ollama@0.24.0"
RELEASES = "/repos/ggml-org/llama.cpp/releases/tags/"


def one_text(model, text, impl, gguf=None):
    (run,) = tokparity.check(model, gguf=gguf, impl=impl, suite="none", checks="encode", texts=text).runs
    return run


def test_the_newest_llama_cpp_heeds_the_keys_that_9222_ignores(model):
    run = one_text(model("bert-base-cased"), "Paris", NODE)
    assert (run.status, run.impl_version) == ("pass", "3.22.3 (llama.cpp v0.9.0)")
    library = Path(resolve(NODE).launch.command[-1])
    assert library.name == "libllama.v0.9.0.so"


def test_latest_is_named_and_dated(small):
    said = []
    resolve("llama.cpp@latest", said.append)
    assert said[-1].startswith("llama.cpp@latest is conda-forge's newest build, ")
    assert " days ago" in said[-1]
    assert said[-1] in one_text(small / "bert", "a", "llama.cpp@latest").notes


def test_a_build_takes_no_more_of_its_blas_than_it_links_to(build):
    """No test runs a real model in this build, which would fetch the rest."""
    assert [path.name.partition(".")[0] for path in (build(5649) / "lib").glob("libmkl*")] == ["libmkl_rt"]


@pytest.fixture
def github(tmp_path, monkeypatch):
    """Serves a real library as upstream packs it: b20000, which is v9.9.9, and b3000, a zip with no digest."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("the mock has archives for Linux on x86-64")
    folder, tar, packed = Path(resolve(NODE).launch.command[-1]).parent, io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w:gz", compresslevel=1) as archive, zipfile.ZipFile(packed, "w") as older:
        for path in (*folder.glob("libllama.v*"), *folder.glob("libggml.*"), folder / "libggml-base.so"):
            name = "libllama.so.0.0.20000" if "llama" in path.name else path.name
            archive.add(path, f"llama-b20000/{name}")
            older.write(path, f"build/bin/{name.removesuffix('.0.0.20000')}")
        link = tarfile.TarInfo("llama-b20000/libllama.so")
        link.type, link.linkname = tarfile.SYMTYPE, "libllama.so.0.0.20000"
        archive.addfile(link)
    with serving({}) as server:

        def release(tag, name, data, digest=True):
            stated = f"sha256:{hashlib.sha256(data).hexdigest()}" if digest is True else digest
            asset = {"name": name, "digest": stated, "browser_download_url": f"{server.url}/{tag}/{name}"}
            server.routes |= {RELEASES + tag: json.dumps({"assets": [asset]}).encode(), f"/{tag}/{name}": data}

        release("b20000", "llama-b20000-bin-ubuntu-x64.tar.gz", tar.getvalue())
        release("b3000", "llama-b3000-bin-ubuntu-x64.zip", packed.getvalue(), None)
        release("v9.9.9", "nightly-tag.txt", b"b20000\n")
        release("b20001", "llama-b20001-bin-ubuntu-x64.tar.gz", tar.getvalue(), "sha256:00")
        release("b20003", "llama-b20003-bin-ubuntu-vulkan-x64.tar.gz", b"")
        tags = [{"ref": f"refs/tags/{tag}"} for tag in ("b20000", "b3000", "b9300", "backup")]
        server.routes["/repos/ggml-org/llama.cpp/git/matching-refs/tags/b"] = json.dumps(tags).encode()
        monkeypatch.setenv("TOKPARITY_GITHUB_API", server.url)
        monkeypatch.setenv("GITHUB_TOKEN", "secret")
        monkeypatch.setenv("TOKPARITY_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(conda, "versions", lambda _: dict.fromkeys(["8646", "9222"]))
        yield server
        assert set(server.tokens) == {None}


def test_upstreams_archives_are_installed_and_run(github, small):
    runs = [one_text(small / "bert", "a book", f"llama.cpp@{build}") for build in ("v9.9.9", "b3000")]
    assert [(run.status, run.impl_version) for run in runs] == [("pass", "v9.9.9 (b20000)"), ("pass", "3000")]
    assert Builds("8646", "v9.9.9").steps == ["8646", "9222", "9300", "20000"]
    assert Builds("8646", "9222").steps == Builds("8646", "b9222", upstream=True).steps == ["8646", "9222"]


def test_an_archive_that_cannot_be_trusted_or_found_leaves_nothing(github, tmp_path):
    messages = {20001: "digest that its publisher", 20003: "no llama-b20003", 7: "no release b7"}
    for build, message in messages.items():
        with pytest.raises(UnavailableError, match=message):
            resolve(f"llama.cpp@{build}")
    assert [path for path in (tmp_path / "cache/llama.cpp").iterdir() if path.is_dir()] == []


@pytest.mark.parametrize(
    ("status", "headers"), [(429, {}), (403, {"X_RateLimit_Remaining": 0}), (403, {"Retry_After": 60})]
)
def test_a_bisect_stops_at_githubs_limit_and_skips_no_build_for_it(github, small, cli, monkeypatch, status, headers):
    github.routes = {RELEASES + "b9300": status} | github.routes
    github.error_headers = headers
    monkeypatch.setattr(bisection._Bisection, "_compare_ends", lambda self: self._test("9300"))
    done = cli("bisect", small / "bert", "--old", "3000", "--new", "20000")
    assert done.code == 2
    assert "limit on requests is used up" in done.err
    assert "skipping" not in done.err


def test_no_libggml_is_loaded_from_the_working_folder(small, tmp_path, monkeypatch):
    (tmp_path / "trap.c").write_text("void abort(void); __attribute__((constructor)) void trap(void) { abort(); }")
    subprocess.run(["gcc", "-shared", "-o", "libggml-cuda.so", "trap.c"], cwd=tmp_path, check=True)
    monkeypatch.chdir(tmp_path)
    assert one_text(small / "bert", "a book", NODE).status == "pass"


@pytest.mark.sweep
def test_our_standard_tokenizer_and_each_name_agree_with_the_newest_llama_cpp(good, tmp_path):
    """The vocabulary is trained with no split, so that nearly every cut changes ids."""
    texts = [text for text in EDGE_CASES if len(text) < 99 and text != "</s>"]
    texts += [text[:150] for text, _ in everyday_texts(())][::2]
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=6000, initial_alphabet=alphabet))
    trained = json.loads(tokenizer.to_str())["model"]
    tokens = [*sorted(trained["vocab"], key=trained["vocab"].get), "zqzq", "<B>"]
    values = {
        keys.TOKENS: tokens,
        keys.TOKEN_TYPE: [TokenType.NORMAL] * (len(tokens) - 1) + [TokenType.CONTROL],
        keys.MERGES: list(map(" ".join, trained["merges"])),
        **dict.fromkeys((keys.ADD_BOS, keys.CHAT_TEMPLATE)),
        **dict.fromkeys((keys.SPECIAL_IDS["bos"], keys.SPECIAL_IDS["eos"]), len(tokens) - 1),
    }
    refused, differing = set(), set()
    for name in (name for name, pre in PRE_NAMES.items() if pre.byte_level):
        path = edited(good("gpt2"), tmp_path / "f", values | {keys.PRE: name})
        ours = list(map(tokparity.load_tokenizer(path, standard=True).encode, [*texts, "zqzq"]))
        try:
            with Client(resolve(NODE), path) as client:
                differing |= {name} if client.encode([*texts, "zqzq"], EncodeOptions()) != ours else set()
        except RefusedError:
            refused.add(name)
    assert refused == {"domyn-edge", "inkling2", "zonos3"}
    assert differing == {
        *("deepseek-llm", "deepseek-coder", "superbpe", "kimi-k2", "afmoe", "youtu", "tiny_aya", "cohere2moe", "flint")
    }


def test_the_newest_llama_cpp_stops_at_each_known_spelling(good, tmp_path):
    size, spellings = len(Vocab.read(good("gpt2")).tokens), sorted(KNOWN_SPELLINGS - {"<|end|>"})
    stops = {}
    for some in ([one for one in spellings if one != "</s>"], ["</s>"]):  # Beside Gemma's, it is taken for text.
        values = {keys.TOKENS: lambda old, some=some: (*old, *some)}
        values[keys.TOKEN_TYPE] = lambda old, some=some: (*old, *[TokenType.CONTROL] * len(some))
        with Client(resolve(NODE), edited(good("gpt2"), tmp_path / "f", values)) as client:
            stops |= dict(zip(some, client.stops(list(range(size, size + len(some)))), strict=True))
    assert [spelling for spelling in spellings if not stops[spelling]] == []


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["smollm2", "bert-base-cased", "t5"])
def test_the_baseline_of_node_llama_cpp_holds_on_another_seed(model, name):
    (run,) = tokparity.check(model(name), impl=NODE, known=ROOT / f"fixtures/known/{NODE}.toml", seed=5).runs
    assert (run.status, bool(run.findings)) == ("pass", True)


@pytest.mark.sweep
def test_mistral_rs_runs_mistrals_scores_as_unigram(model):
    assert one_text(model("mistral"), "Hello", MISTRAL_RS).differences[0].result == [382, 301, 731]
    (run,) = tokparity.check(model("mistral"), impl=MISTRAL_RS, suite="small").runs
    assert [(finding.proven, finding.deviation["way"]) for finding in run.findings] == [(True, "scores as Unigram")]


@pytest.mark.sweep
@pytest.mark.parametrize("impl", [MISTRAL_RS, OPENVINO, OLLAMA])
def test_a_family_that_a_runtime_lacks_is_no_difference(small, impl):
    run = one_text(small / "bert", "a", impl)
    assert (run.status, run.unsupported, run.unasked, run.findings) == ("error", impl != OLLAMA, impl == OLLAMA, [])


@pytest.mark.sweep
def test_openvino_knows_smollm_and_not_its_equal(model, data, tmp_path):
    right = data / "upstream-conversions/ggml-vocab-smollm2.gguf"
    equal = edited(right, tmp_path / "f", {keys.PRE: "starcoder"})
    runs = [one_text(model("smollm2"), "It's 1948, isn't it?", OPENVINO, gguf) for gguf in (right, equal)]
    assert [[finding.blame for finding in run.findings] for run in runs] == [[], ["implementation"]]
    assert not list(Path(resolve(OPENVINO).launch.command[-1]).glob("*telemetry*"))


@pytest.mark.sweep
def test_ollama_takes_its_tokenizer_by_the_architecture(model, tmp_path):
    run = one_text(model("qwen3"), "a\xa0\xa0b", OLLAMA)
    assert [(d.expected, d.result) for d in run.differences] == [([64, 4102, 4102, 65], [64, 9238, 65])]
    for model_type, status in (("qwen3", "fail"), ("qwen2", "pass")):
        folder = tmp_path / model_type
        folder.mkdir()
        (folder / "tokenizer.json").symlink_to(Path(model("qwen3"), "tokenizer.json"))
        (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
        assert one_text(folder, "a\xa0\xa0b", OLLAMA).status == status


@pytest.fixture
def users_ollama(running_ollama, good, tmp_path):
    """A running one, with a model of three families."""
    for name, family in (("mine", "gpt2"), ("other", "llama"), ("third", "t5")):
        create_in_ollama(running_ollama, name, tiny_llama(good(family), tmp_path / name))
    return running_ollama


@pytest.mark.sweep
def test_a_users_ollama_is_asked_for_the_right_model_and_its_store_is_left_alone(users_ollama, small, good, tmp_path):
    def stored():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "store").rglob("*")}

    before, impl = stored(), f"ollama:{users_ollama}"
    for gguf in ("ollama://mine", good("gpt2")):
        run = one_text(small / "gpt2", "the book", impl, gguf)
        assert (run.status, any("'mine:latest'" in note for note in run.notes)) == ("pass", True)
    assert one_text(small / "llama", "the book", impl).status == "pass"
    nearly = edited(good("llama"), tmp_path / "f", {keys.ADD_SPACE_PREFIX: False})
    assert "adds none to your store" in one_text(small / "llama", "a", impl, nearly).error
    assert one_text(small / "t5", "the book", impl).status == "pass"
    assert "no local model 'other'" in one_text(small / "gpt2", "a", f"{impl}?model=other").error
    assert stored() == before


@pytest.mark.sweep
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_ollama_and_no_store_outlives_a_run(small, tmp_path, number):
    resolve(OLLAMA)
    command = [sys.executable, "-m", "tokparity", "check", small / "gpt2", "--impl", OLLAMA, "--suite", "quick"]
    (tmp_path / "tmp").mkdir()
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path / "tmp")}) as run:
        while len(list((tmp_path / "tmp").rglob("whole"))) < 2:
            assert run.poll() is None
            time.sleep(0.2)
        started = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(number)
    alive = psutil.wait_procs(started, timeout=20)[1]
    assert [one for one in alive if one.status() != psutil.STATUS_ZOMBIE] == []
    assert list((tmp_path / "tmp").rglob("blobs")) == []
