"""A view is one library's way of running a model's tokenizer files."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.reference.facts import Facts

REPAIRED_SPLIT = "fix_mistral_regex"
"""This view has the setting that transformers recommends for models whose split it calls wrong."""
_AT_ONCE = 1000
"""More encodings than this outgrow the processor's cache before their ids are read."""


class View(Protocol):
    @property
    def facts(self) -> Facts: ...

    @property
    def backend(self) -> Any:
        """The `tokenizers.Tokenizer` behind it, or None."""

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]: ...

    def decode(self, batch: Sequence[Ids], cleaned: bool = True) -> list[str]: ...

    def clean(self, text: str) -> str:
        """Clean up spaces in decoded text, if this view does."""


def encode_with(backend: Any, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
    """Encode with a `tokenizers.Tokenizer`, on which the caller has set `parse_special`."""
    encode = partial(backend.encode_batch_fast, add_special_tokens=options.add_special)
    return [encoding.ids for at in range(0, len(texts), _AT_ONCE) for encoding in encode(texts[at : at + _AT_ONCE])]
