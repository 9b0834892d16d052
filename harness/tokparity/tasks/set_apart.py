"""The texts of a new golden pair that a runtime gets wrong are kept beside the pair, with their causes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tokparity.checks.encode import Encode
from tokparity.core.atomic import write_text
from tokparity.core.differences import Difference
from tokparity.core.errors import TokparityError
from tokparity.core.notation import code_points, counted, printable, shell_command
from tokparity.report.lines import describe
from tokparity.run import LastModel, Observer, Options, run
from tokparity.sources.outputs import require_writable, starting_with
from tokparity.tasks.golden import GOLDEN_IDS, GOLDEN_TEXTS, PLAIN, Golden, pair_of, read_texts, write_golden

_NOTES = starting_with("a list of texts that were set apart", rb"WARN .* Set apart, by cause:")


class Reason(NamedTuple):
    blame: str
    sentence: str


_UNASKED = Reason("implementation", "the runtime cannot be given such a text")
_UNTOLD = Reason("unknown", "not explained: the answer varies, or the model's own files allow both")


@dataclass(frozen=True)
class SetApart:
    """This holds the failures among `total` texts, under each reason that has a part in them."""

    total: int
    failures: Sequence[Difference]
    reasons: dict[Reason, list[Difference]]
    options: Options

    @property
    def hides_a_fault(self) -> bool:
        """Whether the pair passes only without texts that the file gets wrong, or whose cause is unknown."""
        return any(reason.blame in ("file", "unknown") for reason in self.reasons)

    def lines(self) -> list[str]:
        (model,), (gguf,), (impl,) = self.options.models, self.options.ggufs, self.options.impls
        if not self.failures:
            return [printable(f"INFO {impl} gives the right ids for every text of {self.total:,}; none is set apart")]
        wrong = len(self.failures)
        lines = [
            f"WARN {impl} fails {wrong:,} of {counted(self.total, 'text')} with {gguf}. "
            f"The pair holds the other {self.total - wrong:,}. Set apart, by cause:"
        ]
        for number, (reason, failures) in enumerate(self.reasons.items(), 1):
            lines.append(f"{number:3}. [{reason.blame}] {reason.sentence}")
            lines += [f"     {describe(failure)}  {code_points(failure.text)}".rstrip() for failure in failures]
        if self.hides_a_fault:
            command = shell_command(["tokparity", "check", model, "--gguf", gguf, "--impl", impl])
            lines.append(f"WARN a cause lies in the file or is unknown, and this pair would hide it. Run: {command}")
        return list(map(printable, lines))


def set_apart(
    golden: Golden, failures: Sequence[Difference], options: Options, observer: Observer, loaded: LastModel
) -> SetApart:
    """Find why the one runtime of `options` fails these texts with its one GGUF."""
    wrong = {failure.text for failure in failures}
    if wrong.issuperset(golden.texts):
        raise TokparityError(
            f"{options.impls[0]} fails every text with {options.ggufs[0]}, so no pair was written. "
            "`tokparity check MODEL --gguf FILE --impl SPEC` says why."
        )
    unasked = {failure.text for failure in failures if failure.check == "unsupported"}
    asked = [text for text in dict.fromkeys(golden.texts) if text not in unasked]
    found = _reasons(asked, options, observer, loaded) if wrong - unasked else {}
    reasons: dict[Reason, list[Difference]] = {}
    for failure in failures:
        of_it = [reason for reason, texts in found.items() if failure.text in texts]
        for reason in of_it or [_UNASKED if failure.text in unasked else _UNTOLD]:
            reasons.setdefault(reason, []).append(failure)
    return SetApart(len(golden.texts), failures, reasons, options)


def _reasons(
    texts: Sequence[str], options: Options, observer: Observer, loaded: LastModel
) -> dict[Reason, set[str | None]]:
    # The texts that pass are given too, so that no cause is believed which would make one of them wrong.
    given = [Difference(check=Encode.name, text=text, **PLAIN._asdict()) for text in texts]
    only_these = replace(options, suite="none", checks=(Encode.name,), inputs=given, max_errors=len(given))
    (checked,) = run(replace(only_these, advise=False, audit=False), observer, loaded).runs
    if checked.error:
        raise TokparityError(checked.error)
    found: dict[Reason, set[str | None]] = {}
    for finding in checked.findings:
        touched = found.setdefault(Reason(finding.blame, finding.cause), set())
        touched.update(checked.differences[at].text for at in finding.lines)
    return found


def _apart_files(path: Path) -> list[Path]:
    base = pair_of(path)[0].with_suffix("")
    return [Path(f"{base}.apart.{suffix}") for suffix in ("inp", "out", "txt")]


def texts_for(path: Path, source: Path) -> list[str]:
    """Read the texts for the pair at `path`. One that is recorded from itself gets back those that were set apart."""
    texts, own, apart = read_texts(source), pair_of(path)[0], _apart_files(path)[0]
    if own.is_file() and apart.is_file() and own.samefile(source):
        texts += [text for text in read_texts(apart) if text not in texts]
    return texts


def require_writable_pair(path: Path, inputs: Iterable[Path], force: bool) -> None:
    """Raise if `write_files` would replace or remove a file that is no earlier golden file."""
    inputs = list(inputs)
    kinds = (GOLDEN_TEXTS, GOLDEN_IDS, GOLDEN_TEXTS, GOLDEN_IDS, _NOTES)
    for file, kind in zip((*pair_of(path), *_apart_files(path)), kinds, strict=True):
        require_writable(file, kind, inputs, force)


def write_files(path: Path, golden: Golden, apart: SetApart | None) -> tuple[list[Path], list[Path]]:
    """Write the pair, and beside it what was set apart. Return the files written, and the stale ones removed."""
    inp, _, notes = beside = _apart_files(path)
    if not (apart and apart.failures):
        written, stale = write_golden(path, golden), [file for file in beside if file.is_file()]
        for file in stale:
            file.unlink()
        return list(written), stale
    wrong = {failure.text for failure in apart.failures}

    def part(is_wrong: bool) -> Golden:
        places = [at for at, text in enumerate(golden.texts) if (text in wrong) == is_wrong]
        return golden._replace(texts=[golden.texts[at] for at in places], ids=[golden.ids[at] for at in places])

    # These come first, so that a pair is never there without what it leaves out.
    write_golden(inp, part(True))
    write_text(notes, "".join(f"{line}\n" for line in apart.lines()))
    return [*write_golden(path, part(False)), *beside], []
