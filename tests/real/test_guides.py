"""Each guide's sessions, run in order on the files that the guide starts from.

`make test` cuts the suite short, which changes counts, so it holds only each exit code and last line against the page.
`make sweep` holds every line.
"""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from fixtures.llama_source import llama_cpp_source

from guides import block, not_printed, page, sessions
from homes import into_ollama, move_in
from machine import SMOLLM2, edited_conversion
from support import tiny_llama
from tokparity.reference.load import import_transformers
from tokparity.sources.hub import find_model
from tokparity.vocab import keys

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="it needs Node.js")


@pytest.fixture(params=["short", pytest.param("whole", marks=pytest.mark.sweep)])
def follow(request, on_a_screen, tmp_path, monkeypatch):
    """Run the sessions of a text, and give their exit codes."""
    monkeypatch.chdir(tmp_path)
    if request.param == "short":
        request.getfixturevalue("fewest_inputs")

    def run(text):
        codes = []
        for command, shown in sessions(text):
            done = on_a_screen(*(word.replace("~", str(Path.home())) for word in shlex.split(command)))
            held = shown[-1:] if request.param == "short" else shown
            assert not_printed(held, done.out) == [], done.out + done.err
            codes.append(done.code)
        return codes

    return run


def test_my_models(follow, data, tmp_path, monkeypatch):
    store = move_in(tmp_path / "home", monkeypatch) / ".lmstudio/models/me"
    edited_conversion(data, "llama3_1", {keys.PRE: None}, store / "old/Llama-3.1-8B.gguf")
    edited_conversion(data, "t5", {}, store / "new/t5-small.gguf")
    edited_conversion(data, "smollm2", {}, store / "new/SmolLM2-135M.gguf")
    guide = page("docs/my-models.md")
    assert follow(guide) == [1, 0]
    assert not_printed(block(page("README.md"), "text").splitlines(), guide) == []


def test_publishing(follow, data):
    for name in ("Q4_K_M", "Q8_0"):
        edited_conversion(data, "smollm2", {keys.PRE: None}, Path(f"quants/{name}.gguf"))
    assert follow(page("docs/publishing.md")) == [1, 0]
    assert "### For the model card" in Path("parity.md").read_text("utf-8")


def test_fine_tuning(follow, data):
    transformers = import_transformers()
    if transformers.__version__.startswith("4."):
        pytest.skip("only transformers 5 drops SmolLM2's split of digits")
    base, guide = find_model(SMOLLM2).path, page("docs/fine-tuning.md")
    transformers.AutoTokenizer.from_pretrained(base).save_pretrained("checkpoint")
    for name in ("config.json", "generation_config.json"):
        shutil.copy(base / name, "checkpoint")
    edited_conversion(data, "smollm2", {}, Path("model.gguf"))
    Path("train.jsonl").write_text(block(guide, "json"))
    assert follow(guide) == [0, 1]


def test_serving_with_ollama(follow, data, tmp_path, monkeypatch):
    whole = tiny_llama(data / "upstream-conversions/ggml-vocab-smollm2.gguf", tmp_path / "whole.gguf")
    into_ollama(tmp_path / "store", "smol:latest", whole)
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "store"))
    assert follow(page("docs/serving.md", "Ollama")) == [1, 0]


def test_a_library_of_your_own(follow, monkeypatch):
    section = page("docs/libraries.md", "Your own")
    Path("adapter.py").write_text(block(section, "python"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    assert follow(section) == [0]


@needs_node
@pytest.mark.parametrize("follow", [pytest.param("whole", marks=pytest.mark.sweep)], indirect=True)
def test_reading_a_finding(follow):
    """test_real_libraries.py runs this command on one text."""
    assert follow(page("docs/libraries.md", "Read a finding")) == [1]


def test_ci(follow):
    assert follow(page("docs/ci.md")) == [1, 0, 0]


@pytest.mark.parametrize("follow", [pytest.param("whole", marks=pytest.mark.sweep)], indirect=True)
def test_contributing(follow):
    """test_contributing.py runs this command too."""
    Path("llama.cpp").symlink_to(llama_cpp_source())
    assert follow(page("docs/contributing.md")) == [0]
