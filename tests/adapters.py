"""Adapters for the tests of workers and servers, as `--impl python:adapters:NAME`."""

import ctypes
import os
import subprocess
from pathlib import Path

from tokparity.runtimes.find_libllama import find_server


class ChatsThroughServer:
    """Renders chats as llama.cpp's adapter does, with the llama-server beside the GGUF."""

    def __init__(self, gguf):
        from tokparity.runtimes.own_server import OwnServer

        self.server = OwnServer(find_server(Path(gguf)), Path(gguf))

    def encode(self, texts, options):
        return [list(text.encode()) for text in texts]

    def encode_chats(self, chats):
        return list(map(self.server.chat, chats))


class HoldsTheLock:
    """Starts a server, writes the file `stuck`, and hangs in a native call that holds the interpreter's lock."""

    def __init__(self, gguf):
        pass

    def encode(self, texts, options):
        subprocess.Popen(["sleep", "600"])
        Path(os.environ["TOKPARITY_SCRATCH"], "model").touch()
        Path("stuck").write_text(os.environ["TOKPARITY_SCRATCH"])
        ctypes.PyDLL(None).sleep(600)

    decode = encode
