"""Run a real model in libllama, for `--harm`: the vector of some ids, or the bits that it takes to predict them."""

import ctypes
import math
import os
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int8, c_int32, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from tokparity.core.answers import Ids
from tokparity.core.errors import UnavailableError

_CONTEXT = 4096
_STEP = 256
"""A language model takes this many tokens at a time, which bounds the memory for their logits."""
_RANK = 4
_NO_SEED = 0xFFFFFFFF
"""Until September 2024, this value of a seed led the settings of a context."""


class _Batch(ctypes.Structure):
    """This is `llama_batch`, with room for the fields that older builds have after these."""

    _fields_ = (
        ("count", c_int32),
        ("ids", POINTER(c_int32)),
        ("vectors", c_void_p),
        ("places", POINTER(c_int32)),
        ("sequence_counts", POINTER(c_int32)),
        ("sequences", POINTER(POINTER(c_int32))),
        ("wanted", POINTER(c_int8)),
        ("spare", c_int32 * 8),
    )


class _Settings(ctypes.Structure):
    """This is room for any build's `llama_context_params`, which start with the sizes of the context and a batch."""

    _fields_ = (("words", ctypes.c_uint32 * 128),)


def load_backends(function: Callable[..., Any], library: Path) -> None:
    """Load the backends that lie beside libllama, for a build that does not link them in."""
    if not function(["ggml_backend_reg_count", "llama_max_devices"], ctypes.c_size_t)():
        function(["ggml_backend_load_all_from_path"], None, c_char_p)(os.fsencode(library.parent))


class Weights:
    def __init__(self, function: Callable[..., Any], model: Any, size: int, embeds: bool) -> None:
        """`function` declares a call of the library, and `size` is that of the model's vocabulary."""
        self._function, self._size = function, size
        if not embeds and function(["llama_model_has_encoder"], c_bool, c_void_p)(model):
            raise UnavailableError("--harm cannot run a model that has both an encoder and a decoder. Leave it out.")
        self._room = min(function(["llama_model_n_ctx_train", "llama_n_ctx_train"], c_int32, c_void_p)(model), _CONTEXT)
        self._width = function(["llama_model_n_embd_out", "llama_model_n_embd", "llama_n_embd"], c_int32, c_void_p)(
            model
        )
        settings = function(["llama_context_default_params"], _Settings)()
        first = int(settings.words[0] == _NO_SEED)
        settings.words[first : first + 3] = [self._room, *[self._room if embeds else _STEP] * 2]
        create = function(["llama_init_from_model", "llama_new_context_with_model"], c_void_p, c_void_p, _Settings)
        if not (context := create(model, settings)):
            raise UnavailableError(
                "llama.cpp loads this model and cannot run it. Try another build, or leave out --harm."
            )
        self._context = context
        self._call(["llama_set_embeddings"], None, c_bool)(embeds)
        self._call(["llama_set_n_threads"], None, c_int32, c_int32)(*[min(psutil.cpu_count() or 1, 8)] * 2)
        self._batch = function(["llama_batch_init"], _Batch, c_int32, c_int32, c_int32)(self._room, 0, 1)

    def _call(self, names: list[str], result: Any, *arguments: Any) -> Callable[..., Any]:
        """Declare a call whose first argument is the context."""
        declared = self._function(names, result, c_void_p, *arguments)
        return lambda *given: declared(self._context, *given)

    def _begin(self, ids: Ids) -> None:
        if not 0 < len(ids) <= self._room:
            raise ValueError(f"{len(ids):,} tokens do not fit a context of {self._room:,}")
        try:
            memory = self._call(["llama_get_memory"], c_void_p)()
        except UnavailableError:
            self._call(["llama_kv_self_clear", "llama_kv_cache_clear"], None)()
        else:
            self._function(["llama_memory_clear"], None, c_void_p, c_bool)(memory, False)

    def _decode(self, ids: Ids, start: int = 0) -> None:
        batch = self._batch
        batch.count = len(ids)
        for at, token_id in enumerate(ids):
            batch.ids[at], batch.places[at], batch.wanted[at] = token_id, start + at, 1
            batch.sequence_counts[at], batch.sequences[at][0] = 1, 0
        if code := self._call(["llama_decode"], c_int32, _Batch)(batch):
            raise ValueError(f"llama_decode fails with {code}")

    def vector(self, ids: Ids) -> list[float]:
        """Give the pooled vector, or a reranker's score. Where the file names no pooling, the mean is taken."""
        self._begin(ids)
        self._decode(ids)
        if pooled := self._call(["llama_get_embeddings_seq"], POINTER(c_float), c_int32)(0):
            return list(pooled[: 1 if self._call(["llama_pooling_type"], c_int32)() == _RANK else self._width])
        each = self._call(["llama_get_embeddings"], POINTER(c_float))()
        return list(np.ctypeslib.as_array(each, (len(ids), self._width)).mean(0).tolist())

    def bits(self, ids: Ids) -> list[float]:
        """Give the bits that it takes to predict all ids but the first, each from those before it."""
        self._begin(ids)
        nats = 0.0
        for start in range(0, len(ids) - 1, _STEP):
            following = ids[start + 1 : start + 1 + _STEP]
            self._decode(ids[start : start + len(following)], start)
            logits = np.ctypeslib.as_array(
                self._call(["llama_get_logits"], POINTER(c_float))(), (len(following), self._size)
            )
            logits -= logits.max(1, keepdims=True)
            nats -= logits[range(len(following)), following].sum(dtype=float)
            nats += np.log(np.exp(logits, out=logits).sum(1)).sum(dtype=float)
        return [float(nats / math.log(2))]
