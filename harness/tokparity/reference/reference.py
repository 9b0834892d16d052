"""The reference gives the expected side of every comparison."""

import threading
from collections.abc import Callable, Sequence, Sized
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from tokparity.core.answers import EncodeOptions, Failure, Ids
from tokparity.core.chats import Chat
from tokparity.core.errors import TokparityError, is_a_failure
from tokparity.core.id_lists import IdLists
from tokparity.core.notation import show
from tokparity.reference.answers import Answers
from tokparity.reference.audit import contradictions
from tokparity.reference.corrections import components_only
from tokparity.reference.deadline import Deadline
from tokparity.reference.facts import Facts
from tokparity.reference.raw_bytes import raw_bytes
from tokparity.reference.reading import Reading
from tokparity.reference.rendering import rendered
from tokparity.reference.views import ROWS, Loading, TransformersView, View
from tokparity.sources.hub import ModelFiles

Input = TypeVar("Input", bound=Sized)
Answer = TypeVar("Answer")


class Decoded(NamedTuple):
    texts: list[str]
    raw: dict[int, bytes]
    """The bytes that the ids stand for, at each place in `texts` that is not whole characters."""

    def accepts(self, index: int, result: object) -> bool:
        """Whether a runtime's `result`, which is text if it is UTF-8 and else bytes, is right for this place."""
        return result == self.texts[index] or (index in self.raw and result == self.raw[index])


class Outline(NamedTuple):
    size: int
    special: frozenset[int]
    cleans_spaces: bool


class Reference:
    def __init__(
        self, files: ModelFiles, view: str = "auto", trust_remote_code: bool = False, reading: Reading = Reading()
    ) -> None:
        self.files, self.name, self.trust_remote_code, self.reading = files, view, trust_remote_code, reading
        self._view: View | None = None
        self._lock = threading.RLock()
        # A model's own code can read anything, so nothing can be said about what affects its answers.
        self._answers = Answers(files, enabled=not trust_remote_code)
        self._relatives = {view: self}
        self._as_it_is: Reference | None = None
        """The same model and view with no reading, if this one was made from that."""
        self.deadline: Deadline | None = None

    def under(self, view: str) -> "Reference":
        """Return the same model in another view, which shares what is already loaded."""
        with self._lock:
            if view not in self._relatives:
                other = self._relatives[view] = Reference(self.files, view, self.trust_remote_code, self.reading)
                other._lock, other._answers, other._relatives = self._lock, self._answers, self._relatives
            return self._relatives[view]

    def read_as(self, reading: Reading) -> "Reference":
        """Return the same model with a GGUF's choices for the values that its files leave open."""
        other = Reference(self.files, self.name, self.trust_remote_code, reading)
        other._answers = self._answers
        other._as_it_is = self._as_it_is or (self if self.reading == Reading() else None)
        return other

    def other_views(self) -> list["Reference"]:
        """List the other views that this model has files for."""
        present = [view for view, row in ROWS.items() if row.is_compared(self.files, self.under("auto").facts)]
        return [self.under(view) for view in present if view != self.name]

    @property
    def knows_added_tokens(self) -> bool:
        return ROWS[self.name].knows_added_tokens

    @property
    def view(self) -> View:
        """The loaded tokenizer. Loading takes seconds, so it waits for the first answer that is not in the cache."""
        with self._lock:
            if self._view is None and self._as_it_is and type(as_it_is := self._as_it_is._view) is TransformersView:
                self._view = as_it_is.read_as(self.reading)
            if self._view is None:
                auto = self.under("auto")._view
                plain = auto if type(auto) is TransformersView else None
                given = Loading(self.name, self.files, self.trust_remote_code, self.reading, self._auto_view, plain)
                with self.unchanged_files():
                    loaded = ROWS[self.name].load(given)
                self._view = loaded
            return self._view

    def unchanged_files(self) -> AbstractContextManager[None]:
        """Guard a block that reads the model's files: it raises if they have changed since they were first read."""
        return self._answers.unchanged_files()

    def remembered(
        self, question: tuple[Any, ...], compute: Callable[[], Any], holds: Callable[[Any], bool] | None = None
    ) -> Any:
        return self._answers.get((self.name, list(self.reading), *question), compute, holds)

    def _auto_view(self) -> TransformersView:
        view = self.under("auto").view
        assert isinstance(view, TransformersView)
        return view

    @cached_property
    def facts(self) -> Facts:
        def compute() -> dict[str, Any]:
            with self.unchanged_files():
                facts = self.view.facts
                doubts = contradictions(facts, self.view) if self.knows_added_tokens else []
            return facts.to_plain() | {"warnings": [*facts.warnings, *doubts]}

        return Facts.from_plain(self.remembered(("facts",), compute))

    @cached_property
    def departs_from_transformers(self) -> bool:
        """Whether this view keeps a stage of `tokenizer.json` that transformers replaces."""
        return bool(self.remembered(("replaced",), lambda: bool(getattr(self.view, "replaced", None))))

    @cached_property
    def outline(self) -> Outline:
        """This is all that is needed to compare a second view's decoding, whose facts would take long to store."""

        def compute() -> tuple[int, frozenset[int], bool]:
            facts = self.facts if self.name == "auto" else self.view.facts
            special = frozenset(i for i, token in facts.added.items() if token.special)
            return len(facts.pieces), special, facts.clean_spaces

        return Outline(*self.remembered(("outline",), compute))

    def nearest(self, options: EncodeOptions) -> EncodeOptions:
        """Return `options`, with `parse_special` off if this view never parses special tokens."""
        return options if self.knows_added_tokens else options._replace(parse_special=False)

    def encode(self, texts: Sequence[str], options: EncodeOptions = EncodeOptions()) -> list[Ids]:
        return list(self.encode_flat(texts, options))

    def encode_flat(self, texts: Sequence[str], options: EncodeOptions) -> IdLists:
        def compute() -> bytes:
            distinct = list(dict.fromkeys(texts))
            answers = self.asked(partial(self.view.encode, options=options), distinct)
            if len(distinct) < len(texts):
                answers = list(map(dict(zip(distinct, answers, strict=True)).__getitem__, texts))
            return IdLists.of(answers).to_bytes()

        if not texts:
            return IdLists.of([])
        return IdLists.from_bytes(self.remembered(("encode", *options, list(texts)), compute))

    def decode(self, batch: Sequence[Sequence[int]], cleaned: bool = True) -> Decoded:
        flat = IdLists.of(batch)

        def compute() -> tuple[list[str], dict[int, bytes]]:
            view, lists = self.view, list(batch)
            texts = self.asked(partial(view.decode, cleaned=cleaned), lists)
            broken = [(at, raw_bytes(view, lists[at], cleaned)) for at, text in enumerate(texts) if "\ufffd" in text]
            return texts, {at: raw for at, raw in broken if raw is not None}

        return Decoded(*self.remembered(("decode", cleaned, flat), compute)) if batch else Decoded([], {})

    def render(self, chat: Chat) -> str | Failure:
        """Render a conversation with the model's own chat template."""
        return rendered(self._auto_view().tokenizer, chat)

    def cut_added_tokens(self, text: str, parse_special: bool) -> list[str | int]:
        """Cut `text` into the ids of its added tokens and the stretches around them."""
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

    @cached_property
    def _stages(self) -> Any:
        return components_only(self.facts.components)

    def normalize(self, text: str) -> str:
        normalizer = self._stages.normalizer
        return text if normalizer is None else str(normalizer.normalize_str(text))

    def pre_tokenize(self, text: str) -> list[str]:
        """Normalize `text` and cut it into words."""
        pre_tokenizer, text = self._stages.pre_tokenizer, self.normalize(text)
        return [text] if pre_tokenizer is None else [word for word, _ in pre_tokenizer.pre_tokenize_str(text)]

    def asked(self, call: Callable[[Sequence[Input]], list[Answer]], inputs: Sequence[Input]) -> list[Answer]:
        """Call Hugging Face within the deadline. If it fails, raise an error that names the input."""
        try:
            return self.deadline.ask(call, inputs) if self.deadline else call(inputs)
        except TokparityError:
            raise
        except BaseException as error:
            if not is_a_failure(error):
                raise
            if len(inputs) > 1:
                return self.asked(call, inputs[: len(inputs) // 2]) + self.asked(call, inputs[len(inputs) // 2 :])
            raise TokparityError(
                f"Hugging Face itself fails on {show(inputs[0])} with {self.files.label} ({error}), so there is "
                "nothing to compare with. Repair the tokenizer, or pass other texts with --suite none --corpus."
            ) from error
