"""`vllm@VERSION`: the renderer of vLLM's Rust front end, on the model's files. It needs no torch and no weights."""

import shutil
from pathlib import Path

from tokparity.core.errors import RefusedError, UnavailableError
from tokparity.runtimes.installs import pypi
from tokparity.runtimes.installs.folder import Found, Say
from tokparity.runtimes.interface import scratch_folder
from tokparity.runtimes.local_server import LocalServer, free_port
from tokparity.runtimes.openai import OpenAi
from tokparity.runtimes.openai_api import OpenAiApi
from tokparity.runtimes.spec import Launch

_PROGRAM = "vllm/vllm-rs"
_START_SECONDS = 100
_PRIVATE = {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "VLLM_HOST_IP": "127.0.0.1"}
_ANY_CONFIG = '{"vocab_size": 16777216}'
"""The renderer wants a size, only to refuse larger ids."""
_WEIGHTS = ("*.safetensors", "*.bin", "*.gguf", "*.pt", "*.pth", "*.onnx", ".*")


def install(version: str, cwd: Path, say: Say) -> Found:
    return pypi.install_program("vllm", "vllm", version, _PROGRAM, say)


def started(model_folder: str, program: str) -> OpenAi:
    """Start the renderer. It ends with the worker."""
    home = scratch_folder()
    model, port = home / "model", free_port()
    shutil.copytree(model_folder, model, ignore=shutil.ignore_patterns(*_WEIGHTS))
    if not (model / "config.json").exists():
        (model / "config.json").write_text(_ANY_CONFIG)
    # Without a parser it refuses tools. Which one reads the answer has no bearing on the prompt.
    command = [program, "render", str(model), "--port", str(port), "--served-model-name", home.name]
    command += ["--tool-call-parser", "hermes"]
    server = LocalServer(Launch(tuple(command), home, _PRIVATE, without=("VLLM_",)), home / "log")
    api = OpenAiApi(f"http://127.0.0.1:{port}?model={home.name}", None, is_ours=True)
    if server.wait(lambda: home.name in api.http("GET", f"{api.base}/models").text, _START_SECONDS):
        renderer = OpenAi(model, api)
        renderer.version, renderer.notes = Path(program).parent.name.removeprefix("vllm-"), []
        return renderer
    if server.is_running():
        raise UnavailableError(f"{program} has not started after {_START_SECONDS} s.")
    if server.pid is None:
        raise UnavailableError(f"{program} does not start: {server.last_words()}")
    raise RefusedError(" ".join(server.said().replace(str(model), "MODEL").split())[-300:])
