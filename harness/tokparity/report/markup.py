"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from tokparity.core.notation import printable


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    text = printable(text)
    return f"{_ticks(text, 1)} {text} {_ticks(text, 1)}" if "`" in text else f"`{text or ' '}`"


def block(lines: Iterable[str], language: str = "text") -> list[str]:
    body = "\n".join(map(printable, lines))
    return [_ticks(body, 3) + language, body, _ticks(body, 3), ""]


def prose(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#@!])", r"\\\1", printable(text))


def is_web_link(text: str | None) -> bool:
    """Tell whether a stored text is safe to make a link of."""
    return bool(text and re.fullmatch(r"https://[\w./#?=&%~+-]+", text, re.ASCII))


def words_and_commands(text: str, commands: Iterable[str]) -> list[tuple[str, bool]]:
    """Cut a text into stretches, each with whether it is one of these commands, which are to be copied whole."""
    longest_first = sorted(commands, key=len, reverse=True)
    parts = re.split(f"({'|'.join(map(re.escape, longest_first))})", text) if longest_first else [text]
    return [(part, at % 2 == 1) for at, part in enumerate(parts) if part]


def prose_with_commands(text: str, commands: Iterable[str]) -> str:
    return "".join(code(part) if is_command else prose(part) for part, is_command in words_and_commands(text, commands))


def grid(head: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return ["| " + " | ".join(map(prose, row)) + " |" for row in (head, ["---"] * len(head), *rows)] + [""]
