"""One GGUF as the reference of another, and the files of Ollama's store."""

import json

import pytest

import recipes
import tokparity
from support import at, edited, swapped, unadvised, with_tensor
from tokparity.vocab import TokenType, Vocab, keys

pytestmark = pytest.mark.usefixtures("quickly")


@pytest.mark.parametrize("family", recipes.FAMILIES)
def test_a_file_agrees_with_itself_and_is_only_assumed_right(good, tmp_path, family):
    (run,) = tokparity.check(with_tensor(good(family), tmp_path / "a.gguf"), gguf=good(family)).runs
    assert run.status == "pass"
    assert (run.assumed) is True
    assert "only assumed" in run.verdict


@pytest.mark.parametrize(
    ("family", "key", "value"),
    [
        ("gpt2", keys.PRE, "starcoder"),
        ("gpt2", keys.MERGES, swapped(0, 30)),
        ("gpt2", keys.CHAT_TEMPLATE, "{{ messages[0].content }}"),
        ("gpt2", keys.TOKEN_TYPE, at(703, TokenType.CONTROL)),
        ("llama", keys.SCORES, swapped(300, 400)),
        ("bert", keys.LOWERCASE, False),
        ("t5", keys.ADD_EOS, False),
    ],
)
def test_a_key_that_differs_is_named(good, tmp_path, family, key, value):
    run = unadvised(good(family), edited(good(family), tmp_path / "b.gguf", {key: value}))
    assert run.status == "fail"
    assert [(finding.blame, finding.key) for finding in run.findings] == [("file", key)]


def test_fix_and_explain_take_a_file_as_the_model(cli, good, tmp_path):
    other = edited(good("t5"), tmp_path / "b.gguf", {keys.ADD_EOS: False})
    assert "t5.gguf, stage by stage" in cli("explain", good("t5"), "a b</s>", "--gguf", other).out
    assert cli("fix", other, "--model", good("t5"), "-o", tmp_path / "c.gguf").code == 0
    assert Vocab.read(tmp_path / "c.gguf").hash == Vocab.read(good("t5")).hash


def test_a_file_alone_or_one_that_cannot_be_run_is_no_reference(cli, good, tmp_path):
    assert "Pass it with --gguf" in cli("check", good("gpt2")).err
    for name in ("novel", None):
        unknown = edited(good("gpt2"), tmp_path / "a.gguf", {keys.PRE: name})
        assert "cannot be the reference" in cli("check", unknown, "--gguf", good("gpt2")).err
    assert "Leave out --reference" in cli("check", good("t5"), "--gguf", good("t5"), "--reference", "tokenizers").err


@pytest.fixture
def store(good, tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    (tmp_path / "blobs").mkdir()
    with_tensor(good("gpt2"), tmp_path / "blobs/sha256-ab")
    weights = {"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:ab"}
    manifests = {
        "registry.ollama.ai/library/tiny/latest": [{"mediaType": "other", "digest": "sha256:cd"}, weights],
        "registry.ollama.ai/me/tiny/1B": [weights],
        "hf.co/org/repo/Q4_K_M": [weights],
        "registry.ollama.ai/library/far/cloud": None,
        "registry.ollama.ai/library/lost/latest": [weights | {"digest": "sha256:00"}],
    }
    for name, layers in manifests.items():
        (tmp_path / "manifests" / name).parent.mkdir(parents=True)
        (tmp_path / "manifests" / name).write_text(json.dumps({"layers": layers}))


@pytest.mark.usefixtures("store")
@pytest.mark.parametrize("name", ["tiny", "Tiny:latest", "me/tiny:1b", "hf.co/org/repo:Q4_K_M"])
def test_a_model_of_ollamas_store_is_found_by_its_name(small, name):
    (run,) = tokparity.check(small / "gpt2", gguf=f"ollama://{name}", checks="metadata").runs
    assert run.status == "pass"
    assert run.gguf == f"ollama://{name}"


@pytest.mark.usefixtures("store")
@pytest.mark.parametrize(
    ("name", "message"),
    [("tiny:7b", "which has tiny:latest, me/tiny:1B"), ("far:cloud", "has no GGUF"), ("lost", "lacks its file")],
)
def test_one_that_it_lacks_is_refused(cli, name, message):
    done = cli("inspect", f"ollama://{name}")
    assert done.code == 2, done.err
    assert message in done.err
