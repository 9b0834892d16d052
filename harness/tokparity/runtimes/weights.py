"""Run a real model in libllama, for `--harm`: the vector of some ids, or the bits that it takes to predict them."""

import ctypes
import math
import os
from collections.abc import Callable, Sequence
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
_SHORT = 256
"""Each of several sequences in one context has room for this many tokens."""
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
    """This is room for any build's `llama_context_params`, which start with its sizes and its number of sequences."""

    _fields_ = (("words", ctypes.c_uint32 * 128),)


def load_backends(function: Callable[..., Any], library: Path) -> None:
    """Load the backends that lie beside libllama, for a build that does not link them in."""
    if not function(["ggml_backend_reg_count", "llama_max_devices"], ctypes.c_size_t)():
        function(["ggml_backend_load_all_from_path"], None, c_char_p)(os.fsencode(library.parent))


class Weights:
    def __init__(self, function: Callable[..., Any], model: Any, size: int, embeds: bool) -> None:
        """`function` declares a call of the library, and `size` is that of the model's vocabulary."""
        self._function, self._model, self._size, self._embeds = function, model, size, embeds
        if not embeds and function(["llama_model_has_encoder"], c_bool, c_void_p)(model):
            raise UnavailableError("--harm cannot run a model that has both an encoder and a decoder. Leave it out.")
        self._room = min(function(["llama_model_n_ctx_train", "llama_n_ctx_train"], c_int32, c_void_p)(model), _CONTEXT)
        self._width = function(["llama_model_n_embd_out", "llama_model_n_embd", "llama_n_embd"], c_int32, c_void_p)(
            model
        )
        self._batch = function(["llama_batch_init"], _Batch, c_int32, c_int32, c_int32)(_CONTEXT, 0, 1)
        self._context, self._sequences = None, 0

    def _call(self, names: list[str], result: Any, *arguments: Any) -> Callable[..., Any]:
        """Declare a call whose first argument is the context."""
        declared = self._function(names, result, c_void_p, *arguments)
        return lambda *given: declared(self._context, *given)

    def _open(self, sequences: int) -> None:
        """Replace the context by one that runs so many sequences side by side."""
        if self._context:
            self._call(["llama_free"], None)()
        settings = self._function(["llama_context_default_params"], _Settings)()
        first, step = int(settings.words[0] == _NO_SEED), self._room if self._embeds else _STEP
        settings.words[first : first + 4] = [
            self._room if sequences == 1 else sequences * _SHORT,
            step,
            step,
            sequences,
        ]
        names = ["llama_init_from_model", "llama_new_context_with_model"]
        self._context = self._function(names, c_void_p, c_void_p, _Settings)(self._model, settings)
        self._sequences = sequences if self._context else 0
        if not self._context:
            raise UnavailableError(
                "llama.cpp loads this model and cannot run it. Try another build, or leave out --harm."
            )
        self._call(["llama_set_embeddings"], None, c_bool)(self._embeds)
        self._call(["llama_set_n_threads"], None, c_int32, c_int32)(*[min(psutil.cpu_count() or 1, 8)] * 2)

    def _begin(self, rows: Sequence[Ids]) -> None:
        for ids in rows:
            if not 0 < len(ids) <= self._room:
                raise ValueError(f"{len(ids):,} tokens do not fit a context of {self._room:,}")
        if len(rows) != self._sequences:
            self._open(len(rows))
        try:
            memory = self._call(["llama_get_memory"], c_void_p)()
        except UnavailableError:
            self._call(["llama_kv_self_clear", "llama_kv_cache_clear"], None)()
        else:
            self._function(["llama_memory_clear"], None, c_void_p, c_bool)(memory, False)

    def _decode(self, rows: Sequence[Ids], start: int = 0) -> None:
        """Run each row as a sequence of its own, from this position on."""
        batch = self._batch
        batch.count = 0
        for sequence, ids in enumerate(rows):
            for place, token_id in enumerate(ids, start):
                at, batch.count = batch.count, batch.count + 1
                batch.ids[at], batch.places[at], batch.wanted[at] = token_id, place, 1
                batch.sequence_counts[at], batch.sequences[at][0] = 1, sequence
        if code := self._call(["llama_decode"], c_int32, _Batch)(batch):
            raise ValueError(f"llama_decode fails with {code}")

    def vector(self, ids: Ids) -> list[float]:
        """Give the pooled vector, or a reranker's score. Where the file names no pooling, the mean is taken."""
        self._begin([ids])
        self._decode([ids])
        if pooled := self._call(["llama_get_embeddings_seq"], POINTER(c_float), c_int32)(0):
            return list(pooled[: 1 if self._call(["llama_pooling_type"], c_int32)() == _RANK else self._width])
        each = self._call(["llama_get_embeddings"], POINTER(c_float))()
        return list(np.ctypeslib.as_array(each, (len(ids), self._width)).mean(0).tolist())

    def bits(self, rows: Sequence[Ids]) -> list[float]:
        """Give, for each row, the bits that it takes to predict all its ids but the first, each from those before it.

        Short rows of like length run side by side, since a small batch takes up to four times as long for each token.
        """
        longest = max(map(len, rows))
        if len(rows) > 1 and (longest > min(_SHORT, 2 * min(map(len, rows))) or len(rows) * _SHORT > _CONTEXT):
            return self.bits(rows[: len(rows) // 2]) + self.bits(rows[len(rows) // 2 :])
        self._begin(rows)
        padded = np.array([[*ids, *[0] * (longest - len(ids))] for ids in rows])
        nats, step = np.zeros(padded.shape), _STEP // len(rows)
        for start in range(1, longest, step):
            following = padded[:, start : start + step]
            self._decode(padded[:, start - 1 : start - 1 + following.shape[1]].tolist(), start - 1)
            logits = np.ctypeslib.as_array(
                self._call(["llama_get_logits"], POINTER(c_float))(), (*following.shape, self._size)
            )
            logits -= logits.max(2, keepdims=True)
            chosen = np.take_along_axis(logits, following[..., None], 2)[..., 0]
            nats[:, start : start + step] = np.log(np.exp(logits, out=logits).sum(2)) - chosen
        return [float(its[: len(ids)].sum() / math.log(2)) for its, ids in zip(nats, rows, strict=True)]
