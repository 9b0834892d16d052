"""Ways of storing a text that change its code points, and not what a person reads."""

import unicodedata
from collections.abc import Callable
from typing import NamedTuple


class Way(NamedTuple):
    """`store` writes a text in this way, and `undo` takes the way out of a text that has it."""

    store: Callable[[str], str]
    undo: Callable[[str], str]


def _composed(text: str) -> str:
    """Give the text in NFC, if that joins any characters."""
    composed = unicodedata.normalize("NFC", text)
    return composed if len(composed) < len(text) else text


def _without_variants(text: str) -> str:
    """Give the text in NFC, if that joins none: it has the Greek oxia, say, or marks in another order."""
    return unicodedata.normalize("NFC", text) if _composed(text) == text else text


WAYS = {
    "decomposed accents": Way(lambda text: unicodedata.normalize("NFD", text), _composed),
    "letters that NFC respells": Way(str, _without_variants),
    "CRLF line ends": Way(lambda text: text.replace("\n", "\r\n"), lambda text: text.replace("\r", "")),
    "tabs": Way(lambda text: text.replace("    ", "\t"), lambda text: text.expandtabs(4)),
    "only capitals": Way(str.upper, lambda text: text.lower() if text.upper() == text else text),
    "no-break spaces": Way(
        lambda text: text.replace(" ", "\xa0", 2).replace(". ", ".\xa0 "),
        lambda text: text.replace("\xa0", " ").replace("\u202f", " "),
    ),
}


def undone(text: str) -> dict[tuple[str, ...], str]:
    """Give the text without each way that it has, by the way's name, and last without all of them."""
    each = {name: plain for name, way in WAYS.items() if (plain := way.undo(text)) != text}
    for name in each:
        text = WAYS[name].undo(text)
    return {**{(name,): plain for name, plain in each.items()}, tuple(each): text} if each else {}
