"""A BERT of one layer around a file's tokenizer, whose score for a pair tells what the model was given.

Its attention is even, so the first token, from which the score is taken, is given the mean of all tokens.
"""

import math
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from tokparity.vocab import Vocab, keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.stand_in import NARROW, Shape, model_fields, write_model

_NORMS = ("token_embd_norm", "blk.0.attn_output_norm", "blk.0.layer_output_norm")
_MATRICES = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_up", "ffn_down")
SEGMENTS = np.resize([1.0, -1.0], NARROW), np.resize([1.0, 1.0, -1.0, -1.0], NARROW)
"""These embed the two segments. They are at right angles, and a layer norm leaves each as it is."""


def telling_ids(vocab: Vocab, context: int) -> dict[str, Any]:
    """Give weights under which the score is a digest of the ids and their order, whatever the segments."""
    rows = {"token_embd": len(vocab.tokens), "position_embd": context, "cls.output": 1}
    random = np.random.default_rng(0)
    weights = {tensor: random.standard_normal((count, NARROW), np.float32) for tensor, count in rows.items()}
    # The mean must outweigh the first token, even in a long pair.
    return weights | {"blk.0.attn_output": 1000 * np.eye(NARROW)}


def telling_segments() -> dict[str, Any]:
    """Give weights under which the score depends only on how many tokens are in the second segment."""
    return {"token_types": np.array(SEGMENTS), "cls.output": SEGMENTS[1][None] / NARROW}


def in_second_segment(score: float, count: int) -> int:
    """Work out from a score under those weights how many of `count` tokens were in the second segment."""
    # With a share s of them there, the first token points along (2 - s, s), and the score is that angle's sine.
    return min(round(count * 2 * score / (score + math.sqrt(max(1 - score**2, 0)))), count)


def write_encoder(vocab: Vocab, name: object, context: int, weights: Mapping[str, Any], file: IO[bytes]) -> None:
    fields = model_fields("bert", name, Shape(context, NARROW))
    fields["bert.attention.layer_norm_epsilon"] = Field(Kind.FLOAT32, 2.0**-40)
    fields["bert.attention.causal"] = Field(Kind.BOOL, False)
    fields |= vocab.with_values({keys.TOKEN_TYPE_COUNT: len(SEGMENTS)}).fields
    rows = {"token_embd": len(vocab.tokens), "position_embd": context, "token_types": len(SEGMENTS), "cls.output": 1}
    rows |= {f"blk.0.{matrix}": NARROW for matrix in _MATRICES}
    sizes: dict[str, tuple[int, ...]] = {f"{tensor}.weight": (count, NARROW) for tensor, count in rows.items()}
    sizes |= {f"{norm}.{part}": (NARROW,) for norm in _NORMS for part in ("weight", "bias")} | {"cls.output.bias": (1,)}
    sizes |= {f"blk.0.{matrix}.bias": (NARROW,) for matrix in _MATRICES}  # Older builds demand them.
    plain = dict.fromkeys(_NORMS, np.ones(NARROW)) | dict.fromkeys(
        ("blk.0.attn_v", "blk.0.attn_output"), np.eye(NARROW)
    )
    data = {f"{tensor}.weight": np.asarray(values, "<f4").tobytes() for tensor, values in {**plain, **weights}.items()}
    write_model(file, fields, sizes, data)
