"""Adapters for the tests of workers and servers, as `--impl python:adapters:NAME`."""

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
