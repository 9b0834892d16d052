"""`explain` shows one text or one conversation on both sides."""

import argparse
import shutil
from dataclasses import replace
from functools import partial

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tokparity.cli.console import Display, limits_of, model_options, print_lines, standard_input
from tokparity.core.answers import EncodeOptions, shared_start
from tokparity.core.errors import TokparityError
from tokparity.core.notation import printable, show
from tokparity.core.textfile import require_unicode
from tokparity.inputs.files import conversation_at
from tokparity.inputs.stored.records import Layout
from tokparity.report.chips import align, visible
from tokparity.report.lines import error_lines, title
from tokparity.report.prompt_diff import prompt_diff
from tokparity.report.terminal import cause_lines, table
from tokparity.report.upstream import FACTS, IN_YOUR_OWN_WORDS, bug_report
from tokparity.run.options import default_impl, versions
from tokparity.tasks import explain as explaining

_MAX_PARTS = 60
_MAX_PART_LENGTH = 200
_DIFF_STYLES = {"-": "green", "+": "red", "@": "dim"}
_LABELS = ("expected  ", " " * 10, "result    ", " " * 10, " " * 10)


def _piece(explanation: explaining.Explanation, token_id: int) -> str:
    pieces = explanation.pieces
    return visible(pieces[token_id] or "") if 0 <= token_id < len(pieces) else "?"


def _stage_rows(explanation: explaining.Explanation) -> list[list[str]]:
    def shown(part: str | int) -> str:
        if isinstance(part, int):
            return f"{_piece(explanation, part)}={part}"
        return f"[{visible(part[:_MAX_PART_LENGTH])}{'...' if len(part) > _MAX_PART_LENGTH else ''}]"

    return [
        [f"  {stage}", " ".join(map(shown, parts[:_MAX_PARTS])) + (" ..." if len(parts) > _MAX_PARTS else "")]
        for stage, parts in explanation.stages.items()
    ]


def _aligned(explanation: explaining.Explanation) -> list[Text]:
    """Draw pieces over ids for both sides, and under them a row of carets that works without colour."""
    stretches, cut = align(explanation.expected, explanation.result)
    width = max(shutil.get_terminal_size().columns, 40)
    blocks = [[Text(label) for label in _LABELS]]
    for same, expected, result in stretches:
        for at in range(max(len(expected), len(result))):
            cells = [
                cell
                for ids in (expected, result)
                for cell in ((_piece(explanation, ids[at]), str(ids[at])) if at < len(ids) else ("", "-"))
            ]
            size = max(map(cell_len, cells))
            if cell_len(blocks[-1][0].plain) + size > width:
                blocks.append([Text(label) for label in _LABELS])
            styles = ("cyan", "dim", "cyan", "dim", "") if same else ("bold green", "green", "bold red", "red", "red")
            for row, cell, style in zip(blocks[-1], [*cells, "" if same else "^" * size], styles, strict=True):
                row.append(cell, style).append(" " * (size + 2 - cell_len(cell)))
    rows = [row for block in blocks for row in block]
    return [*rows, Text("Only the tokens around the first difference are shown.")] if cut else rows


def _print_tokens(explanation: explaining.Explanation) -> None:
    if isinstance(explanation.result, list):
        console = Console(highlight=False, soft_wrap=True)
        for row in _aligned(explanation):
            row.rstrip()
            console.print(row)


def _print_prompts(explanation: explaining.Explanation) -> None:
    """Show a conversation's two prompts as a diff, or its tokens where the prompts do not show the difference."""
    names = printable(explanation.run.expected_from), printable(explanation.run.impl)
    diff = prompt_diff(explanation.prompts[0], explanation.prompts[1], names) if explanation.prompts else []
    print()
    console = Console(highlight=False, soft_wrap=True)
    for line in diff:
        console.print(Text(line, _DIFF_STYLES.get(line[0], "")))
    if not diff and explanation.result != explanation.expected:
        print_lines(["The two prompts read the same, and are cut into other tokens."] * bool(explanation.prompts))
        _print_tokens(explanation)


def explain(args: argparse.Namespace) -> int:
    if [args.text is not None, args.stdin, args.chat is not None].count(True) != 1:
        raise TokparityError("explain needs one text. Give TEXT, or --stdin; or --chat FILE for a conversation.")
    flags = EncodeOptions(args.add_special, args.parse_special)
    if args.chat is not None and flags != EncodeOptions():
        raise TokparityError("a conversation has no --no-add-special or --no-parse-special. Leave that flag out.")
    if args.field and args.chat is None:
        raise TokparityError("--field names where --chat FILE has its messages. Give both, or neither.")
    options = replace(model_options(args), reference=args.reference, limits=limits_of(args))
    options = replace(
        options, ggufs=[args.gguf] if args.gguf else [], impls=[args.impl or default_impl(args.gguf or ())]
    )
    if args.chat is not None:
        conversation = conversation_at(args.chat, Layout(fields=[args.field] if args.field else ()))
        task = partial(explaining.explain_chat, conversation)
    else:
        text = standard_input() if args.stdin else require_unicode(args.text, "TEXT")
        task = partial(explaining.explain, text, flags)
    with Display() as display:
        explanation = task(options, display)
    run = explanation.run
    print_lines([f"INFO VOCABFILE: {run.gguf!r}"] if run.gguf else [])
    print_lines([f"INFO {title(run)}", *(f"WARN {printable(w)}" for w in run.warnings)])
    if args.chat is not None:
        _print_prompts(explanation)
    else:
        print(f"\n{printable(run.expected_from)}, stage by stage, on {show(text)}:")
        print_lines([*table(_stage_rows(explanation)), ""])
        _print_tokens(explanation)
    if not run.findings:
        print("Both sides give the same ids.")
        return 0
    if isinstance(explanation.result, list) and (explanation.expected or args.chat is None):
        print(f"They part at token {shared_start(explanation.expected, explanation.result)}, counted from 0.")
    print_lines(error_lines(run) + cause_lines(run, commands=False))
    for finding in (finding for finding in run.findings if finding.blame == "implementation" and args.chat is None):
        print_lines(["", f"{FACTS}. {IN_YOUR_OWN_WORDS}", "", *bug_report(finding, run, versions())])
    return 1
