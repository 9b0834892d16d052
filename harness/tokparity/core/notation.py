"""How values are written for people: Python `repr`s, with long runs folded."""

import itertools
import re
import shlex
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from tokparity.core.answers import shared_start

_LONG_RUN = 32
_RUNS = re.compile(rf"(?s)(.)\1{{{_LONG_RUN},}}")
_MAX_LENGTH = 4000
_SHORT_TEXT = 8
_WINDOW = 48


def show(value: Any, limit: int | None = _MAX_LENGTH) -> str:
    """`'m'*50000` for a run of over 32 equal characters, and `[76]*50000` for ids."""
    if isinstance(value, dict) and "hex" in value:
        value = bytes.fromhex(value["hex"])
    if isinstance(value, dict) and "error" in value:
        return f"Error({show(value['error'])})"
    if isinstance(value, str):
        shown = _show_text(value)
    else:
        shown = _show_list(value) if isinstance(value, list) else repr(value)
    if limit and len(shown) > limit:
        return f"{shown[:limit]}... ({len(shown) - limit:,} more characters in the JSON report)"
    return shown


def show_parted(one: Any, other: Any, limit: int) -> tuple[str, str]:
    """Two values. If either is over `limit` characters long, both are shown from just before they part."""
    whole = show(one, None), show(other, None)
    if max(map(len, whole)) <= limit:
        return whole
    if type(one) is not type(other) or not isinstance(one, str | list):
        return show(one, limit), show(other, limit)
    width = _WINDOW if isinstance(one, str) else _WINDOW // 4
    start = max(shared_start(one, other) - width // 4, 0)

    def window(value: Any) -> str:
        before = f"<{start:,} equal>+" if start else ""
        rest = len(value) - start - width
        return before + show(value[start : start + width], limit) + (f"+<{rest:,} more>" if rest > 0 else "")

    return window(one), window(other)


def _show_text(text: str) -> str:
    parts, done = [], 0
    for run in _RUNS.finditer(text):
        if run.start() > done:
            parts.append(repr(text[done : run.start()]))
        parts.append(f"{run[1]!r}*{len(run[0])}")
        done = run.end()
    if done < len(text) or not parts:
        parts.append(repr(text[done:]))
    return "+".join(parts)


def _show_list(items: list[Any]) -> str:
    parts: list[str] = []
    plain: list[Any] = []
    for item, group in itertools.groupby(items):
        run = list(group)
        if len(run) <= _LONG_RUN:
            plain += run
            continue
        if plain:
            parts.append(repr(plain))
        parts.append(f"[{item!r}]*{len(run)}")
        plain = []
    if plain or not parts:
        parts.append(repr(plain))
    return "+".join(parts)


def printable(text: str) -> str:
    """`text` with everything that a terminal would obey or hide written as an escape."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def code_points(text: str | None) -> str:
    """`U+0065 U+0301` for a short text beyond ASCII, which could be mistaken for another; else empty."""
    if not text or text.isascii() or len(text) > _SHORT_TEXT:
        return ""
    return " ".join(f"U+{ord(char):04X}" for char in text)


def look_alikes(one: Any, other: Any) -> str:
    """`U+00E9 against U+0065 U+0301` where two texts first part, if they could be taken for equal there; else empty."""
    if not (isinstance(one, str) and isinstance(other, str)) or one == other:
        return ""
    start = shared_start(one, other)
    if start and any(_joins(text[start : start + 1]) for text in (one, other)):
        start -= 1
    ends = [text[start : start + 1] + "".join(itertools.takewhile(_joins, text[start + 1 :])) for text in (one, other)]
    # Whether two letters have one shape depends on the font, so any beyond ASCII are spelled out.
    if not all(ends) or "".join(ends).isascii():
        return ""
    return " against ".join(" ".join(f"U+{ord(char):04X}" for char in end[:_SHORT_TEXT]) for end in ends)


def _joins(char: str) -> bool:
    """Tell whether a character is drawn as a part of the one before it, as accents and Hangul's vowels are."""
    return bool(char) and (unicodedata.category(char).startswith("M") or "\u1160" <= char <= "\u11ff")


def read_as(text: str, read: str) -> str:
    """Say that one short text is read as another, with their code points if that is all that sets them apart."""
    alike = unicodedata.normalize("NFKC", text) == unicodedata.normalize("NFKC", read) or len(text) == len(read) == 1
    points = look_alikes(text, read) if alike and text.lower() != read and text.isprintable() else ""
    return f"{show(text)} is read as {show(read)}{points and f' ({points})'}"


def shell_command(arguments: Iterable[str]) -> str:
    """One line for bash or zsh, or on Windows for cmd.exe, whatever the arguments hold. None can hold NUL."""
    if sys.platform == "win32":
        return " ".join(map(_cmd_quote, arguments))
    return " ".join(shlex.quote(word) if _survives_pasting(word) else _ansi_quote(word) for word in arguments)


def _cmd_quote(word: str) -> str:
    """Quote for cmd.exe. It expands %NAME% even inside quotes, so a percent sign is escaped outside them."""
    if re.fullmatch(r"\w[\w@+=:./\\-]*|--?[\w-]*", word, re.ASCII):
        return word

    def quoted(part: str) -> str:
        # A program reads backslashes before a quote in pairs, and two quotes as one.
        return '"' + re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", part) + '"'

    return "^%".join(map(quoted, word.split("%")))


def _survives_pasting(word: str) -> bool:
    marks = any(unicodedata.category(char).startswith("M") for char in word)
    return word.isprintable() and not marks and unicodedata.is_normalized("NFC", word)


def _ansi_quote(word: str) -> str:
    raw = word.encode("utf-8", "surrogateescape")
    return "$'" + "".join(chr(b) if 0x20 <= b < 0x7F and b not in b"'\\" else f"\\x{b:02x}" for b in raw) + "'"


def counted(count: int, one: str, several: str | None = None) -> str:
    """`1 cause`, `1,200 causes`."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def listing(words: Sequence[str], last: str = "and") -> str:
    """`a, b and c`."""
    return f" {last} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def as_sentence(words: str) -> str:
    """End a clause with a full stop, and give it a capital unless it starts with a name such as a key or a package."""
    if re.match(r"(?!tokparity|transformers)[a-z]+(?:'s|,)?(?: |$)", words):
        words = words[0].upper() + words[1:]
    return words if words.endswith(".") else f"{words}."


def share(part: int, whole: int) -> str:
    """A percentage that is never rounded to none or to all."""
    if part <= 0 or part >= whole:
        return "100.0%" if part > 0 else "0%"
    return "under 0.1%" if part < whole / 1000 else f"{min(part / whole, 0.999):.1%}"
