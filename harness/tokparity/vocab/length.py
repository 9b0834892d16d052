"""What a GGUF's list of tensors demands: a length of the file, and a number of tokens."""

import math
from typing import NamedTuple

from tokparity.core.errors import TokparityError
from tokparity.vocab.header import Header
from tokparity.vocab.walk import Fetch, Walk
from tokparity.vocab.write import ALIGNMENT

EMBEDDINGS = "token_embd.weight"


class Tensors(NamedTuple):
    cut_off: str | None = None
    """This says why the file is too short for its tensors, if it is."""
    rows: int | None = None
    """The table of embeddings has this many rows, if it is in this file."""
    head: frozenset[str] = frozenset()
    """These are the names of the tensors of a classifier, or of an embedder's dense layers."""


def survey_tensors(fetch: Fetch, length: int | None, header: Header) -> Tensors:
    """Read the list of tensors of a file of `length` bytes, and none of their data."""
    if not header.tensor_count:
        return Tensors()
    from gguf import GGML_QUANT_SIZES

    sizes = {int(kind): size for kind, size in GGML_QUANT_SIZES.items()}
    walk, end, rows = Walk(fetch, "", header.byte_order, header.end), 0, None
    head = set()
    try:
        for name, shape, kind, offset in walk.over_tensors(header.tensor_count):
            # A type that is newer than the gguf package still takes a bit for each element.
            block, size = sizes.get(kind, (8, 1))
            end = max(end, offset + math.prod(shape) // block * size)
            if name == EMBEDDINGS.encode():
                rows = math.prod(shape[1:])
            if name.startswith((b"cls.", b"dense_")):
                head.add(name.decode(errors="replace"))
    except TokparityError:
        return Tensors("it ends, or is damaged, inside its list of tensors")
    alignment = header.get("general.alignment")
    alignment = alignment if isinstance(alignment, int) and alignment > 0 else ALIGNMENT
    needed = walk.at + -walk.at % alignment + end
    is_short = length is not None and length < needed
    return Tensors(
        f"it has {length:,} bytes, and its tensors need {needed:,}" if is_short else None, rows, frozenset(head)
    )
