"""Write docs/commands.md from the command line's parser."""

import argparse
from collections import defaultdict
from pathlib import Path

from tokparity.cli.parser import build_parser
from tokparity.core.atomic import write_text
from tokparity.runtimes.spec import FORMS

TARGET = Path(__file__).parents[1] / "docs/commands.md"
INTRODUCTION = """# Commands

`make tables` generates this page. Defaults are in parentheses, and `tokparity COMMAND --help` also describes the
positional arguments. [Runtimes](runtimes.md) has the forms of SPEC.
"""


def commands() -> dict[str, argparse.ArgumentParser]:
    (action,) = (one for one in build_parser()._actions if isinstance(one, argparse._SubParsersAction))
    return dict(action.choices)


def positional(action: argparse.Action) -> str:
    forms = {"?": "[{}]", "*": "[{}...]", "+": "{}..."}
    return forms.get(str(action.nargs), "{}").format(action.metavar)


def flag_line(action: argparse.Action) -> str:
    value = action.metavar or "|".join(action.choices or ())
    usage = f"{', '.join(action.option_strings)} {value}".strip()
    meaning = (action.help or "").replace(FORMS, "any SPEC")
    return f"- `{usage}`: {meaning}" if meaning else f"- `{usage}`"


def page() -> str:
    """List each command with its own flags, and then the flags that several share, once."""
    parsers = commands()
    users = defaultdict(list)
    for name, parser in parsers.items():
        for action in parser._actions:
            if action.option_strings and action.dest != "help":
                users[flag_line(action)].append(name)
    groups = defaultdict(list)
    for line, names in users.items():
        groups[tuple(names)].append(line)

    parts = [INTRODUCTION.rstrip()]
    for name, parser in parsers.items():
        usage = " ".join([name, *(positional(one) for one in parser._actions if not one.option_strings)])
        summary = str(parser.description)
        parts += [f"## {usage}", f"{summary[0].upper()}{summary[1:]}."]
        if own := groups.pop((name,), None):
            parts.append("\n".join(own))
    parts.append("## Shared flags")
    for names, lines in groups.items():
        parts += [f"**{', '.join(names)}**", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    write_text(TARGET, page())
