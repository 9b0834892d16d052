"""A conversation's two prompts as a diff."""

import difflib
import re

from tokparity.report.chips import visible

_WIDTH = 100
_LINES = re.compile(r"(?<=\n)")
_CLAUSES = re.compile(r"(?<=[,.] )|(?<=[>\]}])(?=[<\[])")
_HIDDEN_SPACE = re.compile(r" (?= *\n)|(?<![,.]) (?= *\Z)")
_MARKS = {" ": " ", "\n": "↵", "↵": "\\u21b5"}


def _shown(part: str) -> str:
    hidden = {space.start() for space in _HIDDEN_SPACE.finditer(part)}
    return "".join(_MARKS[c] if c in _MARKS and at not in hidden else visible(c) for at, c in enumerate(part))


def _lines(prompt: str) -> list[str]:
    """Cut a prompt at its line breaks, and long lines, such as a tool's JSON, also after commas and tags."""
    parts = (part for line in _LINES.split(prompt) for part in (_CLAUSES.split(line) if line[_WIDTH:] else [line]))
    return [_shown(part) for part in parts if part]


def prompt_diff(expected: str, result: str, names: tuple[str, str]) -> list[str]:
    """Give the diff of two prompts, in which `↵` is a line break of the prompt itself."""
    return list(difflib.unified_diff(_lines(expected), _lines(result), *names, lineterm=""))
