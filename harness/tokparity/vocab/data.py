"""The tokenizer keys of a GGUF as plain data."""

import hashlib
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from tokparity.core.errors import DamagedError, TokparityError
from tokparity.vocab import keys
from tokparity.vocab.fields import Field
from tokparity.vocab.header import Header, read_header
from tokparity.vocab.write import pack_field

TEXT = -1
"""In a template of special tokens, this stands for the text's own ids."""

OUTSIDE_MODEL = -1000.0
"""The score of an added token that only its own spelling produces, never the model."""

DEFAULT_CLS = 101
"""llama.cpp reads CLS from the BOS key, and takes this id where that key is absent."""

FAMILIES = ("gpt2", "gemma4", "llama", "bert", "t5")
"""tokparity can read how these values of `tokenizer.ggml.model` store a tokenizer."""
OTHER_FAMILIES = ("rwkv", "plamo2", "plamo3", "hybriddna", "whitespace")
"""llama.cpp v0.9.0 knows these too."""

_DEFAULT_IDS = {
    "llama": {"unk": 0, "bos": 1, "eos": 2},
    "bert": {"pad": 0, "unk": 100, "cls": DEFAULT_CLS, "sep": 102, "mask": 103},
    "t5": {"pad": 0, "eos": 1, "unk": 2},
}


def roles_out_of_range(family: str | None, size: int) -> list[str]:
    """List the special roles whose default id is past the vocabulary's end, which llama.cpp refuses."""
    return [role for role, default in _DEFAULT_IDS.get(family or "", {}).items() if default >= size]


class TokenType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


SPECIAL_TYPES = frozenset({TokenType.UNKNOWN, TokenType.CONTROL})
ADDED_TYPES = SPECIAL_TYPES | {TokenType.USER_DEFINED}
MERGEABLE_TYPES = frozenset({TokenType.NORMAL, TokenType.USER_DEFINED})
"""SentencePiece BPE may build only these types out of two pieces."""


def type_name(value: int) -> str:
    return TokenType(value).name.lower().replace("_", "-") if 1 <= value <= len(TokenType) else str(value)


def to_float32(values: Sequence[float]) -> list[float]:
    return array("f", values).tolist()


def make_field(key: str, value: Any) -> Field:
    """Give a value the type that the format has for its key."""
    kind, item_kind = keys.type_of(key) or keys.TYPES[key]
    return Field(kind, tuple(value) if isinstance(value, list) else value, item_kind)


@dataclass(frozen=True)
class Vocab:
    """A vocabulary holds what the file says, right or wrong: only the types of the values are checked."""

    fields: Mapping[str, Field]

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Vocab":
        return cls({}).with_values(values)

    @classmethod
    def read(cls, path: Path) -> "Vocab":
        return cls.from_header(read_header(path), str(path))

    @classmethod
    def from_header(cls, header: Header, name: str) -> "Vocab":
        fields = {key: field for key, field in header.fields.items() if key.startswith("tokenizer.")}
        for key, field in fields.items():
            if key == keys.SPECIFIED_SEP:
                continue  # llama.cpp loads the file whatever this holds.
            kind, item_kind = keys.type_of(key) or (field.kind, field.item_kind)
            if field.kind != kind or field.item_kind not in (item_kind, keys.OTHER_ITEM_KINDS.get(key)):
                raise DamagedError(
                    f"{name}: {key} has the type {field.type_name}, and the format asks for "
                    f"{Field(kind, None, item_kind).type_name}",
                    "Convert the model again.",
                )
        for key in (keys.MODEL, keys.TOKENS):
            if key not in fields:
                raise TokparityError(f"{name} holds no tokenizer: it lacks {key}. Pass the language model's GGUF.")
        return cls(fields)

    def get(self, key: str, default: Any = None) -> Any:
        return self.fields[key].value if key in self.fields else default

    def with_values(self, values: Mapping[str, Any]) -> "Vocab":
        """Return a copy with these keys set. None removes a key."""
        changed = {key: make_field(key, value) for key, value in values.items()}
        return Vocab({key: field for key, field in {**self.fields, **changed}.items() if field.value is not None})

    def standard(self) -> "Vocab":
        """Return a copy without tokparity's extension keys."""
        return Vocab({key: field for key, field in self.fields.items() if not key.startswith(keys.EXTENSION)})

    @property
    def extension_keys(self) -> list[str]:
        return [key for key in self.fields if key.startswith(keys.EXTENSION) and key != keys.X_VERSION]

    @property
    def family(self) -> str:
        return str(self.get(keys.MODEL))

    @property
    def is_foreign(self) -> bool:
        """Tell whether the family is one whose tokens, merges and scores tokparity cannot read."""
        return self.family not in FAMILIES

    @property
    def tokens(self) -> tuple[str, ...]:
        return tuple(self.get(keys.TOKENS))

    @cached_property
    def types(self) -> tuple[int, ...]:
        return tuple(self.get(keys.TOKEN_TYPE, (TokenType.NORMAL,) * len(self.tokens)))

    @property
    def specified_sep(self) -> int | None:
        """The separator's id may be stated under the specification's key, which llama.cpp does not read."""
        stated = self.get(keys.SPECIFIED_SEP)
        return stated if type(stated) is int and stated >= 0 else None

    def special_id(self, role: str) -> int | None:
        """Return the id of a role in `keys.SPECIAL_IDS`: the file's, else the family's default."""
        found: int | None = self.get(keys.SPECIAL_IDS[role])
        if found is None and (self.family, role) == ("bert", "cls"):
            found = self.get(keys.SPECIAL_IDS["bos"])  # Where llama.cpp's converter puts it.
        if found is None and role == "sep":
            found = self.specified_sep
        return _DEFAULT_IDS.get(self.family, {}).get(role) if found is None else found

    @cached_property
    def hash(self) -> str:
        """The hash is equal for equal tokenizers, whatever the key order, byte order and tensors."""
        return hashlib.sha256(b"".join(pack_field(key, self.fields[key]) for key in sorted(self.fields))).hexdigest()
