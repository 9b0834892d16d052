from collections.abc import Iterator
from pathlib import PurePath

from tokparity.audit.description import Description
from tokparity.audit.rules import Hit, Rule


def find(described: Description) -> Iterator[Hit]:
    """Yield a hit if the GGUF is cut off or lacks a shard."""
    if (gguf := described.file) and gguf.damage:
        name = PurePath(gguf.source.partition("?")[0]).name
        yield Hit(f"it is not whole, so it will not load: {gguf.damage}", values=(name, gguf.cut_off, len(gguf.faults)))


RULE = Rule(
    name="truncated-file",
    summary="the file is cut off, or lacks a shard",
    explanation="A download or a copy broke off. That is told from the headers and the lengths of the files alone.",
    remedy="Download or copy it again.",
    find=find,
)
