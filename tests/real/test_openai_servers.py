"""vLLM's renderer, and a real llama-server that shows only counts."""

import os
import socket
import subprocess
import time
from contextlib import suppress

import pytest
import requests

import chat_cases
import tokparity
from hubs import Handler, serving
from support import tiny_llama
from tokparity.runtimes.llama_builds import make_runnable
from tokparity.runtimes.local_server import free_port
from tokparity.runtimes.spec import resolve
from tokparity.sources.hub import find_model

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


# On a CPU it asks for Triton there, which a renderer does not need.
PYTHON_FRONT_END = """
from vllm.entrypoints.cli.main import main
from vllm.platforms.cpu import CpuPlatform
CpuPlatform.check_and_update_config = classmethod(lambda *_: None)
main()
"""
PRIVATE = {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "VLLM_HOST_IP": "127.0.0.1"}


@pytest.fixture
def python_front_end(model):
    if "TOKPARITY_TEST_VLLM" not in os.environ:
        pytest.skip("TOKPARITY_TEST_VLLM does not name a Python that has vLLM")
    port, folder = free_port(), find_model(model("smollm2")).path
    command = [os.environ["TOKPARITY_TEST_VLLM"], "-c", PYTHON_FRONT_END, "launch", "render", folder]
    env = os.environ | PRIVATE | {"VLLM_TARGET_DEVICE": "cpu"}
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], env=env) as process:
        try:
            while True:
                assert process.poll() is None
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    if requests.get(f"http://127.0.0.1:{port}/v1/models", timeout=200).ok:
                        break
                time.sleep(0.5)
            yield f"openai:http://127.0.0.1:{port}"
        finally:
            process.kill()


def test_vllm_s_python_front_end_loses_smollm2_s_digit_split_as_transformers_does(model, python_front_end):
    (run,) = tokparity.check(model("smollm2"), impl=python_front_end, texts="  9").runs
    assert run.error is None
    assert {"encode", "decode", "chat"} <= {name for name, one in run.checks.items() if one.status != "not run"}
    (finding,) = (one for one in run.findings if one.corpus_count)
    assert finding.proven
    assert "digit" in finding.cause
    assert [one.result for one in run.findings] == [finding.result]
