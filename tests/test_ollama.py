"""A model of Ollama's store is judged as Ollama runs it. tests/real/test_ollama_models.py has a real Ollama."""

import hashlib
import json
from types import SimpleNamespace

import pytest

import cases
import tokparity
from support import with_rows, with_tensor
from tokparity.core.errors import TokparityError
from tokparity.run.ollama_model import overrides
from tokparity.sources.ollama_store import find
from tokparity.vocab import Vocab, keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import Header

EOS, EOT = keys.SPECIAL_IDS["eos"], keys.OTHER_STOPS[0]
pytestmark = pytest.mark.usefixtures("quickly")
TURNS = "{% for m in messages %}{{ m.role }}: {{ m.content }}<over>{% endfor %}"


class Store:
    def __init__(self, folder):
        self.folder = folder
        (folder / "blobs").mkdir(parents=True)

    def blob(self, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(content).hexdigest()
        (self.folder / f"blobs/sha256-{digest}").write_bytes(content)
        return {"digest": f"sha256:{digest}"}

    def manifest(self, config=None, **layers):
        listed = [self.blob(data) | {"mediaType": f"application/vnd.ollama.image.{k}"} for k, data in layers.items()]
        return {"config": self.blob(config or {}), "layers": listed}

    def name(self, manifest, place="manifests/registry.ollama.ai/library/m/latest"):
        (path := self.folder / place).parent.mkdir(parents=True)
        path.write_text(json.dumps(manifest))

    def add(self, gguf, architecture="llama", more=None, config=None, **layers):
        more = {"general.architecture": Field(Kind.STRING, architecture), **(more or {})}
        whole = with_tensor(gguf, self.folder / "whole.gguf", more=more)
        self.name(self.manifest(config, model=whole.read_bytes(), **layers))
        return whole


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "store"))
    return Store(tmp_path / "store")


def check(model, gguf="ollama://m", **more):
    (run,) = tokparity.check(model, gguf=gguf, **{"suite": "none", "texts": "it's", **more}).runs
    return run


def faults(run):
    return [key for finding in run.findings if finding.blame == "file" for key in finding.keys]


def test_chats_are_not_vouched_for_by_the_files_template(store, tmp_path):
    model, gguf = cases.assistant(tmp_path, template=TURNS)
    store.add(gguf, template=b"{{ .Prompt }}")
    run = check(model, suite="small", checks="chat")
    assert run.status == "error"
    assert run.error.endswith("none on the PATH. Add --impl ollama@latest.")


def test_a_model_of_the_store_shares_no_result_with_the_same_file(store, tmp_path):
    model, gguf = cases.assistant(tmp_path, template=TURNS)
    runs = tokparity.check(model, gguf=[store.add(gguf), "ollama://m"], suite="small", checks="chat").runs
    assert [run.status for run in runs] == ["pass", "error"]


@pytest.mark.parametrize("own", [{"template": b"{{ .Prompt }}"}, {"config": {"renderer": "qwen3.5"}}])
@pytest.mark.parametrize("stored", [None, "wrong"])
def test_a_template_that_ollama_replaces_is_not_blamed(store, tmp_path, own, stored):
    model, gguf = cases.assistant(tmp_path, {keys.CHAT_TEMPLATE: stored}, TURNS)
    store.add(gguf, **own)
    run = check(model)
    assert run.status == "pass"
    assert "Not checked: chat" in run.verdict
    assert any("Ollama has one of its own" in warning for warning in run.warnings)


def test_a_template_that_nothing_replaces_is_blamed(store, tmp_path):
    model, gguf = cases.assistant(tmp_path, {keys.CHAT_TEMPLATE: "wrong"}, TURNS)
    store.add(gguf)
    assert faults(check(model, checks="metadata")) == [keys.CHAT_TEMPLATE]


def test_a_key_that_ollama_overrides_is_a_fault_only_elsewhere(store, tmp_path):
    model, gguf = cases.o200k_pre_default(tmp_path)
    whole = store.add(gguf, "gptoss")
    run = check(model, checks="encode")
    assert run.status == "pass"
    assert run.vocab_hash == Vocab.read(gguf).hash
    assert any("Ollama takes 'gpt-4o' for tokenizer.ggml.pre = 'default'" in warning for warning in run.warnings)
    assert faults(check(model, whole, checks="encode")) == [keys.PRE]


def test_the_same_key_is_blamed_under_another_architecture(store, tmp_path):
    model, gguf = cases.o200k_pre_default(tmp_path)
    store.add(gguf, "llama")
    assert faults(check(model, checks="encode")) == [keys.PRE]


LLAMA3 = {keys.TOKENS: [*[""] * 128006, "<|start_header_id|>", "", "", "<|eot_id|>"], EOS: 128001}


@pytest.mark.parametrize(
    ("architecture", "mark", "values", "models_eos", "expected"),
    [
        ("gemma4", "", {keys.MODEL: "llama"}, 1, {keys.MODEL: "gemma4"}),
        ("gemma3", "", {keys.MODEL: "llama"}, 1, {}),
        ("mistral3", "mistral3.vision.block_count", {keys.PRE: "default"}, 1, {keys.PRE: "tekken"}),
        ("mistral3", "mistral3.vision.block_count", {keys.PRE: "qwen2"}, 1, {}),
        ("mistral3", "mistral3.rope.scaling.yarn_beta_fast", {keys.PRE: "default"}, 1, {}),
        ("llama", "", LLAMA3, 128009, {keys.PRE: "llama-bpe", EOS: 128009}),
        ("llama", "", LLAMA3 | {keys.PRE: "llama-bpe"}, 128001, {}),
        ("llama", "", {}, 1, {}),
    ],
)
def test_overrides_follow_from_the_files_own_data(architecture, mark, values, models_eos, expected):
    header = Header(3, "<", 0, dict.fromkeys(("general.architecture", mark), Field(Kind.STRING, architecture)), {}, 0)
    vocab = Vocab.of({keys.MODEL: "gpt2", keys.TOKENS: ["a"], **values})
    assert overrides(header, vocab, SimpleNamespace(special_ids={"eos": models_eos})) == expected


@pytest.mark.parametrize(("architecture", "expected"), [("qwen3", []), ("llama", ["setup"])])
def test_the_list_of_stops_counts_where_ollama_reads_it(store, tmp_path, architecture, expected):
    model, gguf = cases.assistant(tmp_path, {EOT: None}, TURNS)
    store.add(gguf, architecture, {"tokenizer.ggml.eos_token_ids": Field(Kind.ARRAY, (0, 1), Kind.INT32)})
    assert [finding.blame for finding in check(model, checks="stop").findings] == expected


@pytest.mark.parametrize("checks", ["stop", "encode", ["metadata", "stop"]])
def test_a_missing_stop_word_is_the_setups_fault(store, tmp_path, checks):
    model, gguf = cases.assistant(tmp_path, {EOT: None}, TURNS)
    whole = store.add(gguf)
    (finding,) = check(model, checks=checks).findings
    assert finding.blame == "setup"
    assert finding.severity == "high"
    assert 'PARAMETER stop "<over>"' in finding.advice
    assert faults(check(model, whole, checks=checks)) == [EOT]


def test_the_advised_stop_word_leaves_no_finding(store, tmp_path):
    model, gguf = cases.assistant(tmp_path, {EOT: None}, TURNS)
    store.add(gguf, params={"stop": ["<over>"]})
    assert check(model, checks=["metadata", "stop"]).findings == []


def test_a_stop_at_ordinary_text_stays_the_files_fault(store, tmp_path):
    model, gguf = cases.assistant(tmp_path, {EOT: 100}, TURNS)
    store.add(gguf)
    assert faults(check(model, checks="stop")) == [EOT]


@pytest.mark.parametrize(
    ("place", "name"),
    [("ollama.com/library/m/latest", "m"), ("ollama.com/me/m/1b", "me/m:1b"), ("h%3A5000/me/m/latest", "h:5000/me/m")],
)
def test_the_newer_layout_is_read(store, place, name):
    store.name(store.manifest(model=b"new"), f"manifests-v2/{place}")
    assert find(f"ollama://{name}").file.read_bytes() == b"new"


def test_the_newer_layout_wins_unless_its_link_leads_nowhere(store):
    store.name(store.manifest(model=b"old"))
    target = store.folder / "blobs" / store.blob(store.manifest(model=b"new"))["digest"].replace(":", "-")
    (link := store.folder / "manifests-v2/ollama.com/library/m/latest").parent.mkdir(parents=True)
    link.symlink_to(target)
    assert find("ollama://m").file.read_bytes() == b"new"
    target.unlink()
    assert find("ollama://m").file.read_bytes() == b"old"


@pytest.mark.parametrize(("runners", "taken"), [(("mlx", "ggml", "llamacpp"), b"llamacpp"), (("mlx", "ggml"), b"ggml")])
@pytest.mark.parametrize("inline", [True, False])
def test_a_list_of_manifests_leads_to_the_gguf_that_ollama_prefers(store, runners, taken, inline):
    whole = {runner: store.manifest(model=runner.encode()) for runner in runners}
    listed = [(one if inline else store.blob(one)) | {"runner": runner} for runner, one in whole.items()]
    store.name({"manifests": listed}, "manifests-v2/ollama.com/library/m/latest")
    assert find("ollama://m").file.read_bytes() == taken


@pytest.mark.parametrize(
    ("manifest", "message"),
    [({"manifests": [{"runner": "mlx"}]}, "has no GGUF"), ([], "cannot be read"), ({"layers": [1]}, "cannot be read")],
)
def test_a_manifest_that_gives_no_gguf_is_an_error(store, manifest, message):
    store.name(manifest)
    with pytest.raises(TokparityError, match=message):
        find("ollama://m")


@pytest.mark.parametrize(("architecture", "status"), [("gemma3", "pass"), ("llama", "fail")])
def test_other_rows_than_tokens_are_a_fault_unless_ollama_loads_them(store, tmp_path, architecture, status):
    model, gguf = cases.assistant(tmp_path, template=TURNS)
    whole = with_rows(gguf, tmp_path / "m.gguf", -1, architecture)
    store.name(store.manifest(model=whole.read_bytes()))
    assert check(model, checks="metadata").status == status
