"""Read the manual's pages, and the sessions that they show."""

import re

from support import ROOT


def page(name, heading=None):
    """The text of a page of the repository, or of its section with this heading."""
    text = (ROOT / name).read_text("utf-8")
    return text.split(f"\n## {heading}\n")[1].partition("\n## ")[0] if heading else text


def block(text, language):
    return re.search(rf"(?s)```{language}\n(.*?)```", text)[1]


def sessions(text):
    """Each command that follows a `$`, less its `tokparity`, with the lines that are shown under it."""
    found = re.findall(r"(?ms)^\$ tokparity ([^\n]*)\n(.*?)(?=^\$ |^```)", text)
    return [(command, shown.splitlines()) for command, shown in found]


def not_printed(shown, printed):
    """The shown lines that are not in the output. `...` stands for any text."""
    printed = re.sub(r"\x1b\[\d*m", "", printed)
    patterns = {line: ".*".join(map(re.escape, line.split("..."))) for line in shown if line}
    return [line for line, pattern in patterns.items() if not re.search(f"(?m)^{pattern} *$", printed)]
