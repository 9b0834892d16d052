"""A whole model around a file's tokenizer, for the runtimes that will not start without weights."""

import struct
from typing import IO

from tokparity.vocab.data import Vocab
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.write import ALIGNMENT, pack_field, pack_start

_WIDTH = 32
_SIZES = {
    "context_length": 4096,
    "embedding_length": _WIDTH,
    "feed_forward_length": _WIDTH,
    "block_count": 1,
    "attention.head_count": 1,
}
_NORMS = ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")
_MATRICES = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
_FLOAT32, _FLOAT32_BYTES = 0, 4


# The `gguf` package takes seconds for a large vocabulary, and cannot write to a file that has no name.
def write_stand_in(vocab: Vocab, name: object, file: IO[bytes]) -> None:
    """One `llama` layer whose weights are all zero, so that they take no room on most disks.

    `name` is the file's `general.name`, by which llama.cpp treats some tokens.
    """
    fields = {
        "general.architecture": Field(Kind.STRING, "llama"),
        **({"general.name": Field(Kind.STRING, name)} if isinstance(name, str) else {}),
        **{f"llama.{key}": Field(Kind.UINT32, size) for key, size in _SIZES.items()},
        "llama.attention.layer_norm_rms_epsilon": Field(Kind.FLOAT32, 1e-5),
        **vocab.fields,
    }
    rows = {"token_embd": len(vocab.tokens), **dict.fromkeys(_NORMS, 1)}
    rows |= {f"blk.0.{name}": _WIDTH for name in _MATRICES}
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
