"""A difference between the two sides, and the damage that differences do to a group of texts."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from tokparity.core.answers import EncodeOptions, Ids, is_failure

KINDS = ("load", "metadata", "piece", "detokenize", "encode", "decode", "chat", "stop", "stream", "crash", "timeout")
"""Of difference, in the order in which they are listed."""
BLAMES = ("file", "implementation", "format", "reference", "unknown")
SEVERITIES = ("high", "medium", "low")
HUGGING_FACE = "Hugging Face"


@dataclass(kw_only=True)
class Difference:
    """One input on which the two sides part."""

    check: str
    """One of `KINDS`."""
    token_id: int | None = None
    token: str | None = None
    """Under `stop`, the model's spelling of that id."""
    key: str | None = None
    text: str | None = None
    ids: Ids | None = None
    messages: list[dict[str, Any]] | None = None
    settings: dict[str, Any] | None = None
    """What a conversation has beside its messages."""
    signal: str | None = None
    during: str | None = None
    """For a crash or a timeout, the kind of difference that a wrong answer would have been."""
    add_special: bool = True
    parse_special: bool = True
    show_special: bool = True
    expected: Any = None
    result: Any = None

    @property
    def options(self) -> EncodeOptions:
        return EncodeOptions(self.add_special, self.parse_special)

    @property
    def flags_off(self) -> list[str]:
        return [flag for flag in (*EncodeOptions._fields, "show_special") if not getattr(self, flag)]

    @property
    def given(self) -> Any:
        """Its text, ids or messages."""
        return next((value for value in (self.text, self.ids, self.messages) if value is not None), None)

    @property
    def size(self) -> int:
        """Of its input."""
        return len(self.text or self.ids or (repr((self.messages, self.settings)) if self.messages else ""))

    @property
    def is_unanswered(self) -> bool:
        return self.check in ("crash", "timeout") or is_failure(self.result)

    @property
    def found_by(self) -> str:
        """The check that runs this input, or `load`."""
        if (kind := self.during or self.check) in ("metadata", "load", "chat", "stop", "stream"):
            return kind
        return "encode" if self.text is not None else "decode" if self.token_id is None else "ids"

    def as_difference(self) -> "Difference":
        return Difference(**{item.name: getattr(self, item.name) for item in dataclasses.fields(Difference)})


@dataclass(kw_only=True)
class Impact:
    """What becomes of one group of texts under the default flags."""

    of: str
    """`sample` or `corpus`."""
    by: str
    """`language`, `script`, `file` or `field`."""
    group: str
    texts: int = 0
    differing: int = 0
    tokens: int = 0
    tokens_changed: int = 0
    unknown_gained: int = 0

    @property
    def text_share(self) -> float:
        return self.differing / max(self.texts, 1)

    @property
    def token_share(self) -> float:
        return self.tokens_changed / max(self.tokens, 1)
