"""A query and a document as one input of a reranker, and the frame of special tokens that joins them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tokparity.core.answers import Ids

QUERY, DOCUMENT = -1, -2
Frame = Sequence[tuple[int, int]]
"""Each part of a frame is a token's id, `QUERY` or `DOCUMENT`, with its segment id."""


class Pair(NamedTuple):
    query: str
    document: str


class Encoded(NamedTuple):
    """What a model is given for a pair."""

    ids: Ids
    types: Ids | None
    """These are the segment ids, or None if a runtime does not show them."""


def framed(frame: Frame, query: Ids, document: Ids) -> Encoded:
    parts = [({QUERY: query, DOCUMENT: document}.get(part, [part]), segment) for part, segment in frame]
    return Encoded([i for ids, _ in parts for i in ids], [segment for ids, segment in parts for _ in ids])


def cut_pair(frame: Frame, query: Ids, document: Ids, limit: int) -> Encoded:
    """Frame a pair within `limit` tokens, cutting the longer text first, as Hugging Face does."""
    room = limit - (len(frame) - 2)
    shorter = min(len(query), len(document), room // 2)
    kept = (shorter, room - shorter) if len(query) <= len(document) else (room - shorter, shorter)
    is_cut = len(query) + len(document) > room
    return framed(frame, query[: kept[0]], document[: kept[1]]) if is_cut else framed(frame, query, document)


def prompted(template: str, pair: Pair) -> str:
    """Fill in a `rerank` template."""
    return re.sub(r"\{(query|document)\}", lambda found: getattr(pair, found[1]), template)
