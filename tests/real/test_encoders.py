"""Pairs, limits, harm and remedies, on real weights in the real llama.cpp."""

import re
import shlex
import statistics
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import requests

import encoders
import guides
import tokparity
import weighted
from support import at, edited, reference, tiny_llama
from tokparity.core.pairs import Pair
from tokparity.harm.model import THREADS
from tokparity.runtimes.client import Client
from tokparity.runtimes.installs import conda
from tokparity.runtimes.llama_builds import make_runnable
from tokparity.runtimes.server_api import Api
from tokparity.runtimes.server_process import Running
from tokparity.runtimes.spec import resolve
from tokparity.runtimes.workers import Limits
from tokparity.vocab import Vocab, keys, stand_in_encoder

NEWEST = "llama.cpp@9222"
ENGLISH = [
    "The library closes at six on weekdays, but you can return books through the slot by the side door.",
    "Most tomato plants need six to eight hours of sun a day, and deep watering twice a week.",
]


@pytest.fixture
def real_server(server, build, monkeypatch):
    conda.complete(build(9222), print)
    for name, value in THREADS.items():
        monkeypatch.setenv(name, value)
    return partial(server, 9222)


@pytest.fixture
def korean(data):
    lines = (data / "udhr.txt").read_text("utf-8").splitlines()
    return [line for line in lines if len(re.findall("[가-힣]", line)) > 10][:30]


def only(model, gguf, impl=NEWEST, **more):
    (run,) = tokparity.check(model, gguf=gguf, impl=impl, **more).runs
    assert run.error is None
    return run


def harm_to(run, by, group):
    return next(row.harm for row in run.impact if (row.by, row.group) == (by, group))


def embedding(url, given):
    return np.array(requests.post(f"{url}/v1/embeddings", json={"input": given}).json()["data"][0]["embedding"])


def test_pair_lacks_second_sep(cli, data, tmp_path):
    case, fixed = data / "cases/pair-lacks-second-sep", tmp_path / "fixed.gguf"
    check = ("check", case / "model", "--impl", NEWEST, "--checks", "metadata,pair", "--gguf")
    done = cli(*check, case / "file.gguf")
    assert "ERROR  pair texts=['a', 'b'] expected=[0, 67, 2, 2, 68, 2] result=[0, 67, 2, 68, 2]" in done.errors
    assert cli("fix", case / "file.gguf", "--model", case / "model", "-o", fixed).code == 0
    assert cli(*check, fixed).code == 0


def test_rerank_template_added(data):
    case = data / "cases/rerank-template-added"
    run = only(case / "model", case / "file.gguf", checks="pair")
    assert (run.status, run.checked["pairs"]) == ("pass", 17)


def test_an_old_bert_file_ends_a_pair_without_its_separator(tmp_path):
    model, file = encoders.bert_reranker(tmp_path, {keys.ADD_EOS: None, keys.ADD_SEP: None}, type_vocab_size=1)
    assert next(line.result for line in only(model, file, checks="pair").differences if line.texts) == [2, 7, 3, 1]


def test_a_special_token_in_the_users_pair_is_not_parsed(tmp_path):
    (tmp_path / "own.jsonl").write_text('["a", "b</s>"]')
    (finding,) = only(*encoders.roberta_reranker(tmp_path), checks="pair", corpus=tmp_path / "own.jsonl").findings
    assert finding.deviation["way"] == "unparsed"


def test_the_stand_ins_score_counts_the_tokens_in_the_second_segment(build, tmp_path):
    """No build gives any token that segment, so here the word `day` carries it in its own embedding."""
    vocab = Vocab.read(encoders.bert_reranker(tmp_path)[1])
    rows = np.zeros((len(vocab.tokens), len(stand_in_encoder.SEGMENTS[0])))
    rows[6] = stand_in_encoder.SEGMENTS[1] - stand_in_encoder.SEGMENTS[0]
    weights = stand_in_encoder.telling_segments() | {"token_embd": rows}
    write = partial(stand_in_encoder.write_encoder, vocab, None, 512, weights)
    server = Running(build(9222) / "bin/llama-server", write, ["--reranking"])
    try:
        scored = [server.ask(Api.rerank, Pair("good " * 40, "day " * count)) for count in (0, 1, 7, 300)]
    finally:
        server.close()
    assert [stand_in_encoder.in_second_segment(*one) for one in scored] == [0, 1, 7, 300]


def test_the_rerankers_segments_and_what_they_cost(real_server):
    """The scores are those of transformers, with its own segment ids and with all of them 0."""
    file = weighted.with_weights(weighted.RERANKER)
    run = only(weighted.RERANKER, file, checks="pair", harm=True)
    (finding,) = run.findings
    assert (finding.blame, finding.severity, finding.proven, finding.types) == ("implementation", "high", True, True)
    harm = harm_to(run, "pair", "all")
    assert (harm.worst_expected, harm.worst) == pytest.approx((7.541, -5.213), abs=0.01)
    assert (harm.best_changed, harm.queries) == (1, 4)
    assert not only(weighted.RERANKER, file, "builtin", checks=["metadata", "pair"]).findings
    served = only(weighted.RERANKER, file, f"server:{real_server(file, '--reranking')}", checks="pair")
    assert [one.deviation for one in served.findings] == [finding.deviation]


@pytest.mark.parametrize("impl", [NEWEST, "server"])
def test_the_cosines_are_those_of_the_server_itself(real_server, korean, impl):
    file = weighted.with_weights(weighted.EMBEDDER)
    url, right = real_server(file, "--embedding"), reference(weighted.EMBEDDER).encode(korean)
    cosines = [embedding(url, text) @ embedding(url, ids) for text, ids in zip(korean, right, strict=True)]
    spec = f"server:{url}" if impl == "server" else impl
    run = only(weighted.EMBEDDER, file, spec, checks="encode", suite="none", texts=[*korean, *ENGLISH], harm=True)
    harm = harm_to(run, "script", "Hangul")
    assert (harm.texts, harm.result, harm.worst) == pytest.approx(
        (30, statistics.fmean(cosines), min(cosines)), abs=0.01
    )
    assert harm_to(run, "script", "Latin") is None


@pytest.mark.parametrize("impl", [NEWEST, "server", "node-llama-cpp@3.22.3"])
def test_bits_per_byte_are_those_of_transformers(real_server, impl):
    """In float32, transformers gives 1.3156 for the right ids and 3.4521 for those of 2,000 merges, both after id 1."""
    file = weighted.with_weights(weighted.WRITER, merges=2000)
    spec = f"server:{real_server(file)}" if impl == "server" else impl
    harm = harm_to(
        only(weighted.WRITER, file, spec, checks="encode", suite="none", texts=ENGLISH, harm=True), "script", "Latin"
    )
    assert (harm.expected, harm.result) == pytest.approx((1.3156, 3.4521), rel=0.02)


def test_ids_take_the_same_bits_side_by_side_as_alone(tmp_path):
    runtime, file = resolve(NEWEST).with_env(THREADS), weighted.with_weights(weighted.WRITER, merges=2000)
    make_runnable(runtime, print)
    rows = [tuple(range(100 * length, 101 * length)) for length in (1, 2, 3, 40, 66, 70, 71)]
    with Client(runtime, file, Limits(600, 8000), scratch=tmp_path) as client:
        alone = [client.run_model("bits", [row])[0][0] for row in rows]
        assert [bits for (bits,) in client.run_model("bits", rows)] == pytest.approx(alone, rel=0.002)


def test_ids_that_lose_text_get_no_bits_per_byte(small, good, tmp_path):
    tokens = Vocab.read(good("gpt2")).tokens
    lossy = edited(good("gpt2"), tmp_path / "v.gguf", {keys.TOKENS: at(tokens.index("~"), "lost")})
    run = only(
        small / "gpt2", tiny_llama(lossy, tmp_path / "m.gguf"), checks="encode", suite="none", texts="a~", harm=True
    )
    assert (harm_to(run, "script", "Latin").lost, harm_to(run, "script", "Latin").result) == (1, None)
    assert "lose some of their text" in run.verdict


def test_a_text_within_the_limit_that_is_refused_gets_the_servers_flags(tmp_path):
    run = only(*encoders.embedder(tmp_path, limit=1024), checks="length", texts="good " * 700)
    assert "Start llama-server with -c 1024 -b 1024 -ub 1024 -np 1: tried, and the text is then right." in run.verdict


@pytest.mark.parametrize(
    ("name", "text", "kinds"),
    [("bert-base-cased", "Paris", ["build", "ids"]), ("bert-base-uncased", "cafe\u0301", ["prepare", "ids"])],
)
def test_a_newer_build_is_offered_unless_it_spoils_other_text(model, name, text, kinds):
    """v0.9.0 mends both texts, but where accents are stripped it also drops the vowel signs of Hindi."""
    assert only(model(name), None, "node-llama-cpp@3.22.3", checks="encode", suite="none", texts=text).status == "pass"
    (finding,) = only(model(name), None, checks="encode", suite="none", texts=text).findings
    assert [remedy.kind for remedy in finding.remedies] == kinds


def test_a_runtime_that_follows_sentencepiece_gets_a_remedy_for_models_that_did_not(model):
    run = only(model("xlm-roberta-base"), None, checks="encode", suite="none", texts="Vie\u0323\u0302t Nam")
    (finding,) = run.findings
    assert (finding.blame, [remedy.kind for remedy in finding.remedies]) == ("reference", ["ids"])
    assert "--reference sentencepiece. If not: Send ids from Hugging Face's tokenizer" in run.verdict


def test_no_remedy_is_listed_that_the_advice_does_not_name(model):
    given = {"checks": "encode", "suite": "none", "texts": "Vie\u0323\u0302t Nam", "reference": "transformers"}
    (finding,) = only(model("xlm-roberta-base"), None, **given).findings
    assert (finding.blame, finding.remedies) == ("reference", [])


def test_the_snippet_for_a_language_model_gives_the_server_the_right_ids(model, server, tmp_path):
    folder = model("qwen3")
    (finding,) = only(folder, None, checks="encode", suite="none", texts="cafe\u0301").findings
    (code,) = [remedy.code for remedy in finding.remedies if remedy.kind == "ids"]
    tokparity.convert_model(folder, tmp_path / "v.gguf")
    url, names = server(9222, tiny_llama(tmp_path / "v.gguf", tmp_path / "m.gguf"), "-n", "1"), {"text": "cafe\u0301"}
    exec(code.replace("http://localhost:8080", url), names)
    assert names["reply"]["prompt"] == "café"


@pytest.mark.usefixtures("few_texts")
def test_the_manual_leads_from_a_model_id_to_right_embeddings(on_a_screen, real_server, korean, tmp_path, monkeypatch):
    page = guides.page("docs/serving.md", "Embedders and rerankers")
    monkeypatch.chdir(tmp_path)
    Path("texts.txt").write_text("\n".join(korean), "utf-8")
    Path("model.gguf").symlink_to(weighted.with_weights(weighted.EMBEDDER))
    first, second = (on_a_screen(*shlex.split(command)) for command, _ in guides.sessions(page))
    assert first.code == 1
    assert re.search(r"(?m)^\.\.\. (.*) \.\.\.$", page)[1] in second.out
    code = re.search(r"(?s)```python\n(.*?)```", page)[1]
    printed = {line.strip() for line in first.out.replace("'", '"').splitlines()}
    assert [line for line in code.splitlines() if line and line not in printed] == []
    url = real_server(*re.search(r"`llama-server -m (.*) --port 8080`", page)[1].split())
    names = {"text": korean[0]}
    exec(code.replace("http://localhost:8080", url), names)
    right = embedding(url, reference(weighted.EMBEDDER).encode(korean[:1])[0])
    assert names["reply"]["data"][0]["embedding"] @ right == pytest.approx(1)
    assert embedding(url, korean[0]) @ right < 0.9
