"""Added tokens: cut out of the text before the model sees it, the leftmost and then the longest first."""

import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from tokparity.tokenizer.builtin import charclass


@dataclass(frozen=True)
class AddedToken:
    id: int
    special: bool
    lstrip: bool
    rstrip: bool
    single_word: bool


def _trie_pattern(texts: list[str], depth: int = 0) -> str:
    """Write texts as a pattern in the form of a trie, which is far faster than thousands of alternatives."""
    if len(texts) <= 8 or depth > 40:
        return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    groups = itertools.groupby(sorted(texts, reverse=True), lambda text: text[:1])
    return "|".join(
        f"{re.escape(first)}(?:{_trie_pattern([text[1:] for text in group], depth + 1)})" for first, group in groups
    )


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """Compile a pattern that matches the longest of `texts` that it can."""
    return _any_of(frozenset(filter(None, texts)))


@lru_cache(maxsize=16)
def _any_of(texts: frozenset[str]) -> re.Pattern[str]:
    return re.compile(_trie_pattern(sorted(texts)) or "(?!)")


class AddedTokens:
    def __init__(self, tokens: Mapping[str, AddedToken]) -> None:
        self._tokens = tokens
        self._pattern = any_of(tokens)

    def _space(self) -> str:
        return charclass.chars_of("Space")

    def _token(self, matched: str) -> AddedToken:
        return self._tokens[matched]

    def cut(self, text: str, parse_special: bool) -> list[str | int]:
        """Cut a text into the ids of its added tokens and the non-empty stretches around them."""
        if not self._pattern.search(text):
            return [text] if text else []
        space = self._space()
        parts: list[str | int] = []
        done = 0
        for found in self._pattern.finditer(text):
            # A match that is passed over still hides any token that overlaps it, as in Hugging Face.
            token, (start, end) = self._token(found[0]), found.span()
            if (token.special and not parse_special) or (token.single_word and _touches_word(text, start, end)):
                continue
            if before := text[done:start].rstrip(space if token.lstrip else ""):
                parts.append(before)
            while token.rstrip and end < len(text) and text[end] in space:
                end += 1
            # One that is white space itself may have been swallowed whole by the token before it.
            if not (token.lstrip and end <= done):
                parts.append(token.id)
            done = end
        if done < len(text):
            parts.append(text[done:])
        return parts


def _touches_word(text: str, start: int, end: int) -> bool:
    neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
    return any(charclass.contains(charclass.named("WordCharacter"), char) for char in neighbours)
