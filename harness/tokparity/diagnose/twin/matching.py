"""The ways in which a twin's matching of added tokens can differ from the model's, and the matchers that have them."""

import re
import string
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from tokparity.tokenizer.builtin.added_tokens import AddedToken, AddedTokens

Cut = Callable[[str, bool], list[str | int]]
"""A cut takes a text and `parse_special`, and gives the ids of its added tokens and the stretches around them."""

_SIDES = {"lstrip": "before", "rstrip": "after"}.items()
WAYS = {
    **{f"no {f}": f"an added token does not swallow the space {side} it, where the model's does" for f, side in _SIDES},
    "no single_word": "an added token that should match only as a whole word also matches inside one",
    "none normalized": "added tokens are looked for only in the text as given, and not in the normalized text",
    **{f"all {flag}": f"every added token swallows the white space {side} it" for flag, side in _SIDES},
    "all single_word": "an added token does not match where a letter or digit touches it",
    "all normalized": "added tokens are looked for in the normalized text, and not in the text as given",
    "ASCII space": "an added token swallows only ASCII white space beside it, where the model's swallows any",
    "plain space": "an added token swallows only plain spaces beside it, where the model's swallows any white space",
    "any case": "added tokens match in capitals and small letters alike",
    "always parsed": "special tokens in the text match even with parse_special off",
    "never parsed": "special tokens in the text are read as plain text even with parse_special on",
    "user-defined need parse_special": "with parse_special off, added tokens that are not special do not match either",
    "no user-defined": "added tokens that are not special are read as plain text",
    "shortest": "where one added token starts another, the shorter is matched",
    "longest anywhere": "the longest added token is cut out first wherever it stands, and not the leftmost",
    "once each": "only the first occurrence of each added token is matched",
    "only the first": "only the first added token in a text is matched",
}
_FLAGS = ("lstrip", "rstrip", "single_word")


def _edited(tokens: Mapping[str, AddedToken], ways: frozenset[str]) -> dict[str, AddedToken]:
    flags = {flag: way == "all" for flag in _FLAGS for way in ("no", "all") if f"{way} {flag}" in ways}
    if "user-defined need parse_special" in ways:
        flags["special"] = True
    kept = {text: token for text, token in tokens.items() if token.special or "no user-defined" not in ways}
    if "shortest" in ways:
        kept = {text: token for text, token in kept.items() if not any(text[:at] in kept for at in range(len(text)))}
    return {text: replace(token, **flags) for text, token in kept.items()} if flags else kept


class _Loose(AddedTokens):
    def __init__(self, tokens: Mapping[str, AddedToken], ways: frozenset[str]) -> None:
        super().__init__(tokens)
        self._ways, self._lowered = ways, {text.lower(): token for text, token in tokens.items()}
        if "any case" in ways:
            self._pattern = re.compile(self._pattern.pattern, re.IGNORECASE | re.ASCII)

    def _space(self) -> str:
        if "plain space" in self._ways:
            return " "
        return string.whitespace if "ASCII space" in self._ways else super()._space()

    def _token(self, matched: str) -> AddedToken:
        return self._tokens.get(matched) or self._lowered[matched.lower()]


def _longest_anywhere(tokens: Mapping[str, AddedToken]) -> Cut:
    lengths = sorted(set(map(len, tokens)), reverse=True)
    passes = [AddedTokens({text: token for text, token in tokens.items() if len(text) == n}).cut for n in lengths]
    plain = AddedTokens(tokens).cut

    def cut(text: str, parse_special: bool) -> list[str | int]:
        parts: list[str | int] = [text]
        for one in passes if plain(text, True) != parts else ():
            parts = [inner for p in parts for inner in (one(p, parse_special) if isinstance(p, str) else [p])]
        return parts if text else []

    return cut


def _limited(cut: Cut, tokens: Mapping[str, AddedToken], each: bool) -> Cut:
    texts = {token.id: text for text, token in tokens.items()}

    def limited(text: str, parse_special: bool) -> list[str | int]:
        parts, seen = list[str | int](), set[int]()
        for part in cut(text, parse_special):
            if isinstance(part, int) and not (part in seen if each else seen):
                seen.add(part)
                parts.append(part)
                continue
            plain = texts[part] if isinstance(part, int) else part
            parts.append(f"{parts.pop()}{plain}" if parts and isinstance(parts[-1], str) else plain)
        return parts

    return limited


def _cut_of(tokens: Mapping[str, AddedToken], ways: frozenset[str]) -> Cut:
    cut = _longest_anywhere(tokens) if "longest anywhere" in ways else _Loose(tokens, ways).cut
    if ways & {"once each", "only the first"}:
        cut = _limited(cut, tokens, each="once each" in ways)
    if ways & {"always parsed", "never parsed"}:
        return lambda text, _: cut(text, "always parsed" in ways)
    return cut


def cuts_of(
    early: Mapping[str, AddedToken],
    late: Mapping[str, AddedToken],
    pieces: tuple[str, ...],
    ids_of: Callable[[frozenset[str]], Iterable[int]],
    ways: frozenset[str],
    retyped: frozenset[tuple[str, str]],
) -> tuple[Cut, Cut]:
    """Build the cut for the text as it is given, and the cut for the normalized text."""
    kinds = dict(sorted(retyped))
    moved = {i: kinds[pieces[i]] for i in sorted(ids_of(frozenset(kinds)))}
    early, late = ({text: t for text, t in tokens.items() if t.id not in moved} for tokens in (early, late))
    matched = {i: kind == "special" for i, kind in moved.items() if kind != "ordinary"}
    early |= {pieces[i]: AddedToken(i, special, False, False, False) for i, special in matched.items()}
    if "none normalized" in ways:
        early, late = {**{pieces[token.id]: token for token in late.values()}, **early}, {}
    elif "all normalized" in ways:
        early, late = {}, {**late, **early}
    return _cut_of(_edited(early, ways), ways), _cut_of(_edited(late, ways), ways)
