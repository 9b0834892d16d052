"""The `INFO`, `WARN` and `ERROR` lines, and the words for a finding that every format shares."""

from tokparity.report.notation import counted, printable, shell_command, show
from tokparity.report.results import Difference, Finding, Run

_KINDS = {"piece": "detokenize=False", "detokenize": "detokenize=True"}
_MAX_ARGUMENT = 200


def kind_name(check: str) -> str:
    return _KINDS.get(check, check)


def describe(difference: Difference) -> str:
    """An `ERROR` line without that word."""
    d = difference
    parts = [kind_name(d.check)]
    given = {"key": d.key if d.check == "metadata" else None, "id": d.token_id, "text": d.text, "ids": d.ids}
    parts += [f"{name}={show(value)}" for name, value in given.items() if value is not None]
    parts += [f"{flag}=False" for flag, on in d.options._asdict().items() if not on]
    if d.check in ("crash", "timeout", "load"):
        parts += [f"signal={printable(d.signal)}"] if d.signal else []
        # With a signal, the line is complete; what the runtime printed as it died is an explanation.
        parts += [f"message={show(d.result)}"] if d.result and not d.signal else []
    else:
        parts += [f"expected={show(d.expected)}", f"result={show(d.result)}"]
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


def reach(finding: Finding, run: Run) -> str:
    """How much a finding matters."""
    text = counted(finding.count, "difference")
    if total := run.checked.get("corpus"):
        share = min(finding.corpus_count / total, 1)
        part = "none" if not share else "under 0.1%" if share < 0.001 else f"{share:.1%}"
        text += f", {part} of your {counted(total, 'text')}"
    return text


def effect_lines(finding: Finding) -> list[str]:
    """What a fault of the file leads to, beside its own example."""
    return [
        f"It leads to {counted(effect.count, 'difference')} like: {describe(effect)}" for effect in finding.effects[1:]
    ]


def reproduce_command(finding: Difference, run: Run) -> str:
    text = finding.text
    if text is None:
        check = {"metadata": "metadata", "load": "metadata", "decode": "decode"}.get(finding.check, "ids")
        if finding.ids and run.gguf:
            return shell_command(["tokparity", "detokenize", run.gguf, *map(str, finding.ids), "--impl", run.impl])
        return shell_command(["tokparity", "check", *run.command, "--checks", check])
    flags = [f"--no-{flag.replace('_', '-')}" for flag, on in finding.options._asdict().items() if not on]
    if "\0" in text or len(text) > _MAX_ARGUMENT:
        # An argument cannot hold NUL, or be very long.
        source = shell_command(
            ["python3", "-c", f"import sys; sys.stdout.buffer.write(({show(text, limit=None)}).encode())"]
        )
        return f"{source} | {shell_command(['tokparity', 'explain', *run.command, *flags, '--stdin'])}"
    return shell_command(["tokparity", "explain", *run.command[1:], *flags, "--", *run.command[:1], text])


def advice(finding: Finding, run: Run) -> str:
    """What to do about it."""
    if finding.repair is not None and run.gguf:
        trust = [word for word in run.command if word == "--trust-remote-code"]
        command = [
            "tokparity",
            "fix",
            run.gguf,
            "--model",
            *run.command[:1],
            "-o",
            "fixed.gguf",
            *finding.repair,
            *trust,
        ]
        return f"{finding.advice} Repair a copy: {shell_command(command)}".strip()
    return finding.advice


def title(run: Run) -> str:
    version = f" ({run.impl_version})" if run.impl_version and run.impl_version not in run.impl else ""
    return printable(f"{run.model or run.gguf} in {run.impl}{version}")
