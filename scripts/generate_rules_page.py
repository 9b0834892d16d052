"""Write docs/rules.md from the rules themselves."""

from pathlib import Path

from tokparity.audit.rules import all_rules
from tokparity.core.atomic import write_text

TARGET = Path(__file__).parents[1] / "docs/rules.md"
INTRODUCTION = """# Rules

A rule finds a fault with no runtime and no second tokenizer, so it works offline and for a gated model. `check`,
`scan`, `fix` and `inspect` apply every rule to a GGUF. `check FOLDER` with no `--gguf` applies them to the model
itself, before it is converted. An oddity that sound models have too is a `WARN`, and no finding.

A rule's name is stable, and is a finding's `rule`. `tokparity rules [NAME]` shows what this page does.
`make tables` generates it.
"""


def page() -> str:
    sections = [INTRODUCTION]
    for rule in all_rules().values():
        in_a_folder = f" In a model's folder: {rule.model_remedy}" if rule.model_remedy else ""
        summary = rule.summary[0].upper() + rule.summary[1:]
        sections.append(f"## {rule.name}\n\n{summary}. {rule.explanation}\n\n{rule.remedy}{in_a_folder}\n")
    return "\n".join(sections)


if __name__ == "__main__":
    write_text(TARGET, page())
