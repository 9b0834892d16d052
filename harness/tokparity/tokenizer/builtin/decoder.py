"""The decoder: pieces back to bytes. A byte that is not yet part of a character travels as a surrogate escape."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial

from tokparity.tokenizer.builtin import chain
from tokparity.tokenizer.builtin.memo import Memo
from tokparity.tokenizer.builtin.normalizer import replace
from tokparity.vocab import ADDED_TYPES, SPECIAL_TYPES, TokenType
from tokparity.vocab.pieces import BYTE_PIECE, from_byte_chars
from tokparity.vocab.steps import Steps

Rules = tuple[tuple[str, str], ...]
"""Each rule is a text and what replaces it, and the rules apply in order."""

_CONTRACTIONS = ((" ' ", "'"), (" n't", "n't"), (" 'm", "'m"), (" 's", "'s"), (" 've", "'ve"), (" 're", "'re"))
CLEAN_TEXT = (*((" " + mark, mark) for mark in ".?!,"), *_CONTRACTIONS)
_CLEAN_PIECE = (*CLEAN_TEXT[:7], (" do not", " don't"), *CLEAN_TEXT[7:])
_JOINT = "\ufde7"
"""Texts are joined by this noncharacter to be cleaned in one go. Their count then shows if one of them held it."""

Edit = Callable[[str, bool, bool], str]
"""A decoder step takes a piece, whether it is the first and whether it is an added token, and gives its text."""
_FUSING = ("byte_level", "fuse")
"""The steps that follow one of these see the whole text as a single piece."""


def _clean(text: str, rules: Rules) -> str:
    for old, new in rules:
        text = text.replace(old, new)
    return text


def _escape(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def _byte_level(piece: str, _first: bool, added: bool) -> str:
    return piece if added else _escape(from_byte_chars(piece))


def _byte_fallback(piece: str, _first: bool, _added: bool) -> str:
    found = BYTE_PIECE.fullmatch(piece)
    return _escape(bytes.fromhex(found[1])) if found else piece


def _replace(pattern: str, content: str) -> Edit:
    function = replace(pattern, content)
    return lambda piece, _first, _added: function(piece)


def _strip(char: str, left: int, right: int) -> Edit:
    def edit(piece: str, _first: bool, _added: bool) -> str:
        piece = piece[:left].lstrip(char) + piece[left:]
        kept = max(len(piece) - right, 0)
        return piece[:kept] + piece[kept:].rstrip(char)

    return edit


def _metaspace(mark: str, prepended: bool) -> Edit:
    # Hugging Face drops every mark in the first piece, not only the one that was prepended.
    return lambda piece, first, _added: piece.replace(mark, "" if first and prepended else " ")


def _wordpiece(cleanup: bool) -> Edit:
    def edit(piece: str, first: bool, _added: bool) -> str:
        if not first:
            piece = piece[2:] if piece.startswith("##") else " " + piece
        return _clean(piece, _CLEAN_PIECE) if cleanup else piece

    return edit


_MAKERS: dict[str, Callable[..., Edit]] = {
    "byte_level": lambda: _byte_level,
    "byte_fallback": lambda: _byte_fallback,
    "fuse": lambda: lambda piece, _first, _added: piece,
    "spaces": lambda: lambda piece, first, _added: piece if first else " " + piece,
    "replace": _replace,
    "strip": _strip,
    "metaspace": _metaspace,
    "wordpiece": _wordpiece,
}


class Decoder:
    def __init__(self, steps: Steps, pieces: Sequence[str], types: Sequence[int], cleaning: Rules) -> None:
        built = chain.build(steps, _MAKERS, "decoder")
        fused = next((place + 1 for place, step in enumerate(steps) if step[0] in _FUSING), len(built))
        self._on_piece, self._on_text = built[:fused], built[fused:]
        self._pieces, self._types, self._cleaning = pieces, types, cleaning
        self._first, self._later = Memo(partial(self._piece_text, first=True)), Memo(self._piece_text)

    @cached_property
    def _unused(self) -> frozenset[int]:
        return self._ids_of({TokenType.UNUSED})

    @cached_property
    def _hidden(self) -> frozenset[int]:
        return self._ids_of(SPECIAL_TYPES)

    def _ids_of(self, wanted: Iterable[int]) -> frozenset[int]:
        kinds = set(map(int, wanted))
        if kinds.isdisjoint(self._types):
            return frozenset()
        return frozenset(itertools.compress(itertools.count(), map(kinds.__contains__, self._types)))

    def _piece_text(self, token_id: int, first: bool = False) -> str:
        if not 0 <= token_id < len(self._pieces):
            raise ValueError(f"id {token_id} is out of range: the vocabulary has {len(self._pieces):,} tokens")
        piece = self._pieces[token_id]
        for step in self._on_piece:
            piece = step(piece, first, self._types[token_id] in ADDED_TYPES)
        return piece

    def __call__(self, ids: Sequence[int]) -> bytes:
        if self._unused:
            ids = [token_id for token_id in ids if token_id not in self._unused]
        if not ids:
            return b""
        text = self._finished(self._first[ids[0]] + "".join(map(self._later.__getitem__, ids[1:])))
        return _clean(text, self._cleaning).encode("utf-8", "surrogateescape")

    def each(self, ids: Sequence[int], lengths: Sequence[int]) -> list[str] | None:
        """Decode many lists of ids that lie end to end, or return None if they must be decoded one by one."""
        holds_unused = self._unused and not self._unused.isdisjoint(ids)
        if holds_unused or any(_JOINT in old + new for old, new in self._cleaning):
            return None
        filled = list(filter(None, lengths))
        pieces, first = list(map(self._later.__getitem__, ids)), self._first
        for start in itertools.accumulate(filled[:-1], initial=0) if filled else ():
            pieces[start] = _JOINT + first[ids[start]]
        joined = "".join(pieces)
        if joined.count(_JOINT) != len(filled):
            return None
        if self._on_text:
            joined = "".join([_JOINT + self._finished(text) for text in joined.split(_JOINT)[1:]])
        texts = _escape(_clean(joined, self._cleaning).encode("utf-8", "surrogateescape")).split(_JOINT)[1:]
        if len(texts) != len(filled):
            return None
        left = iter(texts)
        return texts if len(filled) == len(lengths) else [next(left) if length else "" for length in lengths]

    def stream(self, ids: Sequence[int], show_special: bool) -> bytes:
        """Decode ids as the rest of a text that has begun. Spaces are not cleaned, since they were already sent."""
        shown = (i for i in ids if i not in self._unused and (show_special or i not in self._hidden))
        return self._finished("a" + "".join(map(self._later.__getitem__, shown)))[1:].encode("utf-8", "surrogateescape")

    def _finished(self, text: str) -> str:
        for step in self._on_text:
            text = step(_escape(text.encode("utf-8", "surrogateescape")), True, False)
        return text
