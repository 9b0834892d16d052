"""The llama-server of the build under test, started on stand-in models to see what an embedder or reranker is given."""

import os
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

from tokparity.core.pairs import Encoded, Pair
from tokparity.runtimes.interface import BATCH
from tokparity.runtimes.rerank import reranked_ids
from tokparity.runtimes.server_api import Api
from tokparity.runtimes.server_process import Running, must_start
from tokparity.vocab import Vocab, keys, stand_in_encoder
from tokparity.vocab.header import read_header
from tokparity.vocab.stand_in import NARROW, Shape, placeholders, without_templates, write_stand_in

_LONGEST_PAIR = 8192
_AMPLE_CONTEXT = 2**17
_LAST_TOKEN = 3
"""With this `pooling_type`, an embedder is a decoder, whose input a server can take in several batches."""


def _room(tokens: object) -> tuple[str, ...]:
    return "-np", "1", *(word for flag in ("-c", "-b", "-ub") for word in (flag, str(tokens)))


class OwnEncoders:
    def __init__(self, program: Path, gguf: Path) -> None:
        header = read_header(gguf, unread=(keys.MERGES,))
        self._program, self._name = program, header.get("general.name")
        self._vocab = without_templates(Vocab.from_header(header, str(gguf)))
        architecture = str(header.get("general.architecture"))
        is_ours = placeholders(architecture).items() <= header.fields.items()
        self._context = min((not is_ours and header.get(f"{architecture}.context_length")) or 2**32, _AMPLE_CONTEXT)
        self._is_decoder = header.get(f"{architecture}.pooling_type") == _LAST_TOKEN
        self._server = cache(self._start)

    def _start(self, purpose: str) -> Running:
        check, room = "length", _room(os.environ[BATCH]) if BATCH in os.environ else ()
        flags = ("--reranking", *room) if purpose == "query" else ("--embedding", "--pooling", "mean", *room)
        write: Callable[[IO[bytes]], None] = self._encoder(self._context, {})
        if purpose in ("ids", "segments"):
            tells_ids = purpose == "ids"
            weights = (
                stand_in_encoder.telling_ids(self._vocab, _LONGEST_PAIR)
                if tells_ids
                else stand_in_encoder.telling_segments()
            )
            check, write, flags = "pair", self._encoder(_LONGEST_PAIR, weights), ("--reranking", *_room(_LONGEST_PAIR))
        elif purpose == "prompt" or (purpose == "input" and self._is_decoder):
            write = partial(write_stand_in, self._vocab, self._name, shape=Shape(self._context, NARROW))
            flags = () if purpose == "prompt" else ("--embedding", "--pooling", "last", *room)
        return must_start(self._program, write, flags, check)

    def _encoder(self, context: int, weights: Mapping[str, Any]) -> Callable[[IO[bytes]], None]:
        return partial(stand_in_encoder.write_encoder, self._vocab, self._name, context, weights)

    def pair(self, pair: Pair) -> dict[str, Any] | Exception:
        ids = self._server("ids").ask(reranked_ids, pair, self._vocab)
        if isinstance(ids, Exception):
            return ids
        if isinstance(ids, int):
            return {"tokens": ids}
        second = stand_in_encoder.in_second_segment(*self._server("segments").ask(Api.rerank, pair))
        return Encoded(ids, [0] * (len(ids) - second) + [1] * second)._asdict()

    def length(self, given: Mapping[str, Any]) -> int | Exception:
        """Ask a server that has its default flags, and the context that the file states."""
        return self._server(next(iter(given))).ask(Api.length, given)
