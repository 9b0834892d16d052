"""The view `transformers` is `AutoTokenizer` as users call it, and `auto` is the same with corrections."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

import orjson

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.chats import Chat
from tokparity.core.errors import is_a_failure
from tokparity.reference import corrections
from tokparity.reference.describe import describe
from tokparity.reference.load import import_transformers, model_digest, settings, stages_in, tokenizer_json
from tokparity.reference.reading import Reading, on_the_same_model, read_as
from tokparity.reference.rendering import tokenized
from tokparity.reference.switch import Switch
from tokparity.reference.views.view import REPAIRED_SPLIT, encode_with
from tokparity.sources.hub import ModelFiles
from tokparity.vocab.pieces import to_byte_chars

_ENCODING_METHODS = ("__call__", "_call_one", "encode_plus", "batch_encode_plus", "_encode_plus", "_batch_encode_plus")
_TRIAL_TEXTS = ("", " a  b ", "Héllo, wörld!\n12", "x" * 600 + " y" * 600)


class TransformersView:
    def __init__(self, files: ModelFiles, name: str, reading: Reading, tokenizer: Any, warnings: list[str]) -> None:
        self.tokenizer = tokenizer
        fast = isinstance(self.tokenizer, import_transformers().PreTrainedTokenizerFast)
        self.backend: Any = read_as(tokenizer.backend_tokenizer, reading) if fast else None
        self._corrected = name != "transformers" and fast
        self._parsing, self._alone = Switch(self._set_parsing), threading.Lock()
        state = {} if self.backend is None else orjson.loads(self.backend.to_str())
        self.replaced: list[str] = []
        is_bpe = self._corrected and state["model"]["type"] == "BPE"
        if is_bpe and name != REPAIRED_SPLIT and (path := tokenizer_json(files)):
            stages = corrections.authors_stages(stages_in(path), state, settings(files, "tokenizer_config.json"))
            self.replaced, donor = list(stages), corrections.components_only(stages)
            for stage in stages:
                setattr(self.backend, stage, getattr(donor, stage))
            state |= stages
        self.facts = describe(self.tokenizer, self.backend, state, files, warnings)
        if fast:
            self.tokenizer._tokenizer = self.backend  # Only now, so that a token which is left out kept its id above.
        self._whole_model = getattr(self.backend, "model", None)
        self._described_from = state, files, warnings

    def read_as(self, reading: Reading) -> "TransformersView | None":
        """Give this view under a reading without loading it again, unless that reading respells a token."""
        if self.backend is None or reading.spaced:
            return None
        other = copy.copy(self)
        other.tokenizer = copy.copy(self.tokenizer)
        other.backend = on_the_same_model(self.backend, self._whole_model, reading)
        other._parsing, other._alone = Switch(other._set_parsing), threading.Lock()
        vars(other).pop("_backend_will_do", None)
        vars(other).pop("_model_without_control_pieces", None)
        other.facts = describe(other.tokenizer, other.backend, *self._described_from)
        other.tokenizer._tokenizer = other.backend
        return other

    def model_if_equal(self, digest: bytes) -> tuple[Any, dict[str, Any]] | None:
        """Give this view's `tokenizers` model with its JSON, if that has this `model_digest`."""
        state = self._described_from[0]
        return (self._whole_model, state["model"]) if state and model_digest(state["model"]) == digest else None

    def uncorrected(self) -> "TransformersView | None":
        """Give the view `transformers` without loading it, unless a correction has changed the tokenizer itself."""
        if self.replaced or self.facts.scores:
            return None
        same = copy.copy(self)
        same._corrected = False
        return same

    def encode_as_users_do(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        flags = {"add_special_tokens": options.add_special, "split_special_tokens": not options.parse_special}
        return list(self.tokenizer(list(texts), padding=False, truncation=False, verbose=False, **flags)["input_ids"])

    @cached_property
    def _backend_will_do(self) -> bool:
        """Whether the backend, which is three times as fast, may answer: no class steps in, and a trial agrees."""
        base = import_transformers().PreTrainedTokenizerFast
        if self.backend is None or any(
            getattr(type(self.tokenizer), name, None) is not getattr(base, name, None) for name in _ENCODING_METHODS
        ):
            return False
        added = [token.content for token in self.facts.added.values()][:3]
        texts = [*_TRIAL_TEXTS, *(f"a{token}b {token} c" for token in added)]
        self._set_parsing(True)
        try:
            return encode_with(self.backend, texts, EncodeOptions()) == self.encode_as_users_do(texts, EncodeOptions())
        except BaseException as error:  # If the run meets such a text too, it names it.
            if not is_a_failure(error):
                raise
            return False

    @cached_property
    def _model_without_control_pieces(self) -> Any:
        return corrections.unigram_without_control_pieces(self.facts)

    def _set_parsing(self, on: bool) -> None:
        if self.backend is not None:
            self.backend.encode_special_tokens = not on
        if self._corrected and self.facts.scores:
            self.backend.model = self._whole_model if on else self._model_without_control_pieces

    @contextmanager
    def _in_use(self, parse_special: bool) -> Iterator[None]:
        """Hold the tokenizer with this flag set. Threads share a backend, but a class serves one at a time."""
        with self._alone:
            shared = self._backend_will_do
        with self._parsing.held(parse_special), nullcontext() if shared else self._alone:
            yield

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        with self._in_use(options.parse_special):
            if self._backend_will_do:
                return encode_with(self.backend, texts, options)
            return self.encode_as_users_do(texts, options)

    def encode_chat(self, chat: Chat) -> Ids:
        with self._parsing.held(True), self._alone:
            return tokenized(self.tokenizer, chat)

    def decode(self, batch: Sequence[Ids], cleaned: bool = True) -> list[str]:
        with self._in_use(parse_special=True):
            if not self._corrected:
                more = {} if cleaned else {"clean_up_tokenization_spaces": False}
                return [self.tokenizer.decode(ids, skip_special_tokens=False, **more) for ids in batch]
            texts: list[str] = self.backend.decode_batch(batch, skip_special_tokens=False)
            if garbled := self.facts.garbled.keys():
                texts = [texts[at] if garbled.isdisjoint(ids) else self._ungarbled(ids) for at, ids in enumerate(batch)]
        return list(map(self.clean, texts)) if cleaned and self.facts.clean_spaces else texts

    def _ungarbled(self, ids: Ids) -> str:
        pieces = ((i, self.facts.pieces[i] or "") for i in ids)
        return str(self.backend.decoder.decode([to_byte_chars(p) if i in self.facts.garbled else p for i, p in pieces]))

    def clean(self, text: str) -> str:
        return str(self.tokenizer.clean_up_tokenization(text)) if self.facts.clean_spaces else text
