"""Each character's script, block and Unicode age. They name things in reports, and change no ids."""

import bisect
import json
import re
from collections.abc import Sequence
from functools import cache
from importlib import resources

from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.charclass import Ranges
from tokparity.tokenizer.builtin.memo import Memo

NO_SCRIPT = "Common"
_SAMPLED = 2000
_LETTER = re.compile("[A-Za-z]").search


@cache
def properties() -> dict[str, dict[str, Ranges]]:
    """For `script`, `block` and `age`, the characters of each value. Ages are in order."""
    data = json.loads(resources.files(__package__).joinpath("unicode_properties.json").read_bytes())
    return {name: {value: charclass.parse_spans(spans) for value, spans in data[name].items()} for name in data}


class _Marks(dict[int, str | None]):
    """For `str.translate`: one character for each script, and none for digits, punctuation and the like."""

    def __init__(self) -> None:
        self.names = [name for name in properties()["script"] if name not in (NO_SCRIPT, "Inherited")]
        scripts = properties()["script"]
        self._spans = sorted((*span, chr(at)) for at, name in enumerate(self.names) for span in scripts[name])

    def __missing__(self, point: int) -> str | None:
        low, high, mark = self._spans[bisect.bisect(self._spans, (point + 1,)) - 1]
        self[point] = mark if low <= point <= high else None
        return self[point]


@cache
def _marks() -> _Marks:
    return _Marks()


def _commonest(marked: str) -> str:
    marked = marked[:: len(marked) // _SAMPLED + 1]
    return _marks().names[ord(max(sorted(set(marked)), key=marked.count))] if marked else NO_SCRIPT


def scripts_of(texts: Sequence[str]) -> list[str]:
    """For each, the one that has the most of its characters."""
    marks, commonest = _marks(), Memo(_commonest)
    return [
        ("Latin" if _LETTER(text) else NO_SCRIPT) if text.isascii() else commonest[text.translate(marks)]
        for text in texts
    ]
