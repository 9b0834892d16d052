"""`rules` lists the rules, or explains one."""

import argparse
import textwrap

from tokparity.audit.rules import all_rules
from tokparity.cli.console import print_lines
from tokparity.core.errors import TokparityError
from tokparity.report.terminal import table

_WIDTH = 100


def rules(args: argparse.Namespace) -> int:
    known = all_rules()
    if args.name is None:
        print_lines(table([[rule.name, rule.summary] for rule in known.values()]))
        return 0
    if args.name not in known:
        raise TokparityError(f"there is no rule {args.name!r}. Choose among {', '.join(known)}.")
    rule = known[args.name]
    paragraphs = [f"{rule.name}: {rule.summary}.", rule.explanation, f"What to do: {rule.remedy}"]
    if rule.model_remedy:
        paragraphs.append(f"In a model's folder: {rule.model_remedy}")
    print("\n\n".join(textwrap.fill(paragraph, _WIDTH) for paragraph in paragraphs))
    return 0
