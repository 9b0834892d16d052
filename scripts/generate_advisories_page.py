"""Write docs/advisories.md from the advisories' files."""

import itertools
from pathlib import Path

from tokparity.core.atomic import write_text
from tokparity.diagnose.advisories import advisories_in

TARGET = Path(__file__).parents[1] / "docs/advisories.md"
INTRODUCTION = """# Advisories

An advisory names a bug of a real runtime or library. It is the first hypothesis of a run, and must predict that run's
answers like any other; it excuses nothing. "Fixed in" is the first build that we ran and that gets the advisory's
example right, in a file with the right keys. An earlier one may have the fix too. llama.cpp v0.9.0 is run as the
library in node-llama-cpp 3.22.3. `tokparity rules NAME` explains one, and `make tables` generates this page.
"""


def page() -> str:
    lines = [INTRODUCTION.rstrip()]
    for runtime, advisories in itertools.groupby(advisories_in("*"), key=lambda advisory: advisory.runtime):
        lines += ["", f"## {runtime}", "", "|Name|Bug|Seen in|Fixed in|", "|---|---|---|---|"]
        for one in advisories:
            name = f"[`{one.name}`]({one.link})" if one.link else f"`{one.name}`"
            lines.append(f"|{name}|{one.title}|{', '.join(one.seen_in)}|{one.fixed_in or ''}|")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    write_text(TARGET, page())
