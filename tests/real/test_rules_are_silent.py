"""No rule fires on real files that are sound."""

import tomllib

import pytest

from llama_source import llama_cpp_source
from support import ROOT
from tokparity.audit.describe_model import describe_model
from tokparity.audit.description import Description, describe_file
from tokparity.audit.rules import apply_rules
from tokparity.run import LastModel, Options
from tokparity.sources.ggufs import open_gguf
from tokparity.sources.models import Model
from tokparity.vocab import Vocab, keys

LISTED = [
    one["name"]
    for one in tomllib.loads((ROOT / "vocabs/models.toml").read_text())["model"]
    if "revision" in one and not one.get("optional")
]


def fired(description):
    return [found.rule.name for found in apply_rules(description) if found.hit.severity]


def fired_in_files(folder):
    paths = sorted(folder.glob("*.gguf"))
    assert len(paths) > 5
    found = {path.stem.removeprefix("ggml-vocab-"): fired(describe_file(open_gguf(str(path)))) for path in paths}
    return {name: rules for name, rules in found.items() if rules}


def test_on_files_of_llama_cpp_s_converter(data):
    assert fired_in_files(data / "upstream-conversions") == {}


def test_on_llama_cpp_s_test_vocabularies():
    """The exception has no `pre`, and llama.cpp itself warns that its quality will be degraded."""
    folder = llama_cpp_source() / "models"
    found = fired_in_files(folder)
    assert found == {"gpt-neox": ["wrong-split"]}
    assert not any(Vocab.read(folder / f"ggml-vocab-{name}.gguf").get(keys.PRE) for name in found)


def test_on_llama_cpp_s_chat_templates(good):
    vocab, paths = Vocab.read(good("gpt2")), sorted((llama_cpp_source() / "models/templates").glob("*.jinja"))
    assert len(paths) > 50
    found = {
        path.name: fired(Description(vocab=vocab.with_values({keys.CHAT_TEMPLATE: path.read_text("utf-8")})))
        for path in paths
    }
    assert {name: rules for name, rules in found.items() if rules} == {}


@pytest.mark.parametrize("name", [*LISTED, "qwen3", "llama3_1", "gemma3", "gptoss", "deepseek_v3"])
def test_on_the_listed_models(model, name):
    assert fired(describe_model(LastModel().load(Model(name, model(name)), Options()))) == []
