"""`rules` lists the rules and the advisories, or explains one."""

import argparse
import textwrap

from tokparity.audit.rules import Rule, all_rules
from tokparity.cli.console import print_lines
from tokparity.core.errors import TokparityError
from tokparity.core.notation import listing
from tokparity.diagnose.advisories import Advisory, advisories_in
from tokparity.report.terminal import table

_WIDTH = 100


def rules(args: argparse.Namespace) -> int:
    known = all_rules()
    advisories = {advisory.name: advisory for advisory in advisories_in("*")}
    if args.name is None:
        rows = [[rule.name, rule.summary] for rule in known.values()]
        rows += [[advisory.name, advisory.title] for advisory in advisories.values()]
        print_lines(table(rows))
        return 0
    if args.name in known:
        paragraphs = _on_a_rule(known[args.name])
    elif args.name in advisories:
        paragraphs = _on_an_advisory(advisories[args.name])
    else:
        raise TokparityError(f"there is no rule or advisory {args.name!r}. `tokparity rules` lists them.")
    wrapper = textwrap.TextWrapper(_WIDTH, break_long_words=False, break_on_hyphens=False)
    print("\n\n".join(map(wrapper.fill, paragraphs)))
    return 0


def _on_a_rule(rule: Rule) -> list[str]:
    paragraphs = [f"{rule.name}: {rule.summary}.", rule.explanation, f"What to do: {rule.remedy}"]
    if rule.model_remedy:
        paragraphs.append(f"In a model's folder: {rule.model_remedy}")
    return paragraphs


def _on_an_advisory(advisory: Advisory) -> list[str]:
    fixed = f"Fixed in {advisory.fixed_in}." if advisory.fixed_in else "No build is known to fix it."
    paragraphs = [
        f"{advisory.name}: {advisory.title}.",
        f"It can touch tokenizers whose tokenizer.ggml.model is {listing(advisory.families, 'or')}, "
        f"and was seen with {advisory.model} in {listing(advisory.seen_in)}. {fixed}",
    ]
    if advisory.link:
        paragraphs.append(f"Upstream: {advisory.link}")
    return paragraphs
