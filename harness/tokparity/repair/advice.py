"""What to do about a fault of the file. `fix` is advised only where it was tried, and cures the finding."""

from collections.abc import Iterator, Sequence

from tokparity.builtin.pre_names import TOO_NEW
from tokparity.checks.behaviour import piece_differences, stored_pieces
from tokparity.checks.metadata import metadata_differences, newer_differences
from tokparity.corpus.generators import Material, Source, suite_sources
from tokparity.impls.spec import is_real, kind_of
from tokparity.observe.runtimes import STANDARD, Runtimes
from tokparity.plan.options import Observer
from tokparity.plan.shards import Shard, given_shards, text_shards
from tokparity.plan.subject import Subject
from tokparity.repair.planner import Planner, Repair, why_another_model
from tokparity.repair.trial import Trial
from tokparity.report.results import Finding
from tokparity.sources.ggufs import GgufFile
from tokparity.vocab import keys

_TRIED_SOURCES = ("edge cases", "added tokens", "chat templates", "derived texts", "random code points")
_CONVERT_AGAIN = "Convert the model again."
_NAMES_LISTED = 8
_GOES_WITH = (keys.SPECIAL_IDS["eos"], keys.ADD_EOS)


def trial_specs(spec: str | None) -> list[str]:
    """A server cannot be given another file."""
    return [STANDARD, spec] if spec and is_real(spec) and kind_of(spec) != "server" else [STANDARD]


def keys_of(finding: Finding) -> list[str]:
    return str(finding.signature["key"]).split()


def advise(
    findings: Sequence[Finding],
    subject: Subject,
    gguf: GgufFile,
    spec: str,
    runtimes: Runtimes,
    material: Material,
    observer: Observer,
) -> None:
    """Sets `advice` and `repair` on the findings, all of which blame the file."""
    theirs, ours = gguf.vocab, subject.vocab_if_convertible()
    why = "Download it again: it is cut off, and cannot be repaired." if gguf.cut_off else None
    if ours is None:
        why = _CONVERT_AGAIN
    elif another := why_another_model(ours, theirs):
        why = f"It seems to be the file of another model: {another}."
    if why:
        for finding in findings:
            finding.advice = f"{finding.advice} {why}".strip()
        return

    def shards() -> Iterator[Shard]:
        yield from given_shards(f for f in findings if f.text is not None or f.ids)
        sources: list[Source] = [s for s in suite_sources("quick", 0, material) if s.name in _TRIED_SOURCES]
        yield from text_shards(sources, material.added, 0)

    specs, named = trial_specs(spec), [key for finding in findings for key in keys_of(finding)]
    chosen = [key for key in named if keys.is_publishers_choice(key)]
    if keys.ADD_EOS in named and theirs.special_id("eos") != subject.conversion().vocab.special_id("eos"):
        chosen += [keys.SPECIAL_IDS["eos"]] if subject.reference.facts.suffix and theirs.family != "bert" else []
    trial = Trial(subject.reference, theirs, runtimes, specs, shards, observer.progress)
    repair = Planner(subject, theirs, trial, chosen, in_a_runtime=len(specs) > 1).plan(named)
    for finding in findings:
        if _is_cured(finding, subject, gguf, repair):
            # `fix` runs the suite, and so would never meet what only the user's own texts show.
            unseen = keys_of(finding) if finding.count == finding.corpus_extent else []
            needed = [key for key in chosen if key in keys_of(finding) or (key, finding.key) == _GOES_WITH]
            words = [word for key in dict.fromkeys(needed + unseen) for word in ("--key", key)]
            finding.repair = words + (["--impl", spec] if len(specs) > 1 else [])
            told = _equal_names(subject, repair) if keys.PRE in keys_of(finding) else ""
        else:
            reasons = [
                f"{key} cannot be repaired: {repair.left[key]}." for key in keys_of(finding) if key in repair.left
            ]
            told = " ".join(reasons) or f"No change of keys repairs that. {_CONVERT_AGAIN}"
        finding.advice = f"{finding.advice} {told}".strip()


def _is_cured(finding: Finding, subject: Subject, gguf: GgufFile, repair: Repair) -> bool:
    facts, vocab = subject.reference.facts, repair.vocab
    if all(gguf.vocab.get(key) == vocab.get(key) for key in keys_of(finding)):
        return False
    if finding.check == "metadata":
        left = [*metadata_differences(facts, vocab), *newer_differences(facts, vocab)]
        return not any((d.key, d.token_id) == (finding.key, finding.token_id) for d in left)
    if finding.check == "piece":
        ids = [finding.token_id or 0]
        return not any(piece_differences(facts, vocab, ids, stored_pieces(vocab, ids)))
    return repair.left.keys().isdisjoint(keys_of(finding))


def _equal_names(subject: Subject, repair: Repair) -> str:
    name = repair.vocab.get(keys.PRE)
    others = [other for other in (subject.names.equal() if subject.names else []) if other not in (name, *TOO_NEW)]
    more = f" and {len(others) - _NAMES_LISTED} more" if len(others) > _NAMES_LISTED else ""
    return f"These names give the same ids as {name!r}: {', '.join(others[:_NAMES_LISTED])}{more}." if others else ""
