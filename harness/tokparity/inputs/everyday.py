"""The everyday sample, on which every finding is weighed. It is model-written."""

import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import resources
from typing import Any

from tokparity.core.cases import Labels
from tokparity.inputs.storage import WAYS

_LONG_DOCUMENT = 30_000
"""A long document has this many characters, which is a prompt of some 8,000 tokens."""


WIDER = "wider sample"
_RESTORED = {
    "decomposed accents": ("Spanish", "German", "Czech", "Vietnamese", "Greek", "Japanese", "Korean"),
    "CRLF line ends": ("Markdown", "source code", "conversations"),
    "tabs": ("source code",),
    "only capitals": ("English", "German", "Turkish", "Russian", "Greek"),
    "no-break spaces": ("English", "numbers"),
}
"""The first two texts of these groups are also stored in each way."""


@cache
def _written(name: str = "everyday.toml") -> dict[str, Any]:
    return tomllib.loads(resources.files(__package__).joinpath(name).read_text("utf-8"))


def is_language(group: str) -> bool:
    """Tell whether a group of the sample is a language, and not a kind of text such as source code."""
    return group in _written()["prose"]


def everyday_texts(chats: Sequence[str]) -> Iterator[tuple[str, Labels]]:
    """Yield each text with its language or kind. `chats` are conversations in the model's own template."""
    prose, other = _written()["prose"], _written()["other"]
    for language, lines in prose.items():
        yield from ((text, (("language", language),)) for text in lines.splitlines())
    for kind, texts in other.items():
        yield from ((text, (("language", kind),)) for text in texts)
    yield from ((chat, (("language", "conversations"),)) for chat in chats)
    page = "\n\n".join(filter(str.isascii, [*prose["English"].splitlines(), *other["Markdown"], *other["source code"]]))
    yield "\n\n".join([page] * (_LONG_DOCUMENT // len(page))), (("language", "long documents"),)


def wider_texts() -> Iterator[tuple[str, Labels]]:
    """Yield more kinds of text for the sample, and some of its first ones stored in other ways."""
    for kind, texts in _written("everyday_wider.toml").items():
        yield from ((text, (("language", kind),)) for text in texts)
    first = {language: lines.splitlines() for language, lines in _written()["prose"].items()} | _written()["other"]
    for way, groups in _RESTORED.items():
        for group in groups:
            stored = ((text, WAYS[way].store(text)) for text in first[group][:2])
            yield from ((new, (("language", group),)) for old, new in stored if new != old)
    # In the other long document, no cut can fall inside a character.
    yield " ".join([*first["Russian"][:2], first["Simplified Chinese"][0]] * 50), (("language", "long documents"),)
