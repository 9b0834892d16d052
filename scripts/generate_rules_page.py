"""Write docs/rules.md from the rules themselves."""

from pathlib import Path

from tokparity.audit.rules import all_rules
from tokparity.core.atomic import write_text

TARGET = Path(__file__).parents[1] / "docs/rules.md"
INTRODUCTION = """# Rules

A rule needs no runtime or second tokenizer, so it works offline. `check`, `scan`, `fix` and `inspect` apply all to a
GGUF, and `check` without `--gguf` to the model's folder. Names are stable. `tokparity rules NAME` gives a rule's test
and remedy, and `make tables` generates this page.
"""


def page() -> str:
    lines = [f"- `{rule.name}`: {rule.summary}" for rule in all_rules().values()]
    return "\n".join([INTRODUCTION, *lines]) + "\n"


if __name__ == "__main__":
    write_text(TARGET, page())
