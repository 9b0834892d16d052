"""A difference between the two sides, and the damage that differences do to a group of texts."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from tokparity.core.answers import EncodeOptions, Ids, is_failure

DAMAGE, REFUSAL, DEATHS = "file", "load", ("crash", "timeout")
"""These kinds of difference belong to no check: a rule finds a fault, a runtime refuses it, or an input kills it."""

BLAMES = ("file", "model", "setup", "implementation", "format", "reference", "unknown")
SEVERITIES = ("high", "medium", "low")
HUGGING_FACE = "Hugging Face"


@dataclass(kw_only=True)
class Difference:
    """One input on which the two sides part, which is one `ERROR` line. docs/formats.md describes the fields."""

    check: str
    """The kind of difference, which is mostly the name of the check that found it."""
    token_id: int | None = None
    token: str | None = None
    key: str | None = None
    text: str | None = None
    texts: list[str] | None = None
    types: bool | None = None
    """What differs is the segment ids of a pair, and not its token ids."""
    ids: Ids | None = None
    messages: list[dict[str, Any]] | None = None
    settings: dict[str, Any] | None = None
    prefix: str | None = None
    suffix: str | None = None
    signal: str | None = None
    during: str | None = None
    """For a crash or a timeout, this is the kind of difference that a wrong answer would have been."""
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
        """The input is a text, a pair, ids or messages, or None for a key or a single id."""
        return next((value for value in (self.text, self.texts, self.ids, self.messages) if value is not None), None)

    @property
    def size(self) -> int:
        chat = repr((self.messages, self.settings)) if self.messages else ""
        return len(self.text or self.ids or "".join(self.texts or ()) or chat)

    @property
    def is_death(self) -> bool:
        return self.check in DEATHS

    @property
    def is_refusal(self) -> bool:
        return self.check == REFUSAL

    @property
    def is_of_the_whole_file(self) -> bool:
        return self.check in (DAMAGE, REFUSAL)

    @property
    def is_unanswered(self) -> bool:
        return self.is_death or is_failure(self.result)

    def as_difference(self) -> "Difference":
        return Difference(**{item.name: getattr(self, item.name) for item in dataclasses.fields(Difference)})


@dataclass(kw_only=True)
class Effect(Difference):
    """A fault of the file brings `count` differences of one kind, and this is the smallest."""

    count: int = 1


@dataclass(frozen=True, kw_only=True)
class Remedy:
    """Something to do about a cause, and how it fared on the cause's own inputs. docs/formats.md has the fields."""

    kind: str
    action: str
    code: str = ""
    tried: int
    cured: int


@dataclass(frozen=True, kw_only=True)
class KnownBug:
    """The advisory that a finding matches, as a report holds it. docs/formats.md describes the fields."""

    name: str
    title: str
    fixed_in: str | None = None
    link: str | None = None


@dataclass(kw_only=True)
class Harm:
    """What wrong ids cost a group of inputs on the real model. docs/formats.md describes the fields."""

    measure: str
    texts: int = 0
    expected: float | None = None
    result: float | None = None
    worst: float | None = None
    worst_expected: float | None = None
    lost: int | None = None
    unmeasured: int | None = None
    queries: int | None = None
    best_changed: int | None = None


@dataclass(kw_only=True)
class Impact:
    """The damage to one group of texts under the default flags. docs/formats.md describes the fields."""

    of: str
    by: str
    group: str
    texts: int = 0
    differing: int = 0
    tokens: int = 0
    tokens_changed: int = 0
    unknown_gained: int = 0
    harm: Harm | None = None
    places: list[str] | None = None

    @property
    def text_share(self) -> float:
        return self.differing / max(self.texts, 1)

    @property
    def token_share(self) -> float:
        return self.tokens_changed / max(self.tokens, 1)
