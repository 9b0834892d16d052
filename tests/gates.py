"""Runtimes that cannot be asked everything, for `--impl python:gates:NAME`."""

from pathlib import Path

from tokparity.core.errors import UnaskedError
from tokparity.runtimes.builtin import Builtin
from tokparity.runtimes.find_libllama import find_server


class WithItsServer(Builtin):
    """It renders chats as llama.cpp's adapter does, with the llama-server beside the GGUF."""

    def __init__(self, gguf):
        from tokparity.runtimes.own_server import OwnServer

        super().__init__(gguf)
        self.server = OwnServer(find_server(Path(gguf)), Path(gguf))

    def encode_chats(self, chats):
        return list(map(self.server.chat, chats))


class NeverAddsSpecial(Builtin):
    encode_chats = None

    @property
    def fixed(self):
        return {"add_special": False}


def taking(wanted):
    def encode(self, texts, options):
        answers = zip(texts, Builtin.encode(self, texts, options), strict=True)
        return [ids if wanted(text) else UnaskedError("not that") for text, ids in answers]

    return type("Choosy", (Builtin,), {"encode": encode})


TakesNoZebra, TakesOnlyAscii = taking(lambda text: text != "zebra!"), taking(str.isascii)
