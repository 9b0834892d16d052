"""Hugging Face's views of one tokenizer, loaded and ready to be asked."""

import dataclasses
import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from typing import Any, Protocol

from tokparity.errors import TokparityError, UnsupportedError
from tokparity.reference import corrections
from tokparity.reference.describe import describe
from tokparity.reference.facts import Facts
from tokparity.reference.load import (
    import_transformers,
    load_tokenizer,
    read_json,
    sentencepiece_model,
    settings,
    tokenizer_json,
)
from tokparity.reference.reading import Reading, read_as
from tokparity.reference.switch import Switch
from tokparity.report.results import EncodeOptions, Ids
from tokparity.sources.hub import ModelFiles
from tokparity.vocab.pieces import to_byte_chars

VIEWS = ("auto", "transformers", "tokenizers", "sentencepiece")
REPAIRED_SPLIT = "fix_mistral_regex"
"""One more view, of the models whose split transformers calls wrong: with the setting that it recommends."""
_ENCODING_METHODS = ("__call__", "_call_one", "encode_plus", "batch_encode_plus", "_encode_plus", "_batch_encode_plus")
_AT_ONCE = 1000
"""More encodings than this outgrow the processor's cache before their ids are read."""
_TRIAL_TEXTS = ("", " a  b ", "Héllo, wörld!\n12", "x" * 600 + " y" * 600)


class View(Protocol):
    @property
    def facts(self) -> Facts: ...

    @property
    def backend(self) -> Any:
        """The `tokenizers.Tokenizer` behind it, or None."""

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]: ...

    def decode(self, batch: Sequence[Ids]) -> list[str]: ...

    def clean(self, text: str) -> str:
        """What the view does to the decoder's text."""


def _encode_with(backend: Any, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
    """The caller has set `parse_special` on the backend."""
    encode = partial(backend.encode_batch_fast, add_special_tokens=options.add_special)
    return [encoding.ids for at in range(0, len(texts), _AT_ONCE) for encoding in encode(texts[at : at + _AT_ONCE])]


def _unlimited(backend: Any) -> Any:
    backend.no_padding()
    backend.no_truncation()
    return backend


class TransformersView:
    """`AutoTokenizer` as users call it. Under any name but `transformers`, it is corrected."""

    def __init__(self, files: ModelFiles, trust_remote_code: bool, name: str, reading: Reading) -> None:
        options = {REPAIRED_SPLIT: True} if name == REPAIRED_SPLIT else {}
        self.tokenizer, warnings = load_tokenizer(files, trust_remote_code, **options)
        fast = isinstance(self.tokenizer, import_transformers().PreTrainedTokenizerFast)
        self.backend: Any = read_as(_unlimited(self.tokenizer.backend_tokenizer), reading) if fast else None
        self._corrected = name != "transformers" and fast
        self._parsing, self._alone = Switch(self._set_parsing), threading.Lock()
        state = {} if self.backend is None else json.loads(self.backend.to_str())
        self.replaced: dict[str, Any] = {}
        if self._corrected and not options and state["model"]["type"] == "BPE" and (path := tokenizer_json(files)):
            self._restore(
                corrections.authors_stages(read_json(path), state, settings(files, "tokenizer_config.json")), state
            )
        self.facts = describe(self.tokenizer, self.backend, state, files, warnings)
        if fast:
            self.tokenizer._tokenizer = self.backend  # Only now, so that a token which is left out kept its id above.
        self._whole_model = getattr(self.backend, "model", None)

    def _restore(self, stages: dict[str, Any], state: dict[str, Any]) -> None:
        donor = corrections.components_only(stages)
        for stage in stages:
            self.replaced[stage] = state[stage]
            setattr(self.backend, stage, getattr(donor, stage))
        state |= stages

    def encode_as_users_do(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        flags = {"add_special_tokens": options.add_special, "split_special_tokens": not options.parse_special}
        return list(self.tokenizer(list(texts), padding=False, truncation=False, verbose=False, **flags)["input_ids"])

    @cached_property
    def _backend_will_do(self) -> bool:
        """The backend is three times as fast. It is used only if no class steps in, and a trial agrees."""
        base = import_transformers().PreTrainedTokenizerFast
        if self.backend is None or any(
            getattr(type(self.tokenizer), name, None) is not getattr(base, name, None) for name in _ENCODING_METHODS
        ):
            return False
        added = [token.content for token in self.facts.added.values()][:3]
        texts = [*_TRIAL_TEXTS, *(f"a{token}b {token} c" for token in added)]
        self._set_parsing(True)
        return _encode_with(self.backend, texts, EncodeOptions()) == self.encode_as_users_do(texts, EncodeOptions())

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
        """Threads share the backend. A tokenizer class may keep state, so it serves one at a time."""
        with self._alone:
            shared = self._backend_will_do
        with self._parsing.held(parse_special), nullcontext() if shared else self._alone:
            yield

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        with self._in_use(options.parse_special):
            if self._backend_will_do:
                return _encode_with(self.backend, texts, options)
            return self.encode_as_users_do(texts, options)

    def decode(self, batch: Sequence[Ids]) -> list[str]:
        with self._in_use(parse_special=True):
            if not self._corrected:
                return [self.tokenizer.decode(ids, skip_special_tokens=False) for ids in batch]
            texts: list[str] = self.backend.decode_batch(batch, skip_special_tokens=False)
            if garbled := self.facts.garbled.keys():
                texts = [
                    t if garbled.isdisjoint(ids) else self._ungarbled(ids) for t, ids in zip(texts, batch, strict=True)
                ]
        return list(map(self.clean, texts)) if self.facts.clean_spaces else texts

    def _ungarbled(self, ids: Ids) -> str:
        pieces = ((i, self.facts.pieces[i] or "") for i in ids)
        return str(self.backend.decoder.decode([to_byte_chars(p) if i in self.facts.garbled else p for i, p in pieces]))

    def clean(self, text: str) -> str:
        return str(self.tokenizer.clean_up_tokenization(text)) if self.facts.clean_spaces else text


class TokenizersView:
    """`tokenizer.json` alone. Which token is BOS or EOS, and the chat template, still come from transformers."""

    def __init__(self, files: ModelFiles, auto: TransformersView, reading: Reading) -> None:
        from tokenizers import Tokenizer

        path = tokenizer_json(files)
        if path is None:
            raise TokparityError(f"{files.label} has no tokenizer.json. Choose another --reference.")
        self.backend = read_as(_unlimited(Tokenizer.from_file(str(path))), reading)
        self._files, self._auto = files, auto
        self._parsing = Switch(lambda on: setattr(self.backend, "encode_special_tokens", not on))

    @cached_property
    def facts(self) -> Facts:
        facts = describe(self._auto.tokenizer, self.backend, json.loads(self.backend.to_str()), self._files, [])
        return dataclasses.replace(facts, clean_spaces=False)

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        with self._parsing.held(options.parse_special):
            return _encode_with(self.backend, texts, options)

    def decode(self, batch: Sequence[Ids]) -> list[str]:
        with self._parsing.held(True):
            return list(self.backend.decode_batch(batch, skip_special_tokens=False))

    def clean(self, text: str) -> str:
        return text


class SentencePieceView:
    """How the SentencePiece model cuts text. It knows no added tokens, so the rest is `auto`'s."""

    def __init__(self, files: ModelFiles, auto: TransformersView) -> None:
        from sentencepiece import SentencePieceProcessor

        path = sentencepiece_model(files)
        if path is None:
            raise TokparityError(f"{files.label} has no SentencePiece model. Choose another --reference.")
        try:
            self._processor = SentencePieceProcessor(model_proto=path.read_bytes())
        except (RuntimeError, ValueError) as error:
            raise UnsupportedError(f"{path} is not a SentencePiece model. Download it again.") from error
        self.facts, self.backend, self.decode, self.clean = auto.facts, auto.backend, auto.decode, auto.clean
        # Models such as XLM-R number the same pieces otherwise, so ids are matched by spelling.
        ids = {piece: token_id for token_id, piece in enumerate(self.facts.pieces)}
        own = self._processor.id_to_piece(list(range(len(self._processor))))
        self._ids = [ids.get(piece, token_id) for token_id, piece in enumerate(own)]

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        prefix, suffix = (self.facts.prefix, self.facts.suffix) if options.add_special else ([], [])
        return [[*prefix, *map(self._ids.__getitem__, ids), *suffix] for ids in self._processor.encode(list(texts))]
