"""The everyday sample, on which every finding is weighed. It is model-written."""

import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import resources
from typing import Any

from tokparity.core.cases import Labels

_LONG_DOCUMENT = 30_000
"""A long document has this many characters, which is a prompt of some 8,000 tokens."""


@cache
def _written() -> dict[str, Any]:
    return tomllib.loads(resources.files(__package__).joinpath("everyday.toml").read_text("utf-8"))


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
