"""The `INFO`, `WARN` and `ERROR` lines, and the words for a finding that every format shares."""

import difflib
import re

from tokparity.checks.chat import CONVERSATIONS, Chats
from tokparity.checks.registry import AT_RUNTIME, BY_NAME, check_of, found_by, kind_name
from tokparity.core.differences import Difference
from tokparity.core.notation import code_points, counted, listing, look_alikes, printable, share, show, show_parted
from tokparity.core.places import of_yours
from tokparity.decide.remedies import fix_command
from tokparity.report.chips import tokens_as_text
from tokparity.report.results import Finding, Run
from tokparity.runtimes.spec import is_real
from tokparity.sources.outputs import FreeNames
from tokparity.vocab import keys

_LONG_VALUE = 300
_WHOLE_VALUE = 4000
_PROMPT = 120
_TOKENS_SHOWN = 16
_TEMPLATE_PARTS = re.compile(r"(?<=%\})|(?<=\}\})|(?<=\n)")


def describe(difference: Difference, limit: int = _LONG_VALUE) -> str:
    """Write a difference as its `ERROR` line, without that word. A value of over `limit` characters is cut."""
    d = difference
    parts, key = [kind_name(d.check)], None if d.is_refusal or found_by(d) in AT_RUNTIME else d.key
    given: dict[str, object] = {"key": key, "id": d.token_id, "token": d.token}
    given |= {
        "text": d.text,
        "texts": d.texts,
        "types": d.types,
        "ids": d.ids,
        "messages": d.messages,
        **(d.settings or {}),
    }
    given |= {"prefix": d.prefix, "suffix": d.suffix}
    parts += [f"{name}={show(value, limit)}" for name, value in given.items() if value is not None]
    parts += [f"{flag}=False" for flag in d.flags_off]
    if d.is_death or d.is_of_the_whole_file:
        parts += [f"signal={printable(d.signal)}"] if d.signal else []
        # With a signal, the line is complete; what the runtime printed as it died is an explanation.
        parts += [f"message={show(d.result)}"] if d.result and not d.signal else []
    else:
        is_one_token = d.token_id is not None and not key
        expected, result = show_parted(d.expected, d.result, _WHOLE_VALUE if is_one_token else limit)
        parts += [f"expected={expected}", f"result={result}"]
    return " ".join(parts)


def error_lines(run: Run, kinds: tuple[str, ...] | None = None) -> list[str]:
    lines = []
    for kind in dict.fromkeys([*(difference.check for difference in run.differences), *run.omitted]):
        if kinds is None or kind in kinds:
            for difference in (d for d in run.differences if d.check == kind):
                lines.append(f"ERROR  {describe(difference)}")
                lines += (
                    [f"       {printable(str(difference.result))}"] if difference.signal and difference.result else []
                )
            if kind in run.omitted:
                lines.append(f"       ... and {run.omitted[kind]:,} more for {kind_name(kind)}")
    return lines


def label(finding: Finding) -> str:
    """Give a finding's blame, and its rule if it has one."""
    return printable(f"[{finding.blame}] {finding.rule}:" if finding.rule else f"[{finding.blame}]")


def proof(finding: Finding) -> str:
    """Say how well a finding is explained: "proven", "placed in" its stage, or nothing."""
    if finding.proven:
        return "proven"
    return f"placed in the {finding.stage}" if finding.stage else ""


def if_unknown(finding: Finding, run: Run) -> str:
    """Return a sentence for a high fault of a real runtime that matches no advisory, or else ""."""
    is_a_bug = finding.severity == "high" and finding.blame == "implementation" and is_real(run.impl)
    return "This bug is not known to us." if is_a_bug and finding.looked_up and not finding.advisory else ""


def standing_lines(finding: Finding, run: Run) -> list[str]:
    """Say which known bug a finding is or that it is none, and its stage if that is all that was found."""
    lines = [if_unknown(finding, run)]
    if bug := finding.advisory:
        fixed = f", fixed in {bug.fixed_in}" if bug.fixed_in else ""
        lines.append(f"Known as {bug.name}{fixed}{f': {bug.link}' if bug.link else '.'}")
    if finding.stage and not finding.proven:
        lines.append(f"It is {proof(finding)}.")
    return [printable(line) for line in lines if line]


def reach(finding: Finding, run: Run) -> str:
    """Say how much a finding matters."""
    parts = [counted(finding.count, "difference")]
    if finding.sample_count:
        grave = [check for check in BY_NAME.values() if check.is_high and check.name in finding.weighed_in]
        parts.append(counted(finding.sample_count, (grave[0] if grave else check_of(finding)).everyday))
    if finding.conversations:
        parts.append(of_yours(finding.conversations, run.checked.get(CONVERSATIONS, 0), finding.places or ()))
    if (total := run.checked.get("corpus")) and not (finding.conversations and finding.checks == [Chats.name]):
        parts.append(
            f"{share(finding.corpus_count, total) if finding.corpus_count else 'none'} of your {counted(total, 'text')}"
        )
    return (f"{finding.severity}: " if finding.severity else "") + ", ".join(parts)


def template_diff(finding: Difference) -> list[str]:
    """Give the diff of a chat template that differs. Many are one line, so each tag gets its own."""
    sides = (finding.expected, finding.result)
    if not str(finding.key).startswith(keys.CHAT_TEMPLATE) or not all(isinstance(side, str) for side in sides):
        return []
    model, file = ([printable(part) for part in _TEMPLATE_PARTS.split(side) if part] for side in sides)
    return list(difflib.unified_diff(model, file, "the model's template", "the file's", n=2, lineterm=""))


def effect_lines(finding: Finding) -> list[str]:
    """Say what a fault of the file leads to beside its own example, and show a conversation's two prompts."""
    lines = [f"It leads to {counted(one.count, 'difference')} like: {describe(one)}" for one in finding.effects[1:]]
    lines += [f"For the same reason, {part.cause}: {describe(part)}" for part in finding.includes or ()]
    if finding.witness and not finding.witness.is_of_the_whole_file:
        in_the_run = any(one.as_difference() == finding.witness for one in finding.effects)
        where = "" if in_the_run else ", in tokparity's own tokenizer"
        lines.append(f"Witness{where}: {describe(finding.witness)}")
    return [*map(printable, lines), *prompt_lines(finding)]


def token_lines(finding: Finding) -> list[str]:
    """Give the tokens of a finding's example as text, if it is a short text that both sides encode."""
    example = finding.example
    sides = (example.expected, example.result)
    if example.text is None or not all(isinstance(ids, list) and len(ids) <= _TOKENS_SHOWN for ids in sides):
        return []
    expected, result = (tokens_as_text(ids, finding) for ids in sides)
    points = "" if finding.everyday else code_points(example.text)
    text = show(example.text, _PROMPT) + (f" ({points})" if points else "")
    return [f"The tokens of {text} should be {expected}, and are {result}."]


def prompt_lines(finding: Finding) -> list[str]:
    """Show where a conversation's two prompts part, and spell out texts that only look equal."""
    lines = []
    if len(set(finding.prompts)) == 2:
        right, given = show_parted(finding.prompts[0], finding.prompts[1], _PROMPT)
        lines.append(f"The model should be given {right}, and is given {given}.")
    if points := look_alikes(*(finding.prompts or (finding.expected, finding.result))):
        lines.append(f"Where the two first part, they have {points}.")
    return list(map(printable, lines))


def advice(finding: Finding, run: Run) -> str:
    """Give a finding's advice. One that was never weighed has the flags of a repair, and not its command."""
    if finding.severity is None and finding.repair is not None and run.gguf:
        flags = ["--model", *run.command[:1], *finding.repair]
        return f"{finding.advice} {fix_command(run.gguf, FreeNames().after(run.gguf), flags)}".strip()
    return finding.advice


def remedy_code(finding: Finding) -> list[str]:
    """Give the lines of Python that carry out a finding's remedies, with an empty one between two of them."""
    return "\n\n".join(remedy.code for remedy in finding.remedies if remedy.code).splitlines()


def runtime_name(run: Run) -> str:
    version = run.impl_version or ""
    if "@" in run.impl and version.startswith(f"{run.impl.partition('@')[2]} ("):
        return f"{run.impl} {version.partition(' ')[2]}"
    return run.impl + (f" ({version})" if version not in run.impl else "")


def title(run: Run) -> str:
    return printable(f"{run.model or run.gguf} in {runtime_name(run)}")


def inapplicable(run: Run) -> list[str]:
    alike: dict[str | None, list[str]] = {}
    for check, result in run.checks.items():
        if result.lacking and result.reason not in run.warnings:
            alike.setdefault(result.reason, []).append(check)
    return [
        f"the {listing(checks)} {'check does' if len(checks) == 1 else 'checks do'} not apply: {why}"
        for why, checks in alike.items()
    ]
