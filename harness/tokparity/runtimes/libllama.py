"""`llama.cpp:PATH`: a real libllama, through the C API of any build since April 2024. No header is needed."""

import ctypes
import hashlib
import itertools
import os
import sys
import tempfile
from array import array
from collections import deque
from collections.abc import Sequence
from contextlib import chdir, suppress
from ctypes import byref, c_bool, c_char_p, c_int, c_int32, c_void_p
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.errors import RefusedError, UnavailableError
from tokparity.core.id_lists import IdLists, no_ids
from tokparity.core.pairs import Pair
from tokparity.runtimes.find_libllama import find_server
from tokparity.runtimes.installs.folder import name_of_install
from tokparity.runtimes.interface import METHODS, SERVED

if TYPE_CHECKING:
    from tokparity.runtimes.own_encoders import OwnEncoders
    from tokparity.runtimes.own_server import OwnServer
    from tokparity.runtimes.weights import Weights

_IS_EOG = ["llama_vocab_is_eog", "llama_token_is_eog"]
_LOG_CALLBACK = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)
_SYSTEM_SETTINGS = Path("/etc/llama.cpp/config.ini")
_POINTER = ctypes.sizeof(c_void_p)


class _Params(ctypes.Structure):
    """Room for any build's `llama_model_params`. Such a struct is passed in memory, so the excess is never read."""

    _fields_ = (("words", ctypes.c_uint64 * 64),)


def vocab_only_offset(defaults: bytes) -> int:
    """Find `vocab_only`: it leads the flags, which follow four null pointers and are not all false by default."""
    for offset in range(4 * _POINTER, 192, _POINTER):
        flags = defaults[offset : offset + 3]
        if not any(defaults[offset - 4 * _POINTER : offset]) and flags[0] == 0 and max(flags) == 1:
            return offset
    raise UnavailableError("this libllama lays out llama_model_params in an unknown way. Upgrade tokparity.")


def _open_library(path: Path) -> ctypes.CDLL:
    if sys.platform == "win32":
        os.add_dll_directory(str(path.parent))
    try:
        return ctypes.CDLL(str(path))
    except OSError:
        # A moved build no longer finds the ggml libraries beside it. Each pass loads those whose needs are met.
        siblings = sorted(path.parent.glob("*ggml*"))
        for sibling in siblings * 3:
            with suppress(OSError):
                ctypes.CDLL(str(sibling), mode=ctypes.RTLD_GLOBAL)
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise UnavailableError(f"cannot load {path}: {error}. Is it built for this machine?") from error


def _ids_buffer(size: int) -> tuple["array[int]", Any]:
    """Allocate an array of ids, and return it with a pointer to it."""
    ids = array("i", [0]) * size
    return ids, byref(c_int32.from_buffer(ids))


class LibLlama:
    takes_id_lists = can_be_forked = True

    def __init__(self, gguf: str, library: str) -> None:
        os.environ["GGML_NO_BACKTRACE"] = "1"  # An abort would otherwise wait for a debugger.
        self._path = Path(library)
        self._library = _open_library(self._path)
        self._log: deque[bytes] = deque(maxlen=20)
        self._logger = _LOG_CALLBACK(lambda _level, text, _data: self._log.append(text))
        self._function(["llama_log_set"], None, _LOG_CALLBACK, c_void_p)(self._logger, None)
        with tempfile.TemporaryDirectory() as empty, chdir(empty):  # It loads any libggml in the working folder.
            self._function(["llama_backend_init"], None)()
        self._vocab = self._vocab_of(self._load(gguf, vocab_only=True))
        self._size = self._function(["llama_vocab_n_tokens", "llama_n_vocab"], c_int32, c_void_p)(self._vocab)
        self._text = self._function(["llama_vocab_get_text", "llama_token_get_text"], c_char_p, c_void_p, c_int32)
        # These three have no argument types, since converting by those costs as much as tokenizing a short text.
        # Every int and bool is then passed as a C int, so a pointer must be given as a ctypes object or bytes.
        self._tokenize = self._function(["llama_tokenize"], c_int32)
        self.notes = []
        self._weights: Weights | None = None
        if hasattr(self._library, "llama_detokenize"):
            self._detokenize = self._function(["llama_detokenize"], c_int32)
        else:
            self.notes.append("this build has no llama_detokenize, so decoding joins what llama_token_to_piece gives")
            self._detokenize = None
        self._to_piece = self._function(["llama_token_to_piece"], c_int32)
        # `lstrip` came with llama_detokenize. Builds before `special` was added do not read that last argument.
        self._lstrip = (0,) if self._detokenize else ()
        self._chars = ctypes.create_string_buffer(65536)
        self._gguf, self._program = Path(gguf), find_server(self._path)
        self.unanswered_operations: dict[str, str] = {}
        if self._program and _SYSTEM_SETTINGS.exists():
            self.notes.append(f"newer builds of llama-server apply {_SYSTEM_SETTINGS}, which cannot be turned off")
        if self._program is None:
            for operation in SERVED:
                self._lacks(operation, "this build has no llama-server")
        if not any(hasattr(self._library, name) for name in _IS_EOG):
            self._lacks("stop", "this build has no llama_token_is_eog")
        if self._detokenize is None:
            self._lacks("stream", "this build has no llama_detokenize, so `decode` joins its pieces")

    def _lacks(self, operation: str, why: str) -> None:
        self.unanswered_operations[operation] = why
        setattr(self, METHODS[operation], None)

    def _function(self, names: list[str], result: Any, *arguments: Any) -> Any:
        """Return the first of these C functions that the build has, with its types declared."""
        for name in names:
            if function := getattr(self._library, name, None):
                function.restype, function.argtypes = result, arguments or None
                return function
        raise UnavailableError(f"{self._path} has no {names[0]}. Pass a libllama from April 2024 or later.")

    def _load(self, gguf: str, vocab_only: bool) -> Any:
        params = bytearray(self._function(["llama_model_default_params"], _Params)())
        params[vocab_only_offset(bytes(params))] = vocab_only
        load = self._function(["llama_model_load_from_file", "llama_load_model_from_file"], c_void_p, c_char_p, _Params)
        model = load(os.fsencode(gguf), _Params.from_buffer(params))
        if not model:
            lines = [line.decode(errors="replace").strip() for line in self._log]
            said = next((line for line in lines if "error" in line), " ".join(lines[-2:]))
            raise RefusedError(said.replace(gguf, "the file"))
        return model

    def _vocab_of(self, model: Any) -> Any:
        if hasattr(self._library, "llama_model_get_vocab"):
            model = self._function(["llama_model_get_vocab"], c_void_p, c_void_p)(model)
        return c_void_p.from_param(model)

    @property
    def version(self) -> str:
        """The version that the install recorded, else `llama_version()` with a digest, since many builds share one."""
        for record in self._path.parents[1].glob("conda-meta/llama.cpp-*.json"):
            return record.name.split("-")[1]
        if name := name_of_install(self._path):
            return name
        has_one = hasattr(self._library, "llama_version")
        told = self._function(["llama_version"], c_char_p)().decode(errors="replace") if has_one else ""
        with self._path.open("rb") as file:
            digest = "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()[:12]
        return f"{told} ({digest})" if told else digest

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> IdLists:
        raws = list(map(str.encode, texts))
        tokenize, vocab, (add, parse), flat, lengths = self._tokenize, self._vocab, options, no_ids(), no_ids()
        room = 2 * max(map(len, raws), default=0) + 16
        ids, out = _ids_buffer(room)
        for raw in raws:
            while (count := tokenize(vocab, raw, len(raw), out, room, add, parse)) < 0:
                room *= 4
                ids, out = _ids_buffer(room)
            flat += ids[:count]
            lengths.append(count)
        return IdLists(flat, lengths)

    def decode(self, batch: Sequence[Ids]) -> list[bytes]:
        lists = self._known(batch)
        if self._detokenize is None:
            return [b"".join(map(self._piece, ids)) for ids in lists]
        detokenize, vocab, results = self._detokenize, self._vocab, []
        given, at = c_int32.from_buffer(lists.ids or array("i", [0])), 0
        chars, room = self._chars, len(self._chars)
        out = byref(chars)
        for length in lists.lengths:
            while (count := detokenize(vocab, byref(given, at), length, out, room, False, True)) < 0:
                room *= 4
                out = byref(chars := ctypes.create_string_buffer(room))
            results.append(chars[:count])
            at += 4 * length
        return cast(list[bytes], results)

    def pieces(self, ids: Sequence[int]) -> list[bytes]:
        self._require_known(ids)
        return [self._text(self._vocab, token_id) for token_id in ids]

    def ends_generation(self, ids: Sequence[int]) -> list[bool]:
        self._require_known(ids)
        is_eog = self._function(_IS_EOG, c_bool, c_void_p, c_int32)
        return [is_eog(self._vocab, token_id) for token_id in ids]

    def stream_text(self, batch: Sequence[Ids], show_special: bool) -> list[bytes]:
        return [b"".join([self._piece(token_id, show_special) for token_id in ids]) for ids in self._known(batch)]

    @cached_property
    def _server(self) -> "OwnServer":
        from tokparity.runtimes.own_server import OwnServer

        assert self._program is not None
        return OwnServer(self._program, self._gguf)

    def encode_chats(self, chats: Sequence[dict[str, Any]]) -> list[Ids | Exception]:
        return list(map(self._server.chat, chats))

    def encode_infills(self, infills: Sequence[dict[str, str]]) -> list[Ids | Exception]:
        return list(map(self._server.infill, infills))

    @cached_property
    def _encoders(self) -> "OwnEncoders":
        from tokparity.runtimes.own_encoders import OwnEncoders

        assert self._program is not None
        return OwnEncoders(self._program, self._gguf)

    def encode_pairs(self, pairs: Sequence[dict[str, str]]) -> list[dict[str, Any] | Exception]:
        return [self._encoders.pair(Pair(**pair)) for pair in pairs]

    def count_tokens(self, inputs: Sequence[dict[str, Any]]) -> list[int | Exception]:
        return list(map(self._encoders.length, inputs))

    def run_model(self, inputs: Sequence[dict[str, Any]]) -> list[list[float]]:
        from tokparity.runtimes.weights import Weights, load_backends

        self._require_known([token_id for one in inputs for token_id in one["ids"]])
        if self._weights is None:
            load_backends(self._function, self._path)
            try:
                model = self._load(str(self._gguf), vocab_only=False)
            except RefusedError as error:
                raise UnavailableError(f"llama.cpp does not load the weights ({error}). Leave out --harm.") from error
            self._weights = Weights(self._function, model, self._size, embeds=inputs[0]["measure"] == "vector")
        if inputs[0]["measure"] == "vector":
            return [self._weights.vector(one["ids"]) for one in inputs]
        return [[bits] for bits in self._weights.bits([one["ids"] for one in inputs])]

    def _piece(self, token_id: int, special: bool = True) -> bytes:
        flags = (*self._lstrip, special)
        while (count := self._to_piece(self._vocab, token_id, self._chars, len(self._chars), *flags)) < 0:
            self._chars = ctypes.create_string_buffer(-count)
        return cast(bytes, self._chars[:count])

    def _known(self, batch: Sequence[Ids]) -> IdLists:
        """Check that all ids are in the vocabulary, and only then flatten them: one that a user typed may not fit."""
        self._require_known(batch.ids if isinstance(batch, IdLists) else list(itertools.chain.from_iterable(batch)))
        return IdLists.of(batch)

    def _require_known(self, ids: Sequence[int]) -> None:
        """Raise if an id is outside the vocabulary, which libllama leaves to its caller to check."""
        if (distinct := set(ids)) and not (min(distinct) >= 0 and max(distinct) < self._size):
            raise ValueError(f"an id is out of range: the vocabulary has {self._size:,} tokens")
