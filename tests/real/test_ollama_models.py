"""Models in a real Ollama, with templates and messages of their own."""

import pytest

import cases
import tokparity
from hubs import create_in_ollama
from support import tiny_llama
from tokparity.core.answers import EncodeOptions
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import resolve
from tokparity.runtimes.workers import Limits
from tokparity.vocab import Vocab, keys
from tokparity.vocab.stand_in import write_stand_in

pytestmark = pytest.mark.sweep

JINJA = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}<over>{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
GO = "{{ range .Messages }}{{ .Role }}: {{ .Content }}<over>{{ end }}assistant:"
HELLO = '{"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]}'


def check(model, name, impl, **more):
    (run,) = tokparity.check(model, gguf=f"ollama://{name}", impl=impl, **more).runs
    return run


@pytest.fixture
def hello(tmp_path):
    (tmp_path / "chats.jsonl").write_text(HELLO)
    return {"suite": "none", "checks": "chat", "corpus": tmp_path / "chats.jsonl"}


def test_chats_are_judged_by_the_go_template_of_the_very_model(running_ollama, tmp_path):
    model, gguf = cases.assistant(tmp_path, template=JINJA)
    whole, impl = tiny_llama(gguf, tmp_path / "whole"), f"ollama:{running_ollama}"
    create_in_ollama(running_ollama, "wrong", whole, template=GO.replace("<over>", "\n"))
    create_in_ollama(running_ollama, "right", whole, template=GO)
    assert "Chats get the right ids" in check(model, "right", impl, checks="chat").verdict
    wrong = check(model, "wrong", impl, checks="chat")
    assert "Chats get wrong ids" in wrong.verdict
    assert {finding.blame for finding in wrong.findings} == {"setup"}
    assert "chat" in check(model, "wrong", "builtin", suite="none", texts="a").verdict.partition("Not checked:")[2]


def test_a_wrong_template_in_the_file_does_no_harm_under_a_right_go_template(running_ollama, tmp_path, hello):
    model, gguf = cases.assistant(tmp_path, {keys.CHAT_TEMPLATE: "wrong"}, JINJA)
    create_in_ollama(running_ollama, "m", tiny_llama(gguf, tmp_path / "whole"), template=GO)
    assert check(model, "m", f"ollama:{running_ollama}", **hello | {"checks": ["chat", "metadata"]}).status == "pass"


def test_a_go_template_that_writes_bos_gives_the_model_two(running_ollama, tmp_path, hello):
    model, gguf = cases.assistant(tmp_path, template=JINJA)
    create_in_ollama(running_ollama, "m", tiny_llama(gguf, tmp_path / "whole"), template=f"<go>{GO}")
    assert check(model, "m", f"ollama:{running_ollama}", **hello).differences[0].result[:2] == [2, 2]


def test_a_models_messages_stay_out_of_a_text(running_ollama, tmp_path):
    model, gguf = cases.assistant(tmp_path, template=JINJA)
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]
    create_in_ollama(running_ollama, "m", tiny_llama(gguf, tmp_path / "whole"), messages=messages, system="Be brief.")
    assert check(model, "m", f"ollama:{running_ollama}", suite="none", checks="encode", texts="a").status == "pass"


def test_ollama_itself_overrides_the_split_of_gptoss(running_ollama, tmp_path):
    model, gguf = cases.o200k_pre_default(tmp_path)
    with (tmp_path / "whole").open("wb") as file:
        write_stand_in(Vocab.read(gguf), None, file, "gptoss", layers=0)
    create_in_ollama(running_ollama, "m", tmp_path / "whole")
    for impl in (f"ollama:{running_ollama}", "ollama@0.24.0"):
        run = check(model, "m", impl, suite="none", checks=["encode", "metadata"], texts="it's")
        assert run.status == "pass", run.error


def test_a_long_list_of_ids_is_decoded_in_time(tmp_path):
    _, gguf = cases.assistant(tmp_path, template=JINJA)
    text = "aé中🙂" * 25_000
    with Client(resolve("builtin"), gguf) as ours, Client(resolve("ollama@0.24.0"), gguf, Limits(seconds=15)) as theirs:
        assert theirs.decode(ours.encode([text], theirs.nearest(EncodeOptions()))) == [text]
