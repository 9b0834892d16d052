"""What Hugging Face says about a tokenizer, apart from how it treats texts."""

import base64
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tokparity.core.differences import HUGGING_FACE
from tokparity.core.pairs import Frame
from tokparity.reference.merge_order import Ranks, pair_ranks, pieces_in_order
from tokparity.vocab import TokenType
from tokparity.vocab.pieces import BYTE_PIECE

Component = dict[str, Any]
"""A normalizer, pre-tokenizer, model or decoder, as `tokenizer.json` writes it."""


class Added(NamedTuple):
    content: str
    special: bool
    lstrip: bool
    rstrip: bool
    single_word: bool
    normalized: bool
    in_model: bool
    """Whether the model's own vocabulary has this token too."""


class Usage(NamedTuple):
    """What an embedder or a reranker is given beyond the ids of a text. The default is that of any other model."""

    embeds: bool = False
    frame: Frame = ()
    """This joins a query and a document, if the model scores pairs."""
    limit: int | None = None
    """The model's own library cuts an input at this many tokens."""
    prompt: str = ""
    """sentence-transformers puts this before every text, unless it is told otherwise."""
    head: tuple[str, ...] = ()
    """GGUF has these names for the matrices that follow the model's last layer."""


@dataclass(frozen=True)
class Facts:
    pieces: list[str | None]
    """The piece of every id, or None for an id that is not used."""
    added: dict[int, Added]
    special_ids: dict[str, int]
    """The id of each role. BOS and EOS are what the post-processor adds, where it adds any."""
    prefix: list[int]
    suffix: list[int]
    clean_spaces: bool
    chat_templates: dict[str, str]
    chats: list[str]
    """Sample conversations, rendered with each chat template."""
    long_chats: list[str]
    """A conversation of hundreds of turns, rendered with the first template that takes it."""
    chat_variables: dict[str, Any]
    """The special tokens that a template can take by name."""
    generates: bool
    """Whether the model generates text, which an encoder does not."""
    turn_end: int | None
    stops: dict[int, str]
    """The ids at which generation must end, the end of a turn first, each with what says so."""
    config_size: int
    named_ids: dict[str, dict[int, str]]
    """For each role, every id that one of the model's files gives it, and that file's name."""
    open_flags: list[str]
    """Those of `bos` and `eos` of which no file says whether they are added, as beside a lone tokenizer.model."""
    disputed_flags: dict[str, str]
    """For `bos` and `eos`, how the model's files disagree on whether that is added, if they do."""
    stated_templates: dict[str, str]
    """Every chat template in the model's files, and the file's name."""
    doubts_its_split: bool
    """Whether transformers calls this tokenizer's split wrong, and offers `fix_mistral_regex`."""
    components: dict[str, Component | None]
    """The stages of `tokenizer.json`, with no vocabulary or merges. Empty if `tokenizers` is not behind it."""
    merges: list[list[str]]
    scores: list[float]
    unknown_id: int | None
    """The id that the model itself gives to an unknown character."""
    garbled: dict[int, str]
    """The added tokens that the byte-level decoder gets wrong, and what it gives."""
    warnings: list[str]
    expected_from: str = HUGGING_FACE
    merges_are_derived: bool = False
    """Whether the model has only ranks or scores, for which other merges may do as well."""
    leaves_template_open: bool = False
    """Whether the model has no chat template only because its format holds none, or may lack one."""
    stated_types: list[int] | None = None
    """The token types as the file states them, where the reference is a GGUF."""

    prompted: frozenset[int] = frozenset()
    """The model's own files put these added tokens into prompts: for pictures, sound, tools or reasoning."""
    usage: Usage = Usage()

    def to_plain(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        added = {token_id: tuple(token) for token_id, token in self.added.items()}
        return values | {"added": added, "usage": tuple(self.usage)}

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> "Facts":
        values["added"] = {token_id: Added(*token) for token_id, token in values["added"].items()}
        values["usage"] = Usage(*values["usage"])
        return cls(**values)

    @property
    def decodes(self) -> bool:
        """Tell whether the model's ids are ever turned back into text, as an embedder's or a reranker's are not."""
        return self.generates and not (self.usage.embeds or self.usage.frame)

    @property
    def model(self) -> Component:
        return self.components.get("model") or {}

    def parts(self, stage: str) -> list[Component]:
        return list(flatten(self.components.get(stage)))

    @property
    def byte_level(self) -> bool:
        return any(part["type"] == "ByteLevel" for part in self.parts("pre_tokenizer"))

    @cached_property
    def merged(self) -> set[str]:
        return set(map("".join, self.merges))

    @cached_property
    def listed_merges(self) -> tuple[str, ...]:
        """The merges as a GGUF writes them."""
        return tuple(map(" ".join, self.merges))

    @cached_property
    def merge_ranks(self) -> Ranks:
        return pair_ranks(self.merges)

    @cached_property
    def merge_order(self) -> list[str]:
        """The pieces that merges make, the earliest first."""
        return pieces_in_order(self.merges, self.merge_ranks)

    @cached_property
    def charsmaps(self) -> list[bytes]:
        found = (part["precompiled_charsmap"] for part in self.parts("normalizer") if part["type"] == "Precompiled")
        return [base64.b64decode(text) for text in found if text]

    @cached_property
    def types(self) -> list[TokenType]:
        if self.stated_types is not None:
            return [TokenType(kind if 1 <= kind <= len(TokenType) else TokenType.NORMAL) for kind in self.stated_types]
        types = [TokenType.UNUSED if piece is None else TokenType.NORMAL for piece in self.pieces]
        if self.model.get("byte_fallback") or not self.model:
            for token_id, piece in enumerate(self.pieces):
                if piece and BYTE_PIECE.fullmatch(piece):
                    types[token_id] = TokenType.BYTE
        for token_id, token in self.added.items():
            special = TokenType.UNKNOWN if token_id == self.unknown_id else TokenType.CONTROL
            types[token_id] = special if token.special else TokenType.USER_DEFINED
        return types


def flatten(component: Component | None) -> Iterator[Component]:
    if component and component["type"] == "Sequence":
        for inner in next(value for value in component.values() if isinstance(value, list)):
            yield from flatten(inner)
    elif component:
        yield component
