"""The few rows that say what is right and wrong in one run, for a terminal and the HTML page."""

from collections.abc import Sequence
from typing import NamedTuple

from tokparity.checks.chat import Chats
from tokparity.checks.encode import Encode
from tokparity.checks.impact import LANGUAGES_NAMED, first_few, sample_damage
from tokparity.checks.metadata import Metadata
from tokparity.checks.pair import Pairs
from tokparity.checks.registry import BY_NAME, check_named
from tokparity.core.notation import counted, listing
from tokparity.report.results import CheckResult, Finding, Run
from tokparity.runtimes.spec import reads_model

OK = "ok"
WRONG = "WRONG"
"""Everyday input, the user's own, or a token that the model needs gets a wrong answer."""
DIFFERS = "differs"
"""Only other input does, or an encoder's decoding, or the model's own tokenizers disagree."""
IN_PART = "partly checked"
NOT_CHECKED = "not checked"

_OWN_INPUTS = {
    Encode.name: ("script", "text"),
    Chats.name: ("conversation", "conversation"),
    Pairs.name: ("pair", "pair"),
}
"""For each check that takes the user's inputs: the grouping that counts each of them once, and their noun."""


class Row(NamedTuple):
    """One topic of a run. `detail` reads on from `status`, as in "WRONG" and " in Thai"."""

    topic: str
    status: str
    detail: str = ""


def rows_of(run: Run) -> list[Row]:
    """Return a row for the file, and one for each topic that applies. Only work that ran in full is "ok"."""
    if not run.vocab_hash:
        return []
    is_library = reads_model(run.impl)
    rows = [] if is_library else [_of_the_file(run)]
    if faults := [one for one in run.findings if one.blame == "setup"]:
        rows.append(_of_faults("setup", faults))
    topics: dict[str, list[str]] = {}
    for name, check in BY_NAME.items():
        if name != Metadata.name and (check.fits_a_library or not is_library):
            topics.setdefault(check.topic or name, []).append(name)
    was_left_out = False
    for topic, names in sorted(topics.items(), key=lambda item: Encode.name not in item[1]):
        if not any(name in run.checks for name in names):
            was_left_out = True
        elif applying := [name for name in names if name not in run.checks or run.checks[name].lacking != "model"]:
            rows.append(_of_a_topic(topic, applying, run))
    if was_left_out:
        rows.append(Row("the rest", NOT_CHECKED))
    return rows


def _of_faults(topic: str, faults: Sequence[Finding]) -> Row:
    status = DIFFERS if all(one.severity == "low" for one in faults) else WRONG
    return Row(topic, status, f": {counted(len(faults), 'fault')}{_if_known(faults)}")


def _if_known(findings: Sequence[Finding]) -> str:
    return " (known)" if all(one.known for one in findings) else ""


def _of_the_file(run: Run) -> Row:
    """Return the row of the user's GGUF, or of the model if they gave none."""
    topic = "file" if "--gguf" in run.command else "model"
    if faults := [one for one in run.findings if one.blame in ("file", "model")]:
        return _of_faults("model" if all(one.blame == "model" for one in faults) else topic, faults)
    if any(one.blame == "unknown" for one in run.findings):
        return Row(topic, IN_PART, ": whether it is at fault could not be told")
    needed = [name for name, check in BY_NAME.items() if check.vouches_for_the_file]
    if not any(name in run.ran for name in needed):
        return Row(topic, NOT_CHECKED)
    if run.error or not all(name in run.ran for name in needed) or not sample_damage(run.impact):
        return Row(topic, IN_PART, ": no fault found")
    if run.extension_keys and run.impl == "builtin":
        return Row(topic, OK, " with tokparity's extension keys, which other runtimes ignore")
    return Row(topic, OK, ", but see its warnings" if run.file_warnings else "")


def _of_a_topic(topic: str, names: Sequence[str], run: Run) -> Row:
    """Return the row of the checks `names`, which all apply to the model."""
    gaps = "; ".join(_gaps(names, run))
    results = [run.checks[name] for name in names if name in run.checks]
    findings = [one for one in run.every_finding if not set(names).isdisjoint(one.checks)]
    has_run = any(name in run.ran for name in names)
    differences = sum(result.differences for result in results)
    if not has_run and not differences:
        return Row(topic, NOT_CHECKED, f": {gaps}")
    if findings or differences:
        status, detail = _how_wrong(names, findings, differences, run)
        return Row(topic, status, detail + (_if_known(findings) if findings else "") + (f"; {gaps}" if gaps else ""))
    if gaps:
        return Row(topic, IN_PART, f": no difference found, but {gaps}")
    places = _places(names, run, are_wrong=False)
    return Row(topic, OK, f" in {listing(places)}" if places else "")


def _gaps(names: Sequence[str], run: Run) -> list[str]:
    """Say what these checks left untried."""
    gaps = []
    for name in names:
        result = run.checks.get(name, CheckResult())
        if result.status == "not run":
            which = f"the {name} check did not run" if len(names) > 1 or not result.reason else ""
            gaps.append(": ".join(filter(None, (which, result.reason))))
        if result.by_counts and name in run.ran:
            gaps.append("only counts of tokens were compared, and not ids")
        # A part that did not run is stored under a name such as "part of chat" or "encode parse_special=False".
        parts = (part for label, part in run.checks.items() if label != name and name in label.split())
        gaps += [part.reason for part in parts if part.reason]
    if Encode.name in names and Encode.name in run.ran and not sample_damage(run.impact):
        gaps.append("everyday text was not tried")
    return list(dict.fromkeys(gaps))


def _how_wrong(names: Sequence[str], findings: Sequence[Finding], differences: int, run: Run) -> tuple[str, str]:
    """Return the status and the detail of a topic that has differences."""
    grave = [one for one in findings if _is_grave(one, names)]
    if not grave:
        is_rare = bool(findings) and not run.error and bool(sample_damage(run.impact))
        noun = "rare case" if is_rare else "case"
        detail = f" in {counted(differences, noun)}" if differences else " by the file's keys"
        if is_rare and not _places(names, run, are_wrong=True) and (right := _places(names, run, are_wrong=False)):
            detail += f"; right in {listing(right)}"
        return DIFFERS, detail
    status = DIFFERS if all(one.blame == "reference" or one.severity == "low" for one in grave) else WRONG
    if places := _places(names, run, are_wrong=True):
        return status, f" in {'; in '.join(places)}"
    return status, f" in {counted(differences, 'case')}" if differences else " by the file's keys"


def _is_grave(finding: Finding, names: Sequence[str]) -> bool:
    """Tell whether a finding touches input that matters in these checks. One that was never weighed may."""
    if finding.weighed_in:
        return not set(names).isdisjoint(finding.weighed_in)
    return finding.severity in ("high", None) and any(check_named(name).is_high for name in names)


def _places(names: Sequence[str], run: Run, are_wrong: bool) -> list[str]:
    """Name the user's inputs and the parts of the everyday sample that differ, or else all that were tried."""
    places = []
    for by, noun in (_OWN_INPUTS[name] for name in names if name in _OWN_INPUTS):
        own = [row for row in run.impact if (row.of, row.by) == ("corpus", by)]
        total = sum(row.texts for row in own)
        differing = sum(row.differing for row in own)
        yours = f"your {noun}" if total == 1 else f"your {counted(total, noun)}"
        if are_wrong and differing:
            places.append(yours if total == 1 else f"{differing:,} of {yours}")
        elif total and not are_wrong:
            places.append(yours)
    damage = sample_damage(run.impact) if Encode.name in names else None
    if not damage:
        return places
    tried = counted(damage.languages_tried, "language")
    if not are_wrong:
        return [*places, tried]
    if len(damage.languages) == damage.languages_tried > 1:
        return [*places, f"all {tried}"]
    if damage.languages:
        places.append(f"{len(damage.languages)} of {tried}: {first_few(damage.languages, most=LANGUAGES_NAMED)}")
    if damage.kinds:
        places.append(first_few(damage.kinds, noun="kinds of text"))
    if damage.forms:
        places.append(f"text with {listing([row.group for row in damage.forms], 'or')}")
    return places
