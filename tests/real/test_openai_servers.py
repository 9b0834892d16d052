"""vLLM's renderer, and a real llama-server that shows only counts."""

import pytest
import requests

import chat_cases
import tokparity
from hubs import Handler, serving
from support import tiny_llama
from tokparity.runtimes.llama_builds import make_runnable
from tokparity.runtimes.spec import resolve

pytestmark = pytest.mark.sweep
VLLM = "vllm@0.36.0"


def test_vllm_s_rust_front_end_keeps_smollm2_s_digit_split(model):
    options = {"impl": VLLM, "suite": "none", "checks": "encode", "texts": "  9"}
    assert tokparity.check(model("smollm2"), **options).exit_code == 0
    (run,) = tokparity.check(model("smollm2"), reference="transformers", **options).runs
    assert (run.differences[0].expected, run.differences[0].result) == ([216, 216, 41], [256, 41])


def test_vllm_gives_qwen_s_everyday_chats_the_right_ids(model):
    (run,) = tokparity.check(model("qwen3"), impl=VLLM, checks="chat", severity="high").runs
    assert run.status == "pass", run.verdict
    assert run.checked["chats"] > 100


class OnlyOpenAi(Handler):
    """A proxy that hides all other routes of `server.behind`."""

    def do_POST(self):
        if self.path not in ("/v1/models", "/v1/chat/completions"):
            return self.answer(404)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = requests.request(self.command, self.server.behind + self.path, data=body, timeout=60)
        return self.answer(answer.status_code, answer.content)

    do_GET = do_POST


def test_llama_server_behind_a_proxy_shows_that_it_drops_strict(server, tmp_path):
    calls = "{% for call in m.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}<end>"
    template = "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}" + chat_cases.TURNS.replace("<end>", calls)
    model, gguf = chat_cases.chat_model(tmp_path, chat_template=template)
    make_runnable(resolve("llama.cpp@9222"), print)
    with serving({}, handler=OnlyOpenAi) as proxy:
        proxy.behind = server(9222, tiny_llama(gguf, tmp_path / "whole.gguf"), "--jinja")
        (run,) = tokparity.check(model, impl=f"openai:{proxy.url}").runs
    assert run.error is None
    assert {"kind": "count", "dropped": "strict"} in [finding.deviation for finding in run.findings], run.verdict
