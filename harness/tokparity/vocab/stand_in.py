"""A whole model around a file's tokenizer, for the runtimes that will not start without weights."""

import math
import struct
from collections.abc import Mapping
from typing import IO, NamedTuple

from tokparity.vocab import keys
from tokparity.vocab.data import Vocab, to_float32
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import Header
from tokparity.vocab.write import ALIGNMENT, pack_field, pack_start

_NORMS = ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")
_MATRICES = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
_FLOAT32, _FLOAT32_BYTES = 0, 4
_EPSILON = Field(Kind.FLOAT32, to_float32([1e-5])[0])
_PLACEHOLDERS = {
    "context_length": Field(Kind.UINT32, 512),
    "embedding_length": Field(Kind.UINT32, 64),
    "feed_forward_length": Field(Kind.UINT32, 64),
    "block_count": Field(Kind.UINT32, 1),
    "attention.head_count": Field(Kind.UINT32, 1),
    "attention.layer_norm_epsilon": _EPSILON,
    "attention.layer_norm_rms_epsilon": _EPSILON,
}
_FAMILY_PLACEHOLDERS = {
    "bert": {"attention.causal": Field(Kind.BOOL, False)},
    "t5": {"attention.relative_buckets_count": Field(Kind.UINT32, 32)},
}
MODEL_TYPE = "general.source.huggingface.model_type"
"""This key of ours holds the model's type in a conversion, whose `general.architecture` only names its family."""


class Shape(NamedTuple):
    context: int = 4096
    width: int = 32


NARROW = 16
"""llama.cpp gives no matrix of this width to BLAS, which our installs leave out."""


def placeholders(family: str) -> dict[str, Field]:
    """Return the model keys that llama.cpp builds from 2024 demand even to load a vocabulary alone."""
    return {f"{family}.{key}": field for key, field in (_PLACEHOLDERS | _FAMILY_PLACEHOLDERS.get(family, {})).items()}


def architecture_of(header: Header) -> str | None:
    """Return the architecture of the model itself, if the file tells it."""
    stated, model_type = header.get("general.architecture"), header.get(MODEL_TYPE)
    if not isinstance(stated, str):
        return None
    if stated == "bert" or not placeholders(stated).items() <= header.fields.items():
        return stated
    # GGUF spells most of them without underscores, as in `qwen3moe`.
    return model_type.removesuffix("_text").replace("_", "") if isinstance(model_type, str) else None


def without_templates(vocab: Vocab) -> Vocab:
    """Leave out the chat templates, on which a server may not start. A `rerank` template is none of them."""
    return vocab.with_values(
        {key: None for key in vocab.fields if keys.is_template(key) and key != keys.RERANK_TEMPLATE}
    )


def write_stand_in(
    vocab: Vocab, name: object, file: IO[bytes], architecture: str = "llama", layers: int = 1, shape: Shape = Shape()
) -> None:
    """Write a model of one `llama` layer, or none, whose weights are zero and so take no room on most disks.

    `name` is the file's `general.name`, by which llama.cpp treats some tokens.
    """
    fields = model_fields(architecture, name, shape, layers) | dict(vocab.fields)
    fields[f"{architecture}.attention.layer_norm_rms_epsilon"] = _EPSILON
    tensors = {"token_embd": (len(vocab.get(keys.TOKENS)), shape.width), **dict.fromkeys(_NORMS, (shape.width,))}
    tensors |= {f"blk.0.{matrix}": (shape.width, shape.width) for matrix in _MATRICES}
    kept = {f"{tensor}.weight": size for tensor, size in tensors.items() if layers or not tensor.startswith("blk.")}
    write_model(file, fields, kept, {})


def model_fields(architecture: str, name: object, shape: Shape, layers: int = 1) -> dict[str, Field]:
    sizes = {"context_length": shape.context, "embedding_length": shape.width, "feed_forward_length": shape.width}
    sizes |= {"attention.head_count": 1, "attention.head_count_kv": 1, "block_count": layers}
    return {
        "general.architecture": Field(Kind.STRING, architecture),
        **({"general.name": Field(Kind.STRING, name)} if isinstance(name, str) else {}),
        **{f"{architecture}.{key}": Field(Kind.UINT32, size) for key, size in sizes.items()},
    }


# The `gguf` package takes seconds for a large vocabulary, and cannot write to a file that has no name.
def write_model(
    file: IO[bytes], fields: Mapping[str, Field], sizes: Mapping[str, tuple[int, ...]], data: Mapping[str, bytes]
) -> None:
    """Write tensors of float32 whose `sizes` are given as numpy's are. Those without `data` are zero."""
    parts, starts, end = [pack_start(3, len(sizes), len(fields)), *map(pack_field, fields, fields.values())], {}, 0
    for tensor, size in sizes.items():
        full, starts[tensor] = tensor.encode(), end
        parts.append(
            struct.pack(f"<Q{len(full)}sI{len(size)}QIQ", len(full), full, len(size), *size[::-1], _FLOAT32, end)
        )
        end += math.prod(size) * _FLOAT32_BYTES
        end += -end % ALIGNMENT
    first = file.write(b"".join(parts))
    first += -first % ALIGNMENT
    file.truncate(first + end)
    for tensor, raw in data.items():
        file.seek(first + starts[tensor])
        file.write(raw)
    file.flush()
