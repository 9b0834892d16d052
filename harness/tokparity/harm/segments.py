"""llama.cpp takes no segment ids. So a copy of the model gets further tokens, with the second segment built in."""

from collections.abc import Sequence
from pathlib import Path

import gguf
import numpy as np

from tokparity.core.errors import TokparityError
from tokparity.vocab import keys
from tokparity.vocab.graft import PER_TOKEN
from tokparity.vocab.length import EMBEDDINGS

_SEGMENTS = "token_types.weight"


def with_second_segment(source: Path, ids: Sequence[int], target: Path) -> tuple[Path, dict[int, int]]:
    """Write the copy, and give it with the id that stands for each of `ids` in the second segment.

    A model adds a token's row and its segment's. The runtime always takes the first segment's, so a new row is the
    token's with the difference of the two. A file that has no second segment is given back as it is.
    """
    reader = gguf.GGUFReader(source)
    tensors = {tensor.name: tensor for tensor in reader.tensors}
    if not {_SEGMENTS, EMBEDDINGS} <= tensors.keys() or "split.count" in reader.fields:
        return source, {}
    rows, segments = (
        gguf.dequantize(tensors[name].data, tensors[name].tensor_type) for name in (EMBEDDINGS, _SEGMENTS)
    )
    if segments.ndim < 2 or len(segments) < 2:
        return source, {}
    writer = gguf.GGUFWriter(target, reader.fields["general.architecture"].contents())
    for name, field in reader.fields.items():
        if name.startswith("GGUF.") or name in ("general.architecture", "general.alignment"):
            continue
        value = field.contents()
        if name in PER_TOKEN:
            value += [f"[second segment {i}]" if name == keys.TOKENS else value[i] for i in ids]
        writer.add_key_value(name, value + len(ids) if name.endswith(".vocab_size") else value, *field.types[:2])
    for name, tensor in tensors.items():
        if name == EMBEDDINGS:
            writer.add_tensor(name, np.concatenate([rows, rows[list(ids)] + (segments[1] - segments[0])]))
        else:
            writer.add_tensor(name, tensor.data, raw_dtype=tensor.tensor_type)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    except OSError as error:
        raise TokparityError(f"cannot write a copy of {source} for --harm: {error}. Free some space.") from error
    finally:
        writer.close()
    return target, {token_id: len(rows) + at for at, token_id in enumerate(ids)}
