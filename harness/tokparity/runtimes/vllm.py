"""`vllm@VERSION`: the renderer of vLLM's Rust front end, on the model's files. It needs no torch and no weights."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import requests

from tokparity.core.errors import RefusedError, UnavailableError
from tokparity.runtimes.installs import pypi
from tokparity.runtimes.installs.folder import Found, Say
from tokparity.runtimes.interface import scratch_folder
from tokparity.runtimes.loopback import free_port
from tokparity.runtimes.openai import OpenAi
from tokparity.runtimes.openai_api import OpenAiApi

_PROGRAM = "vllm/vllm-rs"
_START_SECONDS = 100
_PRIVATE = {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "VLLM_HOST_IP": "127.0.0.1"}
_ANY_CONFIG = '{"vocab_size": 16777216}'
"""The renderer wants a size, only to refuse larger ids."""
_WEIGHTS = ("*.safetensors", "*.bin", "*.gguf", "*.pt", "*.pth", "*.onnx", ".*")


def install(version: str, cwd: Path, say: Say) -> Found:
    return pypi.install_program("vllm", "vllm", version, _PROGRAM, say)


def started(model_folder: str, program: str) -> OpenAi:
    """Start the renderer. It ends with the worker's process group."""
    home = scratch_folder()
    model, log, port = home / "model", home / "log", free_port()
    shutil.copytree(model_folder, model, ignore=shutil.ignore_patterns(*_WEIGHTS))
    if not (model / "config.json").exists():
        (model / "config.json").write_text(_ANY_CONFIG)
    # Without a parser it refuses tools. Which one reads the answer has no bearing on the prompt.
    command = [program, "render", str(model), "--port", str(port), "--served-model-name", home.name]
    command += ["--tool-call-parser", "hermes"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("VLLM_")} | _PRIVATE
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=home, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    api, end = OpenAiApi(f"http://127.0.0.1:{port}?model={home.name}", None), time.monotonic() + _START_SECONDS
    api.session.trust_env = False  # No proxy leads to this machine.
    while process.poll() is None and time.monotonic() < end:
        with suppress(requests.RequestException):
            # Only its model's name shows that no other program took the port first.
            if home.name in api.session.get(f"{api.base}/models").text:
                server = OpenAi(model, api)
                server.version, server.notes = Path(program).parent.name.removeprefix("vllm-"), []
                return server
        time.sleep(0.05)
    if process.poll() is None:
        raise UnavailableError(f"{program} has not started after {_START_SECONDS} s.")
    raise RefusedError(" ".join(log.read_text(errors="replace").replace(str(model), "MODEL").split())[-300:])
