"""A whole model around a file's tokenizer, for the runtimes that will not start without weights."""

import struct
from typing import IO

from tokparity.vocab import keys
from tokparity.vocab.data import Vocab, to_float32
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import Header
from tokparity.vocab.write import ALIGNMENT, pack_field, pack_start

_WIDTH = 32
_SIZES = {
    "context_length": 4096,
    "embedding_length": _WIDTH,
    "feed_forward_length": _WIDTH,
    "attention.head_count": 1,
    "attention.head_count_kv": 1,
}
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


# The `gguf` package takes seconds for a large vocabulary, and cannot write to a file that has no name.
def write_stand_in(vocab: Vocab, name: object, file: IO[bytes], architecture: str = "llama", layers: int = 1) -> None:
    """Write a model of one `llama` layer, or none, whose weights are zero and so take no room on most disks.

    `name` is the file's `general.name`, by which llama.cpp treats some tokens.
    """
    sizes = {**_SIZES, "block_count": layers}
    fields = {
        "general.architecture": Field(Kind.STRING, architecture),
        **({"general.name": Field(Kind.STRING, name)} if isinstance(name, str) else {}),
        **{f"{architecture}.{key}": Field(Kind.UINT32, size) for key, size in sizes.items()},
        f"{architecture}.attention.layer_norm_rms_epsilon": _EPSILON,
        **vocab.fields,
    }
    rows = {"token_embd": len(vocab.get(keys.TOKENS)), **dict.fromkeys(_NORMS, 1)}
    rows |= {f"blk.0.{name}": _WIDTH for name in _MATRICES}
    rows = {tensor: count for tensor, count in rows.items() if layers or not tensor.startswith("blk.")}
    parts, offset = [pack_start(3, len(rows), len(fields)), *map(pack_field, fields, fields.values())], 0
    for tensor, count in rows.items():
        full, shape = f"{tensor}.weight".encode(), (_WIDTH,) if tensor in _NORMS else (_WIDTH, count)
        parts.append(
            struct.pack(f"<Q{len(full)}sI{len(shape)}QIQ", len(full), full, len(shape), *shape, _FLOAT32, offset)
        )
        offset += _WIDTH * count * _FLOAT32_BYTES
    size = file.write(b"".join(parts))
    file.truncate(size + -size % ALIGNMENT + offset)
    file.flush()
