"""One text, stage by stage through the reference, beside what the implementation gives."""

from dataclasses import dataclass, replace
from typing import Any

from tokparity.checks.encode import Encode
from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.differences import Difference
from tokparity.core.errors import TokparityError
from tokparity.reference import Reference
from tokparity.report.results import Run
from tokparity.run import LastModel, Observer, Options, run
from tokparity.sources.ggufs import open_gguf


@dataclass(frozen=True)
class Explanation:
    """What each stage of the reference hands on, as stretches of text and ids, and what each side ends with."""

    stages: dict[str, list[str | int]]
    expected: Ids
    result: Any
    """These are ids, unless the implementation gave none."""
    pieces: list[str | None]
    run: Run


def explain(text: str, flags: EncodeOptions, options: Options, observer: Observer) -> Explanation:
    loaded = LastModel()
    given = Difference(check=Encode.name, text=text, **flags._asdict())
    (checked,) = run(
        replace(options, suite="none", checks=(Encode.name,), inputs=(given,), max_errors=1), observer, loaded
    ).runs
    if checked.error:
        raise TokparityError(checked.error)
    if stuck := " or ".join(checked.stuck):
        raise TokparityError(
            f"{checked.impl} cannot encode with {stuck}, so it has no answer to show. "
            "Change --no-add-special or --no-parse-special, or choose another --impl."
        )
    # One text alone does not tell how much a cause matters.
    checked.findings = [replace(finding, severity=None, repair=None) for finding in checked.findings]
    subject = loaded.only(options)
    reference = (subject.read_as(open_gguf(options.ggufs[0]).vocab) if options.ggufs else subject).reference
    flags = reference.nearest(flags)
    (expected,) = reference.encode([text], flags)
    result = checked.differences[0].result if checked.differences else expected
    return Explanation(_stages(reference, text, flags), expected, result, reference.facts.pieces, checked)


def _stages(reference: Reference, text: str, flags: EncodeOptions) -> dict[str, list[str | int]]:
    parts = reference.cut_added_tokens(text, flags.parse_special)
    return {
        "added tokens": parts,
        "normalizer": [reference.normalize(part) if isinstance(part, str) else part for part in parts],
        "pre-tokenizer": [
            word for part in parts for word in (reference.pre_tokenize(part) if isinstance(part, str) else [part])
        ],
        "model": list(reference.encode([text], flags._replace(add_special=False))[0]),
        "post-processor": list(reference.encode([text], flags)[0]),
    }
