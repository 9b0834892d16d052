"""Each form of a command that the manual shows, with its default flags and the whole default suite.

The forms that need a real runtime or a repository are in tests/real and test_bisect.py.
"""

import json
import shutil

import pytest

from homes import move_in, put
from support import edited
from tokparity.vocab import keys

FORMS = {
    "check model": 0,
    "check model --gguf good.gguf": 0,
    "check good.gguf --gguf good.gguf": 0,
    "check good.gguf --gguf quants/bad.gguf": 1,
    "check model --gguf quants --fail-on file --report parity.md": 1,
    "check model --gguf good.gguf --corpus texts.txt --severity high": 0,
    "check model --gguf good.gguf --corpus agent.jsonl --checks chat": 0,
    "check model --report r.json && accept r.json --known k.toml && diff r.json r.json && report r.json -o r.md": 0,
    "diff model --old builtin --new builtin:standard": 0,
    "convert model -o ggml-vocab-name.gguf": 0,
    "tokenize good.gguf Hello": 0,
    "detokenize good.gguf 5 6": 0,
    "inspect good.gguf": 0,
    "explain model Hello": 0,
    "explain model --gguf good.gguf --chat agent.jsonl:1": 0,
    "golden good.gguf --write model && golden good.gguf": 0,
    "fix quants/bad.gguf --model model -o fixed.gguf": 0,
    "fix quants --model model -o fixed": 0,
    "fix good.gguf --model model -o fixed.gguf --key eot_token_id": 0,
    "scan": 2,
    "scan quants good.gguf": 2,
    "rules && rules wrong-split": 0,
    "cache": 0,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_ends_as_it_should(cli, small, good, tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    move_in(tmp_path / "home", monkeypatch)
    shutil.copytree(small / "gpt2", "model")
    put(tmp_path / "good.gguf", good("gpt2"))
    (tmp_path / "quants").mkdir()
    edited(good("gpt2"), "quants/bad.gguf", {keys.ADD_BOS: False})
    put(tmp_path / "texts.txt", "Some text.\n")
    put(tmp_path / "agent.jsonl", json.dumps({"messages": [{"role": "user", "content": "Hi"}]}))
    for command in form.split(" && "):
        done = cli(*command.split())
        assert done.code == FORMS[form], done.err
