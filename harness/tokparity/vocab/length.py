"""How long a GGUF must be to hold its tensors."""

from tokparity.core.errors import TokparityError
from tokparity.vocab.header import Header
from tokparity.vocab.walk import Fetch, Walk
from tokparity.vocab.write import ALIGNMENT


def why_cut_off(fetch: Fetch, length: int | None, header: Header) -> str | None:
    """Say why a file of `length` bytes cannot hold its tensors, or return None if it can. No tensor is read."""
    if not header.tensor_count:
        return None
    from gguf import GGML_QUANT_SIZES

    sizes = {int(kind): size for kind, size in GGML_QUANT_SIZES.items()}
    walk, end = Walk(fetch, "", header.byte_order, header.end), 0
    try:
        for elements, kind, offset in walk.over_tensors(header.tensor_count):
            # A type that is newer than the gguf package still takes a bit for each element.
            block, size = sizes.get(kind, (8, 1))
            end = max(end, offset + elements // block * size)
    except TokparityError:
        return "it ends, or is damaged, inside its list of tensors"
    alignment = header.get("general.alignment")
    alignment = alignment if isinstance(alignment, int) and alignment > 0 else ALIGNMENT
    needed = walk.at + -walk.at % alignment + end
    if length is not None and length < needed:
        return f"it has {length:,} bytes, and its tensors need {needed:,}"
    return None
