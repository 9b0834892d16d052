"""Describe a shrunk encode difference by evidence: the reference's stage, what it does there, and to what.

The features are coarse on purpose. They make up the signature, which must not change with the
example that a seed or a corpus happened to bring.
"""

import unicodedata
from functools import cached_property, lru_cache
from typing import Any

from tokparity.builtin import charclass
from tokparity.builtin.unicode_forms import compose, decompose
from tokparity.diagnose.cores import LONG_TEXT
from tokparity.reference import Reference
from tokparity.report.results import Difference
from tokparity.vocab.pieces import SPACE

LONG = 32
_CLASSES = {"M": "mark", "Z": "space", "S": "symbol", "P": "punctuation", "N": "digit", "L": "letter"}
_RAREST_FIRST = (
    *("recent", "unassigned", "decomposable", "control", "mark"),
    *("symbol", "punctuation", "digit", "space", "capital", "letter"),
)
_ACTIONS = ("drops", "spaces", "decomposes", "rewrites", "lowercases", "isolates")


def char_class(char: str, finely: bool = True) -> str:
    category = charclass.category(char)
    if category == "Cn":
        return "unassigned"
    # Python's copy of Unicode 3.2 is the same in every release.
    if finely and unicodedata.ucd_3_2_0.category(char) == "Cn":
        return "recent"
    if finely and char in charclass.tables()["lowercase"]:
        return "capital"
    if finely and decompose(char) != char:
        return "decomposable"
    return "space" if char in "\t\n\r" else _CLASSES.get(category[0], "control")


class EncodeFeatures:
    def __init__(self, reference: Reference) -> None:
        self._reference, self._facts = reference, reference.facts
        self._normalize = lru_cache(maxsize=50_000)(self._plainly_normalized)

    def features(self, difference: Difference) -> dict[str, Any]:
        features, text = dict(self.manner(difference)), difference.text or ""
        if features["stage"] in ("added tokens", "post-processor") or features.get("action") in ("combines", "long"):
            return features
        if features["stage"] == "normalizer":
            if features["action"] == "drops":
                features["class"] = _rarest([char_class(c, False) for c in text if not self._normalize(c)])
            return features
        features["class"] = _rarest(list(map(char_class, text)))
        if features["class"] in ("recent", "unassigned") and features.get("effect") != "error":
            return {"stage": "pre-tokenizer", "class": "recent"}
        return features | {"character": text if len(text) == 1 and text.isascii() else None}

    def manner(self, difference: Difference) -> tuple[tuple[str, Any], ...]:
        """The features that do not depend on which characters stand in the text."""
        text = difference.text or ""
        error = {"effect": "error"} if isinstance(difference.result, dict) else {}
        if not text:
            features: dict[str, Any] = {"stage": "post-processor"}
        elif len(text) > LONG_TEXT:
            features = {"stage": "model", "action": "long", "size": True}
        elif len(text) >= LONG and not self._added_in(difference):
            features = {"stage": "model", "action": "long"}
        else:
            features = self._added_tokens(difference) or self._normalizer(text) or self._cutting(difference)
        return tuple((features | error).items())

    def _added_in(self, difference: Difference) -> list[int]:
        text, added = difference.text or "", self._facts.added
        result = difference.result if isinstance(difference.result, list) else []
        found = [i for i in dict.fromkeys(difference.expected + result) if i in added]
        # The unknown token counts only where the text spells it.
        return [
            i
            for i in found
            if i != self._facts.unknown_id or added[i].content in text or added[i].content in self._normalize(text)
        ]

    def _added_tokens(self, difference: Difference) -> dict[str, Any] | None:
        involved = self._added_in(difference)
        if not involved:
            return None
        result = difference.result if isinstance(difference.result, list) else []
        surplus = {i: result.count(i) - difference.expected.count(i) for i in involved}
        token_id = min(involved, key=lambda i: (surplus[i] >= 0, surplus[i] == 0, i))
        token = self._facts.added[token_id]
        if surplus[token_id]:
            action = "missed" if surplus[token_id] < 0 else "matched"
            spelled = token.content in (difference.text or "")
            return {
                "stage": "added tokens",
                "action": action,
                "token": "control" if token.special else "user-defined",
                "respelled": None if spelled else True,
            }
        strips = [name for name in ("lstrip", "rstrip") if any(getattr(self._facts.added[i], name) for i in involved)]
        return {"stage": "added tokens", "action": " and ".join(strips) or "beside"}

    @cached_property
    def _prepended(self) -> int:
        return max(self._reference.normalize("a").lower().find("a"), 0)

    def _plainly_normalized(self, text: str) -> str:
        """Without the marks for spaces, which some normalizers put in and some pre-tokenizers."""
        if text.strip(" " + SPACE) == "":
            return text.replace(SPACE, " ")
        return self._reference.normalize(text)[self._prepended :].replace(SPACE, " ")

    def _normalizer(self, text: str) -> dict[str, Any] | None:
        text = text.replace(SPACE, " ")
        alone = [self._normalize(char) for char in text]
        # A group that the reference leaves alone only because more follows it is the same matter.
        spans = [(0, len(text)), *((at, at + 2) for at in range(len(text) - 1))]
        if any(self._normalize(text[start:end]) != "".join(alone[start:end]) for start, end in spans):
            return {"stage": "normalizer", "action": "combines"}
        # So is a group that Unicode composes and this reference does not.
        if compose(text, compatible=True) != "".join(compose(char, compatible=True) for char in text):
            return {"stage": "normalizer", "action": "combines"}
        if "".join(alone) == text:
            return None
        actions = {_action(char, result) for char, result in zip(text, alone, strict=True) if char != result}
        return {"stage": "normalizer", "action": min(actions, key=_ACTIONS.index)}

    def _cutting(self, difference: Difference) -> dict[str, Any]:
        if not isinstance(difference.result, list):
            return {"stage": "model"}
        expected, result = self._spelled(difference.expected), self._spelled(difference.result)
        if expected != result and expected.replace(SPACE, "") != result.replace(SPACE, ""):
            return {"stage": "model", "effect": "other text"}
        if expected != result:
            return {"stage": "pre-tokenizer", "effect": "other spaces"}
        several = len(self._reference.pre_tokenize(difference.text or "")) > 1
        return {"stage": "pre-tokenizer" if several else "model", "effect": "other cuts"}

    def _spelled(self, ids: list[int]) -> str:
        pieces = self._facts.pieces
        text = [pieces[i] or "" if isinstance(i, int) and 0 <= i < len(pieces) else "\0" for i in ids]
        if self._facts.model.get("type") == "WordPiece":
            return "".join(piece[2:] if piece.startswith("##") else SPACE + piece for piece in text)
        return "".join(text).replace("Ġ", SPACE) if self._facts.byte_level else "".join(text)


def _rarest(classes: list[str]) -> str:
    return min(classes, key=_RAREST_FIRST.index)


def _action(char: str, result: str) -> str:
    if not result:
        return "drops"
    if not result.strip(" "):
        return "spaces"
    if decompose(char) != char:
        return "decomposes"
    if result.strip(" ") == char:
        return "isolates"
    return "lowercases" if result == charclass.tables()["lowercase"].get(char) else "rewrites"
