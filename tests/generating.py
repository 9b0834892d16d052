"""Runtimes that answer `chat`, `stop`, `stream` and `infill`, for `--impl python:generating:NAME`."""

import json
import os
from pathlib import Path

from faulty import die
from tokparity.core.chats import Chat
from tokparity.core.errors import UnaskedError, UnstartedError
from tokparity.diagnose.twin import Twins
from tokparity.diagnose.twin.kinds import from_plain
from tokparity.runtimes.builtin import Builtin
from tokparity.tokenizer.builtin.stops import stops_of
from tokparity.vocab import Vocab


class Deviant:
    """A twin with the deviations in `DEVIATIONS`."""

    def __init__(self, gguf):
        self.vocab = Vocab.read(Path(gguf))
        self.twin = Twins(self.vocab).twin(map(from_plain, json.loads(os.environ["DEVIATIONS"])))

    def encode(self, texts, options):
        return [self.twin.encode(text, options) for text in texts]

    def decode(self, batch):
        return list(map(self.twin.decode, batch))

    def encode_chats(self, chats):
        given = ({name: chat[name] for name in Chat._fields if name in chat} for chat in chats)
        return [self.twin.chat(Chat(**fields).parts) for fields in given]

    def ends_generation(self, ids):
        return list(map(stops_of(self.vocab).__contains__, ids))

    def stream_text(self, batch, show_special):
        return [self.twin.decoder.stream(ids, show_special) for ids in batch]


def editing_chats(edit):
    def encode_chats(self, chats):
        return [edit(chat, ids) for chat, ids in zip(chats, Builtin.encode_chats(self, chats), strict=True)]

    return type("Edited", (Builtin,), {"encode_chats": encode_chats})


def says(chat, word):
    return any(word in message["content"] for message in chat["messages"])


DropsTheLastIdOfWhy = editing_chats(lambda chat, ids: ids[:-1] if says(chat, "Why") else ids)
DropsTwoIdsOfWhy = editing_chats(lambda chat, ids: ids[:-2] if says(chat, "Why") else ids)
CrashesOnNul = editing_chats(lambda chat, ids: die(chat) if says(chat, "\0") else ids)
AcceptsAll = editing_chats(lambda chat, ids: [5] if isinstance(ids, Exception) else ids)
TakesNoTools = editing_chats(lambda chat, ids: NotImplementedError("it has no tools") if chat["tools"] else ids)
TakesNoChats = editing_chats(lambda chat, ids: NotImplementedError("it is too old"))


def stopping(*stops):
    return type("Stopping", (Builtin,), {"ends_generation": lambda self, ids: [i in stops for i in ids]})


StopsOnlyAtEos, StopsAtBosToo, StopsAtALetter = stopping(0), stopping(0, 1, 2), stopping(0, 1, 70)
StopsOnlyAtTheTurn = stopping(1)


class LosesQ(Builtin):
    def decode(self, batch):
        return [raw.replace(b"Q", b"q") for raw in super().decode(batch)]

    def stream_text(self, batch, show_special):
        return [raw.replace(b"Q", b"q") for raw in Builtin.stream_text(self, batch, show_special)]


class NeverAskedOfZero(Builtin):
    def ends_generation(self, ids):
        return _unasked([[i] for i in ids], super().ends_generation(ids))

    def pieces(self, ids):
        return _unasked([[i] for i in ids], super().pieces(ids))

    def stream_text(self, batch, show_special):
        return _unasked(batch, super().stream_text(batch, show_special))


def _unasked(batch, answers):
    return [UnaskedError("not 0") if 0 in ids else answer for ids, answer in zip(batch, answers, strict=True)]


def editing_infills(edit):
    def encode_infills(self, infills):
        return list(map(edit, Builtin.encode_infills(self, infills)))

    return type("Edited", (Builtin,), {"encode_infills": encode_infills})


SuffixFirst = editing_infills(lambda ids: [*ids[ids.index(2) : -1], *ids[: ids.index(2)], 3])
NamesTheFile = editing_infills(lambda ids: [4, 70, *ids])
LeadsWithText = editing_infills(lambda ids: [70, *ids])
LosesTheSuffix = editing_infills(lambda ids: [*ids[: ids.index(2)], 2, 3])
LosesTheFirstId = editing_infills(lambda ids: ids[1:])
NeverFills = editing_infills(lambda ids: ValueError("no"))
NeverStarts = editing_chats(lambda chat, ids: UnstartedError("bad template"))


def counting_pairs(extra):
    def encode_pairs(self, pairs):
        return [{"tokens": len(answer["ids"]) + extra} for answer in Builtin.encode_pairs(self, pairs)]

    return type("Counting", (Builtin,), {"encode_pairs": encode_pairs})


CountsPairs, CountsOneMore = counting_pairs(0), counting_pairs(1)
