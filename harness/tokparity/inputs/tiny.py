"""The `tiny` suite: a few short inputs of `small`, for a runtime that runs each of them through real weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tokparity.core.cases import Labels, Shard
from tokparity.inputs.storage import undone
from tokparity.inputs.stored.records import Remarks

_SHORT = 300
"""An input is short up to this many bytes or ids."""
_FROM_A_SHARD = 6
_TEXTS_AT_ONCE = 16
"""The everyday texts are handed out in small shards, so that progress shows."""
_LEFT_OUT = "of --suite small were left out, since --suite tiny takes only a few short ones"


def thinned(shard: Shard, checks: Sequence[str], remarks: Remarks) -> Iterator[Shard]:
    """Yield what `tiny` keeps of a shard of `small`, and count the rest in `remarks`. The user's inputs all stay."""
    if shard.origin.own or shard.only not in (None, "chat") or (shard.only and shard.origin.is_everyday):
        yield shard
        return
    if shard.texts and shard.origin.again:  # These are the texts of the shard before, under other flags.
        return
    if shard.labels:
        kept = _shortest_of_each_group(shard)
        # Decoding has everyday inputs of its own.
        only = "encode" if "encode" in checks else None
        for start in range(0, len(kept), _TEXTS_AT_ONCE):
            texts, labels = zip(*kept[start : start + _TEXTS_AT_ONCE], strict=True)
            yield replace(shard, texts=list(texts), labels=list(labels), only=only)
        left_out = len(shard.texts) - len(kept)
    else:
        few = replace(shard, texts=_few(shard.texts), sequences=_few(shard.sequences), inputs=_few(shard.inputs))
        if _count(few):
            yield few
        left_out = _count(shard) - _count(few)
    for _ in range(left_out):
        remarks.count("input", _LEFT_OUT)


def _shortest_of_each_group(shard: Shard) -> list[tuple[str, Labels]]:
    """Pick the shortest text of each language or kind, in each text form that it comes in, such as with CRLF."""
    shortest: dict[object, tuple[str, Labels]] = {}
    for text, labels in sorted(zip(shard.texts, shard.labels, strict=True), key=lambda pair: _size(pair[0])):
        if _size(text) <= _SHORT:
            shortest.setdefault((labels, *undone(text)), (text, labels))
    return list(shortest.values())


def _few(inputs: Sequence[Any]) -> list[Any]:
    """Pick a few of the short inputs, evenly spread."""
    short = [one for one in inputs if _size(one) <= _SHORT]
    return short[:: max(1, len(short) // _FROM_A_SHARD)][:_FROM_A_SHARD]


def _size(given: Any) -> int:
    """Count the bytes of a text or of a conversation's parts, or the ids of a list."""
    if isinstance(given, str):
        return len(given.encode())
    return sum(_size(item) if isinstance(item, str) else 1 for item in given)


def _count(shard: Shard) -> int:
    return len(shard.texts) + len(shard.sequences) + len(shard.inputs)
