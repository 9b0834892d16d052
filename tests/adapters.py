"""Adapters for the tests of workers and servers, as `--impl python:adapters:NAME`."""

import ctypes
import os
import signal
import subprocess
import time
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


class Bytes:
    """Right for a model whose tokens are the 256 bytes. It starts at once, which suits tests of many deaths."""

    def __init__(self, gguf):
        self.fixed = {"add_special": True, "parse_special": True}

    def meet(self, text):
        pass

    def encode(self, texts, options):
        return [self.meet(text) or list(text.encode()) for text in texts]

    def decode(self, batch):
        return list(map(bytes, batch))


class Hangs(Bytes):
    def meet(self, text):
        if text == "~":
            time.sleep(600)


class Hoards(Bytes):
    def meet(self, text):
        if text == "~":
            self.hoard = b"x" * 100_000_000
            time.sleep(600)


class CrashesOnLong(Bytes):
    def meet(self, text):
        if "m" * 30_000 in text:
            os.kill(os.getpid(), signal.SIGSEGV)


class CrashesInBatches(Bytes):
    def encode(self, texts, options):
        return os.kill(os.getpid(), signal.SIGSEGV) if len(texts) > 2 else super().encode(texts, options)
