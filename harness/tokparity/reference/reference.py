"""`Reference`: the expected side of every comparison."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from tokparity.errors import TokparityError
from tokparity.hub import ModelFiles
from tokparity.notation import show
from tokparity.reference.facts import Facts
from tokparity.reference.load import sentencepiece_model, tokenizer_json
from tokparity.reference.raw_bytes import raw_bytes
from tokparity.reference.views import SentencePieceView, TokenizersView, TransformersView, View
from tokparity.results import EncodeOptions, Ids

Input = TypeVar("Input")
Answer = TypeVar("Answer")


class Decoded(NamedTuple):
    texts: list[str]
    raw: dict[int, bytes]
    """For the places in `texts` that are not whole characters, the bytes that the ids stand for."""

    def accepts(self, index: int, result: object) -> bool:
        return result == self.texts[index].encode() or (index in self.raw and result == self.raw[index])


class Reference:
    def __init__(self, files: ModelFiles, view: str = "auto", trust_remote_code: bool = False) -> None:
        self.files, self.name, self.trust_remote_code = files, view, trust_remote_code
        self._views: dict[str, View] = {}
        self._lock = threading.RLock()

    def under(self, view: str) -> "Reference":
        """The same model in another view, sharing what is already loaded."""
        other = Reference(self.files, view, self.trust_remote_code)
        other._views, other._lock = self._views, self._lock
        return other

    def other_views(self) -> list["Reference"]:
        """The other views that this model has. `auto` stands for transformers too, which it differs from only on purpose."""
        present = {
            "auto": True,
            "tokenizers": tokenizer_json(self.files),
            "sentencepiece": sentencepiece_model(self.files),
        }
        return [self.under(view) for view, there in present.items() if there and view != self.name]

    @property
    def view(self) -> View:
        """Loading is put off until it is needed, because it takes seconds."""
        with self._lock:
            if self.name not in self._views:
                self._views[self.name] = self._load()
            return self._views[self.name]

    def _load(self) -> View:
        if self.name in ("auto", "transformers"):
            return TransformersView(self.files, self.trust_remote_code, corrected=self.name == "auto")
        auto = self.under("auto").view
        assert isinstance(auto, TransformersView)
        return TokenizersView(self.files, auto) if self.name == "tokenizers" else SentencePieceView(self.files, auto)

    @property
    def facts(self) -> Facts:
        return self.view.facts

    def encode(self, texts: Sequence[str], options: EncodeOptions = EncodeOptions()) -> list[Ids]:
        view = self.view
        return self._ask(lambda batch: view.encode(batch, options), texts)

    def decode(self, batch: Sequence[Ids]) -> Decoded:
        view = self.view
        texts = self._ask(view.decode, batch)
        broken = ((index, raw_bytes(view, batch[index])) for index, text in enumerate(texts) if "\ufffd" in text)
        return Decoded(texts, {index: raw for index, raw in broken if raw is not None})

    def cut_added_tokens(self, text: str, parse_special: bool) -> list[str | int]:
        """The ids of the added tokens in `text`, and the stretches around them."""
        backend, added = self.view.backend, self.facts.added
        if backend is None:
            return [text]
        backend.encode_special_tokens = not parse_special
        encoding = backend.encode(text, add_special_tokens=False)
        parts: list[str | int] = []
        done = 0
        for token_id, token, (start, end) in zip(encoding.ids, encoding.tokens, encoding.offsets, strict=True):
            # The model's own unknown token has the id of an added one, but not its spelling in the text.
            spelled = token_id in added and (token_id != self.facts.unknown_id or token.strip() in text[start:end])
            if spelled and (parse_special or not added[token_id].special):
                parts += [text[done:start].rstrip() if added[token_id].lstrip else text[done:start], token_id]
                done = end
        return [part for part in (*parts, text[done:]) if part != ""]

    def normalize(self, text: str) -> str:
        normalizer = self.view.backend and self.view.backend.normalizer
        return text if normalizer is None else str(normalizer.normalize_str(text))

    def pre_tokenize(self, text: str) -> list[str]:
        """The words of `text`, which is normalized first."""
        pre_tokenizer, text = self.view.backend and self.view.backend.pre_tokenizer, self.normalize(text)
        return [text] if pre_tokenizer is None else [word for word, _ in pre_tokenizer.pre_tokenize_str(text)]

    def _ask(self, call: Callable[[Sequence[Input]], list[Answer]], inputs: Sequence[Input]) -> list[Answer]:
        try:
            return call(inputs) if inputs else []
        except BaseException as error:
            # A panic in Rust arrives as a BaseException, from a module that cannot be imported.
            if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                raise
            if len(inputs) > 1:
                return self._ask(call, inputs[: len(inputs) // 2]) + self._ask(call, inputs[len(inputs) // 2 :])
            raise TokparityError(
                f"Hugging Face itself fails on {show(inputs[0])} with {self.files.label} ({error}), so there is "
                "nothing to compare with. Repair the tokenizer, or pass other texts with --suite none --corpus."
            ) from error
