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
_SHARED = (NO_SCRIPT, "Inherited")
_SAMPLED = 2000
_LETTER = re.compile("[A-Za-z]").search


@cache
def properties() -> dict[str, dict[str, Ranges]]:
    """Give the characters of each value of `script`, `block` and `age`. Ages are in order."""
    data = json.loads(resources.files(__package__).joinpath("unicode_properties.json").read_bytes())
    return {name: {value: charclass.parse_spans(spans) for value, spans in data[name].items()} for name in data}


@cache
def _marks() -> Memo[int, str | None]:
    """Build a table for `str.translate` that turns a character into a mark for its script, or drops it."""
    scripts = enumerate(properties()["script"].items())
    spans = sorted((*span, chr(at)) for at, (name, its) in scripts if name not in _SHARED for span in its)

    def mark_of(point: int) -> str | None:
        low, high, mark = spans[bisect.bisect(spans, (point + 1,)) - 1]
        return mark if low <= point <= high else None

    return Memo(mark_of)


def _commonest(marked: str) -> str:
    marked = marked[:: len(marked) // _SAMPLED + 1]
    return list(properties()["script"])[ord(max(sorted(set(marked)), key=marked.count))] if marked else NO_SCRIPT


def scripts_of(texts: Sequence[str]) -> list[str]:
    """Name the script that has the most characters in each text."""
    marks, commonest = _marks(), Memo(_commonest)
    return [
        ("Latin" if _LETTER(text) else NO_SCRIPT) if text.isascii() else commonest[text.translate(marks)]
        for text in texts
    ]
